---
# No system packages are needed. The image needs `helm`, `kustomize` and `sops` if a platform uses them.
version: 1
dependencies:
  python: requirements.txt
