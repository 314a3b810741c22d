---
- name: Bootstrap Argo CD and a root Application
  ansible.builtin.import_playbook: >-
    slipway.k8s.internal.{{
      'one' if query('ansible.builtin.inventory_hostnames', slipway_hosts | default('localhost', true)) | length == 1 else 'fleet'
    }}
  vars:
    __slipway_title: Bootstrap Argo CD and a root Application
    __slipway_role: gitops
