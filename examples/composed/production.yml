---
stage: production
replicas: 2
database_memory: 128Mi
mirrors:
  docker.io/library: "{{ mirror | default('mirror.example.com/hub') }}"
