---
major_changes:
  - A run on several hosts is one change. The playbooks check every cluster, and its approved plan, before the first
    write anywhere, and end with one table of the clusters. With ``slipway_soak``, a wave must stay ready for that long
    before the next starts. To get this in a playbook of your own, import ``slipway.k8s.install`` in place of the role.
minor_changes:
  - plan - ``plan_summary`` saves one report for all hosts, which shows each diff once with the clusters that share it.
  - status - with several hosts it prints a table of clusters by components, and ``status_report`` saves that as
    Markdown. Each component has its chart's version.
  - An approved plan may be the name that ``plan_file`` was given, from which each host finds its own file, or a mapping
    from hosts to plans, such as the artifact ``slipway_plan``.
  - An ``include`` takes ``enabled``, an entry of ``manifests`` or ``values_files`` may be ``optional``, and the ``_only``
    variables take globs.
breaking_changes:
  - No further wave of ``slipway_serial`` starts once a cluster has failed or was unreachable. Before, that took a whole
    wave of failures. A host that has failed in an earlier play of your playbook counts too. Set
    ``slipway_max_failures`` to allow some. The hosts that were not started count as failed in
    Ansible's recap, and a run on several hosts ends with the exit code 2 also for an unreachable one.
  - The playbooks refuse a host that has no ``slipway_connection`` among hosts that have one. To keep using the
    environment's cluster for it, name that cluster's ``context`` or ``kubeconfig`` in its ``slipway_connection``.
  - The playbooks refuse two hosts that would put one platform on one cluster, and a host without an approved plan among
    hosts that have one. Run such hosts apart, with ``--limit``.
  - The playbooks fail if ``slipway_hosts`` and ``--limit`` match no host. If your playbook imports one of them, add
    ``localhost`` to a ``--limit`` that is meant for your other plays. A ``slipway_hosts`` that matches several hosts must be
    given with ``-e``.
  - The playbooks ``plan`` and ``status`` ignore ``slipway_serial``, so that one failure hides no other cluster. Use
    ``--forks`` to limit how many they read at once.
bugfixes:
  - plan - a host whose name is part of a word in ``plan_file``, such as ``prod`` in ``production.json``, gets a file of
    its own.
  - plan - a host's earlier plan file is removed when it is planned again, so it cannot outlive a plan that fails.
