# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Connections to one server: TLS, the proxy and the socket's settings."""

from __future__ import annotations

import contextlib
import socket
import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

from .connection import Connection
from .credentials import Credential
from .errors import CannotConnect
from .private_file import private_file

with contextlib.suppress(ImportError):  # the edge reports a missing library before anything here runs
    import urllib3

_IDLE_CONNECTIONS = 64
# A quiet watch would be forgotten by load balancers, and one whose peer has vanished would look alive for minutes.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in _KEEP_ALIVE.items()
        if hasattr(socket, name)
    ),
]


def open_pool(connection: Connection, credential: Credential) -> Any:
    settings: dict[str, Any] = {"maxsize": _IDLE_CONNECTIONS, "socket_options": _SOCKET_OPTIONS}
    if connection.server.startswith("https:"):
        settings["ssl_context"] = _tls_context(connection, credential)
        settings["cert_reqs"] = "CERT_REQUIRED" if connection.verify else "CERT_NONE"
        if connection.server_name:
            settings["server_hostname"] = connection.server_name
    if not connection.verify:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # the run warns once by itself
    if not connection.proxy:
        return urllib3.PoolManager(**settings).connection_from_url(connection.server)
    proxy = urlsplit(connection.proxy)
    username, password, place = (
        unquote(proxy.username or ""),
        unquote(proxy.password or ""),
        proxy.netloc.split("@")[-1],
    )
    if proxy.scheme == "socks5":
        from urllib3.contrib.socks import SOCKSProxyManager

        # kubectl leaves the server's name to the proxy, which urllib3 does only for socks5h.
        socks = SOCKSProxyManager(f"socks5h://{place}", username or None, password or None, **settings)
        return socks.connection_from_url(connection.server)
    manager = urllib3.ProxyManager(f"{proxy.scheme}://{place}", proxy_headers=headers_for_proxy(connection), **settings)
    return manager.connection_from_url(connection.server)


def headers_for_proxy(connection: Connection) -> dict[str, str]:
    """Those of `proxy_headers`, and the login in the proxy's URL."""
    proxy = urlsplit(connection.proxy)
    wanted: dict[str, Any] = dict(connection.proxy_headers)
    if proxy.username:
        wanted.setdefault("proxy_basic_auth", f"{unquote(proxy.username)}:{unquote(proxy.password or '')}")
    return dict(urllib3.make_headers(**wanted))


def _tls_context(connection: Connection, credential: Credential) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 its strict checks refuse CAs that kubectl accepts.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # urllib3 1 tells the context no IP address, which is then an error. With this off, it checks the name itself.
    context.check_hostname = not urllib3.__version__.startswith("1.")  # type: ignore[attr-defined]
    try:
        if not connection.verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif connection.ca:
            context.load_verify_locations(cadata=connection.ca.decode("ascii", errors="ignore"))
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        else:
            context.load_default_certs()
        if credential.certificate:
            # The ssl module loads keys from files only.
            with private_file(credential.certificate + b"\n" + credential.key) as path:
                context.load_cert_chain(path, password="")
    except (ssl.SSLError, ValueError) as error:
        raise CannotConnect(
            f"cannot load the CA, client certificate or key for {connection.server}: {error}"
        ) from error
    return context
