---
requires_ansible: ">=2.15.0"
action_groups:
  k8s:
    - application
    - application_info
    - application_sync
    - capture
    - platform
    - platform_info
    - trial_info
    - wait_gone
    - wait_ready
    - webhook_info
    - webhook_owner
