---
- name: Capture the cluster
  slipway.k8s.capture:
    file: "" # the action plugin reads the role's variables itself
  register: __runner_run # noqa: var-naming[no-role-prefix] (the role runner reads it)
  failed_when: false # the role runner ends with a shorter failure
  vars:
    __capture_role: true

- name: Finish
  ansible.builtin.import_role:
    name: slipway.k8s.runner
    tasks_from: finish.yml
