---
- name: Plan an install, a teardown or a rollback
  hosts: "{{ lookup('slipway.k8s.hosts_in_project', slipway_hosts | default('localhost', true)) }}"
  gather_facts: false
  vars:
    __slipway_playbook: true
    plan_name: "{{ platform_name | default('') }}"
    plan_platform_file: "{{ platform_file | default('') }}"
  roles:
    - slipway.k8s.plan
