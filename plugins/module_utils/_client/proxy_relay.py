# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Lets another program use the connection's proxy.

A kubeconfig cannot name headers for a proxy, and makes a program check the proxy's certificate against the cluster's
authority. So the program gets a relay on loopback as its proxy, which talks to the real one as we do.
"""

from __future__ import annotations

import base64
import hmac
import secrets
import select
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

from .connection import Connection
from .pools import headers_for_proxy

_TIMEOUT_SECONDS = 30
_CHUNK = 65536


@contextmanager
def proxy_for_programs(connection: Connection) -> Iterator[str]:
    """The `proxy-url` for a kubeconfig, which may hold a password. It is empty where there is no proxy."""
    scheme = urlsplit(connection.proxy).scheme
    if not (scheme == "https" or (scheme == "http" and connection.proxy_headers)):
        yield connection.proxy
        return
    with _Relay(connection) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{relay.login}@127.0.0.1:{relay.server_address[1]}"
        finally:
            relay.shutdown()


class _Relay(ThreadingTCPServer):
    """It has a login of its own, so that no other user of this host gets through the proxy in our name."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, connection: Connection) -> None:
        super().__init__(("127.0.0.1", 0), BaseRequestHandler)
        self._connection = connection
        self.login = f"slipway:{secrets.token_hex(16)}"

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):
            request.settimeout(_TIMEOUT_SECONDS)
            lines, body = _read_head(request)
            expected = b"Proxy-Authorization: Basic " + base64.b64encode(self.login.encode())
            if not any(hmac.compare_digest(line, expected) for line in lines):
                request.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
                return
            with self._connect() as proxy:
                proxy.sendall(b"\r\n".join([*self._with_our_headers(lines), b"", body]))
                _splice(request, proxy)

    def _with_our_headers(self, lines: list[bytes]) -> list[bytes]:
        headers = headers_for_proxy(self._connection)
        if not lines[0].startswith(b"CONNECT "):
            headers["connection"] = "close"  # a further request on this connection would lack the headers
        replaced = {name.lower().encode() for name in [*headers, "proxy-authorization"]}
        kept = [line for line in lines if line.partition(b":")[0].lower() not in replaced]
        return [*kept, *(f"{name.title()}: {value}".encode() for name, value in headers.items())]

    def _connect(self) -> socket.socket:
        proxy = urlsplit(self._connection.proxy)
        port = proxy.port or (443 if proxy.scheme == "https" else 80)
        plain = socket.create_connection((proxy.hostname, port), _TIMEOUT_SECONDS)
        if proxy.scheme != "https":
            return plain
        context = ssl.create_default_context()
        if not self._connection.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context.wrap_socket(plain, server_hostname=proxy.hostname)


def _read_head(client: socket.socket) -> tuple[list[bytes], bytes]:
    """The lines of a request's head, and what has come after them."""
    received = b""
    while b"\r\n\r\n" not in received and len(received) < _CHUNK and (data := client.recv(_CHUNK)):
        received += data
    head, _gap, body = received.partition(b"\r\n\r\n")
    return head.split(b"\r\n"), body


def _splice(one: socket.socket, other: socket.socket) -> None:
    """Copy both ways until either end closes."""
    while True:
        for source in select.select([one, other], [], [])[0]:
            source.setblocking(False)  # a TLS record need not hold any data
            try:
                data = source.recv(_CHUNK)
            except (ssl.SSLWantReadError, BlockingIOError):
                continue
            finally:
                source.settimeout(_TIMEOUT_SECONDS)
            if not data:
                return
            (other if source is one else one).sendall(data)
