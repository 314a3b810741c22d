---
# The plan's job publishes `slipway_plan`. Without that this job fails, and never installs unapproved.
- name: Install what was approved
  hosts: "{{ slipway_hosts | default('localhost', true) }}"
  serial: "{{ slipway_serial | default(0, true) | string | from_yaml }}"
  gather_facts: false
  vars:
    install_platform_file: "{{ platform_file | default('') }}"
    install_approved_plan: "{{ slipway_plan[inventory_hostname] }}"
  roles:
    - slipway.k8s.install
