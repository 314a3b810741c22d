# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Proxies on loopback that tunnel to one local port, whatever they are asked for."""

import contextlib
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler
from types import SimpleNamespace

from tools.sandbox.relay import splice


@contextlib.contextmanager
def forward_proxy(port, authorization=None, certificate=None):
    """Yields `url`, and `tunnels`: the target and headers of each CONNECT."""
    tunnels = []

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            tunnels.append((self.path, dict(self.headers)))
            admitted = self.headers.get("Proxy-Authorization") == authorization
            self.send_response_only(200 if admitted else 407)
            self.end_headers()
            if admitted:
                with socket.create_connection(("127.0.0.1", port)) as server:
                    splice(self.connection, server)

    with _serving(Handler, certificate) as address:
        yield SimpleNamespace(url=f"{'https' if certificate else 'http'}://{address}", tunnels=tunnels)


@contextlib.contextmanager
def socks_proxy(port, username, password):
    """SOCKS 5. Yields `address`, and `tunnels`: the host name of each request, or None for an address."""
    tunnels = []

    class Handler(BaseRequestHandler):
        def read(self, count):
            return self.request.recv(count, socket.MSG_WAITALL)

        def read_counted(self):
            return self.read(self.read(1)[0])

        def handle(self):
            self.read(1)
            if 2 not in self.read_counted():  # the method with a password
                self.request.sendall(b"\5\xff")
                return
            self.request.sendall(b"\5\2")
            self.read(1)
            admitted = (self.read_counted().decode(), self.read_counted().decode()) == (username, password)
            self.request.sendall(bytes([1, not admitted]))
            if admitted:
                is_name = self.read(4)[3] == 3
                tunnels.append(self.read_counted().decode() if is_name else None)
                self.read(2 if is_name else 6)
                self.request.sendall(b"\5\0\0\1" + bytes(6))
                with socket.create_connection(("127.0.0.1", port)) as server:
                    splice(self.request, server)

    with _serving(Handler) as address:
        yield SimpleNamespace(address=address, tunnels=tunnels)


@contextlib.contextmanager
def _serving(handler, certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as listener:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.cert_file, certificate.key_file)
            listener.socket = context.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
