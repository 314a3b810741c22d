---
galaxy_info:
  author: The Slipway maintainers
  description: The tasks that Slipway's other roles share
  license: GPL-3.0-or-later
  min_ansible_version: "2.15"
allow_duplicates: true
