---
minor_changes:
  - A chart is rendered once in a run, unless the run may change what it looks up or which kinds it sees.
  - Runs wait for fewer round trips to the API server, and a teardown of many Namespaces lists each kind only once.
  - A chart that looks nothing up and draws nothing is not rendered again while its input stays the same. Renderings are
    kept in ``~/.cache/slipway/renderings``, encrypted with a key that stays in the cluster.
