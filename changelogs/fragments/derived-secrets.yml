---
security_fixes:
  - What a Jinja template derives from a secret, such as a slice or a hash, is masked in plans, diffs and reports, and is a placeholder in rendered files.
  - What a chart's own templates derive from a secret value is masked in plans and diffs too, and so are its checksums of Secrets that it has looked up.
  - If a chart fails with stand-ins for its secret values, ``render`` leaves its objects out of the file, and lists the component as not fully rendered.
