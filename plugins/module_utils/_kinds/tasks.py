# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The modules wait_ready and wait_gone: from options to a wait, and from its findings to a result."""

from __future__ import annotations

import json
import time
from typing import Any

from .._client.errors import ClusterError, KindMissing, Unavailable
from .._client.objects import Object, group_of
from .._errors import InputError, SlipwayError
from .._invocation import Invocation
from .._readiness.rules import is_built_in
from .._redaction import masked
from .._values import nearest, parse_duration
from .._waiting.gone import GoneWait
from .._waiting.ready import ReadyWait
from .._waiting.target import READY_KEYS, SELECTION_KEYS, Target, parse_target
from .waits import Judge

GONE_OPTIONS: dict[str, dict[str, Any]] = {
    "api_version": {"type": "str", "default": "v1", "aliases": ["api", "version"]},
    "kind": {"type": "str"},
    "namespace": {"type": "str"},
    "name": {"type": "str"},
    "label_selectors": {"type": "list", "elements": "str"},
    "field_selectors": {"type": "list", "elements": "str"},
    "resources": {"type": "list", "elements": "dict"},
    "timeout": {"type": "raw", "default": "5m", "aliases": ["wait_timeout"]},
}
READY_OPTIONS: dict[str, dict[str, Any]] = {
    **GONE_OPTIONS,
    **{name: {"type": "raw"} for name in ("condition", "field", "metrics", "fail_condition")},
    **{name: {"type": "bool"} for name in ("exists", "ignore_generation", "allow_empty", "children")},
    "revision": {"type": "str"},
}
_ROOM_FOR_RESOURCES = 500_000  # AWX empties a result of over 700,000 characters


def run_wait_ready(invocation: Invocation) -> dict[str, Any]:
    targets, started = _targets(invocation.options, READY_KEYS), time.monotonic()
    deadline = invocation.deadline(_timeout(invocation))
    _refuse_misspelt_kinds(invocation, targets)
    judge = Judge(invocation.cluster)
    with ReadyWait(invocation.cluster, invocation.progress, judge=judge, redactor=invocation.redactor) as wait:
        views = wait.add(targets)
        settled = wait.settle(deadline)
        result: dict[str, Any] = {"ready": settled, "elapsed": round(time.monotonic() - started, 3)}
        seen = [masked(finding.obj) for finding in wait.findings() if finding.obj]
        if len(views) == 1 and views[0].target.name:
            last = seen[0] if seen else views[0].last_seen and masked(views[0].last_seen)
            result |= {"phases": views[0].phases_up_to(last), **({"resource": last} if last else {})}
        result |= _as_many_as_fit(seen)
        for line in wait.warnings():
            invocation.warn(line)
        if settled or invocation.check_mode:
            return result
        raise SlipwayError(str(wait.failure(deadline)), **result)


def run_wait_gone(invocation: Invocation) -> dict[str, Any]:
    targets, started = _targets(invocation.options, SELECTION_KEYS), time.monotonic()
    deadline = invocation.deadline(_timeout(invocation))
    _refuse_misspelt_kinds(invocation, targets)
    with GoneWait(invocation.cluster, invocation.progress) as wait:
        views = wait.add(targets)
        settled = wait.settle(deadline)
        _warn_of_near_misses(
            invocation, {(view.target.api_version, view.target.kind) for view in views if view.cache is None}
        )
        result = {"gone": settled, "elapsed": round(time.monotonic() - started, 3)}
        if settled or invocation.check_mode:
            return result
        raise SlipwayError(str(wait.failure(deadline)), **result)


def _timeout(invocation: Invocation) -> float:
    seconds = parse_duration(invocation.options["timeout"], "timeout")
    return 0 if invocation.check_mode else seconds


def _targets(options: dict[str, Any], known: tuple[str, ...]) -> list[Target]:
    given = {key: options[key] for key in known if options.get(key) is not None}
    if options["resources"] is None:
        return [parse_target(given, "the task", known=known)]
    for key in ("kind", "name", "label_selectors", "field_selectors"):
        if given.get(key):
            raise InputError(f"give `{key}` or `resources`, not both")
    return [
        parse_target({**given, **entry}, f"resources[{index}]", known=known)
        for index, entry in enumerate(options["resources"])
    ]


def _refuse_misspelt_kinds(invocation: Invocation, targets: list[Target]) -> None:
    """A built-in group gains no kinds by waiting, and a kind that never existed would pass for gone."""
    for api_version, kind in {
        (target.api_version, target.kind) for target in targets if is_built_in(group_of(target.api_version))
    }:
        try:
            invocation.cluster.discovery.in_any_version(api_version, kind, invocation.deadline(0))
        except KindMissing as error:
            hint = " (`api_version` is v1 unless you set it)" if api_version == "v1" else ""
            raise InputError(f"{error}{hint}") from error
        except Unavailable:
            return  # the wait itself rides this out


def _warn_of_near_misses(invocation: Invocation, kinds: set[tuple[str, str]]) -> None:
    """A custom kind that is misspelt cannot be told from one whose CRD has gone."""
    for kind in kinds:
        try:
            invocation.cluster.resource(*kind, invocation.deadline(0))
        except ClusterError as error:
            if isinstance(error, KindMissing) and nearest(kind[1], error.served):
                invocation.warn(str(error))


def _as_many_as_fit(objects: list[Object]) -> dict[str, Any]:
    size = 0
    for index, obj in enumerate(objects):
        size += len(json.dumps(obj))
        if size > _ROOM_FOR_RESOURCES and index:
            return {"resources": objects[:index], "resources_left_out": len(objects) - index}
    return {"resources": objects}
