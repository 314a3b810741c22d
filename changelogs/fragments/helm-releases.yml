---
minor_changes:
  - A chart is stored as a Helm release, which Helm can read, upgrade and take over. One that is installed already gets
    its release at its next change. ``store_release`` turns that off.
  - The key ``helm`` takes ``crds``, ``username``, ``password`` and ``ca_cert``, and uses what ``helm repo add`` stored.
  - A chart's random certificates and annotations stay for as long as the chart and its values do.
  - Several charts may have the same CRD, and a chart may require what an earlier component creates.
  - helm builds the dependencies that a chart's folder lacks.
bugfixes:
  - A chart folder's ``.helmignore`` is honoured.
  - A chart that prints a key twice, or whose hook has ``generateName``, installs as with Helm.
