---
# Booleans, numbers and lists are `raw` because an AWX survey sends text, and empty text for "unset".
argument_specs:
  main:
    short_description: Take a platform back to a revision
    description:
      - Runs M(slipway.k8s.platform), with a revision that the cluster has stored.
      - Reads the host variable C(slipway_connection), a mapping of the connection options.
      - Sets C(rollback_result) to the module's result, and publishes a summary with C(set_stats), under C(slipway)
        and under C(slipway_platform_<name>).
    author: The Slipway maintainers (@slipway)
    options:
      rollback_name:
        description: The platform's name. The cluster remembers the rest.
        type: str
      rollback_to:
        description: The number of a revision, or V(previous) for the last good one before the latest install.
        type: raw
        default: previous
      rollback_only:
        description: Take back only these components or globs.
        type: raw
        default: []
      rollback_description:
        description: A few words for the history.
        type: str
      rollback_record_namespace:
        description: Where the record and the lock live.
        type: str
      rollback_force_conflicts:
        description: Whether to take fields from other managers.
        type: raw
        default: false
      rollback_lock_timeout:
        description: How long to wait for another run of this platform.
        type: raw
        default: 5m
      rollback_concurrency:
        description: The most requests that may be under way at once.
        type: raw
        default: 16
      rollback_preflight:
        description: Whether to check the server's version and the account's rights before the first write.
        type: raw
        default: true
      rollback_timeout:
        description: How long each component may take to become ready, or to go. By default, the component's own timeout.
        type: raw
      rollback_discard:
        description: Kinds that a removal may destroy although they hold data or are not ours.
        type: raw
        default: []
      rollback_adopted:
        description: Whether a removal also takes the objects that existed before the platform.
        type: raw
        default: false
      rollback_remove_finalizers:
        description: Finalizers to strip when a removal's timeout runs out.
        type: raw
        default: []
      rollback_skip_delete_hooks:
        description: Whether to remove charts and Argo CD Applications without running their delete hooks.
        type: raw
        default: false
      rollback_confirm_deletion:
        description: Whether to approve the removal of what Argo CD marks C(Delete=confirm) or C(Prune=confirm).
        type: raw
        default: false
      rollback_approved_plan:
        description:
          - A plan, or its file. The run makes no write that it does not list.
          - For several hosts, the name that C(plan_file) was given, or a mapping from each host to its plan.
        type: raw
