# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Carries plans out. Callers send the requests, and the executor decides whether they may, and lists each change."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

from ..._client.deadline import Deadline
from ..._client.errors import ApiError, Stopped
from ..._client.objects import Key, Object
from ..._errors import InputError, SlipwayError
from ..._readiness.paths import Keys
from ..model.component import Component
from ..model.definition import Platform
from ..model.graph import Graph
from ..plan.change import Action, Change, ObjectChange, Plan, running_tasks
from ..plan.conflicts import is_denied_by_rbac, is_short_of_secrets
from ..plan.removal.decisions import RemovalRequest
from ..plan.removal.dependents import Cascade
from ..plan.removal.guard import GuardResult, check_recreation
from ..plan.removal.scope import RemovalScope
from ..plan.result import FAILED, PAUSED, Report, Result
from ..review.approval import ApprovedPlan, PlanRecorder
from ..review.settings import settings_digests
from ..run import Run
from ..store.backend import Backend
from ..store.working_record import WorkingRecord
from .scheduler import run_graph

_T = TypeVar("_T")
_C = TypeVar("_C", bound=Change)
_REHEARSAL_FRESH_SECONDS = 1.0
# Nothing tells when a quota's controller has counted a deletion.
_QUOTA_LAG_SECONDS = 15.0


