---
# A survey, or -e, gives a list as text.
__operator_kinds: >-
  {{ [operator_trial_kinds] | flatten | join(',') | regex_findall('[\w./-]+')
     | map('regex_replace', '^Job$', 'Job.v1.batch') | unique | list }}
__operator_pull_secrets: >-
  {{ [operator_image_pull_secrets] | flatten | join(',') | regex_findall('[\w.-]+')
     or (__operator_pod.imagePullSecrets | default([]) | map(attribute='name') | list if __operator_keeps_image else []) }}
__operator_stock_image: docker.io/library/python:3.13-slim

# From what tasks/main.yml finds on the cluster.
__operator_katib: >-
  {{ __operator_found.resources | selectattr('metadata.name', 'eq', 'katib-controller') | map(attribute='metadata.namespace') | list }}
__operator_crd: >-
  {{ __operator_found.resources | selectattr('kind', 'eq', 'CustomResourceDefinition') | first | default({}) }}
__operator_made_crd: "{{ __operator_crd.metadata.annotations['slipway.dev/created-by'] | default('') == 'slipway-operator' }}"
__operator_yields_to_katib: "{{ operator_trials | string | lower == 'auto' and __operator_katib | length > 0 }}"
__operator_runs_trials: "{{ operator_trials | string | lower not in ['false', 'no'] and not __operator_yields_to_katib }}"
__operator_owns_crd: "{{ __operator_katib | length == 0 and (__operator_made_crd or __operator_crd | length == 0) }}"

# The operator as it runs now, if it does.
__operator_live: "{{ __operator_found.resources | selectattr('metadata.name', 'eq', 'slipway-operator') | first | default({}) }}"
__operator_pod: "{{ __operator_live.spec.template.spec | default({}) }}"
__operator_container: "{{ __operator_pod.containers | default([]) | selectattr('name', 'eq', 'operator') | first | default({}) }}"
__operator_flags: "{{ __operator_container.args | default([]) | join(' ') }}"
__operator_keeps_image: >-
  {{ not (operator_image or operator_python_image) and __operator_container | length > 0
     and 'pip-install' not in __operator_pod.initContainers | default([]) | map(attribute='name') }}
__operator_built_image: "{{ __operator_container.image if __operator_keeps_image else operator_image }}"
__operator_dropped_kinds: >-
  {{ __operator_flags | regex_findall('--trial-kinds=(\S*)') | join(',') | split(',') | select
     | map('regex_replace', '[.]$', '') | reject('in', __operator_kinds | map('regex_replace', '[.]$', '') | list) | list
     if __operator_runs_trials and '--trials=True' in __operator_flags else [] }}
__operator_dropped_pool: "{{ __operator_flags | regex_findall('--mac-pool=(\\S+)') if operator_mac_pool is none else [] }}"

__operator_run:
  action: "{{ 'teardown' if operator_state == 'absent' else 'install' }}"
  # The other variables of those roles say what to install or to destroy, and are meant for the user's own platform.
  takes: [lock_timeout, concurrency, preflight, force_conflicts]
  options: "{{ __operator_options }}"

__operator_platform:
  name: slipway-operator
  timeout: "{{ operator_timeout }}"
  components:
    - name: trial-crd
      enabled: "{{ __operator_runs_trials and __operator_owns_crd }}"
      manifests:
        - "{{ __operator_folder }}/files/trial-crd.yaml"
    - name: operator
      namespace: "{{ operator_namespace }}"
      create_namespace: true
      restart_on_change: "{{ not __operator_built_image }}"
      manifests:
        - "{{ __operator_folder }}/templates/rbac.yaml.j2"
        - "{{ __operator_folder }}/templates/webhooks-rbac.yaml.j2"
        - "{{ __operator_folder }}/templates/deployment.yaml.j2"
        - "{{ __operator_folder }}/templates/webhooks.yaml.j2"
      webhook_owner:
        manager: {kind: Deployment, name: slipway-operator, namespace: "{{ operator_namespace }}"}
        mutating: [slipway-operator]
        validating: [slipway-operator]
        services: [slipway-operator-admission]
