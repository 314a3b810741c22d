---
security_fixes:
  - A kubeconfig's credential is no longer sent to an ``http://`` server, and its helper is not run for one. If you
    have used such a server, rotate that credential. To send a token without TLS on purpose, set ``api_key``.
bugfixes:
  - As with kubectl, a client certificate spares the ``exec`` helper, and ``token`` stands in for a ``tokenFile`` that
    is missing or empty.
  - A redirect to the same scheme, host and port is followed. The error for any other redirect names its target.
