# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a graph: each component as soon as all that it needs has succeeded, independent ones at the same time."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Collection
from graphlib import TopologicalSorter

from ..model.graph import Graph, ordered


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
