---
name: shop
namespace: shop
timeout: 3m
on_failure: rollback
vars:
  image: localhost/busybox:sandbox
components:
  - name: settings
    create_namespace: true
    manifests: [settings.yaml]
  - name: database  # no `needs`: waits for the component before it
    manifests: [database.yaml.j2]
  - name: migration
    manifests: [migration.yaml.j2]
  - name: cache
    needs: [settings]  # starts beside the database
    manifests: [cache.yaml.j2]
  - name: web
    needs: [migration, cache]
    manifests: [web.yaml.j2]
    timeout: "{{ web_timeout | default('3m') }}"
