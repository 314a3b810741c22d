---
- name: Show the live state of platforms
  hosts: "{{ lookup('slipway.k8s.hosts_in_project', slipway_hosts | default('localhost', true)) }}"
  gather_facts: false
  vars:
    __slipway_playbook: true
    status_name: "{{ platform_name | default('') }}"
    status_platform_file: "{{ platform_file | default('') }}"
  roles:
    - slipway.k8s.status
