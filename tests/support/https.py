"""A threaded HTTPS server on loopback that can be stopped dead and started again on the same port."""

import contextlib
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tools.sandbox import free_port


class HttpsServer:
    """Subclasses implement `handle(exchange)`. A bug in it is raised again when the `with` block ends."""

    def __init__(self, key_pair):
        self.port = free_port()
        self.errors = []
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(*key_pair)
        self._listener = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        if self.errors:
            raise self.errors[0]

    def start(self):
        self._listener = _Listener(self, self._tls)
        threading.Thread(target=self._listener.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        """Refuse new connections and break the open ones."""
        listener, self._listener = self._listener, None
        if listener:
            listener.shutdown()
            listener.server_close()
            for connection in list(listener.connections):
                hang_up(connection)

    def handle(self, exchange):
        raise NotImplementedError


def hang_up(connection):
    """End a connection at the TCP level, which also wakes a thread that is reading it."""
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.owner.handle(self)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def answer(self, status, body, headers=None):
        if not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.begin(status, {"Content-Length": len(body), **(headers or {})})
        self.wfile.write(body)

    def begin(self, status, headers):
        self.send_response_only(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def drop(self):
        self.close_connection = True
        hang_up(self.connection)

    def log_message(self, *arguments):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, owner, tls):
        super().__init__(("127.0.0.1", owner.port), Exchange)
        self.owner = owner
        self.connections = set()
        self._tls = tls

    def get_request(self):
        plain, address = super().get_request()
        connection = self._tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
        self.connections.add(connection)
        return connection, address

    def finish_request(self, request, client_address):
        try:
            super().finish_request(request, client_address)
        except OSError:
            pass  # the client left
        except Exception as error:
            self.owner.errors.append(error)
        finally:
            self.connections.discard(request)
