---
security_fixes:
  - Errors that arise on the control node, Ansible's warnings about lookups, and tracebacks are now masked.
  - A secret is now found in any usual quoting or encoding. A diff masks the whole field on both sides, so that the old
    value does not show after a rotation.
  - The variables of files that are vaulted as a whole are masked, except for plain settings such as an image's tag.
  - A killed run no longer leaves a client key, a kubeconfig or a decrypted chart in the temporary folder.
minor_changes:
  - An output that holds a secret is masked in ``summary`` and in a failed result.
  - A platform file has the same limits on size, nesting and aliases as a manifest.
