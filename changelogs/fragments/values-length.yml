---
bugfixes:
  - With Helm 4, a chart got none of its values if their JSON was a multiple of 4,096 bytes long.
