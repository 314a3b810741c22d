---
stage: dev
with_monitoring: false
