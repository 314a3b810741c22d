---
- name: Run | Roll the platform back
  slipway.k8s.platform:
    name: "{{ rollback_name }}"
    rollback_to: "{{ rollback_to if rollback_to not in ['', none] else 'previous' }}"
    only: "{{ rollback_only }}"
    description: "{{ rollback_description }}"
    record_namespace: "{{ rollback_record_namespace }}"
    force_conflicts: "{{ rollback_force_conflicts }}"
    lock_timeout: "{{ rollback_lock_timeout }}"
    concurrency: "{{ rollback_concurrency }}"
    preflight: "{{ rollback_preflight }}"
    timeout: "{{ rollback_timeout }}"
    discard: "{{ rollback_discard }}"
    adopted: "{{ rollback_adopted }}"
    remove_finalizers: "{{ rollback_remove_finalizers }}"
    skip_delete_hooks: "{{ rollback_skip_delete_hooks }}"
    confirm_deletion: "{{ rollback_confirm_deletion }}"
    approved_plan: "{{ rollback_approved_plan }}"
    connection: "{{ slipway_connection | default('') }}"
  register: rollback_result
  failed_when: false # main.yml ends with a shorter failure
