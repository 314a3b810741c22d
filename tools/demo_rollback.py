# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The demo's upgrade that fails and goes back by itself, while a client keeps asking the shop's Service."""

from __future__ import annotations

import http.client
import threading
from collections import Counter

from .sandbox import NodeCluster, SandboxError
from .showing import heading, show_playbook

_PORT = 8080


def show_rollback(cluster: NodeCluster, file: str) -> None:
    heading("Upgrade the web server to an image that cannot start: it says why, and goes back")
    address = cluster.kubectl("get", "service", "web", "-n", "shop", "-o", "jsonpath={.spec.clusterIP}").stdout
    answers, ended = Counter[bool](), threading.Event()

    def poll() -> None:
        while not ended.wait(0.1):
            answers[_answers(cluster, address)] += 1

    client = threading.Thread(target=poll)
    client.start()
    try:
        bad = "web_image=localhost/busybox:missing web_timeout=15s install_description=bad-image"
        show_playbook(cluster, "slipway.k8s.install", f"{file} {bad}", fails=True)
    finally:
        ended.set()
        client.join()
    print(f"Meanwhile the Service answered {answers[True]} of {answers.total()} requests.")
    if answers[False]:
        raise SandboxError("the Service stopped answering")


def _answers(cluster: NodeCluster, address: str) -> bool:
    connection = http.client.HTTPConnection(address, _PORT)
    try:
        connection.sock = cluster.connect(address, _PORT, timeout=3)
        connection.request("GET", "/")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
