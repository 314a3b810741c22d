# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Task files between steps. A module cannot run tasks, so it pauses, the role runs them, and it resumes."""

from __future__ import annotations

from typing import Any

from ..._secrets.sealing import sealed
from ..execute.executor import Executor
from ..plan.inputs import NeedsRendering
from ..plan.result import FAILED, Result
from ..run import Run
from ..store.history import index
from ..store.lock import Lock
from .parts import Parts


def pause(executor: Executor) -> dict[str, Any]:
    """What the role needs in order to run the tasks and come back."""
    result, backend = executor.result, executor.backend
    result.record_namespace = backend.record.namespace
    backend.record.save()
    if backend.lock:
        backend.lock.pause(len(result.tasks_run))
    return {"pending": result.pending, "token": result.token(executor.run.redactor)}


def pause_to_render(parts: Parts, need: NeedsRendering, seal: str) -> dict[str, Any]:
    """Ask the controller. A run that has not begun, and any plan, simply starts again with the answer."""
    executor, backend = parts.executor, parts.executor.backend
    asked = {"to_render": sealed(need.requests, seal)}
    if executor.has_begun and not executor.is_dry_run:
        parts.history.end(index.RUNNING)
        return {**asked, "token": pause(executor)["token"]}
    if backend.resumed and backend.lock:
        backend.lock.pause(len(executor.result.tasks_run))
    return asked


def hold_lock(run: Run, result: Result) -> dict[str, Any]:
    """Runs beside the task files, for at most their components' timeouts."""
    lock = Lock(run.cluster, run.name, str(result.record_namespace), result.holder, run.stop)
    lock.hold_during_pause(len(result.tasks_run), run.deadline(sum(step["timeout"] for step in result.pending)))
    return {"changed": False}


def fail_tasks(parts: Parts, task: str) -> None:
    """The role has come back to say that a task failed."""
    executor, result = parts.executor, parts.executor.result
    executor.backend.open(lambda: None)
    if result.revision:
        parts.history.watch(executor.record.copy(), None)
    for step in result.resume():
        report = (result.reports if step["hook"] == "after_ready" else result.removals)[step["component"]]
        report.verdict, report.finished = FAILED, result.now()
        report.message = f"its {step['hook']} tasks did not finish, because the task '{task}' failed"
