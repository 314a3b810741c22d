---
minor_changes:
  - The readiness of custom resources also follows their counters, the states of their parts, and what their CRD prints
    as their status.
bugfixes:
  - A Gateway with a listener that was not accepted is no longer ready, nor is an object that is Running while its CRD
    says that it ends as Succeeded.
  - A custom resource without a ``Ready`` condition is no longer ready while its rollout has replicas left to update, or
    while one of its steps or its own state label reports a failure.
