# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Installs one component: it plans and applies the objects stage by stage, then waits at the gate."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress

from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.errors import KindMissing
from ...._client.objects import Key, Object, key_of
from ...._errors import SlipwayError
from ...._values import counted, shorten
from ...execute.executor import Executor
from ...execute.gate import Gate
from ...model.backends import backend_workloads, services_behind
from ...model.component import Component
from ...model.kinds import CRD, NAMESPACE, RUN_ONCE
from ...model.stages import Stage, by_stage, supplied_groups
from ...render.builder import DesiredStateBuilder
from ...render.catalog import Kind, kind_of
from ...render.objects import DesiredObject
from ...store.entries import enter_object
from ..change import Action, ObjectChange
from ..observer import Planner, naming
from .objects import Applier
from .stuck_pods import StuckPods

#: Some controllers stay unready until their webhook configuration exists, so the wait for them must be short.
BACKEND_GRACE_SECONDS = 20.0
_MOST_CHANGE_LINES = 10


class Postponed(Exception):
    """In a rollback, the rest of a component must wait until what it needs has gone back."""


class Rollout:
    """The install of one component."""

    def __init__(
        self,
        executor: Executor,
        builder: DesiredStateBuilder,
        planner: Planner,
        applier: Applier,
        gate: Gate,
        component: Component,
        deadline: Deadline,
    ) -> None:
        self.executor, self.planner, self.gate, self.component = executor, planner, gate, component
        self._builder, self._applier, self._run, self._record = builder, applier, executor.run, executor.record
        self.report = executor.result.reports[component.name]
        self.deadline = deadline
        #: In a rollback: something that it needs is failing, so nothing can be awaited yet.
        self.is_blocked = False
        #: In a rollback, one that has not changed is awaited only at the end.
        self.is_awaited_unchanged = True
        stuck = StuckPods(executor, component, self.deadline)
        #: Each gets every change once it has been applied, and may complete it.
        self.finishers: list[Callable[[ObjectChange], ObjectChange]] = [stuck.after_apply]
        gate.helpers.append(stuck.attend)
        #: Each manifest as it was applied.
        self._sent: dict[Key, Object] = {}
        #: Each object as the server last showed it.
        self.seen: dict[Key, Object] = {}
        #: What was done to each object that has changed.
        self.actions: dict[Key, Action] = {}
        self._is_checked = self._is_continued = False
        self._unserved: list[ObjectChange] = []

    @property
    def objects(self) -> list[DesiredObject]:
        return self._builder.state.objects[self.component.name]

    @property
    def namespaces(self) -> list[DesiredObject]:
        return [it for it in self.objects if it.key.group_kind == NAMESPACE]

    def roll_out(self) -> None:
        self.apply_through(max(Stage))
        self.await_ready()

    def require_needs(self) -> None:
        """Call this before a step that cannot end while something that the component needs is failing."""
        if self.is_blocked:
            raise Postponed

    def await_ready(self) -> None:
        if self.is_blocked or not (self.is_awaited_unchanged or self.report.changed):
            raise Postponed
        self.gate.pass_through(self.deadline)

    def go_on_from(self, earlier: Rollout) -> None:
        """Take over what an earlier rollout of this component has applied, and judge that as it is now."""
        self._sent, self.seen, self._is_continued = dict(earlier._sent), earlier.seen, True
        objects = [it for it in self.objects if it.key in self._sent and _is_awaited(it)]
        found = self.executor.unless_check_mode(lambda: self.read(objects)) or []
        for obj, live in zip(objects, found, strict=False):
            if live is None:
                del self._sent[obj.key]
        self.gate.admit(list(filter(None, found)), self.deadline)

    @property
    def applied(self) -> set[Key]:
        return {obj.key for obj in self.objects if self._is_applied(obj)}

    @property
    def is_outdated(self) -> bool:
        """Whether an object has been applied with another manifest than it has now."""
        return any(obj.key in self._sent and not self._is_applied(obj) for obj in self.objects)

    def _is_applied(self, obj: DesiredObject) -> bool:
        """Only a rollback comes back to a component, whose outputs may have changed meanwhile."""
        return obj.key in self._sent and not (self._is_continued and self._sent[obj.key] != obj.body)

    def verify(self) -> None:
        """For a component that `only` needs: it must be there and ready, and is not applied."""
        found = dict(zip((obj.key for obj in self.objects), self.read(self.objects), strict=True))
        done = {entry.key for entry in self._record.listed() if entry.done}
        if missing := [str(key) for key, obj in found.items() if obj is None and key not in done]:
            raise SlipwayError(f"it is needed, but {shorten(missing, 3)} is not installed. Add it to `only`")
        self.gate.admit([obj for key, obj in found.items() if obj and key not in done], self.deadline)
        self.gate.pass_through(self.deadline)

    def read(self, objects: list[DesiredObject]) -> list[Object | None]:
        since = time.monotonic()

        def find(obj: DesiredObject) -> Object | None:
            with suppress(KindMissing):
                resource = self._run.cluster.resource(obj.api_version, obj.key.kind, self.deadline)
                return self.planner.live.find(resource, obj.key, since, self.deadline)
            return None

        return self._run.each(find, objects)

    def start_namespaces(self) -> None:
        """Create the Namespaces early, since a parallel component may add a webhook that blocks them until it is up.

        A failure is ignored here, and comes again in `roll_out`.
        """
        with suppress(SlipwayError):
            self.apply(self.namespaces, self._run.deadline(0))

    def apply_through(self, last: Stage) -> None:
        """The stages up to this one, without what has been applied already."""
        self._check_approval()
        groups = supplied_groups(obj.key for obj in self.objects)
        if last == max(Stage) and not (self.objects and self._is_continued and len(self.applied) == len(self.objects)):
            self._run.progress_of(self.component.name)(f"{self._applier.verb} {counted(len(self.objects), 'object')}")
        waiting = (obj for obj in self.objects if not self._is_applied(obj))
        for stage, objects in by_stage(waiting, lambda obj: obj.key, groups).items():
            if stage > last:
                break
            # Accounts and configuration need no CRD, so they go in while the server takes its time over those.
            if stage >= Stage.FOREIGN_RESOURCES:
                self.await_served()
            if stage == Stage.WEBHOOKS:
                self._await_backends(objects)
            self.apply(objects, self.deadline)
        self.await_served()

    def apply(self, objects: list[DesiredObject], deadline: Deadline) -> None:
        """Plan these objects, carry the plan out, and add them to the gate."""
        component = self.component

        def apply_one(change: ObjectChange) -> ObjectChange:
            before = change.live
            with naming(change.desired):
                change = self._applier.apply(component, change, deadline)
                for finish in self.finishers:
                    change = finish(change)
            self._sent[change.key] = change.desired.body
            if live := change.live or before:
                self.seen[change.key] = live
            self.actions.update({change.key: change.action} if change.action.value else {})
            return change

        served = self._with_kinds([obj for obj in objects if not self._is_applied(obj)], deadline)
        done = self.executor.carry_out(self.planner.plan(component, served, deadline), apply_one, self.report)
        for it in [it for it in done if it.action in (Action.UPDATE, Action.REPLACE)][:_MOST_CHANGE_LINES]:
            self.executor.announce(
                component.name, f"{it.key}: {it.action.value}d" + (f" ({it.note})" if it.note else "")
            )
        self._unserved += [change for change in done if change.key.group_kind == CRD]
        self.gate.admit([change.live for change in done if change.live and _is_awaited(change.desired)], deadline)

    def _check_approval(self) -> None:
        """Once, before the component's first stage. The cluster may have moved since the whole run was checked."""
        was_checked, self._is_checked = self._is_checked, True
        if (approved := self.executor.approved) and not was_checked and self.executor.is_rehearsal_stale:
            self.planner.live.expire()
            served = {obj: obj.resource for obj in self.objects if obj.resource and not self._is_applied(obj)}
            approved.check(it for it in self.planner.plan(self.component, served, self.deadline) if it.action.value)

    def await_served(self) -> None:
        crds, self._unserved = self._unserved, []
        self.gate.await_served(crds, self.deadline)

    def _with_kinds(self, objects: list[DesiredObject], deadline: Deadline) -> dict[DesiredObject, Resource | None]:
        """Each object with its kind as it is served. A kind that has only now appeared may have no namespace."""
        resources: dict[Kind, Resource | None] = {}
        successors = {}
        for obj in objects:
            if (kind := kind_of(obj.body)) not in resources:
                with naming(obj):
                    resources[kind] = self.gate.resource_for(obj, deadline)
            if obj.resource is None and (resource := resources[kind]):
                successors[obj] = obj.served_as(resource)
        if successors:
            self._builder.exchange(self.component.name, successors)
        for old, new in (pair for pair in successors.items() if pair[0].key != pair[1].key):
            self.executor.backend.others.refuse_claimed(new)
            self._record.drop(old.key)
            enter_object(self._record, self.component.name, new, "")
        return {successors.get(obj, obj): resources[kind_of(obj.body)] for obj in objects}

    def _await_backends(self, configurations: list[DesiredObject]) -> None:
        """A fail-closed webhook with no backend yet would refuse everybody's objects, its own Pods included."""
        new = [obj for obj in configurations if not self._record.entries[obj.key].uid]
        services = {key for obj in new for key in services_behind(obj.body)}
        if workloads := backend_workloads(services, [obj.body for obj in self.objects]):
            grace = min(BACKEND_GRACE_SECONDS, self.component.timeout / 4)
            self.gate.linger([key_of(workload) for workload in workloads], self.deadline.within(grace))


def _is_awaited(obj: DesiredObject) -> bool:
    """In a rollback, a Job or a Trial of this name is either done already or that of a later revision."""
    return not (obj.create_only and obj.key.group_kind in RUN_ONCE)
