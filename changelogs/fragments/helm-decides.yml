---
breaking_changes:
  - A run with a chart is refused if ``HELM_DRIVER`` names another store than Secrets, which was ignored. Set
    ``HELM_DRIVER=secret`` in the task's environment. If the other store has the release, also set ``adopt``.
  - Hooks of one weight run by name and only then by kind, as with Helm. If a hook of your own chart needs another one,
    give the other a lower ``helm.sh/hook-weight``.
  - A CRD in a chart's ``templates/`` is applied after the pre-install and pre-upgrade hooks, as with Helm. If such a
    hook's Job needs the CRD, move the CRD to ``crds/``.
  - The keys of a mapping that a chart lists are sorted, so such a chart changes once more and its Pods may restart. Make a
    plan before the first install, to see which.
bugfixes:
  - A List is a hook by its own annotation, and not by those of its items. A hook's weight is read as Helm reads it.
  - After ``helm uninstall``, the next run is an install and runs the install hooks.
  - The labels of a Helm release pass to its next revision.
  - helm gets the connection's ``proxy_headers``, and takes no proxy where ``no_proxy`` says so.
  - A chart whose subcharts bring different copies of one CRD installs.
  - A chart that lists the keys of a mapping no longer changes in each run.
  - A subchart in a folder of another name is used, and no longer hides a missing one whose name is similar.
  - A values file may have several documents, or a key twice. Values with U+0085, U+2028 or DEL reach the chart as
    they are.
