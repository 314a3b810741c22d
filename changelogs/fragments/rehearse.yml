---
major_changes:
  - >-
    rehearse - the new role and playbook try a change on a throw-away cluster that imitates a captured one. They upgrade
    from the old version, install again, roll back, install from nothing and tear down, and report what failed and what
    was assumed. They need Linux, but neither root nor a credential for any cluster.
