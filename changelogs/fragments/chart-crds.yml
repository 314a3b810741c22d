---
minor_changes:
  - With ``crds`` set to ``create``, a CRD in a chart's ``crds/`` is created if it is absent, and never changed.
breaking_changes:
  - A chart's ``crds/`` no longer narrows a CRD that somebody else has installed. The install leaves that CRD and warns.
    To apply the chart's copy, name the CRD in ``allow_breaking``.
