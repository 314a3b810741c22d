---
- name: Roll a platform back
  hosts: "{{ slipway_hosts | default('localhost', true) }}"
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  gather_facts: false
  vars:
    rollback_name: "{{ platform_name | default('') }}"
  roles:
    - slipway.k8s.rollback
