# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The one Writer. It alone can change a user's object, and only for a step.

Before any write it checks the approval and the last guard. Its client checks the lock before each request.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

from ...._argocd import managed
from ...._argocd.approver import PruneApprover
from ...._argocd.waiting import ask_for_refresh
from ...._argocd.writing import Editor
from ...._client.cluster import Cluster
from ...._client.deadline import Deadline
from ...._client.errors import NotFound
from ...._client.objects import Object, key_of
from ...._waiting.kinds import resource_or_none
from ...._webhooks.owners import ensure_owners
from ...plan.change import Action, Change, ObjectChange, running_tasks
from ...plan.context import Context
from ...plan.last_guard import require_deletable
from ...plan.steps.bookkeeping import Allow, ChangeSettings, CheckAhead, Declare, Forgo, NoteForTasks, Store
from ...plan.steps.flow import Announce, Deferred, EachComponent, Gated, Pause, Plan, Step, Together, drive
from ...plan.steps.waits import Wait
from ...plan.steps.writes import (
    Apply,
    ApprovePruning,
    Delete,
    DeleteApplications,
    Implied,
    MergePatch,
    Migrate,
    Put,
    RefreshApplication,
    Replace,
    SettleApplication,
    SetWebhookOwners,
    SingleWrite,
    Write,
    listed,
)
from ...review.approval import ApprovedPlan
from ..bookkeeper import Bookkeeper
from ..gate import Gate
from ..scheduler import run_components, run_together
from ..waiting import await_at_gate, await_step
from .apply import ObjectWriter
from .deletion import Deleter
from .migration import migrate

#: How many components may be under way at once.
_WIDTH = 32
#: For this long after the whole run was held against its approval, the cluster is taken not to have moved.
_FORECAST_FRESH_SECONDS = 1.0


class _Place(NamedTuple):
    """What encloses a step."""

    gate: Gate | None = None
    #: A Deferred step around it has a change that the approval has covered.
    is_inside_a_change: bool = False


