# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Removes one component's objects, apart from its Namespaces: the stages in reverse, each gone before the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum, auto

from ...._client.objects import Object, key_of, uid_of
from ...._values import counted
from ...execute.executor import Executor
from ...execute.writer.deletion import Deleter
from ...model.controllers import touched_groups
from ...model.kinds import CRD
from ...model.stages import Stage, by_stage, supplied_groups
from ..result import Report
from .component import RemovalPlan
from .leftovers import aggregation_leftovers, is_aggregated, settle

_MOST_DRAINS = 3


class Point(Enum):
    """The moments of a component's removal at which an extension may act, in their order."""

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
    #: Only hooks and the extensions' own storage are left.
    END = auto()


class ComponentRemoval:
    """Carries out one component's removal plan."""

    def __init__(self, executor: Executor, plan: RemovalPlan, report: Report) -> None:
        self.executor, self.plan, self.report = executor, plan, report
        self.deleter = Deleter(executor, plan, report)
        self.steps: list[Mapping[Point, Callable[[], None]]] = []

    def carry_out(self) -> None:
        plan, record, name = self.plan, self.executor.record, self.plan.request.name
        self._reach(Point.START)
        # An install after a teardown that was cut short must run finished Jobs again.
        if done := [key for key, entry in plan.entries.items() if entry.done and plan.request.whole]:
            for key in done:
                record.amend(key, done=False)
            record.save()
        if objects := plan.deletions(lambda key: not plan.entries[key].is_auxiliary):
            self.executor.announce(name, f"removing {counted(len(objects), 'object')}")
        groups = supplied_groups(entry.key for entry in record.listed() if entry.component == name)
        self._remove_in_reverse(by_stage(objects, key_of, groups))
        self._reach(Point.END)
        self._remove_auxiliary()
        for key in plan.misplaced:
            record.drop(key)
        for key, decision in plan.decisions.items():
            settle(self.executor, plan.request, plan.entries[key], plan.live[key], decision)

    def _reach(self, point: Point) -> None:
        for steps in (it for it in self.steps if point in it):
            steps[point]()

    def _remove_in_reverse(self, stages: dict[Stage, list[Object]]) -> None:
        plan, remove = self.plan, self.deleter.remove
        self._reach(Point.APPLICATIONS)
        remove([*stages.pop(Stage.OWN_RESOURCES, []), *self._take_finalized_here(stages)])
        self._drain()
        remove(stages.pop(Stage.WEBHOOKS, []))
        self._reach(Point.AFTER_WEBHOOKS)
        remove(plan.definitions_to_delete(converting=True))
        self._reach(Point.BEFORE_WORKLOADS)
        aggregated = [obj for obj in stages.get(Stage.CONFIGURATION, []) if is_aggregated(obj)]
        for stage in sorted(stages.keys() - {Stage.DEFINITIONS, Stage.APPLICATIONS}, reverse=True):
            # Aggregated roles go first. Kubernetes updates them when a member role goes, which could re-create them.
            remove(aggregated if stage == Stage.CONFIGURATION else [])
            remove(obj for obj in stages[stage] if not is_aggregated(obj))
            if stage == Stage.WORKLOADS:
                self._reach(Point.AFTER_WORKLOADS)
        remove(plan.definitions_to_delete(converting=False))
        if aggregated:
            leftovers = self.executor.unless_check_mode(
                lambda: aggregation_leftovers(self.executor.run, aggregated, plan.deadline)
            )
            remove(leftovers or [], unlisted=[uid_of(obj) for obj in leftovers or []])

    def _take_finalized_here(self, stages: dict[Stage, list[Object]]) -> list[Object]:
        """Custom resources whose CRD is elsewhere, but whose controller is in this component, to judge by its RBAC."""
        held = [obj for obj in stages.get(Stage.FOREIGN_RESOURCES, []) if obj["metadata"].get("finalizers")]
        if not held or Stage.WORKLOADS not in stages:
            return []
        groups = touched_groups(self.plan.roles())
        early = [obj for obj in held if groups & {"*", key_of(obj).group}]
        stages[Stage.FOREIGN_RESOURCES] = [obj for obj in stages[Stage.FOREIGN_RESOURCES] if obj not in early]
        return early

    def _drain(self) -> None:
        """Delete the other instances of the CRDs while their controller runs. It may make new ones as the old go."""
        plan = self.plan
        for _round in range(_MOST_DRAINS):
            if plan.instances:
                plan.guard_definitions()
            plan.scope.going.update(map(uid_of, plan.instances))
            self.deleter.remove(plan.instances, "with its CRD", unlisted=plan.scope.taken_along)

    def _remove_auxiliary(self) -> None:
        plan, entries = self.plan, self.executor.record.entries
        if not (auxiliary := [entries.get(key, it) for key, it in plan.entries.items() if it.is_auxiliary]):
            return
        planned = {key for key, live in plan.live.items() if live}
        plan.look_again(auxiliary)  # an extension may have just made or deleted some
        plan.guard_data()
        plan.guard_credentials()
        objects = plan.deletions(lambda key: plan.entries[key].is_auxiliary and key.group_kind != CRD)
        for batch in reversed(by_stage(objects, key_of, ()).values()):
            self.deleter.remove(batch, unlisted=[uid_of(obj) for obj in batch if key_of(obj) not in planned])
