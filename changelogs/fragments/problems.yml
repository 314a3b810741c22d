---
major_changes:
  - A plan, and any run in check mode, lists its ``problems`` first. Those are Pods that the server would refuse, the
    server's warnings, references to what does not exist, a hook that runs before what it needs, missing ``needs``, and
    chart values that do nothing. An install looks for none of them, and needs no new right.
minor_changes:
  - With ``problems`` in ``plan_fail_on``, a plan fails on any problem that is an error. A component's
    ``ignore_problems`` hides those that are expected.
  - A plan's report names the cluster, the versions of Kubernetes and helm, and each chart's old and new version. In
    Markdown it also draws the graph of components, and marks those that change.
