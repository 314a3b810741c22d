---
bugfixes:
  - The role ``gitops`` now checks the keys and types inside a cluster's ``config``, and encodes PEM in ``caData``,
    ``certData`` and ``keyData`` as base64. Argo CD ignored the misspelt key, or could not read the cluster.
