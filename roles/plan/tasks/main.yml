---
- name: Make the plan
  ansible.builtin.import_role:
    name: slipway.k8s.runner
    tasks_from: run.yml
  vars:
    __runner_role: plan
  check_mode: true
  diff: true
