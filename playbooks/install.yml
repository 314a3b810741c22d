---
- name: Install a platform
  ansible.builtin.import_playbook: >-
    slipway.k8s.internal.{{
      'one' if query('ansible.builtin.inventory_hostnames', slipway_hosts | default('localhost', true)) | length == 1 else 'fleet'
    }}
  vars:
    __slipway_title: Install a platform
    __slipway_role: install
    install_platform_file: "{{ platform_file | default('') }}"