class Executor:
    """Makes changes, and enters each in the run's result. Check mode uses DryRun in its place."""

    #: How many components may be under way at once.
    width = 32
    is_dry_run = False

    def __init__(self, run: Run, backend: Backend, result: Result, cascade: Cascade, in_role: bool) -> None:
        """`in_role` means that the caller can run task files."""
        self.run, self.backend, self.result = run, backend, result
        self._cascade, self._in_role = cascade, in_role
        self._noting = threading.Lock()
        #: The plan that the run is held to, and what checks the whole run against it beforehand.
        self.approved: ApprovedPlan | None = None
        self.rehearsal: Callable[[], None] | None = None
        self._rehearsed_at = -math.inf
        #: In check mode, what makes a plan that can be approved.
        self.recorder: PlanRecorder | None = None
        #: Called before each write, so that the history can list the run first.
        self.before_write: Callable[[], None] = lambda: None
        #: Deletes old revisions to make room under a quota, and says whether there were any.
        self.give_way: Callable[[], bool] = lambda: False
        self._gave_way_at = -math.inf
        #: Gives the manifest with which an object was last applied, if a revision has it.
        self.last_manifest: Callable[[Key], Object | None] = lambda key: None
        #: The components that had a dry run refused because a webhook did not answer.
        self.unadmitted: set[str] = set()
        #: An install has passed its checks and saved the record.
        self.has_begun = False
        #: In check mode, the places of an object that hold a placeholder, and when their values will be known.
        self.unknown: dict[Key, tuple[list[Keys], str]] = {}
        self._deleted: dict[str, Key] = {}

    @property
    def record(self) -> WorkingRecord:
        return self.backend.record

    @property
    def has_written(self) -> bool:
        return self.result.changed

    def rehearse(self) -> None:
        """Check the whole run against the approved plan, if there is one."""
        if self.rehearsal:
            self.rehearsal()
            self._rehearsed_at = time.monotonic()

    @property
    def is_rehearsal_stale(self) -> bool:
        """Time has passed since that check, or the run has changed an object."""
        is_old = time.monotonic() > self._rehearsed_at + _REHEARSAL_FRESH_SECONDS
        return is_old or any(it.changed for it in self.result.all_reports())

    def approve(self, *changes: Change) -> None:
        """Call this before each write. It raises if there is an approved plan which does not list them all."""
        if self.approved:
            self.approved.check(changes)
        for change in changes:
            if self.recorder:
                self.recorder.record(change)
            if change.action is not Action.NONE:
                self.result.touched[change.component] = None
                self.before_write()

    def bind(self, platform: Platform | None, more: Mapping[str, str] | None = None) -> None:
        """Tie a plan to the run's options, to the settings of its `platform` file, and to `more`."""
        if not (self.recorder or self.approved):
            return
        run = self.run
        settings = {**settings_digests(run.action, run.options, platform, run.redactor.holds_secret), **(more or {})}
        if self.recorder:
            self.recorder.settings, self.recorder.settings_id = settings, self.record.settings_id
        if self.approved and self.approved.refusals is not None:
            self.approved.check_settings(settings)

    def tolerates(self, error: ApiError) -> bool:
        """Whether this only means that the account may plan but not write."""
        return self.run.is_plan and is_denied_by_rbac(error)

    def carry_out(self, plan: Plan[_C], work: Callable[[_C], _C], report: Report | None) -> Plan[_C]:
        """Make the changes side by side. `work` returns each as it turned out, which counts even if another fails."""
        done: dict[int, _C] = {}
        self.approve(*(it for it in plan if not isinstance(it, ObjectChange)))  # an applier approves those itself

        def make(index: int) -> None:
            done[index] = work(plan.changes[index])

        try:
            self.run.each(make, range(len(plan.changes)))
        finally:
            for index in sorted(done):
                self.result.add(done[index], report)
        return Plan([done[index] for index in sorted(done)])

    def perform(self, change: Change, work: Callable[[], _T], report: Report | None = None) -> _T | None:
        """Make one change that has no dry run. Check mode only lists it, and returns None."""
        self.approve(change)
        self.result.add(change, report)
        return self.unless_check_mode(work)

    def unless_check_mode(self, work: Callable[[], _T]) -> _T | None:
        """Do work that belongs to a change which is listed elsewhere. Check mode leaves it out, and returns None."""
        return work()

    def makes_room_for(self, error: ApiError, namespace: str) -> bool:
        """Whether a quota has refused a Secret, and revisions have just given way, or in check mode would."""
        if namespace != self.record.namespace or not is_short_of_secrets(error):
            return False
        if self.give_way():
            self._gave_way_at = time.monotonic()
        return time.monotonic() < self._gave_way_at + _QUOTA_LAG_SECONDS

    def with_room(self, write: Callable[[], _T], namespace: str | None = None) -> _T:
        """For a write that may create a Secret, by default in the record's namespace."""
        while True:
            try:
                return write()
            except ApiError as error:
                if self.is_dry_run or not self.makes_room_for(error, namespace or self.record.namespace):
                    raise
            self.run.brief().pause(0.2)

    def note_for_tasks(self, component: Component) -> None:
        """Call this before a component's first write, so that no kill can hide a change from its after_ready tasks."""
        if component.given.get("after_ready"):
            with self._noting:
                if not self.record.components[component.name].tasks_pending:
                    self.record.set_component(component.name, tasks_pending=True)
                    self.record.save()

    def note_unrendered(self, component: str, when: str) -> None:
        """Check mode cannot tell this component's objects, so an approved run must stop at it."""
        self.result.notes.append(f"component {component}: its objects are {when}")
        self.result.changed = True
        if self.recorder:
            self.recorder.note_open("an approved run stops here, and a new plan covers the rest", component)

    def verdict(self, reached: str) -> str:
        return reached

    def announce(self, component: str, text: str) -> None:
        """Print a line about something that is being done, or has been."""
        self.run.progress_of(component)(text)

    def new_scope(self) -> RemovalScope:
        record, others, kept = self.record, self.backend.others, self.result.kept_objects()
        return RemovalScope(self.run, record, others, self.backend.trust, self._cascade, kept, self._deleted)

    def guard_recreation(
        self, obj: Object, component: str, discard: tuple[str, ...], deadline: Deadline
    ) -> GuardResult:
        request = RemovalRequest(component, [], False, True, deadline.seconds, discard)
        return check_recreation(self.new_scope(), obj, request, deadline)

    def require_role(self, hook: str, component: str) -> None:
        if not self._in_role:
            raise InputError(
                f"component {component} has {hook} tasks, which only the install and teardown roles can run"
            )

    def pause_for(self, hook: str, component: str, file: str, timeout: float, changed: bool, partial: bool) -> bool:
        """Ask the role to run a task file, unless it has. No component starts until the run is resumed."""
        if f"{hook} {component}" in self.result.tasks_run:
            return False
        self.approve(running_tasks(hook, component))
        self.announce(component, f"pausing for its {hook} tasks")
        step = {"hook": hook, "component": component, "file": file, "timeout": timeout}
        self.result.pending.append({**step, "changed": changed, "partial": partial})
        return True

    def run_components(
        self,
        needs: Graph,
        reports: Mapping[str, Report],
        work: Callable[[str], str],
        done: Collection[str],
        starting: Callable[[list[str]], None] = lambda names: None,
    ) -> None:
        """Do each component's `work`, which returns its verdict, once all that it needs has succeeded."""
        result, lock = self.result, self.backend.lock

        def attempt(name: str) -> bool:
            report = reports[name]
            report.started = result.now() if report.started is None else report.started
            try:
                report.verdict = work(name)
            except SlipwayError as error:
                cause = lock.lost if isinstance(error, Stopped) and lock and lock.lost else error
                report.verdict, report.message = FAILED, str(cause)
                # The end of the run gives the cause, but that may be far off while other components are under way.
                others = (other for other in reports.values() if other is not report)
                is_last = not any(other.started is not None and other.finished is None for other in others)
                headline = report.message.splitlines()[0].rstrip(":")
                self.run.progress_of(name)("failed" if is_last else f"failed: {headline}")
            report.finished = result.now()
            return report.verdict not in (FAILED, PAUSED)

        def halted() -> bool:
            return bool(result.pending) or self.run.stop.is_set()

        run_graph(needs, attempt, width=self.width, done=done, halted=halted, starting=starting)
