# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Argo CD Applications among a platform's objects."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from ...._argocd import managed
from ...._argocd.rules.application_spec import identical
from ...._argocd.safeguards import survives_cascade
from ...._argocd.tree import read_own_cascade
from ...._client.deadline import Deadline
from ...._client.objects import Object, key_of
from ...model import fields
from ...model.component import expectation_for
from ...model.fields import outline_of
from ...plan.apply.rollout import Rollout
from ...plan.change import Action, Change, ObjectChange, Operation
from ...plan.context import Context
from ...plan.protocols import Kind
from ...plan.removal.component_removal import ComponentRemoval, Point
from ...plan.removal.search import Search
from ...plan.steps.flow import Plan
from ...plan.steps.writes import ApprovePruning, Implied, RefreshApplication, SettleApplication
from ...render.state import DesiredState
from ...run import Run
from ...store.entries import Moves
from .removal import ApplicationRemoval, data_elsewhere


class Applications(Kind):
    """An Application takes more than an apply, and its deletion may reach all that it deploys."""

    def normalize(self, obj: Object, place: str) -> Object:
        return managed.prepare(obj, place)

    def dependants(self, run: Run, obj: Object, search: Search, deadline: Deadline) -> list[Object]:
        app, deployed = read_own_cascade(run.cluster, obj, deadline)
        found = [*search.named(deployed.here, deadline), *data_elsewhere(deployed.elsewhere)]
        return [dependant for dependant in found if not survives_cascade(dependant, app)]

    def entered(self, context: Context, desired: DesiredState, moves: Moves) -> None:
        run = context.run
        new = (obj.body for _name, obj in desired.listed() if obj.key in context.record.added)
        if warning := managed.pending_deletions(run.cluster, new, run.brief()):
            run.warn(warning)

    def install(self, rollout: Rollout, steps: Plan[None]) -> Plan[None]:
        run = rollout.context.run
        if any(obj.unseen_change is not None for obj in rollout.objects):
            return steps
        if not rollout.component.handover:
            managed.check_writable(run.cluster, (obj.body for obj in rollout.objects), rollout.deadline)
        rollout.refresh = partial(_refresh, rollout.deadline)
        rollout.after_apply.append(partial(_settle, rollout))
        if run.options.confirm_deletion:
            rollout.on_unready.append(_approve_pruning)
        return steps

    def remove(self, removal: ComponentRemoval) -> Mapping[Point, Callable[[], Plan[None]]]:
        if not (roots := removal.decisions.whole(removal.decisions.deletions(managed.is_application))):
            return {}
        return {Point.APPLICATIONS: ApplicationRemoval(removal, roots).steps}


def _settle(rollout: Rollout, change: ObjectChange) -> Plan[ObjectChange]:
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
    cleaning = Implied.BY_THE_WAIT if settled is answer else _removing_added_keys(component.name, desired, answer)
    live = yield SettleApplication(cleaning, desired, answer, settled, differs(answer), revision, rollout.deadline)
    action = Action.NONE
    if differs(live):
        action = Action.UPDATE if change.action is Action.NONE else change.action
    return replace(change, action=action, before=before, after=managed.comparable(live), live=live)


def _removing_added_keys(component: str, desired: Object, live: Object) -> Change:
    declared = dict(fields.leaves(desired["spec"]))
    added = [fields.path_text(keys) for keys, _value in fields.leaves(live["spec"]) if keys not in declared]
    operation = Operation("application/added-keys", "remove the keys that others added to")
    return Change(
        component, Action.UPDATE, key_of(live), after={**outline_of(live), "added": sorted(added)}, operation=operation
    )


def _refresh(deadline: Deadline, obj: Object) -> Plan[Object | None]:
    written: Object | None = yield RefreshApplication(Implied.BY_THE_WAIT, obj, deadline)
    return written


def _approve_pruning(obj: Object) -> Plan[None]:
    if managed.is_application(key_of(obj)):
        yield ApprovePruning(Implied.BY_THE_WAIT, obj)
