---
breaking_changes:
  - The role ``gitops`` refuses an unknown key or a wrong type inside a cluster's ``config``, which Argo CD would ignore or
    fail on. Correct the key that the error names.
bugfixes:
  - The role ``gitops`` encodes PEM in a cluster's ``caData``, ``certData`` and ``keyData`` as base64, which Argo CD needs.
