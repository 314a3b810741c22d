---
name: shop
namespace: "{{ shop_namespace | default('shop') }}"
on_failure: rollback
timeout: 5m
vars:
  shop_image: "{{ image | default('docker.io/library/busybox:1.37') }}"
  shop_version: "{{ version | default('1') }}"
  shop_delay: "{{ slowdown | default(0) }}"
components:
  - name: web
    create_namespace: true
    manifests: [web.yaml.j2]
  - name: load-test
    manifests: [trial.yaml.j2]
    replace: true
    ready:
      - kind: Trial
        metrics:
          latency_ms: {at_most: "{{ latency_budget | default(500) }}", of: max}
          errors: {at_most: 0}
