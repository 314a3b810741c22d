---
status_name: ""
status_platform: ""
status_platform_file: ""
status_record_namespace: ""
status_require_ready: false
status_report: ""
