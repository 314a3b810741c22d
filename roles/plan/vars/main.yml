---
__plan_run:
  action: "{{ plan_action | default('install', true) }}"
