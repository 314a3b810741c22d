---
- name: Roll a platform back
  ansible.builtin.import_playbook: >-
    slipway.k8s.internal.{{
      'one' if query('ansible.builtin.inventory_hostnames', slipway_hosts | default('localhost', true)) | length == 1 else 'fleet'
    }}
  vars:
    __slipway_title: Roll a platform back
    __slipway_role: rollback
    rollback_name: "{{ platform_name | default('') }}"
