---
# Booleans, numbers and lists are `raw` because an AWX survey sends text, and empty text for "unset".
argument_specs:
  main:
    short_description: Take a platform off in reverse
    description:
      - Runs M(slipway.k8s.platform), and between its steps the components' own task files.
      - Reads the host variable C(slipway_connection), a mapping of the connection options.
      - Sets C(teardown_result) to the module's result, and publishes a summary with C(set_stats), under C(slipway)
        and under C(slipway_platform_<name>).
    author: The Slipway maintainers (@slipway)
    options:
      teardown_name:
        description: The platform's name. The cluster remembers the rest.
        type: str
      teardown_platform:
        description: The platform, as a mapping or as YAML text.
        type: raw
      teardown_platform_file:
        description: A platform file, looked for in the calling role, from the current directory and beside the playbook.
        type: str
      teardown_extra_components:
        description: Components to append to the platform.
        type: list
        elements: dict
        default: []
      teardown_record_namespace:
        description: Where the record and the lock live, in place of the platform's key of that name.
        type: str
      teardown_only:
        description: Remove only these components or globs, with whatever needs them.
        type: raw
        default: []
      teardown_confirm:
        description: The platform's name, without which a protected platform is not removed.
        type: str
      teardown_lock_timeout:
        description: How long to wait for another run of this platform.
        type: raw
        default: 5m
      teardown_concurrency:
        description: The most requests that may be under way at once.
        type: raw
        default: 16
      teardown_preflight:
        description: Whether to check the server's version and the account's rights before the first write.
        type: raw
        default: true
      teardown_timeout:
        description: How long the removal of each component may take. By default, the component's own timeout.
        type: raw
      teardown_discard:
        description: Kinds that a removal may destroy although they hold data or are not ours.
        type: raw
        default: []
      teardown_adopted:
        description: Whether a removal also takes the objects that existed before the platform.
        type: raw
        default: false
      teardown_remove_finalizers:
        description: Finalizers to strip when a removal's timeout runs out.
        type: raw
        default: []
      teardown_skip_delete_hooks:
        description: Whether to remove charts and Argo CD Applications without running their delete hooks.
        type: raw
        default: false
      teardown_confirm_deletion:
        description: Whether to approve the removal of what Argo CD marks C(Delete=confirm) or C(Prune=confirm).
        type: raw
        default: false
      teardown_approved_plan:
        description:
          - A plan, or its file. The run makes no write that it does not list.
          - For several hosts, the name that C(plan_file) was given, or a mapping from each host to its plan.
        type: raw
