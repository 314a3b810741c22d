# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads a component's outputs from the cluster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..._client.deadline import Deadline
from ..._client.objects import Key, Object
from ..._invocation import Progress
from ..._readiness.paths import MISSING, lookup
from ..._readiness.verdict import Verdict, progressing, ready
from ..._waiting.ready import ReadyWait
from ..._waiting.target import Expectation
from ..._waiting.wait import WaitFailed
from ..model.component import Component, Output
from ..run import Run


def present_outputs(run: Run, component: Component, own: Sequence[tuple[Key, str]]) -> dict[str, Any]:
    """The outputs that have a value now. `own` has the component's objects with their API versions.

    Sensitive ones are left out: the account may be kept from Secrets, and only a later component needs those.
    """
    outputs = {name: output for name, output in component.outputs.items() if not output.sensitive}
    return _read(run, outputs, own, lambda line: None, None)


def await_outputs(run: Run, component: Component, own: Sequence[tuple[Key, str]], deadline: Deadline) -> dict[str, Any]:
    return _read(run, component.outputs, own, run.progress_of(component.name), deadline)


def _read(
    run: Run,
    outputs: Mapping[str, Output],
    own: Sequence[tuple[Key, str]],
    progress: Progress,
    deadline: Deadline | None,
) -> dict[str, Any]:
    if not outputs:
        return {}
    targets = [
        replace(output.located(own), expect=Expectation(rule=partial(_has_path, output.path)))
        for output in outputs.values()
    ]
    with ReadyWait(run.cluster, progress, redactor=run.redactor, judge=run.judge, quiet_start=True) as wait:
        views = wait.add(targets)
        if not wait.settle(deadline or Deadline(0)) and deadline:
            failure = wait.failure(deadline)
            raise WaitFailed(f"an output is missing, {failure}", failure.pending)
    found = {}
    for (name, output), view in zip(outputs.items(), views, strict=True):
        value = output.value_in(view.findings[0].obj if view.findings else None)
        if value is not MISSING:
            found[name] = value
    return found


def _has_path(path: str, obj: Object) -> Verdict:
    """False and 0 are values too."""
    found = lookup(obj, path)
    return progressing(f"{path} is not set yet") if found is MISSING or found in (None, "") else ready(f"{path} is set")
