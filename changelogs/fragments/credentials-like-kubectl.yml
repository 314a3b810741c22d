---
security_fixes:
  - A kubeconfig's credential could be sent to an ``http://`` server. If you have used such a server, rotate that credential.
bugfixes:
  - As with kubectl, a client certificate spares the ``exec`` helper, and ``token`` stands in for a ``tokenFile`` that
    is missing or empty.
  - A redirect to the same scheme, host and port is followed. The error for any other redirect names its target.
breaking_changes:
  - A server at ``http://`` gets no credential from a kubeconfig, and no helper is run for it. To send a token without TLS
    on purpose, set ``api_key``.
