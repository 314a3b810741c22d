---
security_fixes:
  - What a Jinja template derives from a secret, such as a slice or a hash, is masked in plans, diffs and reports, and is a placeholder in rendered files.
  - What a chart's own templates derive from a secret value or a Secret that it looks up is masked in plans, diffs, errors and the chart's notes.
  - If a chart fails with stand-ins for its secret values, ``render`` leaves its objects out of the file, and lists the component as not fully rendered.
