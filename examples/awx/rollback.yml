---
- name: Roll a platform back
  ansible.builtin.import_playbook: slipway.k8s.rollback
