# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Argo CD Applications among a platform's objects."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from ...._argocd import managed
from ...._argocd.approver import PruneApprover
from ...._argocd.rules.application_spec import identical
from ...._argocd.safeguards import survives_cascade
from ...._argocd.tree import read_own_cascade
from ...._argocd.waiting import ask_for_refresh
from ...._argocd.writing import Editor
from ...._client.deadline import Deadline
from ...._client.objects import Object
from ...execute.extension import Extension
from ...model import fields
from ...model.component import expectation_for
from ...plan.apply.rollout import Rollout
from ...plan.change import Action, Change, ObjectChange, outline_of
from ...plan.removal.order import ComponentRemoval, Point
from ...plan.removal.search import Search
from ...render.state import DesiredState
from ...store.entries import Moves
from ...store.working_record import WorkingRecord
from .removal import ApplicationRemoval, data_elsewhere


class ArgoCD(Extension):
    """An Application takes more than an apply, and its deletion may reach all that it deploys."""

    def transform(self, obj: Object, place: str) -> Object:
        return managed.prepare(obj, place)

    def entered(self, desired: DesiredState, record: WorkingRecord, moves: Moves) -> None:
        new = (obj.body for _name, obj in desired.listed() if obj.key in record.added)
        if warning := managed.pending_deletions(self.run.cluster, new, self.run.brief()):
            self.run.warn(warning)

    def install(self, rollout: Rollout, proceed: Callable[[], None]) -> None:
        if any(obj.unseen_change is not None for obj in rollout.objects):
            proceed()
            return
        if not rollout.component.handover:
            managed.check_writable(self.run.cluster, (obj.body for obj in rollout.objects), rollout.deadline)
        rollout.gate.wait.freshness.refresh = partial(self._refresh, rollout)
        rollout.finishers.append(partial(self._settle, rollout))
        rollout.gate.helpers += [self._approve_pruning] if self.run.options.confirm_deletion else []
        proceed()

    def cascade(self, obj: Object, search: Search, deadline: Deadline) -> list[Object]:
        app, deployed = read_own_cascade(self.run.cluster, obj, deadline)
        found = [*search.named(deployed.here, deadline), *data_elsewhere(deployed.elsewhere)]
        return [it for it in found if not survives_cascade(it, app)]

    def plan_removal(self, removal: ComponentRemoval) -> Mapping[Point, Callable[[], None]]:
        if not (roots := removal.plan.whole(removal.plan.deletions(managed.is_application))):
            return {}
        return {Point.APPLICATIONS: ApplicationRemoval(removal, roots).carry_out}

    def _settle(self, rollout: Rollout, change: ObjectChange) -> ObjectChange:
        """Remove the keys that others added to an Application's spec, and have Argo CD look at it again."""
        answer, component, key = change.after, rollout.component, change.key
        if answer is None or component.handover or not managed.is_application(key):
            return change
        before = change.before and managed.comparable(change.before)

        def differs(after: Object) -> bool:
            return not before or not identical(fields.content(before), fields.content(managed.comparable(after)))

        desired = fields.with_live_values(change.desired.body, answer, change.desired.ignored)
        revision = expectation_for(component.ready, key.kind, key.name).revision
        settled = managed.as_settled(desired, answer)
        if settled is not answer:
            declared = dict(fields.leaves(desired["spec"]))
            added = [fields.path_text(at) for at, _value in fields.leaves(answer["spec"]) if at not in declared]
            found = {**outline_of(answer), "added": sorted(added)}
            words = "remove the keys that others added to"
            rollout.executor.approve(Change(component.name, Action.UPDATE, key, after=found, words=words))
        live = (
            rollout.executor.unless_check_mode(
                lambda: managed.settle(
                    self.run.cluster, desired, answer, rollout.deadline, changed=differs(answer), revision=revision
                )
            )
            or settled
        )
        action = Action(change.action.value or "update") if differs(live) else Action.NONE
        return replace(change, action=action, before=before, after=managed.comparable(live), live=live)

    def _refresh(self, rollout: Rollout, obj: Object) -> Object | None:
        writer = Editor(self.run.cluster, rollout.deadline)
        return rollout.executor.unless_check_mode(lambda: ask_for_refresh(writer, obj))

    def _approve_pruning(self, obj: Object) -> None:
        approver = PruneApprover(self.run.cluster, self.run.stop)
        approver.attend(obj)
        self.result.changed |= approver.changed
