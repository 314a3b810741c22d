---
# The plan's job publishes `slipway_plan`. Without that this job fails, and never installs unapproved.
- name: Install what was approved
  import_playbook: slipway.k8s.install
  vars:
    install_approved_plan: "{{ slipway_plan[inventory_hostname] }}"
