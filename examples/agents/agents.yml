---
# Each agent has a namespace of its own name on the hub.
managed_agents: [store-north, store-south]
autonomous_agents: [factory]
till_source:
  repoURL: https://git.example.com/till.git
  path: deploy
  targetRevision: v1
