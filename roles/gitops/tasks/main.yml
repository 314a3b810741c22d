---
- name: Install or remove Argo CD, with the platform under it
  ansible.builtin.import_role:
    name: slipway.k8s.runner
    tasks_from: run.yml
  vars:
    __runner_role: gitops
