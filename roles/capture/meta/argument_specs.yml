---
argument_specs:
  main:
    short_description: Save what a cluster is like
    description:
      - Writes a file with which the roles C(render) and C(rehearse) work for this cluster, with no credential for it.
      - It only reads, and the file holds no secret.
      - Reads the host variable C(slipway_connection), a mapping of the connection options.
      - Sets C(capture_result) to the result of M(slipway.k8s.capture).
    author: The Slipway maintainers (@slipway)
    options:
      capture_file:
        description: Where to save the capture, as JSON. With several hosts, each file gets the host's name.
        type: str
      capture_timeout:
        description: How long the capture may take, in seconds or as in V(90s).
        type: raw
        default: 5m
