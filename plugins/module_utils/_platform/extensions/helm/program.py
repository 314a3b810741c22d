# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Rendering a chart with the real helm. Neither values nor credentials go on its command line."""

from __future__ import annotations

import base64
import io
import json
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from ...._client.deadline import Deadline
from ...._client.private_file import private_file
from ...._errors import InputError
from ...._manifests.reader import Document, read_objects, read_values
from ...run import Run

_OLDEST = (3, 17)  # the first with --take-ownership, without which it refuses objects that exist already


class RenderError(InputError):
    """helm has failed."""

    #: helm refused the chart because the cluster does not serve one of its kinds.
    lacks_kinds = False


def metadata_of(archive: bytes) -> dict[str, Any]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as content:
        member = next(it for it in content if it.name.partition("/")[2] == "Chart.yaml")
        return dict(read_values(content.extractfile(member).read(), member.name))  # type: ignore[union-attr]


class Helm:
    """Runs the program helm."""

    def __init__(self, run: Run) -> None:
        self._cluster, self._redactor, self._run_program = run.cluster, run.redactor, run.run_program

    def pull(self, source: dict[str, Any]) -> tuple[bytes, str]:
        """A remote chart's archive, and its version."""
        flags = [f"--{key}={source[key]}" for key in ("repo", "version") if source.get(key)]
        flags += ["--plain-http"] if source.get("plain_http") else []
        with tempfile.TemporaryDirectory(prefix="slipway-") as folder:
            self._run(["pull", f"--destination={folder}", *flags, "--", source["chart"]], b"", {})
            [name] = os.listdir(folder)
            with open(os.path.join(folder, name), "rb") as file:
                archive = file.read()
        return archive, str(metadata_of(archive)["version"])

    def render(
        self, chart: bytes, release: str, namespace: str, values: Any, upgrade: bool, offline_apis: Iterable[str] | None
    ) -> list[Document]:
        """Against the server, so that `lookup` works; or without it, as if it served `offline_apis`."""
        arguments = [f"--namespace={namespace}", "--include-crds", "--values=-"]
        arguments += ["--is-upgrade"] if upgrade else []
        if offline_apis is None:
            arguments += ["--dry-run=server", "--take-ownership", "--disable-openapi-validation"]
            arguments += ["--validate"] if self._version < (4, 0) else []
        else:
            server = self._cluster.read("/version", Deadline(60))["gitVersion"]
            arguments += [f"--kube-version={server}", f"--api-versions={','.join(sorted(offline_apis))}"]
        with ExitStack() as files:
            path = files.enter_context(private_file(chart))  # the controller may have decrypted it
            data = json.dumps(values, ensure_ascii=False).encode()
            output = self._run(["template", release, path, *arguments], data, self._access(files))
        first, *rest = re.split(r"^---\n# Source: (.*)\n", output, flags=re.MULTILINE)
        pieces = [("the chart", first), *zip(rest[::2], rest[1::2], strict=True)]
        return [document for source, text in pieces for document in read_objects(text, f"rendered {source}")]

    @cached_property
    def _version(self) -> tuple[int, ...]:
        text = self._run(["version", "--template={{.Version}}"], b"", {})
        version = tuple(int(number) for number in re.findall(r"\d+", text)[:2])
        if version < _OLDEST:
            raise InputError(f"helm {text.strip()} is too old: {'.'.join(map(str, _OLDEST))} or newer is needed")
        return version

    def _access(self, files: ExitStack) -> dict[str, str]:
        """An environment in which helm talks to our cluster as we do, whatever the user's own settings say."""
        connection = self._cluster.connection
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

    def _run(self, arguments: Sequence[str], data: bytes, environment: dict[str, str]) -> str:
        program = shutil.which("helm")
        if program is None:
            raise InputError("the program helm is not on the PATH of the host that runs this task")
        # With debugging on, helm prints the rendered Secrets beside its error.
        code, output, errors = self._run_program([program, *arguments], data, {**environment, "HELM_DEBUG": "false"})
        if code:
            words = errors.decode(errors="replace").replace("Use --debug flag to render out invalid YAML", "")
            error = RenderError(f"helm {arguments[0]} failed: {self._redactor.text(words).strip()[-2000:]}")
            error.lacks_kinds = "no matches for kind" in words
            raise error
        return output.decode(errors="replace")


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
