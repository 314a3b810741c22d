# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Rendering a chart with the real helm. Neither values nor credentials go on its command line."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..._client.private_file import private_file
from ..._errors import InputError
from ..._invocation import RunProgram
from ..._redaction import Redactor, without_parsers_quotations
from ..render.tools import Tools
from .api_versions import seeing_only_the_last
from .chart import Chart
from .traits import Traits

_APIS_AT_ONCE = 500
_OLDEST = (3, 17)  # the first with --take-ownership, without which it refuses objects that exist already


#: What our messages call a helm command that only serves another purpose.
_STEP_NAMES = {"repo": "pull", "upgrade": "template"}
_NOT_PLAIN_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_LOG_LINE = re.compile(r"^[IW]\d{4} [\d:.]+ +\d+ [\w.-]+:\d+\] .*\n?", re.MULTILINE)


class RenderError(InputError):
    """helm has failed."""


class RenderRequest(NamedTuple):
    """What a chart is rendered with."""

    chart: Chart
    release: str
    namespace: str
    values: Any
    as_upgrade: bool
    revision: int

    def templates(self) -> list[bytes]:
        """A value counts as a template too, since a chart may pass it to `tpl`."""
        return [*self.chart.templates, json.dumps(self.values).encode()]

    def traits(self) -> Traits:
        return Traits(self.templates())


def without_log(errors: str) -> str:
    return _LOG_LINE.sub("", errors)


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
        printed = output + errors if is_fetching else errors
        words = without_log(printed.decode(errors="replace"))
        words = re.sub(
            r"Use --debug flag to render out invalid YAML|UPGRADE FAILED: |Hang tight.*|Update Complete.*", "", words
        )
        step = _STEP_NAMES.get(arguments[0], arguments[0])
        reason = without_parsers_quotations(redactor.text(words)).strip()[-2000:]
        raise RenderError(f"helm {step} failed: {reason}")
    return output.decode(errors="replace")


class Helm:
    """Runs the program helm. By itself it never opens a kubeconfig, and contacts no cluster."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools

    def run(self, arguments: Sequence[str], variables: Mapping[str, str], data: bytes = b"") -> str:
        return run_helm(self._tools.run_program, self._tools.redactor, arguments, variables, data)

    def render_offline(self, request: RenderRequest, apis: Iterable[str]) -> str:
        """The manifest with its hooks, as if the server served these API versions and had nothing to look up.

        It has the chart's tests too, since `--skip-tests` would also leave out a hook that an install runs as well.
        """
        listed = sorted(apis)
        # Linux limits the length of one argument, which a cluster with thousands of kinds would exceed.
        parts = (listed[start : start + _APIS_AT_ONCE] for start in range(0, len(listed), _APIS_AT_ONCE))
        arguments = [*self._offline, *(f"--api-versions={','.join(part)}" for part in parts)]
        if request.as_upgrade:
            arguments.append("--is-upgrade")
        chart = request.chart.changed(lambda template: seeing_only_the_last(len(listed), template))
        return self.render(request, chart.repeatable, arguments, {})

    def crd_files(self, request: RenderRequest) -> list[str]:
        """The files that helm takes from crds/: first the chart's own, then those of the enabled subcharts."""
        chart = request.chart
        if all(path.startswith("crds/") and path.endswith(".yaml") for path in chart.crd_files):
            return sorted(chart.crd_files)
        output = self.render(request, chart.skeleton(), [*self._offline, "--include-crds"], {})
        # helm's order of the subcharts may differ from one run to the next.
        paths = set(re.findall(r"^# CRD (.*)", output, re.MULTILINE))
        return sorted(paths, key=lambda path: (path.count("charts/"), path))

    def render(self, request: RenderRequest, archive: bytes, arguments: list[str], variables: Mapping[str, str]) -> str:
        """Only `variables` can give helm a cluster, whatever the user's own settings say."""
        self._tools.redactor.add_credentials(request.values)
        overruled = {name: "" for name in os.environ if name.startswith("HELM_KUBE")}
        values = values_text(request.values)
        # The control node may have decrypted the archive.
        with private_file(archive) as path, private_file(b"") as no_cluster:
            arguments = [*arguments, f"--namespace={request.namespace}", "--values=-", "--", request.release, path]
            try:
                return self.run(arguments, {**overruled, "KUBECONFIG": no_cluster, **variables}, values)
            except RenderError:
                self._require_version()
                raise

    @property
    def _offline(self) -> list[str]:
        return ["template", f"--kube-version={self._tools.capabilities.kube_version()}"]

    @property
    def version(self) -> str:
        return self._tools.cached("helm version", lambda: self.run(["version", "--template={{.Version}}"], {}).strip())

    def _require_version(self) -> None:
        if tuple(int(number) for number in re.findall(r"\d+", self.version)[:2]) < _OLDEST:
            raise InputError(f"helm {self.version} is too old: {'.'.join(map(str, _OLDEST))} or newer is needed")


def values_text(values: Any) -> bytes:
    """helm reads JSON as YAML, which refuses some characters and folds others, but has no pairs of surrogates."""
    try:
        text = json.dumps(values, ensure_ascii=False, allow_nan=False)
        # Without the newline, Helm 4 drops a last line whose length is a multiple of 4,096 bytes.
        return _NOT_PLAIN_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode() + b"\n"
    except ValueError:
        raise InputError("its values hold infinity, NaN or text that is not Unicode, which helm cannot take") from None
