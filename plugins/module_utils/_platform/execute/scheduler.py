# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a graph: each component as soon as all that it needs has succeeded, independent ones at the same time."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Collection
from graphlib import TopologicalSorter
from typing import Any

from ..._client.errors import Stopped
from ..._errors import SlipwayError
from ..model.graph import Graph, ordered
from ..plan.change import Change
from ..plan.context import Context
from ..plan.result import FAILED, PAUSED
from ..plan.steps.flow import EachComponent, Plan, Together


def run_components(
    context: Context, step: EachComponent, carry_out: Callable[[Plan[Any]], Any], width: int, lost: Callable[[], object]
) -> None:
    """Carry out each component's plan, and enter how it ended. `lost` gives the reason if the lock has been lost."""
    run, result, reports = context.run, context.result, step.reports

    def attempt(name: str) -> bool:
        report = reports[name]
        if report.started is None:
            report.started = result.now()
        try:
            report.verdict = carry_out(step.plan_of(name))
        except SlipwayError as error:
            cause = (lost() or error) if isinstance(error, Stopped) else error
            report.verdict, report.message = FAILED, str(cause)
            # The end of the run gives the cause, but that may be far off while other components are under way.
            others = (other for other in reports.values() if other is not report)
            is_last = not any(other.started is not None and other.finished is None for other in others)
            headline = report.message.splitlines()[0].rstrip(":")
            run.progress_of(name)("failed" if is_last else f"failed: {headline}")
        report.finished = result.now()
        return report.verdict not in (FAILED, PAUSED)

    def halted() -> bool:
        return bool(result.pending) or run.stop.is_set()

    def starting(names: list[str]) -> None:
        if step.before_batch:
            carry_out(step.before_batch(names))

    run_graph(step.needs, attempt, width=width, done=step.done, halted=halted, starting=starting)


def run_together(context: Context, step: Together, carry_out: Callable[[Plan[Any]], Any]) -> list[Any]:
    values: dict[int, Any] = {}

    def work(index: int) -> None:
        values[index] = carry_out(step.plans[index])

    try:
        context.run.each(work, range(len(step.plans)))
    finally:
        for index in sorted(values):
            if isinstance(values[index], Change):
                context.result.add(values[index], step.report)
    return [values[index] for index in sorted(values)]


def run_graph(
    graph: Graph,
    work: Callable[[str], bool],
    *,
    width: int,
    done: Collection[str] = (),
    halted: Callable[[], bool] = lambda: False,
    starting: Callable[[list[str]], None] = lambda names: None,
) -> None:
    """`work` returns whether its dependants may start. `starting` comes before components that start together."""
    rank = {name: index for index, name in enumerate(ordered(graph))}
    sorter = TopologicalSorter({name: set(needs).difference(done) for name, needs in graph.items() if name not in done})
    sorter.prepare()
    free: list[str] = []
    ended: queue.Queue[tuple[str, bool | BaseException]] = queue.Queue()
    running = 0
    bugs: list[BaseException] = []

    def run(name: str) -> None:
        try:
            ended.put((name, work(name)))
        except BaseException as error:
            ended.put((name, error))

    while True:
        free += sorter.get_ready()
        if free and running < width and not bugs and not halted():
            free.sort(key=rank.__getitem__)
            batch, free = free[: width - running], free[width - running :]
            starting(batch)
            for name in batch:
                threading.Thread(target=run, args=(name,), name=name, daemon=True).start()
            running += len(batch)
        if not running:
            break
        name, outcome = ended.get()
        running -= 1
        if isinstance(outcome, BaseException):
            bugs.append(outcome)
        elif outcome:
            sorter.done(name)
    if bugs:
        raise bugs[0]
