---
- name: Plan an install
  import_playbook: slipway.k8s.plan
