---
breaking_changes:
  - >-
    platform - ``adopt`` is refused while a Flux Kustomization or HelmRelease that is not suspended manages the
    object, or while the account may not read that one. Suspend it first with ``flux suspend``.
  - >-
    platform - adopting a Helm release prunes, under the usual guards, what the release has and the chart lacks. Read
    the plan first, and annotate an object ``slipway.dev/keep`` to keep it.
  - >-
    platform - adopting a release whose objects and hooks do not change runs no upgrade hook. To run them, change a
    value that an object or a hook uses.
minor_changes:
  - >-
    platform - a plan says in one line which objects are adopted without a change, and each change has the key
    ``only_adopts``.
  - >-
    platform - a plan no longer shows the Secret that holds a chart's delete hooks, nor the annotations in which
    Kubernetes counts rollouts.
bugfixes:
  - >-
    platform - a refusal to adopt what Flux still manages no longer ends with the advice to correct the manifest.
  - >-
    platform - ``adopt`` takes over the fields of Flux's controllers and removes their labels, so later changes do not
    conflict and what is dropped goes. For objects that were adopted before, install once more with ``adopt``.
  - >-
    platform - after a restore from a backup, an install that changes nothing runs no hook. The manifests' fields are
    the platform's again, so one that leaves a manifest also leaves the object.
  - >-
    platform - an object can move to an API version that has other fields, also when it is adopted. The server's error
    for that is no longer retried until the timeout.
  - >-
    platform - a plan that only adopts a CRD has the server validate the new objects of that kind.
