# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What follows a failed install: the rollback that `on_failure` asks for, or the advice to make one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._client.cluster import Cluster
from ..._errors import SlipwayError
from ..._values import shorten
from ..plan.result import Result
from ..review.report import Reporter
from ..store.backend import Backend
from ..store.history import index
from .pipeline import Circumstances, Pipeline
from .rollback import Rollback


def after_failure(result: Result, cluster: Cluster, backend: Backend) -> tuple[list[str], dict[str, Any]]:
    """The lines to add to the failure's message, and the values to add to its result."""
    run, record = backend.run, backend.record
    if run.action != "install" or run.stop.is_set():
        return [], {}
    revisions = index.revisions_in(record.history)
    good = index.last_good(revisions)
    touched = tuple(name for name in result.touched if name in record.components or name in record.removed)
    if result.rolls_back and touched and result.revision:
        if not good:
            return ["There is no good revision to go back to, so all stays as it is, for inspection"], {}
        if not good.get("manifest"):
            return [f"The last good revision {good['number']} was not stored, so all stays as it is"], {}
        return _roll_back(result, cluster, backend, good["number"], touched)
    if good and good.get("manifest") and good is not revisions[-1]:
        command = f"ansible-playbook slipway.k8s.rollback -e platform_name={run.name} -e rollback_to={good['number']}"
        return [], {"advice": f"To go back instead: {command}"}
    return [], {}


def _roll_back(
    failed: Result, cluster: Cluster, first: Backend, number: int, touched: tuple[str, ...]
) -> tuple[list[str], dict[str, Any]]:
    """It keeps the lock of the failed run. What that run was allowed to destroy or strip does not carry over."""
    options = replace(first.run.options, only=touched, rotate=(), preflight=False, description=None)
    options = replace(options, discard=(), adopted=False, remove_finalizers=(), confirm_deletion=False)
    run = replace(first.run, action="rollback", options=options, cache={})
    result = Result(f"{failed.holder}, on_failure")
    backend = Backend(run, cluster, result.holder, first.lock)
    pipeline = Pipeline(run, result, Rollback(run, number), Circumstances(first.record.namespace))
    reporter, cause = Reporter(run, result, has_diffs=False), ""
    try:
        pipeline.carry_out(cluster, backend)
        cause = reporter.failure("") if result.failures() else ""
        if pipeline.history:
            pipeline.history.end(index.FAILED if cause else index.SUCCEEDED)
        backend.save("failed" if cause else "succeeded")
    except SlipwayError as error:
        cause = cause or str(error)
    values = reporter.values()
    outcome: dict[str, Any] = {"to": number, "result": "failed" if cause else "succeeded", "msg": cause}
    outcome |= {key: values[key] for key in ("components", "changes", "notes", "kept")}
    outcome["report"] = reporter.closing_lines(pipeline.command.graph)
    if cause:
        return [f"The rollback to revision {number} failed too:", cause], {"rollback": outcome}
    changed = dict.fromkeys(report.name for report in result.all_reports() if report.changed)
    return [f"Rolled back to revision {number}: {shorten(changed, 20) or 'nothing differed'}"], {"rollback": outcome}
