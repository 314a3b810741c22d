---
- name: Plan an install, a teardown or a rollback
  ansible.builtin.import_playbook: slipway.k8s.plan
