---
galaxy_info:
  author: The Slipway maintainers
  description: Rehearse a change to a platform on a throw-away cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
allow_duplicates: true
dependencies:
  - role: slipway.k8s.runner
    __runner_role: rehearse
