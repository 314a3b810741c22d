---
# The module pauses whenever a component's tasks are due. pause.yml runs them, and comes back here.
- name: Run | Install the platform
  slipway.k8s.platform:
    state: present
    definition: "{{ install_platform }}"
    definition_file: "{{ install_platform_file }}"
    extra_components: "{{ install_extra_components }}"
    record_namespace: "{{ install_record_namespace }}"
    description: "{{ install_description }}"
    only: "{{ install_only }}"
    prune: "{{ install_prune }}"
    force_conflicts: "{{ install_force_conflicts }}"
    lock_timeout: "{{ install_lock_timeout }}"
    concurrency: "{{ install_concurrency }}"
    preflight: "{{ install_preflight }}"
    timeout: "{{ install_timeout }}"
    discard: "{{ install_discard }}"
    adopted: "{{ install_adopted }}"
    remove_finalizers: "{{ install_remove_finalizers }}"
    skip_delete_hooks: "{{ install_skip_delete_hooks }}"
    confirm_deletion: "{{ install_confirm_deletion }}"
    approved_plan: "{{ install_approved_plan }}"
    connection: "{{ slipway_connection | default('') }}"
    resume: "{{ __install_resume | default({}) }}"
  register: install_result
  failed_when: false # main.yml ends with a shorter failure

- name: Run | Run the tasks that are due
  ansible.builtin.include_tasks: pause.yml
  when: install_result.pending is defined
