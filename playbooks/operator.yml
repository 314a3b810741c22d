---
- name: Install or remove the operator
  ansible.builtin.import_playbook: >-
    slipway.k8s.internal.{{
      'one' if query('ansible.builtin.inventory_hostnames', slipway_hosts | default('localhost', true)) | length == 1 else 'fleet'
    }}
  vars:
    __slipway_title: Install or remove the operator
    __slipway_role: operator
    __operator_options: {name: slipway-operator} # for the check of a fleet; the role's tasks set their own
