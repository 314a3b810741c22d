---
pods: 20
defaultMemory: 128Mi
