---
security_fixes:
  - What a Jinja template derives from a secret, such as a slice or a hash, is masked in plans, diffs and reports, and is a placeholder in rendered files.
  - What a chart derives from a secret value, a Secret that it looks up or a password that it draws is masked in plans, diffs, errors and notes.
  - If a chart fails with stand-ins for its secret values, ``render`` leaves its objects out of the file, and lists the component as not fully rendered.
