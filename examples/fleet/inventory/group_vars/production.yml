---
stage: production
