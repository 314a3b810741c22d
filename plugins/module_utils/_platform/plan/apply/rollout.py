# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans the install of one component: its objects stage by stage, and then the wait at its gate."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.errors import KindMissing
from ...._client.objects import Key, Object, key_of
from ...._errors import SlipwayError
from ...._values import counted, shorten
from ...._waiting.wait import WaitFailed
from ...model.component import Component
from ...model.definition import Platform
from ...model.kinds import CRD, JOB, NAMESPACE, RUN_ONCE
from ...model.stages import Stage, by_stage, supplied_groups
from ...model.webhook_backends import backend_workloads, services_behind
from ...render.builder import DesiredStateBuilder
from ...render.catalog import kind_of
from ...render.objects import DesiredObject
from ...render.tools import VersionKind
from ...store.entries import enter_object
from ..change import Action, ObjectChange
from ..context import Context
from ..observer import Observer, errors_named_after
from ..steps.bookkeeping import CheckAhead
from ..steps.flow import Announce, Deferred, Gated, Plan, Together
from ..steps.waits import AwaitKind, AwaitReady, AwaitServed, Linger, Watch
from .object_planner import ObjectPlanner
from .stuck_pods import StuckPods

#: Some controllers stay unready until their webhook configuration exists, so the wait for them must be short.
BACKEND_GRACE_SECONDS = 20.0
_MOST_CHANGE_LINES = 10


class Postponed(Exception):
    """In a rollback, the rest of a component must wait until what it needs has gone back."""


