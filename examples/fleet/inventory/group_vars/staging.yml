---
stage: staging
