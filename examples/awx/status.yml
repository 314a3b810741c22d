---
- name: Show the live state of platforms
  hosts: "{{ slipway_hosts | default('localhost', true) }}"
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  gather_facts: false
  vars:
    status_name: "{{ platform_name | default('') }}"
    status_platform_file: "{{ platform_file | default('') }}"
  roles:
    - slipway.k8s.status
