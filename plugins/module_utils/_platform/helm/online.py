# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders a chart against the cluster, so that its `lookup` works."""

from __future__ import annotations

import base64
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..._client.connection import Connection
from ..._client.objects import Key
from ..._client.private_file import private_file
from ..._client.proxy_relay import proxy_for_programs
from ..render.tools import Tools
from ..run import Run
from .lookups import LOG_REQUESTS, learn_looked_up, may_have_looked_up, objects_read
from .program import Helm, RenderRequest


class OnlineRendering(NamedTuple):
    #: The whole release, as Helm would store it.
    release: dict[str, Any]
    #: The objects that it has read.
    read: set[Key]
    may_have_looked_up: bool


def render_online(run: Run, tools: Tools, request: RenderRequest) -> OnlineRendering:
    """helm keeps its releases in memory for this, where it finds only one that stands for the revision before."""
    logs: list[str] = []

    def run_and_learn(arguments: Sequence[str], data: bytes, variables: Mapping[str, str]) -> tuple[int, bytes, bytes]:
        """What a chart has looked up must be known before its error is shown."""
        code, output, errors = tools.run_program(arguments, data, variables)
        log = errors.decode(errors="replace")
        learn_looked_up(run, output.decode(errors="replace"), log)
        logs.append(log)
        return code, output, errors

    earlier = {"name": request.release, "namespace": request.namespace, "version": request.revision - 1}
    earlier |= {"info": {"status": "deployed"}, "chart": {"metadata": {}}}
    arguments = ["upgrade", "--install", "--dry-run=server", "--reset-values", "--take-ownership", "--output=json"]
    arguments += ["--disable-openapi-validation", LOG_REQUESTS]
    with ExitStack() as files:
        releases = files.enter_context(private_file(json.dumps([earlier] if request.as_upgrade else []).encode()))
        variables = {
            **_access(run.cluster.connection, files),
            "HELM_DRIVER": "memory",
            "HELM_MEMORY_DRIVER_DATA": releases,
        }
        helm = Helm(replace(tools, run_program=run_and_learn))
        output = helm.render(request, request.chart.repeatable, arguments, variables)
    release: dict[str, Any] = json.loads(output[output.index("{") :])
    if templates := release["chart"].get("templates"):
        release["chart"]["templates"] = request.chart.as_written(templates)
    log = "\n".join(logs)
    return OnlineRendering(release, objects_read(log), may_have_looked_up(log))


def _access(connection: Connection, files: ExitStack) -> dict[str, str]:
    """An environment in which helm talks to our cluster as we do."""
    credential = connection.credentials.current()
    scheme, _space, secret = credential.authorization.partition(" ")
    cluster = {
        "server": connection.server,
        "certificate-authority-data": _encoded(connection.ca if connection.verify else b""),
        "insecure-skip-tls-verify": not connection.verify,
        "tls-server-name": connection.server_name,
        "proxy-url": files.enter_context(proxy_for_programs(connection)),
    }
    user: dict[str, Any] = {
        "client-certificate-data": _encoded(credential.certificate),
        "client-key-data": _encoded(credential.key),
        "as": connection.impersonate_user,
        "as-groups": list(connection.impersonate_groups),
    }
    if scheme == "Basic":
        user["username"], _colon, user["password"] = base64.b64decode(secret).decode().partition(":")
    config = {
        "clusters": [{"name": "it", "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": "it", "user": {key: value for key, value in user.items() if value}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "current-context": "it",
    }
    # helm's cache of the server's kinds must not outlast one render.
    folder = files.enter_context(tempfile.TemporaryDirectory(prefix="slipway-"))
    path = files.enter_context(private_file(json.dumps({"apiVersion": "v1", "kind": "Config", **config}).encode()))
    exempt = os.environ.get("NO_PROXY") or os.environ.get("no_proxy", "")
    return {
        "KUBECONFIG": path,
        "HELM_KUBETOKEN": secret if scheme == "Bearer" else "",
        "KUBECACHEDIR": folder,
        # Where the connection has no proxy, helm must not take that of the environment.
        "NO_PROXY": f"{exempt},{urlsplit(connection.server).hostname}",
    }


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
