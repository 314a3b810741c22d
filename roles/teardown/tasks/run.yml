---
# The module pauses whenever a component's tasks are due. pause.yml runs them, and comes back here.
- name: Run | Tear the platform down
  slipway.k8s.platform:
    state: absent
    name: "{{ teardown_name }}"
    definition: "{{ teardown_platform }}"
    definition_file: "{{ teardown_platform_file }}"
    extra_components: "{{ teardown_extra_components }}"
    record_namespace: "{{ teardown_record_namespace }}"
    only: "{{ teardown_only }}"
    confirm: "{{ teardown_confirm }}"
    lock_timeout: "{{ teardown_lock_timeout }}"
    concurrency: "{{ teardown_concurrency }}"
    preflight: "{{ teardown_preflight }}"
    timeout: "{{ teardown_timeout }}"
    discard: "{{ teardown_discard }}"
    adopted: "{{ teardown_adopted }}"
    remove_finalizers: "{{ teardown_remove_finalizers }}"
    skip_delete_hooks: "{{ teardown_skip_delete_hooks }}"
    confirm_deletion: "{{ teardown_confirm_deletion }}"
    approved_plan: "{{ teardown_approved_plan }}"
    connection: "{{ slipway_connection | default('') }}"
    resume: "{{ __teardown_resume | default({}) }}"
  register: teardown_result
  failed_when: false # main.yml ends with a shorter failure

- name: Run | Run the tasks that are due
  ansible.builtin.include_tasks: pause.yml
  when: teardown_result.pending is defined
