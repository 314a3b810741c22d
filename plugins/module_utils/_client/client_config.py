# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which cluster to talk to, and as whom. The choice is made in one place, and can be told to the user."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from . import kubeconfig
from .authentication import from_user
from .connection import Connection
from .errors import CannotConnect
from .exec_helper import cluster_info
from .kubeconfig import Entry, Kubeconfig, Source, file_or_data, read_file
from .options import CREDENTIAL_OPTIONS, combine, server_url
from .proxies import choose_proxy, is_url

SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_NOWHERE = Source({})


@dataclass(frozen=True)
class _Choice:
    origin: str
    cluster: Entry
    user: Entry
    namespace: str = "default"
    context: str = ""


def resolve(options: Mapping[str, Any], environment: Mapping[str, str]) -> Connection:
    """`kubeconfig` may be paths, YAML text, a mapping, or a list of Sources that have been read already."""
    settings = combine(options, environment)
    choice = _choose(settings, environment)
    cluster = choice.cluster.values
    server = settings.get("host") or (cluster.get("server") and server_url(cluster["server"]))
    if not server:
        raise CannotConnect(f"{choice.origin} names no server")
    _check_url(server)
    user = _choose_user(settings, choice, server)
    ca_file = settings.get("ca_cert")
    as_user = settings.get("impersonate_user") or choice.user.values.get("as") or ""
    as_groups = tuple(settings.get("impersonate_groups") or choice.user.values.get("as-groups") or ())
    if as_groups and not as_user:
        raise CannotConnect("`impersonate_groups` needs `impersonate_user`")
    ca = read_file(ca_file, "ca_cert") if ca_file else file_or_data(choice.cluster, "certificate-authority")
    verify = settings.get("validate_certs", bool(ca_file) or not cluster.get("insecure-skip-tls-verify"))
    proxy = choose_proxy(server, settings, cluster.get("proxy-url"), environment)
    info = cluster_info(choice.cluster, server, ca, verify, proxy)
    return Connection(
        server=server,
        origin=choice.origin,
        credentials=from_user(user, info, environment, persist=settings.get("persist_config", False)),
        namespace=choice.namespace,
        ca=ca,
        verify=verify,
        server_name=cluster.get("tls-server-name") or "",
        proxy=proxy,
        proxy_headers=settings.get("proxy_headers", {}),
        impersonate_user=as_user,
        impersonate_groups=as_groups,
        name=choice.context if server == server_url(cluster.get("server") or server) else "",
    )


def _check_url(server: str) -> None:
    if "@" in server:
        raise CannotConnect("the server's URL must not hold credentials: use `username` and `password`")
    if not is_url(server, "http", "https"):
        raise CannotConnect(f"'{server}' is not the URL of an API server")


def _choose(settings: dict[str, Any], environment: Mapping[str, str]) -> _Choice:
    if "kubeconfig" in settings:
        return _from_context(Kubeconfig(_sources(settings["kubeconfig"])), settings.get("context"))
    by_host = _Choice("the host setting", Entry({}, _NOWHERE), Entry({}, _NOWHERE))
    if "host" in settings and "context" not in settings and any(name in settings for name in CREDENTIAL_OPTIONS):
        return by_host
    listed = environment.get("KUBECONFIG")
    home = os.path.join(environment.get("HOME") or "~", ".kube", "config")
    sources = kubeconfig.read(listed or home, skip_missing=True)
    if "host" in settings and "context" not in settings:
        # A kubeconfig's credentials go only to the server that they were written for.
        context = Kubeconfig(sources).context_for(settings["host"])
        return _from_context(Kubeconfig(sources), context) if context else by_host
    if sources:
        return _from_context(Kubeconfig(sources), settings.get("context"))
    if listed:
        raise CannotConnect(f"KUBECONFIG names no file that exists: {listed}")
    if "context" not in settings and environment.get("KUBERNETES_SERVICE_HOST"):
        return _from_service_account(environment)
    raise CannotConnect(
        f"no cluster is configured: set `kubeconfig`, or `host` and `api_key`, or KUBECONFIG, or create {home}"
    )


def _sources(given: Any) -> list[Source]:
    if isinstance(given, Source):
        return [given]
    if isinstance(given, Mapping):
        return [Source(dict(given))]
    if isinstance(given, list):
        return [source for item in given for source in _sources(item)]
    if is_inline(given):
        return [kubeconfig.parse(given)]
    sources = kubeconfig.read(str(given), skip_missing=os.pathsep in str(given))
    if not sources:
        raise CannotConnect(f"`kubeconfig` names no file that exists: {given}")
    return sources


def is_inline(given: Any) -> bool:
    """Whether a `kubeconfig` value is the content, as opposed to paths."""
    return not isinstance(given, str) or "\n" in given.strip() or given.lstrip().startswith("{")


def _from_context(config: Kubeconfig, name: str | None) -> _Choice:
    name = name or config.current_context
    if not name:
        known = ", ".join(config.entries("context")) or "none"
        raise CannotConnect(f"kubeconfig {config.name} has no current context: set `context` (it has: {known})")
    context = config.entry("context", name).values
    return _Choice(
        f"context {name} of {config.name}",
        config.entry("cluster", context.get("cluster")),
        config.entry("user", context["user"]) if context.get("user") else Entry({}, _NOWHERE),
        context.get("namespace") or "default",
        str(name),
    )


def _from_service_account(environment: Mapping[str, str]) -> _Choice:
    if not os.path.exists(f"{SERVICE_ACCOUNT}/token"):
        raise CannotConnect(
            "no cluster is configured, and this Pod mounts no service account token: "
            "set `kubeconfig`, or `host` and `api_key` (in AWX, attach a Kubernetes credential)"
        )
    host = environment["KUBERNETES_SERVICE_HOST"]
    server = f"https://{f'[{host}]' if ':' in host else host}:{environment.get('KUBERNETES_SERVICE_PORT', '443')}"
    return _Choice(
        "this Pod's service account",
        Entry({"server": server, "certificate-authority": f"{SERVICE_ACCOUNT}/ca.crt"}, _NOWHERE),
        Entry({"tokenFile": f"{SERVICE_ACCOUNT}/token"}, _NOWHERE),
        read_file(f"{SERVICE_ACCOUNT}/namespace", "the Pod's namespace").decode().strip(),
    )


def _choose_user(settings: dict[str, Any], choice: _Choice, server: str) -> Entry:
    if any(name in settings for name in CREDENTIAL_OPTIONS):
        return _user_of(settings)
    # As with kubectl, a kubeconfig's credential is used only over TLS. `kubectl proxy` adds its own.
    return choice.user if urlsplit(server).scheme == "https" else Entry({}, _NOWHERE)


def _user_of(settings: dict[str, Any]) -> Entry:
    for one, other in (("username", "password"), ("client_cert", "client_key")):
        if len({one, other} & settings.keys()) == 1:
            raise CannotConnect(f"`{one}` and `{other}` must be given together")
    keys = {"api_key": "token", "client_cert": "client-certificate", "client_key": "client-key"}
    return Entry({keys.get(name, name): settings.get(name) for name in CREDENTIAL_OPTIONS}, _NOWHERE)
