---
minor_changes:
  - Manifests, values files and patches that SOPS has encrypted are decrypted with the program ``sops``, and their
    encrypted values are masked.
bugfixes:
  - A manifest that SOPS had encrypted could be applied with its ciphertext in place of its values.
