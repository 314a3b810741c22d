# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The order of a rollback: what is missing comes back first, and then each component before those that it needs."""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from ...._client.errors import Stopped
from ...._client.objects import Key
from ...._errors import SlipwayError
from ...model import graph
from ...model.graph import Graph
from ...model.stages import Stage, by_stage
from ...render.restarts import configuration_of
from ...render.state import DesiredState
from ...store.format import Record
from ..context import Context
from ..observer import Observer
from ..rendered import RenderedPlatform
from ..result import APPLIED, FAILED, NOT_STARTED
from ..steps.flow import Announce, EachComponent, Plan
from ..steps.waits import FindFailing
from .installation import Installation, OutputFlow
from .rollout import Postponed, Rollout

_BLOCKED_SECONDS = 10.0


def rollback_order(needs: Graph, missing: Collection[str]) -> dict[str, list[str]]:
    """For each component, the components that must go back before it.

    A component goes back before those that it needs. A `missing` one is installed instead, so it goes after the missing
    ones that it needs. Between a missing and a present component of which one needs the other, the missing one is
    first.
    """
    present = needs.keys() - set(missing)
    order = {**graph.among(needs, missing), **graph.reverse(graph.among(needs, present))}
    if not missing:
        return order
    for name in needs:
        below = graph.reach(needs, [name])
        if name in present:
            order[name] += [need for need in below if need in missing]
        else:
            for need in below:
                if need in present:
                    order[need].append(name)
    return order


class Blockers:
    """Tells whether a component cannot become ready yet, because something that it needs has not gone back."""

    def __init__(
        self, context: Context, state: DesiredState, before: Record, needs: Graph, missing: Collection[str]
    ) -> None:
        """`needs` joins the revision's graph and the present one. `before` is the record as the run found it."""
        self._context, self._state, self._before, self._needs, self._missing = context, state, before, needs, missing
        self._failing_at_first: set[str] | None = None
        self._lock = threading.Lock()

    def at_first(self, name: str, back: Collection[str]) -> Plan[bool]:
        """Whether the component was blocked when the rollback began. The components in `back` have since become ready.

        All components are checked once, and that answer serves the whole run.
        """
        if name in self._context.unadmitted:
            return True
        with self._lock:
            if self._failing_at_first is None:
                needed = {need for needs in self._needs.values() for need in needs}
                self._failing_at_first = yield from self._suspects(needed)
        suspects = self._failing_at_first.difference(back)
        if not suspects.isdisjoint(self._needs[name]):
            return True
        return bool(suspects) and not suspects.isdisjoint(graph.reach(self._needs, self._needs[name]))

    def now(self, name: str, back: Collection[str]) -> Plan[bool]:
        """Whether the component is blocked, by a new check of all that it needs and that is not `back`."""
        return bool((yield from self._suspects(graph.reach(self._needs, self._needs[name]) - set(back))))

    def _suspects(self, names: Collection[str]) -> Plan[set[str]]:
        """Returns those of these components that are failing, or that were missing and have to be installed first."""
        holders = {name: self._holders_of(name) for name in names if name not in self._missing}
        failing = yield FindFailing(set().union(*holders.values()), self._before)
        return {name for name in names if name not in holders or holders[name] & failing}

    def _holders_of(self, name: str) -> set[str]:
        """The components that had its objects before the rollback. It may have been renamed."""
        entries, objects = self._before.entries, self._state.objects[name]
        others = (entries[obj.key].component for obj in objects if obj.key in entries and not obj.implicit)
        return {name, *others} & self._before.components.keys()


