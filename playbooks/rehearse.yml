---
- name: Rehearse a change on a throw-away cluster
  hosts: "{{ lookup('slipway.k8s.hosts_in_project', slipway_hosts | default('localhost', true)) }}"
  throttle: 1 # each host has a control plane of its own
  gather_facts: false
  vars:
    __slipway_playbook: true
    rehearse_platform_file: "{{ platform_file | default('') }}"
  roles:
    - slipway.k8s.rehearse
