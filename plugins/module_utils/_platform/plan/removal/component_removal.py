# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans the removal of one component's objects, apart from its Namespaces: the stages in reverse."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum, auto

from ...._client.objects import Object, key_of, uid_of
from ...._values import counted
from ...model.controllers import touched_groups
from ...model.kinds import CRD
from ...model.stages import Stage, by_stage, supplied_groups
from ..context import Context
from ..result import Report
from ..steps.bookkeeping import SaveRecord
from ..steps.flow import Announce, Deferred, Plan
from .component_decisions import ComponentDecisions
from .leftovers import aggregation_leftovers, is_aggregated, settle

_MOST_DRAINS = 3


class Point(Enum):
    """The moments of a component's removal at which a kind may add steps, in their order."""

    #: Nothing has been deleted yet.
    START = auto()
    #: In the place of deleting the objects that deploy others.
    APPLICATIONS = auto()
    #: The webhook configurations have gone, and their backends still run.
    AFTER_WEBHOOKS = auto()
    #: The CRDs with a conversion webhook have gone too, and the workloads are next.
    BEFORE_WORKLOADS = auto()
    #: The workloads have gone, and their Services are next.
    AFTER_WORKLOADS = auto()
    #: Only hooks and Helm's own storage are left.
    END = auto()


class ComponentRemoval:
    """Turns the decisions about one component into steps. Each stage has gone before the next is touched."""

    def __init__(self, context: Context, decisions: ComponentDecisions, report: Report) -> None:
        self.context, self.decisions, self.report = context, decisions, report
        #: What each kind adds at each point.
        self.additions: list[Mapping[Point, Callable[[], Plan[None]]]] = []

    def delete(self, objects: Iterable[Object], note: str = "", unlisted: Collection[str] = ()) -> Plan[None]:
        return self.decisions.delete(objects, self.report, note, unlisted)

    def steps(self) -> Plan[None]:
        decisions, record, name = self.decisions, self.context.record, self.decisions.request.name
        yield from self._reach(Point.START)
        # An install after a teardown that was cut short must run finished Jobs again.
        if done := [key for key, entry in decisions.entries.items() if entry.done and decisions.request.whole]:
            for key in done:
                record.amend(key, done=False)
            yield SaveRecord()
        if objects := decisions.deletions(lambda key: not decisions.entries[key].is_auxiliary):
            yield Announce(name, f"removing {counted(len(objects), 'object')}")
        groups = supplied_groups(entry.key for entry in record.listed() if entry.component == name)
        yield from self._remove_in_reverse(by_stage(objects, key_of, groups))
        yield from self._reach(Point.END)
        yield from self._remove_auxiliary()
        for key in decisions.misplaced:
            record.drop(key)
        for key, decision in decisions.by_key.items():
            yield from settle(self.context, decisions.request, decisions.entries[key], decisions.live[key], decision)

    def _reach(self, point: Point) -> Plan[None]:
        for addition in self.additions:
            if point in addition:
                yield from addition[point]()

    def _remove_in_reverse(self, stages: dict[Stage, list[Object]]) -> Plan[None]:
        decisions = self.decisions
        yield from self._reach(Point.APPLICATIONS)
        yield from self.delete([*stages.pop(Stage.OWN_RESOURCES, []), *self._take_finalized_here(stages)])
        yield from self._drain()
        yield from self.delete(stages.pop(Stage.WEBHOOKS, []))
        yield from self._reach(Point.AFTER_WEBHOOKS)
        yield from self.delete(decisions.definitions_to_delete(converting=True))
        yield from self._reach(Point.BEFORE_WORKLOADS)
        aggregated = [obj for obj in stages.get(Stage.CONFIGURATION, []) if is_aggregated(obj)]
        for stage in sorted(stages.keys() - {Stage.DEFINITIONS, Stage.APPLICATIONS}, reverse=True):
            # Aggregated roles go first. Kubernetes updates them when a member role goes, which could re-create them.
            if stage == Stage.CONFIGURATION:
                yield from self.delete(aggregated)
            yield from self.delete(obj for obj in stages[stage] if not is_aggregated(obj))
            if stage == Stage.WORKLOADS:
                yield from self._reach(Point.AFTER_WORKLOADS)
        yield from self.delete(decisions.definitions_to_delete(converting=False))
        if aggregated:
            yield Deferred(self._remove_remade_roles(aggregated))

    def _remove_remade_roles(self, aggregated: list[Object]) -> Plan[None]:
        roles = aggregation_leftovers(self.context.run, aggregated, self.decisions.deadline)
        yield from self.delete(roles, unlisted=[uid_of(role) for role in roles])

    def _take_finalized_here(self, stages: dict[Stage, list[Object]]) -> list[Object]:
        """Custom resources whose CRD is elsewhere, but whose controller is in this component, to judge by its RBAC."""
        held = [obj for obj in stages.get(Stage.FOREIGN_RESOURCES, []) if obj["metadata"].get("finalizers")]
        if not held or Stage.WORKLOADS not in stages:
            return []
        groups = touched_groups(self.decisions.roles())
        early = [obj for obj in held if groups & {"*", key_of(obj).group}]
        stages[Stage.FOREIGN_RESOURCES] = [obj for obj in stages[Stage.FOREIGN_RESOURCES] if obj not in early]
        return early

    def _drain(self) -> Plan[None]:
        """Delete the other instances of the CRDs while their controller runs. It may make new ones as the old go."""
        decisions = self.decisions
        for _round in range(_MOST_DRAINS):
            if decisions.instances:
                decisions.guard_definitions()
            decisions.scope.going.update(map(uid_of, decisions.instances))
            yield from self.delete(decisions.instances, "with its CRD", unlisted=decisions.scope.taken_along)

    def _remove_auxiliary(self) -> Plan[None]:
        decisions, entries = self.decisions, self.context.record.entries
        if not (
            auxiliary := [entries.get(key, entry) for key, entry in decisions.entries.items() if entry.is_auxiliary]
        ):
            return
        planned = {key for key, live in decisions.live.items() if live}
        decisions.look_again(auxiliary)  # a chart's delete hooks may have just made or deleted some
        decisions.guard_data()
        decisions.guard_credentials()
        objects = decisions.deletions(lambda key: decisions.entries[key].is_auxiliary and key.group_kind != CRD)
        for batch in reversed(by_stage(objects, key_of, ()).values()):
            yield from self.delete(batch, unlisted=[uid_of(obj) for obj in batch if key_of(obj) not in planned])
