# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Task files between steps. A module cannot run tasks, so it pauses, the role runs them, and it resumes."""

from __future__ import annotations

from typing import Any

from ..plan.context import Context
from ..plan.result import FAILED, Result
from ..plan.steps.bookkeeping import BeginRevision
from ..plan.steps.flow import Plan
from ..store.backend import Backend
from ..store.history import index
from .command import Command, Needs
from .pipeline import Pipeline


def pause(result: Result, backend: Backend) -> dict[str, Any]:
    """What the role needs in order to run the tasks and come back."""
    result.record_namespace = backend.record.namespace
    backend.save()
    if backend.lock:
        backend.lock.pause(len(result.tasks_run))
    return {"pending": result.pending, "token": result.token(backend.run.redactor)}


def pause_to_render(pipeline: Pipeline, backend: Backend) -> dict[str, Any]:
    """Leave the lock while the control node renders a template. A run that has not begun simply starts again."""
    if pipeline.history:
        pipeline.history.end(index.RUNNING)
        return {"token": pause(pipeline.result, backend)["token"]}
    if backend.lock and pipeline.is_resumed:
        backend.lock.pause(len(pipeline.result.tasks_run))
    return {}


def hold_lock(result: Result, backend: Backend) -> dict[str, Any]:
    """Runs beside the task files, for at most their components' timeouts."""
    deadline = backend.run.deadline(sum(step["timeout"] for step in result.pending))
    backend.hold_during_pause(str(result.record_namespace), len(result.tasks_run), deadline)
    return {"changed": False}


class FailedTasks(Command):
    """The role has come back to say that a task failed. That ends the run like any other failure."""

    def __init__(self, task: str) -> None:
        self._task = task

    def prepare(self, context: Context) -> Needs:
        return Needs()

    def plan(self, context: Context) -> Plan[str]:
        result = context.result
        if result.revision:
            yield BeginRevision(context.record.copy())
        for step in result.resume():
            report = (result.reports if step["hook"] == "after_ready" else result.removals)[step["component"]]
            report.verdict, report.finished = FAILED, result.now()
            report.message = f"its {step['hook']} tasks did not finish, because the task '{self._task}' failed"
        return ""
