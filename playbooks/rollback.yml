---
- name: Roll a platform back
  hosts: "{{ lookup('slipway.k8s.hosts_in_project', slipway_hosts | default('localhost', true)) }}"
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  gather_facts: false
  vars:
    __slipway_playbook: true
    rollback_name: "{{ platform_name | default('') }}"
  roles:
    - slipway.k8s.rollback
