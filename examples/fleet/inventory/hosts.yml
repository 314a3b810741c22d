---
# One host for each cluster. Nothing logs in to these hosts: the control node talks to each API server.
# Waves take the hosts in the order of `slipway_hosts`, and within a group in the order of this file.
clusters:
  children:
    dev:
      hosts:
        dev-eu: {region: eu-west}
    staging:
      hosts:
        staging-eu: {region: eu-west}
    production:
      hosts:
        prod-eu: {region: eu-west}
        prod-us: {region: us-east}
