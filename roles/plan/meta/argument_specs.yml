---
# Lists are `raw` because an AWX survey sends text, and empty text for "unset".
argument_specs:
  main:
    short_description: Show what an install, a teardown or a rollback would do
    description:
      - Changes nothing and takes no lock. It prints the plan, and can save it for approval.
      - The variables of the planned action apply too, such as C(install_only), C(install_rotate) or C(rollback_to).
      - Reads the host variable C(slipway_connection), a mapping of the connection options.
      - Sets C(plan_result) to the result of M(slipway.k8s.platform), whose key C(plan) an install takes as its
        C(install_approved_plan).
      - Publishes the plan with C(set_stats), under C(slipway_plan) and under C(slipway_plan_<name>).
    author: The Slipway maintainers (@slipway)
    options:
      plan_action:
        description: What to plan, which is V(install), V(teardown) or V(rollback).
        type: str
        default: install
      plan_platform:
        description: The platform, as a mapping or as YAML text. A rollback does not use it.
        type: raw
      plan_platform_file:
        description:
          - A platform file, looked for in the calling role, from the current directory and beside the playbook.
          - A rollback does not use it.
        type: str
      plan_name:
        description: The platform's name, for a rollback or a teardown.
        type: str
      plan_file:
        description: Where to save the plan, as JSON. With several hosts, each file gets the host's name.
        type: str
      plan_report:
        description: Where to save a report, as Markdown. With several hosts, each file gets the host's name.
        type: str
      plan_summary:
        description: Where to save one report for all the hosts of the play, as Markdown. It shows each diff once.
        type: str
      plan_fail_on:
        description:
          - Fail if the plan has any of these, which may be V(problems), V(changes), V(drift) and V(irreversible).
          - Of the problems, only an error counts.
        type: raw
        default: []
