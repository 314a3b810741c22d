---
minor_changes:
  - A chart is rendered once in a run, unless the run may change what it looks up or which kinds it sees.
  - Runs wait for fewer round trips to the API server, and a teardown of many Namespaces lists each kind only once.
