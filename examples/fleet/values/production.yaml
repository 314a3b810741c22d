---
pods: 200
