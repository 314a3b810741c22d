---
name: "shop-{{ stage }}"
namespace: "shop-{{ stage }}"
timeout: 3m
vars:
  stage: dev
  replicas: 1
  greeting: hello
  image: busybox:1.37
  mirrors: {}
image_mirrors: "{{ mirrors }}"
components:
  - include: shared/database.yml
    vars:
      database_image: "{{ image }}"
  - name: shop
    manifests: [shop.yaml.j2]
    restart_on_change: true
