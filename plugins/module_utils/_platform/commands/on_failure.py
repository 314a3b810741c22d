# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What follows a failed install: the rollback that `on_failure` asks for, or the advice to make one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._errors import SlipwayError
from ..._values import shorten
from ..plan.result import Result
from ..review.report import Reporter
from ..store.history import index
from .assembly import Request, assemble, command_for
from .parts import Parts


def after_failure(parts: Parts) -> tuple[list[str], dict[str, Any]]:
    """The lines to add to the failure's message, and the values to add to its result."""
    executor, run, result = parts.executor, parts.executor.run, parts.executor.result
    last_good = index.last_good(index.revisions_in(executor.record.history))
    good = last_good if last_good and last_good.get("manifest") else None
    if run.action != "install" or run.is_plan or run.stop.is_set():
        return [], {}
    record = executor.record
    touched = tuple(name for name in result.touched if name in record.components or name in record.removed)
    if result.rolls_back and touched and result.revision:
        if good:
            return _roll_back(parts, good["number"], touched)
        if last_good:
            return [f"The last good revision {last_good['number']} was not stored, so all stays as it is"], {}
        return ["There is no good revision to go back to, so all stays as it is, for inspection"], {}
    if good and good is not index.revisions_in(executor.record.history)[-1]:
        command = f"ansible-playbook slipway.k8s.rollback -e platform_name={run.name} -e rollback_to={good['number']}"
        return [], {"advice": f"To go back instead: {command}"}
    return [], {}


def _roll_back(failed: Parts, number: int, touched: tuple[str, ...]) -> tuple[list[str], dict[str, Any]]:
    """It keeps the lock of the failed run. What that run was allowed to destroy or strip does not carry over."""
    first, backend = failed.executor.run, failed.executor.backend
    terms: dict[str, Any] = {"discard": (), "adopted": False, "remove_finalizers": (), "confirm_deletion": False}
    options = replace(first.options, only=touched, rotate=(), preflight=False, description=None, **terms)
    run, result = (
        replace(first, action="rollback", options=options, cache={}),
        Result(f"{failed.executor.result.holder}, on_failure"),
    )
    request = Request(None, backend.record.namespace, None, False, False, number)
    parts = assemble(run, failed.mode, result, request)
    parts.executor.backend.lock = backend.lock
    reporter, command, cause = Reporter(run, result, has_diffs=False), command_for(parts, request), ""
    try:
        command.run()
        cause = reporter.failure("") if result.failures() else ""
        parts.history.end(index.FAILED if cause else index.SUCCEEDED)
        parts.executor.record.save("failed" if cause else "succeeded")
    except SlipwayError as error:
        cause = cause or str(error)
    values = reporter.values()
    outcome: dict[str, Any] = {"to": number, "result": "failed" if cause else "succeeded", "msg": cause}
    outcome |= {key: values[key] for key in ("components", "changes", "notes", "kept")}
    outcome["report"] = reporter.closing_lines(command.graph)
    if cause:
        return [f"The rollback to revision {number} failed too:", cause], {"rollback": outcome}
    changed = dict.fromkeys(it.name for it in result.all_reports() if it.changed)
    return [f"Rolled back to revision {number}: {shorten(changed, 20) or 'nothing differed'}"], {"rollback": outcome}
