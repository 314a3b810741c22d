---
- name: Lock what a platform depends on
  hosts: "{{ lookup('slipway.k8s.hosts_in_project', slipway_hosts | default('localhost', true)) }}"
  gather_facts: false
  vars:
    __slipway_playbook: true
    deps_platform_file: "{{ platform_file | default('') }}"
  roles:
    - slipway.k8s.deps
