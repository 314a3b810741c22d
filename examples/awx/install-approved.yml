---
# The plan's job publishes `slipway_plan`, with a plan for each host. Without that this job fails, and never installs unapproved.
- name: Install what was approved
  ansible.builtin.import_playbook: slipway.k8s.install
  vars:
    install_approved_plan: "{{ slipway_plan }}"
