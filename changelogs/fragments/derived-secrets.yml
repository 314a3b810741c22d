---
security_fixes:
  - What a Jinja template derives from a secret, such as a slice or a hash, is masked in plans, diffs and reports, and is a placeholder in rendered files.
