---
- name: Save what a cluster is like
  hosts: "{{ lookup('slipway.k8s.hosts_in_project', slipway_hosts | default('localhost', true)) }}"
  gather_facts: false
  vars:
    __slipway_playbook: true
  roles:
    - slipway.k8s.capture
