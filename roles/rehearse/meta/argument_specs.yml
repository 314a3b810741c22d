---
argument_specs:
  main:
    short_description: Rehearse a change to a platform on a throw-away cluster
    description:
      - Starts a Kubernetes control plane on the control node, which must run Linux. There it plans the change, installs
        it twice, rolls it back, installs the platform from nothing and tears it down.
      - It never reaches a real cluster, and ignores C(slipway_connection). No container and no task file runs, and
        the result lists what was assumed in their place.
      - It fails if it finds a problem whose severity is V(error).
      - The variables of an install that decide what it changes apply too, such as C(install_only), C(install_rotate),
        C(install_discard) and C(install_extra_components).
      - Sets C(rehearse_result). Its key C(steps) has each step's C(name), C(result) and C(message), C(problems) has
        what went wrong, C(unchecked) has what was assumed or not tested, and C(plan) has the plan.
    author: The Slipway maintainers (@slipway)
    options:
      rehearse_platform:
        description: The platform, as a mapping or as YAML text.
        type: raw
      rehearse_platform_file:
        description: A platform file, looked for in the calling role, from the current directory and beside the playbook.
        type: str
      rehearse_from:
        description:
          - The platform file as it was, to rehearse the upgrade from. It is read with the files and the lock beside it.
          - Without it, only an install from nothing is rehearsed.
        type: str
      rehearse_capture:
        description:
          - A file of the role C(capture), with the cluster to imitate.
          - Without it, the cluster is a plain one, with one large Node and a default StorageClass.
        type: str
      rehearse_report:
        description:
          - Where to save the result and the upgrade's plan, as Markdown.
          - With several hosts, each file gets the host's name.
        type: str
      rehearse_programs:
        description:
          - A folder with C(etcd), C(kube-apiserver), C(kube-controller-manager) and C(kube-scheduler).
          - Without it, they are downloaded once from conda-forge, which needs the Python package C(py-rattler).
        type: str
