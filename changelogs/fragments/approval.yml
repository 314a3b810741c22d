---
minor_changes:
  - The playbook ``plan`` reports an install, a teardown or a rollback, saves it as JSON and Markdown, and can fail on
    changes, drift or what cannot be undone. An account that may only read can plan.
  - platform - check mode returns ``plan``, and ``approved_plan`` holds a run to it.
  - platform_info - components report drift. The playbook ``status`` prints a table, and takes ``status_require_ready``.
  - A role that fails shows its cause once, and what to do next. Its registered variable keeps the whole result.