class Writer:
    """Carries out plans. Safe to share between threads."""

    def __init__(
        self,
        context: Context,
        cluster: Cluster,
        bookkeeper: Bookkeeper,
        approved: ApprovedPlan | None,
        checked_at: float,
    ) -> None:
        """`checked_at` is the monotonic time at which the whole run was last held against the `approved` plan."""
        self._context, self._run, self._result, self._cluster = context, context.run, context.result, cluster
        self._bookkeeper, self._backend = bookkeeper, bookkeeper.backend
        self._approved, self._checked_at = approved, checked_at
        self._objects = ObjectWriter(context, cluster)
        if not self._backend.lock:
            raise RuntimeError("a Writer needs the platform's lock")

    def carry_out(self, plan: Plan[Any]) -> Any:
        return self._carry_out(_Place(), plan)

    def _carry_out(self, place: _Place, plan: Plan[Any]) -> Any:
        return drive(plan, lambda step: self._run.around_step(self._context, step, partial(self._step, place)))

    def _step(self, place: _Place, step: Step) -> Any:
        if isinstance(step, Write):
            self._check(place, step)
            return self._write(step)
        if isinstance(step, Wait):
            return await_at_gate(place.gate, self._backend, step) if place.gate else await_step(self._run, step)
        if isinstance(step, Store):
            return self._bookkeeper.carry_out(step)
        if isinstance(step, (EachComponent, Together, Gated, Deferred)):
            return self._nested(place, step)
        return self._note(step)

    def _check(self, place: _Place, step: Write) -> None:
        if Implied.BY_THE_ENCLOSING_CHANGE in step.changes and not place.is_inside_a_change:
            raise RuntimeError(f"{type(step).__name__} is not inside a step that lists its change")
        for deletion in step.deletions:
            require_deletable(deletion, self._result.cleared)
        self._approve(listed(step.changes))

    def _approve(self, changes: Sequence[Change]) -> None:
        """Raises unless the approved plan lists them all. The history then lists the run, before it writes."""
        if self._approved:
            self._approved.check(changes)
        for change in changes:
            if change.action is not Action.NONE:
                self._result.touched[change.component] = None
                self._bookkeeper.history.before_write()

    def _write(self, step: Write) -> Any:
        match step:
            case Apply() | Replace():
                return self._write_object(step)
            case Delete():
                return self._delete(step)
            case DeleteApplications():
                return Deleter(self._context, self._cluster, step.component, step.deadline).delete_applications(step)
            case SetWebhookOwners():
                self._result.add(step.change, step.report)
                return ensure_owners(self._cluster, step.request, step.deadline)
            case SettleApplication():
                return managed.settle(
                    self._cluster,
                    step.desired,
                    step.live,
                    step.deadline,
                    changed=step.has_changed,
                    revision=step.revision,
                )
            case SingleWrite():
                if isinstance(step.change, Change):
                    self._result.add(step.change)
                return self._send(step)
        raise TypeError(f"the Writer does not know {type(step).__name__}")

    def _write_object(self, step: Apply | Replace) -> ObjectChange:
        if step.changes:
            self._bookkeeper.carry_out(NoteForTasks(step.component))
        write = partial(self._objects.apply, step) if isinstance(step, Apply) else partial(self._objects.replace, step)
        return self._bookkeeper.history.with_room(write, step.change.key.namespace)

    def _delete(self, step: Delete) -> Deadline:
        if step.ends_the_record and self._backend.lock:
            self._backend.lock.stop_renewing()
        deleter = Deleter(self._context, self._cluster, step.component, step.deadline)
        deleter.delete(step)
        self._backend.is_deleted |= step.ends_the_record
        return deleter.deadline

    def _send(self, step: SingleWrite) -> Any:
        match step:
            case MergePatch():
                return self._patch(step)
            case Put():
                return self._bookkeeper.history.with_room(partial(self._put, step), key_of(step.body).namespace)
            case Migrate():
                return migrate(self._run, self._cluster, step)
            case RefreshApplication():
                return ask_for_refresh(Editor(self._cluster, step.deadline), step.obj)
            case ApprovePruning():
                approver = PruneApprover(self._cluster, self._run.stop)
                approver.attend(step.obj)
                self._result.changed |= approver.changed
                return None
        raise TypeError(f"the Writer does not know {type(step).__name__}")

    def _patch(self, step: MergePatch) -> None:
        key, manager = key_of(step.obj), step.manager or self._run.manager
        if resource := resource_or_none(self._cluster, step.obj["apiVersion"], key.kind, step.deadline):
            with suppress(NotFound):
                self._cluster.patch(resource, key.namespace, key.name, step.patch, step.deadline, manager=manager)

    def _put(self, step: Put) -> Object:
        if step.verb == "apply":
            return self._cluster.apply(step.resource, step.body, step.deadline, manager=self._run.manager, force=True)
        write = self._cluster.create if step.verb == "create" else self._cluster.update
        return write(step.resource, step.body, step.deadline)

    def _nested(self, place: _Place, step: EachComponent | Together | Gated | Deferred) -> Any:
        match step:
            case EachComponent():
                lock = self._backend.lock
                return run_components(self._context, step, self.carry_out, _WIDTH, lambda: lock and lock.lost)
            case Together():
                return run_together(self._context, step, partial(self._carry_out, place))
            case Gated():
                return self._at_gate(step)
            case Deferred():
                if step.change:
                    self._approve([step.change])
                    self._result.add(step.change)
                    place = place._replace(is_inside_a_change=True)
                return self._carry_out(place, step.plan)

    def _at_gate(self, step: Gated) -> Any:
        """A step that arises during a wait passes the same checks as any other."""
        plan_refresh = step.refresh
        refresh = (lambda obj: self.carry_out(plan_refresh(obj))) if plan_refresh else None
        gate = Gate(self._run, step.component, lambda obj: self.carry_out(step.on_unready(obj)), refresh)
        with gate.wait:
            return self._carry_out(_Place(gate), step.plan)

    def _note(self, step: Step) -> Any:
        """The steps that send no request."""
        match step:
            case Announce():
                self._run.progress_of(step.component)(step.text)
            case Pause():
                return self._pause(step)
            case Declare():
                self._approve([step.change])
                self._result.add(step.change)
            case ChangeSettings() if step.changed:
                self._context.record.set_platform(
                    settings_id=self._approved.id if self._approved else secrets.token_hex(6)
                )
            case Forgo() | CheckAhead() if self._approved:
                self._check_again(self._approved, step)
            case ChangeSettings() | Forgo() | CheckAhead() | Allow():
                pass
            case _:
                raise TypeError(f"the Writer does not know {type(step).__name__}")
        return None

    def _check_again(self, approved: ApprovedPlan, step: Forgo | CheckAhead) -> None:
        if isinstance(step, Forgo):
            if approved.lists(step.change) and not self._result.changed:
                approved.check([step.change])
            return
        is_old = time.monotonic() > self._checked_at + _FORECAST_FRESH_SECONDS
        if is_old or any(report.changed for report in self._result.all_reports()):
            approved.check(step.changes())

    def _pause(self, step: Pause) -> bool:
        """No component starts until the run is resumed."""
        if f"{step.hook} {step.component}" in self._result.tasks_run:
            return False
        self._approve([running_tasks(step.hook, step.component)])
        self._run.progress_of(step.component)(f"pausing for its {step.hook} tasks")
        self._result.pending.append(asdict(step))
        return True
