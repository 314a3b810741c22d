---
- name: Install a platform
  ansible.builtin.import_playbook: slipway.k8s.install
