---
plan_action: install
plan_platform: ""
plan_platform_file: ""
plan_name: ""
plan_file: ""
plan_report: ""
plan_summary: ""
plan_fail_on: []
