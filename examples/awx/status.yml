---
- name: Show the live state of platforms
  ansible.builtin.import_playbook: slipway.k8s.status
