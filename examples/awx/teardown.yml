---
- name: Tear a platform down
  hosts: "{{ slipway_hosts | default('localhost', true) }}"
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  gather_facts: false
  vars:
    teardown_name: "{{ platform_name | default('') }}"
    teardown_platform_file: "{{ platform_file | default('') }}"
  roles:
    - slipway.k8s.teardown
