---
capture_file: ""
capture_timeout: 5m
