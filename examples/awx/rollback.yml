---
- name: Roll a platform back
  import_playbook: slipway.k8s.rollback
