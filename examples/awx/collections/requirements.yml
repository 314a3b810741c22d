---
collections:
  # Slipway is not on Galaxy. Write the address of your clone here, and a tag or a commit in place of HEAD.
  - name: https://git.example.org/slipway/k8s.git
    type: git
    version: HEAD
