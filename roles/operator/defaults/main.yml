---
operator_state: present
operator_image: ""
operator_python_image: ""
operator_pip_index: ""
operator_image_pull_policy: IfNotPresent
operator_image_pull_secrets: []
operator_namespace: slipway-system
operator_replicas: 2
operator_timeout: 5m

operator_trials: auto
operator_trial_kinds: [Job.v1.batch]
operator_trial_plurals: {}
operator_trial_sidecar_image: ""
operator_discard_trials: false
operator_mac_pool: null

operator_service_monitor: false
operator_service_monitor_labels: {}
operator_resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
operator_node_selector: {}
operator_tolerations: []
operator_settings: {}
