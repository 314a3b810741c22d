# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Lists the steps of a plan without carrying any out. It holds no client that could write.

Check mode ends with a forecast. A run makes one before its first write if it has an approved plan to compare the
steps with, or if it is a rollback, which the server must first accept as a whole.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..model import setting_ids
from ..model.fields import outline_of
from ..model.kinds import NAMESPACE
from ..plan.change import Action, Change, ObjectChange, noted, running_tasks
from ..plan.compare import UNSEEN
from ..plan.context import Context
from ..plan.last_guard import require_deletable
from ..plan.result import FAILED, PLANNED, Report
from ..plan.steps.bookkeeping import Allow, ChangeSettings, CheckAhead, Declare, Forgo, Store
from ..plan.steps.flow import Announce, Deferred, EachComponent, Gated, Pause, Plan, Step, Together, drive
from ..plan.steps.waits import Wait
from ..plan.steps.writes import (
    Apply,
    Delete,
    DeleteApplications,
    Replace,
    SettleApplication,
    SetWebhookOwners,
    Write,
    listed,
)
from ..review.approval import ApprovedPlan, PlanRecorder
from ..review.settings import settings_digests
from .dry_run import DryRun
from .scheduler import run_components, run_together


class Forecast:
    """Gives each step the outcome that it is expected to have, and enters its changes in the context's result."""

    def __init__(
        self, context: Context, dry_run: DryRun | None, recorder: PlanRecorder | None, approved: ApprovedPlan | None
    ) -> None:
        """Without `dry_run` the server is not asked. The `recorder` makes the saved plan."""
        self._context, self._run, self._result = context, context.run, context.result
        self._dry_run, self._recorder, self._approved = dry_run, recorder, approved
        #: What the steps have that the approved plan does not allow.
        self.refusals: list[str] = []

    def list_steps(self, plan: Plan[Any]) -> Any:
        """Returns the plan's value."""
        return drive(plan, self._step)

    def _step(self, step: Step) -> Any:
        if isinstance(step, Write):
            for deletion in step.deletions:
                require_deletable(deletion, self._result.cleared)
            return self._write(step)
        if isinstance(step, Wait):
            return step.expected(self._run)
        if isinstance(step, (Store, CheckAhead)):
            return None
        if isinstance(step, (EachComponent, Together, Gated, Deferred)):
            return self._nested(step)
        return self._note(step)

    def _write(self, step: Write) -> Any:
        match step:
            case Apply() | Replace():
                return self._apply(step) if isinstance(step, Apply) else self._replace(step)
            case Delete():
                self._list(listed(step.changes), step.report, step.is_optional)
                return step.deadline
            case DeleteApplications():
                self._list(listed(deletion.change for deletion in step.applications), step.report)
                self._list(step.workload_changes)
                return [*(deletion.obj for deletion in step.applications), *step.workloads]
            case SetWebhookOwners():
                self._list([step.change], step.report)
                return step.expected
            case SettleApplication():
                self._bind(listed(step.changes))
                return step.expected
        return self._list(listed(step.changes))

    def _apply(self, step: Apply) -> ObjectChange:
        change, dry_run = step.change, self._dry_run
        if not dry_run:
            self._bind(step.changes)
            return _without_objects(change)
        if change.unvalidated:
            return dry_run.note(self._unread(change))
        if change.action is Action.NONE:
            return change
        if change.key.group_kind == NAMESPACE and dry_run.has_made(change.key):
            return self._asked_for_again(change)
        self._bind(step.changes)
        return dry_run.apply(step)

    def _replace(self, step: Replace) -> ObjectChange:
        self._bind([step.change])
        self._list(step.growth)
        return self._dry_run.replace(step) if self._dry_run else _without_objects(step.change)

    def _asked_for_again(self, change: ObjectChange) -> ObjectChange:
        """For a Namespace that an earlier component has made, although the cluster does not show it."""
        bare = outline_of(change.desired.body)
        if not change.desired.implicit:
            self._bind([change])
        return replace(change, action=Action.NONE if change.after == bare else Action.UPDATE, before=bare)

    def _unread(self, change: ObjectChange) -> ObjectChange:
        """An approved run may write an object that the plan could not compare."""
        self._bind([replace(change, action=Action.UPDATE) if change.uid else change])
        if change.unvalidated == UNSEEN:  # the plan says that once, for all its objects
            return change
        reason = "this account may not read these Secrets, so they may change or have drifted"
        self._result.unknowns.note_open(reason, str(change.key))
        return noted(change, f"not compared: {change.unvalidated}")

    def _nested(self, step: EachComponent | Together | Gated | Deferred) -> Any:
        match step:
            case EachComponent():
                # One component at a time, so that the plan reads in order.
                planned = replace(step, plan_of=lambda name: _as_planned(step.plan_of(name)))
                return run_components(self._context, planned, self.list_steps, 1, lambda: None)
            case Together():
                return run_together(self._context, step, self.list_steps)
            case Gated():
                return self.list_steps(step.plan)
            case Deferred():
                self._list([step.change] if step.change else [])
                return step.expected

    def _note(self, step: Step) -> Any:
        match step:
            case Announce():
                if step.when_planning:
                    self._run.progress_of(step.component)(step.when_planning)
            case Pause():
                self._list([running_tasks(step.hook, step.component)])
                self._result.unknowns.note_open(
                    "task files are outside the approval", f"{step.hook} of {step.component}"
                )
                return False
            case Declare():
                self._list([step.change])
            case Allow() | Forgo():
                self._bind_unmade(step)
            case ChangeSettings():
                self._bind_settings(step)
            case _:
                raise TypeError(f"the Forecast does not know {type(step).__name__}")
        return None

    def _list(self, changes: Sequence[Change], report: Report | None = None, is_optional: bool = False) -> None:
        self._bind(changes, is_optional)
        for change in changes:
            self._result.add(change, report)
            deletions = (one for one in (change, *change.along) if one.action is Action.DELETE)
            self._result.assumed_gone.update(one.key for one in deletions if one.key)

    def _bind(self, changes: Sequence[Change], is_optional: bool = False) -> None:
        if self._approved and not is_optional:
            self.refusals += self._approved.refusals_of(changes)
        if self._recorder:
            for change in changes:
                self._recorder.record(change)

    def _bind_unmade(self, step: Allow | Forgo) -> None:
        if isinstance(step, Allow) and self._recorder:
            self._recorder.record(step.change)
        if isinstance(step, Forgo) and self._approved and self._approved.lists(step.change):
            self.refusals += self._approved.refusals_of([step.change])

    def _bind_settings(self, step: ChangeSettings) -> None:
        if not (self._recorder or self._approved):
            return
        run = self._run
        digests = settings_digests(run.action, run.options, step.platform, run.redactor.holds_secret)
        if step.revision:
            digests[setting_ids.REVISION] = step.revision
        if self._recorder:
            self._recorder.record_settings(digests, step)
        if self._approved:
            self.refusals += self._approved.refusals_of_settings(digests)
            self.refusals += self._approved.refusals_of_record(step.former_id, step.changed)


def _as_planned(plan: Plan[str]) -> Plan[str]:
    verdict = yield from plan
    return FAILED if verdict == FAILED else PLANNED


def _without_objects(change: ObjectChange) -> ObjectChange:
    """Where the server was not asked, nothing is known of the object afterwards."""
    return replace(change, before=None, live=None)
