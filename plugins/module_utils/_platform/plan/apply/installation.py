# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans the install of a platform's components, each once all that it needs is ready."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Protocol

from ...model.component import Component
from ...model.graph import Graph
from ..context import Context
from ..observer import Observer
from ..rendered import RenderedPlatform
from ..result import APPLIED, PAUSED, READY
from ..steps.flow import Announce, EachComponent, Pause, Plan, Together
from ..steps.waits import AwaitOutputs, Outputs
from .object_planner import ObjectPlanner
from .rollout import Rollout


class OutputFlow(Protocol):
    """Passes outputs from the components that have them to those that use them."""

    def start(self, rollout: Rollout, is_applied: bool) -> Plan[bool]:
        """Give the component its final objects. Returns False if they cannot be told yet."""

    def predict(self, rollout: Rollout, found: Mapping[str, Any]) -> Mapping[str, Any]:
        """The component's outputs once its planned changes are made. `found` has those that the cluster shows."""

    def finish(self, rollout: Rollout, outputs: Mapping[str, Any]) -> None:
        """The component is ready, and has these outputs."""


class Installation:
    """Gives each component a rollout, with the steps that its source and its kinds add."""

    def __init__(self, context: Context, rendered: RenderedPlatform, observer: Observer, values: OutputFlow) -> None:
        self._context, self._rendered, self._observer, self._values = context, rendered, observer, values
        self._planner = ObjectPlanner(context, rendered.builder, observer)
        self._rollouts: dict[str, Rollout] = {}

    def plan(
        self, needs: Graph, scope: Collection[str], done: Collection[str], may_change: Callable[[str], bool]
    ) -> Plan[None]:
        """Components outside `scope` are only checked, because one inside needs them.

        `may_change` tells whether a component's objects are not final until its turn comes.
        """

        def plan_of(name: str) -> Plan[str]:
            return self._install(self._rollouts.pop(name), is_applied=name in scope)

        self._planner.predecessors.set_order(needs, scope)
        yield EachComponent(needs, self._context.result.reports, plan_of, done, partial(self._start, scope, may_change))

    def _start(self, scope: Collection[str], may_change: Callable[[str], bool], names: list[str]) -> Plan[None]:
        """Components that start at the same moment get their Namespaces first."""
        self._rollouts.update((name, self._new_rollout(name)) for name in names)
        if len(names) == 1:
            return
        early = [self._rollouts[name] for name in names if name in scope and not may_change(name)]
        keys = [obj.key for rollout in early for obj in rollout.namespaces]
        plans = [rollout.start_namespaces() for rollout in early if rollout.namespaces]
        if len(set(keys)) == len(keys):
            yield Together(plans)
            return
        # Of several components that have one Namespace, the first must be the one that creates it.
        for plan in plans:
            yield from plan

    def _new_rollout(self, name: str, at_most: float = math.inf) -> Rollout:
        run, builder = self._context.run, self._rendered.builder
        component = builder.state.platform.components[name]
        timeout = component.timeout if run.options.timeout is None else run.options.timeout
        deadline = run.deadline(min(timeout, at_most))
        return Rollout(self._context, builder, self._observer, self._planner, component, deadline)

    def _install(self, rollout: Rollout, is_applied: bool) -> Plan[str]:
        """Returns the component's verdict."""
        context, component, name = self._context, rollout.component, rollout.component.name
        was_pending = name in context.record.components and context.record.components[name].tasks_pending
        if not (yield from self._values.start(rollout, is_applied)):
            return READY
        self._observer.read_ahead(rollout.objects, rollout.deadline)
        steps = self._steps_of(rollout) if is_applied else rollout.verify()
        yield rollout.gated(steps)

        own = [(obj.key, obj.api_version) for obj in rollout.objects]
        outputs: Outputs = yield AwaitOutputs(component, own, rollout.deadline, partial(self._values.predict, rollout))
        context.result.outputs.update(component.shown(outputs.found))
        self._values.finish(rollout, outputs.passed_on)

        verdict = APPLIED if is_applied and not component.wait else READY
        if is_applied:
            yield Announce(name, f"{verdict}: {rollout.report.tally()}")
        is_paused = yield from self._pause_for_tasks(component, was_pending or rollout.report.changed)
        return PAUSED if is_paused else verdict

    def _steps_of(self, rollout: Rollout) -> Plan[None]:
        steps = self._rendered.sources[rollout.component.name].install(rollout)
        steps = self._rendered.restarts.install(rollout, steps)
        for kind in self._context.kinds:
            steps = kind.install(rollout, steps)
        return steps

    def _pause_for_tasks(self, component: Component, has_changed: bool) -> Plan[bool]:
        """The tasks of a component that `only` merely needs run too: they may set facts that its dependants use."""
        record, name = self._context.record, component.name
        is_pending = has_changed and bool(component.given.get("after_ready"))
        if name in record.components:
            record.set_component(name, tasks_pending=is_pending)
        if not (file := self._rendered.state.sources[name].task_files.get("after_ready")):
            return False
        return bool((yield Pause("after_ready", name, file, component.timeout, is_pending)))
