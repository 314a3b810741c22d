---
- name: Tear a platform down
  ansible.builtin.import_playbook: slipway.k8s.teardown
