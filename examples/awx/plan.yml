---
- name: Plan an install, a teardown or a rollback
  hosts: "{{ slipway_hosts | default('localhost', true) }}"
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  gather_facts: false
  vars:
    plan_name: "{{ platform_name | default('') }}"
    plan_platform_file: "{{ platform_file | default('') }}"
  roles:
    - slipway.k8s.plan
