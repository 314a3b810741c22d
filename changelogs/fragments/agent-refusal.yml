---
bugfixes:
  - When an argocd-agent refuses an Application, a wait or a sync fails at once with the agent's reason.
