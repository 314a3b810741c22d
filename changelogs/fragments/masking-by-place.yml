---
security_fixes:
  - A field, variable or flag whose name says that it holds a credential is masked in plans and diffs, wherever its
    value came from. So are vaulted files that a lookup reads, and what a chart takes from a Secret that it looks up.
    If a plan's report with such a value went into a pull request, rotate the value.
  - The errors of Kustomize, of Helm's YAML parser and of a platform file no longer quote values.
  - A short password is masked even if it is joined to other text, as in ``mysql -ppassword``.
  - A result whose outputs or objects hold a secret is registered as before, but neither ``-v`` nor AWX shows it.
  - Control characters in errors, warnings and the headers of diffs no longer reach the terminal.
bugfixes:
  - Kinds, names, keys, images and Slipway's own words are never masked. A Secret with the value ``update`` no longer
    stops a plan, and one with the user name ``postgres`` no longer hides the image ``postgres:17``.
breaking_changes:
  - If a task's own option uses a lookup that may fetch a secret, the option is evaluated a second time to learn that
    secret. If the lookup must run only once, as for a one-time token, move it into the platform file.
