---
major_changes:
  - >-
    The role and playbook ``render`` check a platform with no cluster, and report every mistake with its file and
    line. With ``render_to`` they write each component's finished objects to a file that can be committed, with
    placeholders for secrets and random values.
  - >-
    The role, playbook and module ``capture`` save what a cluster is like, without any secret, so that ``render`` can
    check a platform for that cluster with no credential.
bugfixes:
  - >-
    platform - a chart that a plan renders before its kinds are served no longer sees API versions that the cluster
    lacks, and keeps a hook that runs for a test as well as for an install.
