---
minor_changes:
  - The collection runs on ansible-core 2.15, which AWX's stock execution environment has.
  - >-
    The roles also publish their summary as ``slipway_platform_<name>``, and the playbook ``plan`` its plan as
    ``slipway_plan_<name>``, so that the platforms of one AWX workflow do not replace each other's artifacts.
  - A ``socks5://`` proxy works where PySocks is installed.
  - On OpenShift, ``create_namespace`` requests a project for an account that may not create Namespaces.
bugfixes:
  - >-
    Under AWX, a long diff is printed line by line instead of being returned, since AWX cut it at 1,024 characters.
  - >-
    A kubeconfig's ``exec`` helper is told that it has no terminal, and gets the CA data with ``provideClusterInfo``.
    What it prints while it waits is shown at once, and a faulty answer gets a clear error.
  - OpenShift's default objects no longer keep a Namespace, and its Templates are applied and guarded.
  - >-
    DeploymentConfig, Route, Subscription, ClusterServiceVersion and CatalogSource have readiness rules of their own. A
    DeploymentConfig no longer passes on the Pods of its previous rollout.
