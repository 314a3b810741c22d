# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A loopback port that holds back all that passes through it, as a distant network does."""

from __future__ import annotations

import contextlib
import queue
import socket
import threading
import time

from tools.sandbox.relay import Relay


class DistantPort(Relay):
    """`round_trip` is in seconds. Bandwidth is not limited."""

    def __init__(self, port: int, round_trip: float) -> None:
        def connect() -> socket.socket:
            time.sleep(round_trip)  # TCP's handshake
            return socket.create_connection(("127.0.0.1", port))

        self._one_way = round_trip / 2
        super().__init__(connect)

    def copy(self, source: socket.socket, target: socket.socket) -> None:
        travelling: queue.Queue[tuple[float, bytes]] = queue.Queue()

        def receive() -> None:
            with contextlib.suppress(OSError):
                while data := source.recv(2**20):
                    travelling.put((time.monotonic() + self._one_way, data))
            travelling.put((0, b""))

        threading.Thread(target=receive, daemon=True).start()
        with contextlib.suppress(OSError):
            for due, data in iter(travelling.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)
