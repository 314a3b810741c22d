---
# Booleans are `raw` because an AWX survey sends text, and empty text for "unset".
argument_specs:
  main:
    short_description: Show the live state of platforms
    description:
      - Prints the report of M(slipway.k8s.platform_info), and the problems that M(slipway.k8s.webhook_info) finds.
      - Reads the host variable C(slipway_connection), a mapping of the connection options.
      - Sets C(status_result) to the result of M(slipway.k8s.platform_info), with C(webhook_problems) added.
    author: The Slipway maintainers (@slipway)
    options:
      status_name:
        description: The name of one platform. With neither a name nor a definition, all are shown.
        type: str
      status_platform:
        description: A platform, as a mapping or as YAML text. Only its C(name) and C(record_namespace) are used.
        type: raw
      status_platform_file:
        description: The same as a file, looked for in the calling role, from the current directory and beside the playbook.
        type: str
      status_record_namespace:
        description: A namespace to search for records, for an account that may not list ConfigMaps everywhere.
        type: str
      status_require_ready:
        description: Whether to fail unless at least one platform is installed and all that are shown are ready.
        type: raw
        default: false
      status_report:
        description: Where to save one table of clusters by components for all the hosts of the play, as Markdown.
        type: str
