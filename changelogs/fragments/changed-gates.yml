---
bugfixes:
  - >-
    A wait that only reads, or whose account may not patch an ApplicationSet, no longer passes on the Applications that
    the set had before a change. An account that may not list Applications still passes, with a warning. If the
    controller's ``--policy`` forbids updates or deletions, give the set the same ``syncPolicy.applicationsSync``.
  - A Subscription is no longer ready while its operator is from an earlier channel, or between two steps of an upgrade.
  - >-
    ``children`` also waits for Applications that a set's status leaves out, and for those that a parent deploys to
    another address of the same cluster. With ``revision``, a child that may be on the root's branch as ``HEAD`` is
    refreshed.
