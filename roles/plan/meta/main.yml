---
galaxy_info:
  author: The Slipway maintainers
  description: Show what an install, a teardown or a rollback would do
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
allow_duplicates: true
dependencies:
  - role: slipway.k8s.runner
    __runner_role: plan
