---
# Booleans, numbers and lists are `raw` because an AWX survey sends text, and empty text for "unset".
argument_specs:
  main:
    short_description: Install a platform in order
    description:
      - Runs M(slipway.k8s.platform), and between its steps the components' own task files.
      - Reads the host variable C(slipway_connection), a mapping of the connection options.
      - Sets C(install_result) to the module's result, and publishes a summary with C(set_stats), under C(slipway)
        and under C(slipway_platform_<name>).
    author: The Slipway maintainers (@slipway)
    options:
      install_platform:
        description: The platform, as a mapping or as YAML text.
        type: raw
      install_platform_file:
        description: A platform file, looked for in the calling role, from the current directory and beside the playbook.
        type: str
      install_extra_components:
        description: Components to append to the platform.
        type: list
        elements: dict
        default: []
      install_record_namespace:
        description: Where the record and the lock live, in place of the platform's key of that name.
        type: str
      install_only:
        description: >-
          Apply only these components or globs. What they need is checked, not applied. A glob must match a component
          that is in the file, and it also prunes the matching components that have left the file.
        type: raw
        default: []
      install_rotate:
        description: Components whose charts draw their credentials anew in this run. That cannot be undone.
        type: raw
        default: []
      install_prune:
        description: Whether to remove what has left the platform, once the install has succeeded.
        type: raw
        default: true
      install_force_conflicts:
        description: Whether to take fields from other managers.
        type: raw
        default: false
      install_lock_timeout:
        description: How long to wait for another run of this platform.
        type: raw
        default: 5m
      install_concurrency:
        description: The most requests that may be under way at once.
        type: raw
        default: 16
      install_preflight:
        description: Whether to check the server's version and the account's rights before the first write.
        type: raw
        default: true
      install_timeout:
        description: How long each component may take to become ready, or to go. By default, the component's own timeout.
        type: raw
      install_discard:
        description: Kinds that a removal may destroy although they hold data or are not ours.
        type: raw
        default: []
      install_adopted:
        description: Whether a removal also takes the objects that existed before the platform.
        type: raw
        default: false
      install_remove_finalizers:
        description: Finalizers to strip when a removal's timeout runs out.
        type: raw
        default: []
      install_skip_delete_hooks:
        description: Whether to remove charts and Argo CD Applications without running their delete hooks.
        type: raw
        default: false
      install_confirm_deletion:
        description: Whether to approve the removal of what Argo CD marks C(Delete=confirm) or C(Prune=confirm).
        type: raw
        default: false
      install_approved_plan:
        description:
          - A plan, or its file. The run makes no write that it does not list.
          - For several hosts, the name that C(plan_file) was given, or a mapping from each host to its plan.
        type: raw
      install_description:
        description: A few words for the history, such as a commit.
        type: str
