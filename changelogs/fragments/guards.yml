---
bugfixes:
  - Every guard now holds for all that would go with an object, at any depth, in a teardown, a prune, a ``replace`` and a
    chart's hook. A plan lists those objects.
  - A source that had objects and turns empty, blank or null is refused, and nothing that a disabled component may hold
    is pruned.
  - A component's ``keep`` now holds against a chart's hooks, and a chart whose objects exist is upgraded, not installed
    anew.
  - An object that has another platform's marks is refused even if that platform's record is lost or unreadable.
  - A teardown leaves the conversion webhook of a CRD that stays, and takes our label off objects that it leaves.
  - The lock is free within 15 seconds of the playbook's end, also if that ends during a task file.
  - A component's ``adopt`` no longer lets a prune delete an object that was never adopted. Use ``install_adopted``.
minor_changes:
  - Objects that have a platform's marks but are missing from its record are reported, by ``platform_info`` as
    ``unrecorded``.
