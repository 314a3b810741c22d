# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Chooses the proxy for a server."""

from __future__ import annotations

import importlib.util
import ipaddress
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from .errors import CannotConnect


def choose_proxy(
    server: str, settings: Mapping[str, Any], proxy_url: str | None, environment: Mapping[str, str]
) -> str:
    """The proxy for this server: the option, the kubeconfig's, or as kubectl reads HTTPS_PROXY and NO_PROXY."""

    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name) or ""

    parts = urlsplit(server)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    proxy, exempt = settings.get("proxy") or proxy_url, settings.get("no_proxy", "")
    if not proxy and not is_loopback(host):
        proxy, exempt = variable(f"{parts.scheme}_proxy"), f"{exempt},{variable('no_proxy')}"
    if not proxy or any(_exempts(rule.strip().lower(), host, port) for rule in exempt.split(",") if rule.strip()):
        return ""
    url = str(proxy) if "://" in proxy else f"http://{proxy}"
    url = url.replace("socks5h://", "socks5://", 1)  # they mean the same to us, and Helm takes only the latter
    if not is_url(url, "http", "https", "socks5"):  # which is not quoted, because it may hold a password
        raise CannotConnect(f"the proxy for {server} is not a valid http, https or socks5 URL")
    if urlsplit(url).scheme == "socks5" and importlib.util.find_spec("socks") is None:
        raise CannotConnect(f"the proxy for {server} is a SOCKS proxy, which needs the Python package PySocks")
    return url


def is_loopback(host: str) -> bool:
    return host == "localhost" or any(_exempts(network, host, 0) for network in ("127.0.0.0/8", "::1"))


def _exempts(rule: str, host: str, port: int) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(rule, strict=False)
    except ValueError:
        name = rule.removesuffix(f":{port}").strip("[]").lstrip("*.")
        return rule == "*" or host == name or host.endswith(f".{name}")


def is_url(url: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0 and " " not in url
    except ValueError:
        return False