class Rollout:
    """The install of one component.

    A stage is observed only when its turn comes, since its objects may be unreadable until an earlier one has brought
    their kind, a right or a conversion webhook.
    """

    def __init__(
        self,
        context: Context,
        builder: DesiredStateBuilder,
        observer: Observer,
        planner: ObjectPlanner,
        component: Component,
        deadline: Deadline,
    ) -> None:
        self.context, self.observer, self.component, self.deadline = context, observer, component, deadline
        self._builder, self._planner, self._run, self._record = builder, planner, context.run, context.record
        self.report = context.result.reports[component.name]
        #: In a rollback: something that it needs is failing, so nothing can be awaited yet.
        self.is_blocked = False
        #: False in a rollback for a component that, if it has not changed, is awaited only at the end.
        self.is_awaited_unchanged = True
        stuck_pods = StuckPods(context, component, deadline)
        #: Each plans what follows the apply of an object, and returns the change as it then stands.
        self.after_apply: list[Callable[[ObjectChange], Plan[ObjectChange]]] = [stuck_pods.after_apply]
        #: Each plans what to do about an object that the gate sees unready.
        self.on_unready: list[Callable[[Object], Plan[None]]] = [stuck_pods.on_unready]
        #: Plans how to make an object's controller look at it again, for a gate that doubts its status.
        self.refresh: Callable[[Object], Plan[Object | None]] | None = None
        #: Each object as the server last showed it, and what was done to those that have changed.
        self.seen: dict[Key, Object] = {}
        self.actions: dict[Key, Action] = {}
        #: The events whose hooks have run.
        self.hook_events: set[str] = set()
        self._sent: dict[Key, Object] = {}
        self._awaited: dict[Key, Object] = {}
        self._unserved_crds: list[ObjectChange] = []
        self._is_checked = self._is_continued = False

    @property
    def platform(self) -> Platform:
        return self._builder.state.platform

    @property
    def objects(self) -> list[DesiredObject]:
        return self._builder.state.objects[self.component.name]

    @property
    def namespaces(self) -> list[DesiredObject]:
        return [obj for obj in self.objects if obj.key.group_kind == NAMESPACE]

    @property
    def unapplied(self) -> list[DesiredObject]:
        return [obj for obj in self.objects if not self._is_applied(obj)]

    @property
    def is_outdated(self) -> bool:
        """Whether an object has been applied with another manifest than it has now."""
        return any(obj.key in self._sent for obj in self.unapplied)

    def gated(self, plan: Plan[Any]) -> Gated:
        """The step for a plan that waits for this component's objects."""
        return Gated(self.component, self._naming_obstacles(plan), self._attend, self.refresh)

    def roll_out(self) -> Plan[None]:
        yield from self.apply_through(max(Stage))
        yield from self.await_ready()

    def apply_through(self, last: Stage) -> Plan[None]:
        """The stages up to this one, without what has been applied already."""
        if not self._is_checked:
            self._is_checked = True
            yield CheckAhead(self._coming_changes)
        is_all_applied = self._is_continued and self.objects and not self.unapplied
        if last == max(Stage) and not is_all_applied:
            count = counted(len(self.objects), "object")
            yield Announce(self.component.name, f"applying {count}", f"planning {count}")
        groups = supplied_groups(obj.key for obj in self.objects)
        for stage, objects in by_stage(self.unapplied, lambda obj: obj.key, groups).items():
            if stage > last:
                break
            # Accounts and configuration need no CRD, so they go in while the server takes its time over those.
            if stage >= Stage.FOREIGN_RESOURCES:
                yield from self.await_served()
            if stage == Stage.WEBHOOKS:
                yield from self._await_backends(objects)
            yield from self.apply(objects, self.deadline)
        yield from self.await_served()

    def apply(self, objects: list[DesiredObject], deadline: Deadline) -> Plan[None]:
        """Observe these objects, and apply them side by side."""
        served = yield from self._with_kinds([obj for obj in objects if not self._is_applied(obj)], deadline)
        changes = self.observer.changes(self.component, served, deadline)
        plans = [self._apply_one(change, deadline) for change in changes]
        done: list[ObjectChange] = yield Together(plans, self.report)
        updates = [change for change in done if change.action in (Action.UPDATE, Action.REPLACE)]
        for change in updates[:_MOST_CHANGE_LINES]:
            note = f" ({change.note})" if change.note else ""
            yield Announce(self.component.name, f"{change.key}: {change.action.value}d{note}")
        self._unserved_crds += [change for change in done if change.key.group_kind == CRD]
        yield from self._admit(
            [change.live for change in done if change.live and _is_awaited(change.desired)], deadline
        )

    def await_served(self) -> Plan[None]:
        crds, self._unserved_crds = self._unserved_crds, []
        if crds:
            yield AwaitServed(crds, self.deadline)

    def linger(self, seconds: float, keys: Collection[Key] | None = None) -> Plan[None]:
        """Give some of the applied objects, or all, this long to become ready."""
        objects = [obj for key, obj in self._awaited.items() if keys is None or key in keys]
        yield Linger(objects, self.deadline.within(seconds))

    def await_ready(self) -> Plan[None]:
        if self.is_blocked or not (self.is_awaited_unchanged or self.report.changed):
            raise Postponed
        yield AwaitReady(list(self._awaited.values()), self.deadline)

    def require_needs(self) -> None:
        """Call this before a step that cannot end while something that the component needs is failing."""
        if self.is_blocked:
            raise Postponed

    def start_namespaces(self) -> Plan[None]:
        """Create the Namespaces early, since a parallel component may add a webhook that blocks them until it is up.

        A failure is ignored here, and comes again in `roll_out`.
        """
        with suppress(SlipwayError):
            yield from self.apply(self.namespaces, self._run.deadline(0))

    def verify(self) -> Plan[None]:
        """For a component that `only` needs: it must be there and ready, and is not applied."""
        done = {entry.key for entry in self._record.listed() if entry.done}
        found = {key: obj for key, obj in self._read(self.objects).items() if key not in done}
        if missing := [str(key) for key, obj in found.items() if obj is None]:
            raise SlipwayError(f"it is needed, but {shorten(missing, 3)} is not installed. Add it to `only`")
        yield AwaitReady(list(filter(None, found.values())), self.deadline)

    def go_on_from(self, earlier: Rollout) -> Plan[None]:
        """Take over what an earlier rollout of this component has applied. Only a rollback comes back to one."""
        self._sent, self._is_continued = dict(earlier._sent), True
        self.seen, self.hook_events = earlier.seen, earlier.hook_events
        yield Deferred(self._observe_applied())

    def _observe_applied(self) -> Plan[None]:
        found = self._read([obj for obj in self.objects if obj.key in self._sent and _is_awaited(obj)])
        for key, live in found.items():
            if live is None:
                del self._sent[key]
        yield from self._admit(list(filter(None, found.values())), self.deadline)

    def _apply_one(self, change: ObjectChange, deadline: Deadline) -> Plan[ObjectChange]:
        before = change.live
        with errors_named_after(change.desired):
            change = yield from self._planner.plan(self.component, change, deadline)
            for follow in self.after_apply:
                change = yield from follow(change)
        self._sent[change.key] = change.desired.body
        if live := change.live or before:
            self.seen[change.key] = live
        if change.action is not Action.NONE:
            self.actions[change.key] = change.action
        return change

    def _admit(self, objects: list[Object], deadline: Deadline) -> Plan[None]:
        """Add these objects to what the gate waits for."""
        self._awaited.update((key_of(obj), obj) for obj in objects)
        # A TTL may remove a Job before the rest has been applied.
        if jobs := [obj for obj in objects if key_of(obj).group_kind == JOB]:
            yield Watch(jobs, deadline)

    def _naming_obstacles(self, plan: Plan[Any]) -> Plan[Any]:
        """If a wait fails on a workload whose predecessor is in its way, the error says so."""
        try:
            return (yield from plan)
        except WaitFailed as error:
            unready = (key_of(finding.obj) for finding in error.pending if finding.obj)
            if obstacles := self._planner.predecessors.obstacles_of(unready):
                raise WaitFailed("\n".join([str(error), *obstacles]), error.pending) from error
            raise

    def _attend(self, obj: Object) -> Plan[None]:
        for plan_for in self.on_unready:
            yield from plan_for(obj)

    def _is_applied(self, obj: DesiredObject) -> bool:
        """When a rollback comes back to a component, its outputs may have changed meanwhile."""
        return obj.key in self._sent and not (self._is_continued and self._sent[obj.key] != obj.body)

    def _read(self, objects: list[DesiredObject]) -> dict[Key, Object | None]:
        since = time.monotonic()

        def find(obj: DesiredObject) -> Object | None:
            with suppress(KindMissing):
                resource = self._run.cluster.resource(obj.api_version, obj.key.kind, self.deadline)
                return self.observer.live.find(resource, obj.key, since, self.deadline)
            return None

        return dict(zip((obj.key for obj in objects), self._run.each(find, objects), strict=True))

    def _coming_changes(self) -> list[ObjectChange]:
        self.observer.live.expire()
        served = {obj: obj.resource for obj in self.unapplied if obj.resource}
        changes = self.observer.changes(self.component, served, self.deadline)
        return [change for change in changes if change.action is not Action.NONE]

    def _with_kinds(
        self, objects: list[DesiredObject], deadline: Deadline
    ) -> Plan[dict[DesiredObject, Resource | None]]:
        """Gives each object its kind as the cluster serves it. A new kind may turn out to have no namespaces."""
        resources: dict[VersionKind, Resource | None] = {}
        successors = {}
        for obj in objects:
            if (kind := kind_of(obj.body)) not in resources:
                with errors_named_after(obj):
                    resources[kind] = yield AwaitKind(self.component.name, *kind, deadline)
            if obj.resource is None and (resource := resources[kind]):
                successors[obj] = obj.served_as(resource)
        if successors:
            self._builder.exchange(self.component.name, successors)
        for old, new in successors.items():
            if old.key != new.key:
                self.context.others.refuse_claimed(new)
                self._record.drop(old.key)
                enter_object(self._record, self.component.name, new, "")
        return {successors.get(obj, obj): resources[kind_of(obj.body)] for obj in objects}

    def _await_backends(self, configurations: list[DesiredObject]) -> Plan[None]:
        """A fail-closed webhook with no backend yet would refuse everybody's objects, its own Pods included."""
        new = [obj for obj in configurations if not self._record.entries[obj.key].uid]
        services = {key for obj in new for key in services_behind(obj.body)}
        if workloads := backend_workloads(services, [obj.body for obj in self.objects]):
            grace = min(BACKEND_GRACE_SECONDS, self.component.timeout / 4)
            yield from self.linger(grace, [key_of(workload) for workload in workloads])


def _is_awaited(obj: DesiredObject) -> bool:
    """In a rollback, a Job or a Trial of this name is either done already or that of a later revision."""
    return not (obj.create_only and obj.key.group_kind in RUN_ONCE)
