# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Installs the components of a platform, each once all that it needs is ready."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

from ...execute.executor import Executor
from ...execute.extension import Extension
from ...execute.gate import Gate
from ...model.graph import Graph
from ...parallel import each
from ...render.builder import DesiredStateBuilder
from ..observer import Planner
from ..result import APPLIED, PAUSED, READY
from .objects import Applier
from .rollout import Rollout


class ValueSource(Protocol):
    """Passes outputs from the components that have them to those that use them."""

    def may_change(self, component: str) -> bool:
        """Whether its objects are not final until `start`."""

    def start(self, rollout: Rollout, is_applied: bool) -> bool:
        """Give the component its final objects. False if check mode cannot tell them."""

    def finish(self, rollout: Rollout, outputs: Mapping[str, Any]) -> None:
        """The component is ready, and has these outputs."""


class Installation:
    """One rollout for each component, with the extensions around it."""

    def __init__(
        self,
        executor: Executor,
        builder: DesiredStateBuilder,
        planner: Planner,
        extensions: Sequence[Extension],
        applier_type: type[Applier],
        gate_type: type[Gate],
        feeder: ValueSource,
    ) -> None:
        self._feeder = feeder
        self._executor, self._builder, self._extensions, self._gate_type = executor, builder, extensions, gate_type
        self._planner, self._applier = planner, applier_type(executor, planner, builder)
        self._rollouts: dict[str, Rollout] = {}

    def run(self, needs: Graph, scope: Collection[str], done: Collection[str]) -> None:
        """Components outside `scope` are only checked, because one inside needs them."""
        executor = self._executor

        def starting(names: list[str]) -> None:
            self._rollouts.update((name, self._new_rollout(name)) for name in names)
            together = (name for name in names if name in scope and len(names) > 1)
            early = [self._rollouts[it] for it in together if not self._feeder.may_change(it)]
            keys = [obj.key for rollout in early for obj in rollout.namespaces]
            # Of several components that have one Namespace, the first must be the one that creates it.
            each(
                Rollout.start_namespaces, early, executor.run.options.concurrency if len(set(keys)) == len(keys) else 1
            )

        executor.run_components(
            needs,
            executor.result.reports,
            lambda it: self._install(self._rollouts.pop(it), it in scope),
            done,
            starting,
        )

    def _new_rollout(self, name: str, at_most: float = float("inf")) -> Rollout:
        executor, component = self._executor, self._builder.state.platform.components[name]
        gate = self._gate_type(executor.run, executor.record, component)
        timeout = executor.run.options.timeout
        deadline = executor.run.deadline(min(component.timeout if timeout is None else timeout, at_most))
        return Rollout(executor, self._builder, self._planner, self._applier, gate, component, deadline)

    def _install(self, rollout: Rollout, is_applied: bool) -> str:
        executor, record, name = self._executor, self._executor.record, rollout.component.name
        component, report = rollout.component, rollout.report
        was_pending = name in record.components and record.components[name].tasks_pending
        if not self._feeder.start(rollout, is_applied):
            return executor.verdict(READY)
        self._planner.read_ahead(rollout.objects, rollout.deadline)
        work: Callable[[], None] = rollout.roll_out if is_applied else rollout.verify
        # Each extension wraps the work so far, and decides when to proceed with it.
        for extension in self._extensions if is_applied else ():
            work = partial(extension.install, rollout, work)
        with rollout.gate.wait:  # this closes the gate's watches afterwards
            work()
        own = [(obj.key, obj.api_version) for obj in rollout.objects]
        outputs = rollout.gate.await_outputs(own, rollout.deadline)
        executor.result.outputs.update(component.shown(outputs))
        self._feeder.finish(rollout, outputs)
        verdict = executor.verdict(APPLIED if is_applied and not component.wait else READY)
        if is_applied:
            executor.announce(name, f"{verdict}: {report.tally()}")
        # The tasks of a component that `only` merely needs run too: they may set facts that its dependants use.
        file = self._builder.state.sources[name].task_files.get("after_ready")
        is_changed = bool(component.given.get("after_ready")) and (was_pending or report.changed)
        if name in record.components:
            record.set_component(name, tasks_pending=is_changed)
        is_paused = file and executor.pause_for("after_ready", name, file, component.timeout, is_changed, False)
        return PAUSED if is_paused else verdict
