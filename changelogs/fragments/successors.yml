---
bugfixes:
  - A renamed workload never became ready if it needed the host port of the old one, or its claim that only one node may
    mount. With ``replace``, the old workload now goes first. Without it, the error names the old workload.
