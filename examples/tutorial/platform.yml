---
name: shop
namespace: shop
vars:
  greeting: Welcome
  service_type: ClusterIP
components:
  - name: volume
    manifests: [volume.yaml]
  - name: claim
    needs: [volume]
    create_namespace: true
    manifests: [claim.yaml]
  - name: settings
    needs: [claim]
    manifests: [settings.yaml.j2]
  - name: web
    needs: [settings]
    manifests: [web.yaml.j2]
    timeout: "{{ web_timeout | default('10m') }}"
