---
minor_changes:
  - gitops - a repository with ``write`` becomes the Secret that Argo CD's source hydrator pushes with.
  - platform - a cascade deletes the Applications of an ApplicationSet with ``deletionOrder`` ``Reverse`` in that order.
bugfixes:
  - application - Applications on an argocd-agent hub become ready. Changing or deleting an autonomous agent's is
    refused, and a deletion that leaves the workloads waits until the agent knows of that.
  - application - with ``children`` and ``revision``, descendants on the same repository and branch are refreshed, and
    must reach that commit too.
  - application - one with ``sourceHydrator`` is not ready before its first hydration, or while its commit is only
    staged by ``hydrateTo``. A refresh also asks for hydration, and a dry commit that needs none counts.
  - application - very large integers in ``valuesObject`` no longer count as a change, or hold a wait.
  - application_sync - a refresh is no longer answered by one that was already under way, so it always reports a change.
  - platform - an ApplicationSet is not ready during a rollout, or before its controller has seen a change.
