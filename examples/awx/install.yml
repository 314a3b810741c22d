---
- name: Install a platform
  hosts: "{{ slipway_hosts | default('localhost', true) }}"
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  gather_facts: false
  vars:
    install_platform_file: "{{ platform_file | default('') }}"
  roles:
    - slipway.k8s.install
