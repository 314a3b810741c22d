---
- name: Look for Katib, the Trial CRD and the operator
  slipway.k8s.wait_ready:
    connection: "{{ slipway_connection | default('') }}"
    exists: true
    allow_empty: true
    timeout: "{{ operator_timeout }}"
    resources:
      - api_version: apps/v1
        kind: Deployment
        field_selectors: [metadata.name=katib-controller]
      - api_version: apps/v1
        kind: Deployment
        field_selectors: [metadata.name=slipway-operator]
        label_selectors: [slipway.dev/platform=slipway-operator]
        ignore_generation: true
      - api_version: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        field_selectors: [metadata.name=trials.kubeflow.org]
  check_mode: false # it only reads, and "could not tell" must not pass for "Katib is not there"
  register: __operator_found

- name: Make the operator {{ operator_state }}
  ansible.builtin.include_tasks: "{{ operator_state }}.yml"
