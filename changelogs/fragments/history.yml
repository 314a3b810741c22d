---
minor_changes:
  - Each run that changes a platform stores a revision. The platform key ``history`` says how many are kept, and
    ``platform_info`` and the playbook ``status`` list them.
  - The role and playbook ``rollback`` take a platform back to a revision, dependants first, by its name alone.
  - With the platform key ``on_failure``, a failed install takes back the components that it changed.
