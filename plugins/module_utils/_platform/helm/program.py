# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Rendering a chart with the real helm. Neither values nor credentials go on its command line."""

from __future__ import annotations

import base64
import json
import os
import re
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from ..._client.objects import Key
from ..._client.private_file import private_file
from ..._errors import InputError
from ..._invocation import RunProgram
from ..._redaction import Redactor, without_parsers_quotations
from ..run import Run
from .chart import Chart
from .looked_up import LOG_REQUESTS, learn_looked_up, objects_read, without_log

_OLDEST = (3, 17)  # the first with --take-ownership, without which it refuses objects that exist already


class RenderError(InputError):
    """helm has failed."""


class Request(NamedTuple):
    """What a chart is rendered with."""

    chart: Chart
    release: str
    namespace: str
    values: Any
    as_upgrade: bool
    revision: int


def run_helm(
    run_program: RunProgram,
    redactor: Redactor,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    data: bytes = b"",
) -> str:
    program = shutil.which("helm")
    if program is None:
        raise InputError("the program helm is not on the PATH of the host that runs this task")
    # With debugging on, helm prints the rendered Secrets beside its error.
    code, output, errors = run_program([program, *arguments], data, {**variables, "HELM_DEBUG": "false"})
    is_fetching = arguments[0] in ("repo", "pull")
    # Helm 3 only prints that a repository has refused it, and ends well.
    if code or (is_fetching and b"Unable to get an update" in output):
        words = without_log((output * is_fetching + errors).decode(errors="replace"))
        words = re.sub(
            r"Use --debug flag to render out invalid YAML|UPGRADE FAILED: |Hang tight.*|Update Complete.*", "", words
        )
        step = "pull" if is_fetching else "template" if arguments[0] == "upgrade" else arguments[0]
        reason = without_parsers_quotations(redactor.text(words)).strip()[-2000:]
        raise RenderError(f"helm {step} failed: {reason}")
    return output.decode(errors="replace")


class Helm:
    """Runs the program helm."""

    def __init__(self, run: Run) -> None:
        self._run = run
        #: By a release's namespace and name, the objects that its renderings have read.
        self.objects_read: defaultdict[tuple[str, str], set[Key]] = defaultdict(set)
        self._rendering = threading.local()

    def run(self, arguments: Sequence[str], variables: Mapping[str, str], data: bytes = b"") -> str:
        return run_helm(self._run_and_learn, self._run.redactor, arguments, variables, data)

    def _run_and_learn(
        self, arguments: Sequence[str], data: bytes, variables: Mapping[str, str]
    ) -> tuple[int, bytes, bytes]:
        """What a chart has looked up must be known before its error is shown."""
        code, output, errors = self._run.run_program(arguments, data, variables)
        learn_looked_up(self._run, output.decode(errors="replace"), errors.decode(errors="replace"))
        self._rendering.errors = errors.decode(errors="replace")
        return code, output, errors

    def render(self, request: Request) -> dict[str, Any]:
        """A whole release, as Helm would store it. It is rendered against the server, so that `lookup` works.

        helm keeps its releases in memory for this, where it finds only one that stands for the revision before.
        """
        earlier = {"name": request.release, "namespace": request.namespace, "version": request.revision - 1}
        earlier |= {"info": {"status": "deployed"}, "chart": {"metadata": {}}}
        arguments = ["upgrade", "--install", "--dry-run=server", "--reset-values", "--take-ownership", "--output=json"]
        arguments += ["--disable-openapi-validation", LOG_REQUESTS]
        with private_file(json.dumps([earlier] * request.as_upgrade).encode()) as path:
            memory = {"HELM_DRIVER": "memory", "HELM_MEMORY_DRIVER_DATA": path}
            output = self._render(request, request.chart.archive, arguments, memory)
        self.objects_read[request.namespace, request.release] |= objects_read(self._rendering.errors)
        return dict(json.loads(output[output.index("{") :]))

    def render_offline(self, request: Request, apis: Iterable[str]) -> str:
        """The manifest with its hooks, as if the server served these API versions and had nothing to look up."""
        arguments = [*self._offline, f"--api-versions={','.join(sorted(apis))}", *["--is-upgrade"] * request.as_upgrade]
        arguments.append("--skip-tests")
        return self._render(request, request.chart.archive, arguments, {})

    def crd_files(self, request: Request) -> list[str]:
        """The chart's own, and those of the subcharts that the values switch on."""
        chart = request.chart
        if not any(path.startswith("charts/") for path in chart.crd_files):
            return chart.crd_files
        output = self._render(request, chart.skeleton(), [*self._offline, "--include-crds"], {})
        return list(dict.fromkeys(re.findall(r"^# CRD (.*)", output, re.MULTILINE)))

    def _render(self, request: Request, archive: bytes, arguments: list[str], variables: dict[str, str]) -> str:
        self._run.redactor.add_credentials(request.values)
        with ExitStack() as files:
            path = files.enter_context(private_file(archive))  # the controller may have decrypted it
            arguments = [*arguments, f"--namespace={request.namespace}", "--values=-", "--", request.release, path]
            try:
                # Without the newline, Helm 4 drops a last line whose length is a multiple of 4,096 bytes.
                values = json.dumps(request.values, ensure_ascii=False).encode() + b"\n"
                return self.run(arguments, {**self._access(files), **variables}, values)
            except RenderError:
                self._require_version()
                raise

    @property
    def _offline(self) -> list[str]:
        return ["template", f"--kube-version={self._run.server_version().result()}"]

    def _require_version(self) -> None:
        text = self.run(["version", "--template={{.Version}}"], {})
        version = tuple(int(number) for number in re.findall(r"\d+", text)[:2])
        if version < _OLDEST:
            raise InputError(f"helm {text.strip()} is too old: {'.'.join(map(str, _OLDEST))} or newer is needed")

    def _access(self, files: ExitStack) -> dict[str, str]:
        """An environment in which helm talks to our cluster as we do, whatever the user's own settings say."""
        connection = self._run.cluster.connection
        credential = connection.credentials.current()
        scheme, _space, secret = credential.authorization.partition(" ")
        cluster = {
            "server": connection.server,
            "certificate-authority-data": _encoded(connection.ca if connection.verify else b""),
            "insecure-skip-tls-verify": not connection.verify,
            "tls-server-name": connection.server_name,
            "proxy-url": connection.proxy,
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
        overruled = dict.fromkeys((name for name in os.environ if name.startswith("HELM_KUBE")), "")
        return {
            **overruled,
            "KUBECONFIG": path,
            "HELM_KUBETOKEN": secret if scheme == "Bearer" else "",
            "KUBECACHEDIR": folder,
        }


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
