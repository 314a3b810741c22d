---
argument_specs:
  main:
    short_description: Install, upgrade or remove the operator
    description:
      - The operator runs Trials, removes webhooks whose manager is gone, and can hand out MAC addresses.
      - It is installed as the platform C(slipway-operator), through the roles C(install) and C(teardown).
      - The host variable C(slipway_connection) holds the connection options, if the environment's will not do.
      - Sets C(operator_result) to the result of M(slipway.k8s.platform).
    author: The Slipway maintainers
    options:
      operator_state:
        description: Whether the operator should be on the cluster.
        type: str
        choices: [present, absent]
        default: present
      operator_image:
        description:
          - An image built from the collection's Containerfile, which is the advice for production and air gaps.
          - Without it the operator runs on a stock Python image, unless it already runs a built one.
        type: str
        default: ""
      operator_python_image:
        description:
          - The stock image, with Python 3.10 or newer and pip, in place of C(docker.io/library/python:3.13-slim).
          - Giving it also moves an operator off its built image.
        type: str
        default: ""
      operator_pip_index:
        description: The URL of the package index that Pods on a stock image install from, in place of pip's default.
        type: str
        default: ""
      operator_image_pull_policy:
        description: When a node pulls the image.
        type: str
        choices: [Always, IfNotPresent, Never]
        default: IfNotPresent
      operator_image_pull_secrets:
        description: The names of pull Secrets in the operator's namespace.
        type: list
        elements: str
        default: []
      operator_namespace:
        description: The operator's own namespace, which is created if need be. Trials are refused there.
        type: str
        default: slipway-system
      operator_replicas:
        description: All replicas answer webhooks, and one at a time runs Trials.
        type: int
        default: 2
      operator_timeout:
        description: How long to wait for each component, in seconds or as in V(10m).
        type: raw
        default: 5m
      operator_trials:
        description: Whether it runs Trials, V(true) or V(false). With V(auto) it does unless Katib's controller is there.
        type: raw
        default: auto
      operator_trial_kinds:
        description:
          - The kinds that a Trial may run, each as C(Kind.version.group).
          - Whoever may create a Trial in a namespace can create these there.
        type: list
        elements: str
        default: [Job.v1.batch]
      operator_trial_plurals:
        description: The resource names, by kind, of those whose plural is not the kind with an s.
        type: dict
        default: {}
      operator_trial_sidecar_image:
        description: The image of the File collector's sidecar, in place of C(docker.io/library/busybox:1.37).
        type: str
        default: ""
      operator_discard_trials:
        description: With V(absent), also delete every Trial. Otherwise Trials stay, and so does their CRD.
        type: bool
        default: false
      operator_mac_pool:
        description:
          - A range of MAC addresses to hand out, as C(START-END) or a mapping of C(start) and C(end).
          - An empty text turns the pool off. Leaving it out does too, but is refused while addresses are in use.
        type: raw
      operator_service_monitor:
        description: Add a ServiceMonitor. The Prometheus Operator's CRDs must be there.
        type: bool
        default: false
      operator_service_monitor_labels:
        description: The labels by which your Prometheus selects ServiceMonitors.
        type: dict
        default: {}
      operator_resources:
        description: The container's requests and limits.
        type: dict
        default:
          requests: {cpu: 50m, memory: 128Mi}
          limits: {memory: 512Mi}
      operator_node_selector:
        description: The Pods' node selector.
        type: dict
        default: {}
      operator_tolerations:
        description: The Pods' tolerations.
        type: list
        elements: dict
        default: []
      operator_settings:
        description: Further settings of the operator's process, such as C(log_level) or C(trial_workers). The
          collection's C(docs/reference/variables.md) lists them.
        type: dict
        default: {}
