---
- name: Install a platform in order
  ansible.builtin.import_role:
    name: slipway.k8s.runner
    tasks_from: run.yml
  vars:
    __runner_role: install
