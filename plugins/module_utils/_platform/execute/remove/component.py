# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Removes one component's objects, but for its Namespaces: first every guard, then the stages in reverse."""

from __future__ import annotations

from ...._client.objects import Key, Object, key_of, uid_of
from ...._values import counted
from ...extensions.argocd.removal import ApplicationRemoval
from ...extensions.helm.removal import ChartRemoval
from ...extensions.webhooks.owners import OwnedWebhooks
from ...extensions.webhooks.strays import find_strays
from ...model import controllers, marks
from ...model.stages import Stage, by_stage, supplied_groups
from ...plan.removal.component import Examination
from ...plan.removal.converters import Converters
from ...plan.removal.decisions import Action, Fate, Order
from ...plan.removal.instances import Contents
from ...plan.removal.scope import Ledger
from ...record.backend import Session
from ...record.format import ASIDE, HOOK
from .deleter import Deleter
from .leftovers import aggregation_leftovers, is_aggregated, leave_behind

_MOST_DRAINS = 3


class Dismantling:
    def __init__(self, session: Session, ledger: Ledger, exam: Examination, order: Order, deleter: Deleter) -> None:
        self._session, self._ledger, self._exam, self._order, self._deleter = session, ledger, exam, order, deleter
        self._progress = session.progress_of(order.name)
        self._contents = Contents(session, ledger)
        self._applications = ApplicationRemoval(session, ledger, exam, order, deleter)
        self._chart = ChartRemoval(session, ledger, exam, order, deleter)

    def examine(self, converters: Converters) -> bool:
        """Decide each object's fate without writing. Returns whether any is to be deleted."""
        self._exam.look(list(self._exam.entries.values()))
        self._exam.guard_data()
        self._applications.guard()
        self._exam.guard_definitions()
        for key, reason in converters.needed_among(self._exam.victims(), self._deleter.deadline).items():
            self._exam.decide(key, Fate(Action.LEAVE, reason))
        return bool(self._exam.victims())

    def carry_out(self) -> None:
        self._chart.begin()
        self._forget_finished_jobs()
        victims = [obj for obj in self._exam.victims() if self._exam.entries[key_of(obj)].role not in (HOOK, ASIDE)]
        if victims and not self._session.dry_run:
            self._progress(f"removing {counted(len(victims), 'object')}")
        stages = by_stage(
            victims, key_of, supplied_groups(entry.key for entry in self._session.record.entries_of(self._order.name))
        )
        self._remove_in_reverse(stages)
        self._chart.finish()
        for key, fate in self._exam.fates.items():
            leave_behind(self._session, self._exam.entries[key], self._exam.live[key], fate, self._order)
            self._ledger.settle(self._exam.entries[key], fate)

    def _forget_finished_jobs(self) -> None:
        """An install after a teardown that was cut short must run them again."""
        if done := [key for key, entry in self._exam.entries.items() if entry.done and self._order.whole]:
            for key in done:
                self._session.record.amend(key, done=False)
            self._session.save()

    def _remove_in_reverse(self, stages: dict[Stage, list[Object]]) -> None:
        remove, services = self._deleter.remove, stages.get(Stage.SERVICES, [])
        self._applications.remove(stages.pop(Stage.APPLICATIONS, []))
        remove([*stages.pop(Stage.OWN_RESOURCES, []), *self._take_finalized_here(stages)])
        self._drain()
        remove(stages.pop(Stage.WEBHOOKS, []))
        owned = OwnedWebhooks(self._session, self._ledger, self._order, self._deleter)
        remove(owned.configurations, "by webhook_owner")
        self._remove_strays(services := [*services, *owned.services])
        self._remove_definitions(converting=True)
        remove(owned.services, "by webhook_owner")
        owned.let_go()
        aggregated = [obj for obj in stages.get(Stage.CONFIGURATION, []) if is_aggregated(obj)]
        for stage in sorted(stages.keys() - {Stage.DEFINITIONS}, reverse=True):
            if stage == Stage.SERVICES and Stage.WORKLOADS in stages:
                self._remove_strays(services)  # the controller may have put them back before it stopped
            # Deleting a role that one of these aggregates has Kubernetes apply that one again, so they go first.
            remove(aggregated if stage == Stage.CONFIGURATION else [])
            remove(obj for obj in stages[stage] if not is_aggregated(obj))
        self._remove_definitions(converting=False)
        if aggregated and not self._session.dry_run:
            remove(aggregation_leftovers(self._session, aggregated, self._deleter.deadline), "Kubernetes made it again")

    def _take_finalized_here(self, stages: dict[Stage, list[Object]]) -> list[Object]:
        """Custom resources whose CRD is elsewhere, but whose controller is in this component, to judge by its RBAC."""
        held = [obj for obj in stages.get(Stage.FOREIGN_RESOURCES, []) if obj["metadata"].get("finalizers")]
        if not held or Stage.WORKLOADS not in stages:
            return []
        groups = controllers.touched_groups(self._exam.roles())
        early = [obj for obj in held if groups & {"*", key_of(obj).group}]
        stages[Stage.FOREIGN_RESOURCES] = [obj for obj in stages[Stage.FOREIGN_RESOURCES] if obj not in early]
        return early

    def _drain(self) -> None:
        """The other instances, while their controller runs. It may make new ones as the old go."""
        for _round in range(_MOST_DRAINS):
            if not self._session.dry_run and self._exam.instances:
                self._exam.guard_definitions()
            rest = [
                obj
                for obj in self._exam.instances
                if not self._session.dry_run or uid_of(obj) not in self._ledger.going
            ]
            self._ledger.going.update(map(uid_of, rest))
            self._deleter.remove(rest, "with its CRD")
            if not rest or self._session.dry_run:
                return

    def _remove_definitions(self, converting: bool) -> None:
        def is_due(key: Key) -> bool:
            return key.group_kind == marks.CRD and self._exam.entries[key].converts == converting

        if crds := self._exam.victims(is_due):
            # Somebody may have made an instance since the first look.
            for name, reason in self._contents.instances(crds, self._order, self._deleter.deadline)[1].items():
                self._exam.decide(Key(*marks.CRD, "", name), Fate(Action.LEAVE, reason))
            self._deleter.remove(self._exam.victims(is_due))

    def _remove_strays(self, services: list[Object]) -> None:
        strays = find_strays(self._session, self._ledger, services, self._deleter.deadline)
        self._ledger.going.update(map(uid_of, strays))
        self._deleter.remove(strays, "made at run time, for a Service that is going")
