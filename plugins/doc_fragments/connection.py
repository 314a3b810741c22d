# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The options that every module shares."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - A kubeconfig, as a path, a colon-separated list of paths, or its content as a mapping or as YAML text.
      - With a local connection a path is also looked for under C(files/), and may be vaulted.
      - Defaults to E(K8S_AUTH_KUBECONFIG), then E(KUBECONFIG), then C(~/.kube/config), then the Pod's service account.
    type: raw
  context:
    description: The kubeconfig context. Defaults to E(K8S_AUTH_CONTEXT), then the current context.
    type: str
  host:
    description: The API server's URL. Defaults to E(K8S_AUTH_HOST).
    type: str
  api_key:
    description: A bearer token. Defaults to E(K8S_AUTH_API_KEY).
    type: str
  username:
    description: The user for HTTP basic authentication. Defaults to E(K8S_AUTH_USERNAME).
    type: str
  password:
    description: The password for HTTP basic authentication. Defaults to E(K8S_AUTH_PASSWORD).
    type: str
  client_cert:
    description: The path of a client certificate. Defaults to E(K8S_AUTH_CLIENT_CERT), then E(K8S_AUTH_CERT_FILE).
    type: path
    aliases: [cert_file]
  client_key:
    description: The path of that certificate's key. Defaults to E(K8S_AUTH_CLIENT_KEY), then E(K8S_AUTH_KEY_FILE).
    type: path
    aliases: [key_file]
  ca_cert:
    description: The path of the server's CA chain. Defaults to E(K8S_AUTH_CA_CERT), then E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  validate_certs:
    description:
      - Whether to check the server's certificate.
      - Defaults to E(K8S_AUTH_VALIDATE_CERTS), then E(K8S_AUTH_VERIFY_SSL), then the kubeconfig. In a variable, only
        V(0), V(false) and V(no) turn checking off.
    type: bool
    aliases: [verify_ssl]
  proxy:
    description:
      - The URL of an HTTP, HTTPS or SOCKS5 proxy. SOCKS needs the Python package PySocks.
      - Defaults to E(K8S_AUTH_PROXY), then the kubeconfig, then E(HTTPS_PROXY). Only the last heeds E(NO_PROXY), and it
        is never used for a server on loopback.
      - An OIDC issuer is reached by E(HTTPS_PROXY) instead, and its certificate is always checked.
    type: str
  no_proxy:
    description: Hosts, domains and CIDRs, between commas, that take no proxy. Defaults to E(K8S_AUTH_NO_PROXY).
    type: str
  proxy_headers:
    description: Headers for the proxy. Each defaults to its name in capitals after C(K8S_AUTH_PROXY_HEADERS_).
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the C(Proxy-Authorization) header.
        type: str
      basic_auth:
        description: C(user:password) for the C(Authorization) header.
        type: str
      user_agent:
        description: The C(User-Agent) header.
        type: str
  persist_config:
    description: Whether to write refreshed tokens back to the kubeconfig. Defaults to E(K8S_AUTH_PERSIST_CONFIG).
    type: bool
  impersonate_user:
    description: The user to act as. Defaults to E(K8S_AUTH_IMPERSONATE_USER).
    type: str
  impersonate_groups:
    description: The groups to act as. Defaults to E(K8S_AUTH_IMPERSONATE_GROUPS), which separates them by commas.
    type: list
    elements: str
  connection:
    description:
      - The options above as one mapping, which is how the roles pass on C(slipway_connection).
      - When it is set, it stands alone. The other connection options and the C(K8S_AUTH_*) variables are ignored, so it
        must hold C(kubeconfig), C(context) or C(host).
    type: raw
  prepared:
    description: Carries what the action plugin read on the control node. Do not set it.
    type: str
requirements:
  - python >= 3.10
  - kubernetes >= 28
  - PyYAML
notes:
  - Every result has C(server), the API server's URL, and C(history), the progress lines.
  - With a local connection the progress lines also appear while the task runs, unless it has C(no_log).
"""
