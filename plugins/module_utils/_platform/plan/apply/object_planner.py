# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans the steps for one object. A refusal by the server is an observation, with which it is planned again."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import replace

from ...._client.deadline import Backoff, Deadline
from ...._client.errors import ApiError, NotServed
from ...._client.objects import Key, Object, key_of
from ...._errors import SlipwayError
from ...model.component import Component
from ...model.kinds import CRD
from ...render.builder import DesiredStateBuilder
from .. import projects
from ..change import Action, ObjectChange, noted
from ..conflicts import is_taken
from ..context import Context
from ..observer import Observer
from ..steps.flow import Deferred, Plan
from ..steps.writes import Apply, NeedsReplacement, PlanAgain
from . import migration
from .predecessors import Predecessors
from .replacement import plan_replacement
from .scale_down import guard_scaling

_LEAST_TRIES = 3
_RELEASING_SECONDS = 10.0


class ObjectPlanner:
    """Plans the creation, the update or the replacement of each object of a run. Safe to share between threads."""

    def __init__(self, context: Context, builder: DesiredStateBuilder, observer: Observer) -> None:
        self._context, self._builder, self._observer = context, builder, observer
        self.predecessors = Predecessors(context, observer.live, builder)
        self._crd_locks: dict[Key, threading.Lock] = {}
        self._changed_crds: dict[Key, ObjectChange] = {}
        #: The first component that declares the record's new Namespace reports its creation.
        self._unreported = {key_of(context.new_home)} if context.new_home else set()

    def plan(self, component: Component, change: ObjectChange, deadline: Deadline) -> Plan[ObjectChange]:
        """Returns the change as it turned out. The server may find that nothing differs, or that it takes more."""
        if change.key.group_kind == CRD and change.action is not Action.NONE:
            return (yield from self._plan_shared(component, change, deadline))
        done = yield from self._until_settled(component, change, deadline)
        # The server has accepted the successor by now, so nothing is deleted for one that it refuses.
        done = noted(done, (yield from self.predecessors.make_way_for_pods(component, change, deadline)))
        if done.key in self._unreported:
            self._unreported.discard(done.key)
            return replace(done, action=Action.CREATE, before=None)
        return done

    def _plan_shared(self, component: Component, change: ObjectChange, deadline: Deadline) -> Plan[ObjectChange]:
        """Several components may have one CRD. The first of them applies it."""
        with self._crd_locks.setdefault(change.key, threading.Lock()):
            if earlier := self._changed_crds.get(change.key):
                if earlier.desired.digest == change.desired.digest:
                    return replace(change, action=Action.NONE, live=earlier.live)
                change = self._observer.observe_again(component, change, deadline)
            done = yield from self._until_settled(component, change, deadline)
            if done.action is not Action.NONE or not done.desired.create_only:  # another may be allowed to change it
                self._changed_crds[change.key] = done
            return done

    def _until_settled(self, component: Component, change: ObjectChange, deadline: Deadline) -> Plan[ObjectChange]:
        backoff, tries = Backoff(0.02), 0
        while True:
            try:
                if tries:
                    change = self._observer.observe_again(component, change, deadline)
                return (yield from self._past_predecessors(component, change, deadline))
            except (PlanAgain, NotServed) as error:  # one of several API servers may not know a new kind yet
                tries += 1
                if tries >= _LEAST_TRIES and deadline.expired:
                    raise SlipwayError(str(error) or "something else keeps changing it") from error
                deadline.pause(backoff.next() if tries > 1 else 0)

    def _past_predecessors(self, component: Component, change: ObjectChange, deadline: Deadline) -> Plan[ObjectChange]:
        """The server may refuse an object because another of ours holds something that it needs, such as a port."""
        try:
            return (yield from self._steps(component, change, deadline))
        except ApiError as error:
            if not is_taken(error):
                raise
            refusal = error
        note = yield from self.predecessors.make_way(component, change, refusal, deadline)
        patience = deadline.within(_RELEASING_SECONDS if note else 0)
        retries = self._until_released(component, change, deadline, patience)
        done: ObjectChange | None = yield Deferred(retries, expected=change if note else None)
        if done is None:
            raise refusal
        return noted(done, note)

    def _until_released(
        self, component: Component, change: ObjectChange, deadline: Deadline, patience: Deadline
    ) -> Plan[ObjectChange]:
        while True:
            is_coming = self.predecessors.is_about_to_be_freed(change.key)
            try:
                return (yield from self._steps(component, change, deadline))
            except ApiError as error:
                if not is_taken(error) or deadline.expired or (patience.expired and not is_coming):
                    raise
            deadline.pause(0.1)

    def _steps(self, component: Component, change: ObjectChange, deadline: Deadline) -> Plan[ObjectChange]:
        context = self._context
        step = Apply(component, change, deadline, self._neighbours, self._builder.catalog.crd_of(change.desired))
        if change.action is Action.NONE or change.unvalidated:
            return (yield from _carry_out(step))
        if change.action is Action.CREATE:
            is_new_namespace = change.desired.implicit and not change.live
            as_project = is_new_namespace and projects.must_request(context.run, change.key.name)
            return (yield from _carry_out(replace(step, as_project=as_project)))
        change = guard_scaling(context, component, change, deadline)
        if change.action is Action.REPLACE:
            return (yield from plan_replacement(context, component, change, change.note, deadline))
        try:
            return (yield from self._update(replace(step, change=change)))
        except NeedsReplacement as refusal:
            return (yield from plan_replacement(context, component, refusal.change, str(refusal), deadline))

    def _update(self, step: Apply) -> Plan[ObjectChange]:
        change = step.change
        if change.key.group_kind != CRD:
            return _carry_out(step)
        found = self._observer.crds.check(step.component, change.desired, change.existing, step.deadline)
        step = replace(step, change=noted(replace(change, irreversible=found.irreversible), found.note))
        if found.dropped_versions:
            return migration.drop_versions(step, found.dropped_versions)
        return _carry_out(step)

    def _neighbours(self) -> Iterable[Object]:
        return (obj.body for objects in self._builder.state.objects.values() for obj in objects)


def _carry_out(step: Apply) -> Plan[ObjectChange]:
    done: ObjectChange = yield step
    return done
