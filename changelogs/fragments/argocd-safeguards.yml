---
minor_changes:
  - >-
    application, application_sync, platform - ``confirm_deletion`` approves, for one run, what Argo CD marks
    ``Delete=confirm`` or ``Prune=confirm``. The roles take ``install_confirm_deletion`` and
    ``teardown_confirm_deletion``.
  - >-
    application - ``skip_delete_hooks`` deletes an Application without its pre-delete and post-delete hooks.
security_fixes:
  - >-
    The ``oidc`` auth-provider always checks the issuer's certificate. A private CA needs
    ``idp-certificate-authority``.
bugfixes:
  - >-
    platform - an Application whose workloads stay, as with ``cascade: none``, no longer runs its delete hooks.
    ``skip_delete_hooks`` now covers Applications too.
  - >-
    platform - ``Delete=false`` in an Application's ``syncOptions`` keeps its children and workloads.
  - >-
    application, platform - a deletion that reaches a resource marked ``Delete=confirm`` or ``Prune=confirm`` is
    refused before any change, unless ``confirm_deletion`` is set.
  - >-
    The guards on a cascade, the search for children and ``children`` waits now recognize this cluster under the name
    that a cluster Secret gives it. If those Secrets cannot be listed, a named destination may be this cluster.
  - >-
    application_sync - a sync in a closed sync window is refused or withdrawn, and no longer deploys when the window
    opens. ``terminate`` and deletions no longer hang on a blocked sync.
  - >-
    A wait for an Application fails soon, naming the window, if a sync window forbids the sync that it needs. A
    left-over ``SyncError`` no longer holds it.
  - >-
    The ``oidc`` auth-provider works without ``client-secret`` and ``id-token``, as it does in kubectl.
