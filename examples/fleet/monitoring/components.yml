---
namespace: monitoring
components:
  - name: account
    create_namespace: true
    definitions:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: collector}}
  - name: settings
    definitions:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: collector}
        data:
          interval: 30s
          endpoint: https://metrics.{{ region }}.example.com
