---
release_summary: >-
  Slipway installs a Kubernetes platform of manifests and Helm charts in order, and upgrades, rolls back and removes it.
  It can check, rehearse and plan a change beforehand, and take it through a fleet in waves. It also manages Argo CD
  Applications, ties webhook configurations to their workloads, and has an operator that runs Trials.
