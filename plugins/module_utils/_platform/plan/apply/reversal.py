# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The order of a rollback: what is missing comes back first, and then each component before those that it needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress

from ...._client.errors import Stopped
from ...._errors import SlipwayError
from ...model import graph
from ...model.graph import Graph
from ...model.stages import Stage, by_stage
from ...render.restarts import configuration_of
from ..result import APPLIED, FAILED, NOT_STARTED
from .installation import Installation
from .rollout import Postponed, Rollout

_BLOCKED_SECONDS = 10.0


def rollback_order(needs: Graph, missing: Collection[str]) -> dict[str, list[str]]:
    """What waits for what. A missing component is installed, so it comes after missing ones and before all others."""
    order = {**graph.among(needs, missing), **graph.reverse(graph.among(needs, needs.keys() - set(missing)))}
    for name in (name for name in needs if name not in missing):
        order[name] += [it for it in graph.reach(needs, [name]) if it in missing] if missing else []
    for name in missing:
        for need in (it for it in graph.reach(needs, [name]) if it not in missing):
            order[need].append(name)
    return order


class Reversal(Installation):
    """Takes components back. Each may get several rollouts, of which each goes on where the last one ended."""

    def start(self, is_blocked: Callable[[str, Collection[str], bool], bool], awaited: Collection[str]) -> None:
        """`is_blocked` gets a component, those that are back, and whether it must look anew.

        Those in `awaited` hold back what they need even if this run does not change them.
        """
        self._is_blocked, self._awaited = is_blocked, awaited
        #: The components that are back and ready.
        self.finished: set[str] = set()

    def supply(self, needs: Graph) -> None:
        """Others go back sooner than what they need. So what they read, and whatever is missing, is put there first."""
        record, state = self._executor.record, self._builder.state
        needed = {need for listed in needs.values() for need in listed}
        readers = defaultdict(set)
        for name, obj in state.listed():
            for key in configuration_of(obj.body):
                readers[key].add(name)
        for name in (name for name in graph.ordered(needs) if name in needed):
            keys = [obj.key for obj in state.objects[name]]
            due = {key for key in keys if key in record.added or readers.get(key, set()) - {name}}
            if not due or all(key in record.added for key in keys):
                continue
            rollout = self._continued(name, _BLOCKED_SECONDS)
            with rollout.gate.wait, suppress(SlipwayError):  # the component's own turn tries again
                self._feeder.start(rollout, True)
                early = (obj for obj in rollout.objects if obj.key in due)
                for stage, objects in by_stage(early, lambda obj: obj.key, ()).items():
                    rollout.apply(objects if stage <= Stage.SERVICES else [], rollout.deadline)
                    rollout.await_served()

    def take_back(self, order: Graph, done: Collection[str] = ()) -> None:
        self._executor.run_components(order, self._executor.result.reports, self._take_back, done)

    def confirm(self, needs: Graph) -> None:
        """Finish what was postponed, and check in install order that all is ready with its needs as they are now."""
        reports = self._executor.result.reports
        ends = {name: reports[name].finished for name in self.finished}
        self._planner.live.expire()
        self._executor.run_components(needs, reports, self._confirm, ())
        for name in (name for name in ends if reports[name].verdict != FAILED):
            reports[name].finished = ends[name]

    def _take_back(self, name: str) -> str:
        executor, report = self._executor, self._executor.result.reports[name]
        if report.verdict == FAILED:
            return FAILED
        is_blocked = executor.unless_check_mode(lambda: self._is_blocked(name, self.finished, False))
        rollout = self._continued(name, _BLOCKED_SECONDS if is_blocked else float("inf"))
        rollout.is_blocked = bool(is_blocked)
        rollout.is_awaited_unchanged = is_blocked is None or name in self._awaited
        try:
            verdict = self._install(rollout, True)
        except Stopped:
            raise
        except Postponed:
            pass
        except SlipwayError:
            if not (is_blocked or executor.unless_check_mode(lambda: self._is_blocked(name, self.finished, True))):
                raise
        else:
            self.finished.add(name)
            return verdict
        if report.changed:
            executor.announce(name, "something that it needs is failing, so it is awaited once that is back")
        return APPLIED if report.changed else NOT_STARTED

    def _confirm(self, name: str) -> str:
        rollout = self._continued(name)
        # An output may have changed since the component went back, and with it the configuration that it reads.
        self._feeder.start(rollout, True)
        if name in self._builder.revisers:
            self._builder.revise(name)
        if rollout.is_outdated or name not in self.finished:
            return self._install(rollout, True)
        with rollout.gate.wait:
            if len(rollout.applied) < len(rollout.objects):  # one has been deleted meanwhile
                rollout.apply_through(max(Stage))
            rollout.await_ready()
        return rollout.report.verdict

    def _continued(self, name: str, at_most: float = float("inf")) -> Rollout:
        earlier = self._rollouts.get(name)
        rollout = self._rollouts[name] = self._new_rollout(name, at_most)
        if earlier:
            rollout.go_on_from(earlier)
        return rollout
