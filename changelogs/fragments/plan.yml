---
bugfixes:
  - platform - a plan shows the fields that adopting an object removes.
  - platform - a plan no longer fails when ``record_namespace`` does not exist yet and also holds the objects.
  - platform - a kind that a controller will bring is no longer refused because a similar kind is served.
  - platform - a run that pauses for tasks goes on with the same version of each URL and chart.
  - platform - a record with keys from a later version is read, and keeps those keys.
