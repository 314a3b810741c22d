---
# Lists are `raw` because an AWX survey sends text, and empty text for "unset".
argument_specs:
  main:
    short_description: Render and check a platform with no cluster
    description:
      - Gives each component's objects and hooks as its first install would send them, and fails on any error in them.
      - It runs on the control node, opens no kubeconfig and contacts no cluster.
      - Sets C(render_result), with C(problems), C(problem_counts), C(unchecked), C(not_fully_rendered), C(files),
        C(removed) and C(kube_version).
    author: The Slipway maintainers (@slipway)
    options:
      render_platform:
        description: The platform, as a mapping or as YAML text.
        type: raw
      render_platform_file:
        description: A platform file, looked for in the calling role, from the current directory and beside the playbook.
        type: str
      render_to:
        description:
          - A folder that gets a file C(<component>.yaml) for each component. Without it, the platform is only checked.
          - Secrets, checksums, random values and outputs are placeholders there. Other files in it are left alone.
          - With several hosts, each gets a folder of its name inside it.
        type: str
      render_only:
        description: The components to check for problems and to write, as names or globs. By default all.
        type: raw
        default: []
      render_kube_version:
        description: The version of Kubernetes to render for, with its built-in APIs, such as V(1.31). By default V(1.34).
        type: raw
      render_capture:
        description: A file from the role C(capture), to render for that cluster and to check references against it.
        type: str
