---
galaxy_info:
  author: The Slipway maintainers
  description: Lock, update and vendor what a platform downloads
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
allow_duplicates: true
dependencies:
  - role: slipway.k8s.runner
    __runner_role: deps
