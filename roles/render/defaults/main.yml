---
render_platform: ""
render_platform_file: ""
render_to: ""
render_only: []
render_kube_version: ""
render_capture: ""
