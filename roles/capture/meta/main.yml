---
galaxy_info:
  author: The Slipway maintainers
  description: Save what a cluster is like
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
allow_duplicates: true
dependencies:
  - role: slipway.k8s.runner
    __runner_role: capture