class RollbackPlanner(Installation):
    """Takes components back. Each may get several rollouts, of which each goes on where the last one ended."""

    def __init__(
        self,
        context: Context,
        rendered: RenderedPlatform,
        observer: Observer,
        values: OutputFlow,
        blockers: Blockers,
        awaited: Collection[str],
    ) -> None:
        """The components in `awaited` hold back what they need, even if this run does not change them."""
        super().__init__(context, rendered, observer, values)
        self._blockers, self._awaited, self._reports = blockers, awaited, context.result.reports
        #: The components that are back and ready.
        self.finished: set[str] = set()

    def supply(self, needs: Graph) -> Plan[None]:
        """Applies early what components need from those that go back after them.

        That is the objects that the cluster lacks, and the ConfigMaps and Secrets that another component's Pods read.
        """
        record, state = self._context.record, self._rendered.state
        needed = {need for listed in needs.values() for need in listed}
        readers = defaultdict(set)
        for name, obj in state.listed():
            for key in configuration_of(obj.body):
                readers[key].add(name)
        for name in graph.ordered(needs):
            if name not in needed:
                continue
            keys = [obj.key for obj in state.objects[name]]
            due = {key for key in keys if key in record.added or readers.get(key, set()) - {name}}
            if due and not all(key in record.added for key in keys):
                rollout = self._new_rollout(name, _BLOCKED_SECONDS)
                with suppress(SlipwayError):  # the component's own turn tries again
                    yield rollout.gated(self._supply(rollout, due))

    def take_back(self, order: Graph, done: Collection[str] = ()) -> Plan[None]:
        self._planner.predecessors.set_order(order, order)
        yield EachComponent(order, self._reports, self._take_back, done)

    def confirm(self, needs: Graph) -> Plan[None]:
        """Finish what was postponed, and check in install order that all is ready with its needs as they are now."""
        ends = {name: self._reports[name].finished for name in self.finished}
        self._observer.live.expire()
        self._planner.predecessors.set_order(dict.fromkeys(needs, ()), needs)  # no component waits to go back now
        yield EachComponent(needs, self._reports, self._confirm)
        for name, end in ends.items():
            if self._reports[name].verdict != FAILED:
                self._reports[name].finished = end

    def _supply(self, rollout: Rollout, due: Collection[Key]) -> Plan[None]:
        self._rollouts[rollout.component.name] = rollout
        yield from self._values.start(rollout, True)
        early = (obj for obj in rollout.objects if obj.key in due)
        for stage, objects in by_stage(early, lambda obj: obj.key, ()).items():
            if stage <= Stage.SERVICES:
                yield from rollout.apply(objects, rollout.deadline)
                yield from rollout.await_served()

    def _take_back(self, name: str) -> Plan[str]:
        report = self._reports[name]
        if report.verdict == FAILED:
            return FAILED
        is_blocked = yield from self._blockers.at_first(name, self.finished)
        rollout = yield from self._continued(name, _BLOCKED_SECONDS if is_blocked else math.inf)
        rollout.is_blocked, rollout.is_awaited_unchanged = is_blocked, name in self._awaited
        try:
            verdict = yield from self._install(rollout, True)
        except Stopped:
            raise
        except Postponed:
            pass
        except SlipwayError:
            if not (is_blocked or (yield from self._blockers.now(name, self.finished))):
                raise
        else:
            self.finished.add(name)
            return verdict
        if not report.changed:
            return NOT_STARTED
        yield Announce(name, "something that it needs is failing, so it is awaited once that is back")
        return APPLIED

    def _confirm(self, name: str) -> Plan[str]:
        rollout = yield from self._continued(name)
        # An output may have changed since the component went back, and with it the configuration that it reads.
        yield from self._values.start(rollout, True)
        self._rendered.restarts.update(name)
        if rollout.is_outdated or name not in self.finished:
            return (yield from self._install(rollout, True))
        # An object may have been deleted meanwhile.
        yield rollout.gated(rollout.roll_out() if rollout.unapplied else rollout.await_ready())
        return rollout.report.verdict

    def _continued(self, name: str, at_most: float = math.inf) -> Plan[Rollout]:
        earlier = self._rollouts.get(name)
        rollout = self._rollouts[name] = self._new_rollout(name, at_most)
        if earlier:
            yield from rollout.go_on_from(earlier)
        return rollout
