---
# Rendered for each host, with that host's variables.
name: baseline
namespace: apps
components:
  - name: identity
    create_namespace: true
    definitions:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: cluster-identity}
        data:
          name: "{{ inventory_hostname }}"
          stage: "{{ stage }}"
          region: "{{ region }}"
    manifests:
      - {path: "manifests/{{ stage }}", optional: true}

  - name: limits
    helm:
      chart: limits
      repo: https://charts.example.com
      version: "^1.0"
      values_files:
        - values/all.yaml
        - {path: "values/{{ stage }}.yaml", optional: true}

  - include: monitoring/components.yml
    prefix: monitoring-
    enabled: "{{ with_monitoring }}"
