---
- name: Tear a platform down
  ansible.builtin.import_playbook: >-
    slipway.k8s.internal.{{
      'one' if query('ansible.builtin.inventory_hostnames', slipway_hosts | default('localhost', true)) | length == 1 else 'fleet'
    }}
  vars:
    __slipway_title: Tear a platform down
    __slipway_role: teardown
    teardown_name: "{{ platform_name | default('') }}"
    teardown_platform_file: "{{ platform_file | default('') }}"
