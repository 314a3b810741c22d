# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The graph of components: each name maps to the names that it needs."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import chain, groupby
from operator import itemgetter

from ..._errors import InputError

Graph = Mapping[str, Collection[str]]


def ordered(graph: Graph) -> list[str]:
    """Every name after all that it needs, and otherwise as written. Refuses a cycle, naming its members."""
    sorter = TopologicalSorter(graph)
    names = list(graph)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(f"the components form a cycle: {' needs '.join(reversed(error.args[1]))}") from None
    position = {name: index for index, name in enumerate(names)}
    free: list[int] = []
    order = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(free, position[name])
        order.append(names[heapq.heappop(free)])
        sorter.done(order[-1])
    return order


def reverse(graph: Graph) -> dict[str, list[str]]:
    """Each name with the names that need it, the last component first."""
    dependants: dict[str, list[str]] = {name: [] for name in reversed(list(graph))}
    for name, needs in graph.items():
        for need in needs:
            dependants[need].append(name)
    return dependants


def reach(graph: Graph, names: Iterable[str]) -> set[str]:
    """These names and all that they need, however indirectly."""
    found = set()
    frontier = list(names)
    while frontier:
        if (name := frontier.pop()) not in found:
            found.add(name)
            frontier += graph[name]
    return found


def among(graph: Graph, names: Collection[str]) -> dict[str, list[str]]:
    """The graph of only these names. Whatever needed another one inherits its needs."""
    inherited: dict[str, list[str]] = {}
    for name in ordered(graph):
        needs = []
        for need in graph[name]:
            if need in names:
                needs.append(need)
            else:
                needs.extend(inherited[need])
        inherited[name] = list(dict.fromkeys(needs))
    return {name: inherited[name] for name in graph if name in names}


def with_edges(graph: Graph, edges: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Adds each edge (name, need) in turn, and skips one that would close a cycle."""
    grown: dict[str, dict[str, None]] = {name: {} for name in graph}
    # Each name has one bit. `reached` has the bits of all that a name needs, so a test for a cycle is one `&`.
    bits = {name: 1 << index for index, name in enumerate(graph)}
    reached = dict(bits)
    given = ((name, need) for name, needs in graph.items() for need in needs)
    for name, pairs in groupby(chain(given, edges), key=itemgetter(0)):
        gained = 0
        for _name, need in pairs:
            if name in grown and need in grown and not reached[need] & bits[name]:
                grown[name][need] = None
                gained |= reached[need]
        if gained and gained & ~reached[name]:
            reached = {other: mask | gained if mask & bits[name] else mask for other, mask in reached.items()}
    return {name: list(needs) for name, needs in grown.items()}


def critical_path(graph: Graph, finished: Mapping[str, float]) -> list[str]:
    """The chain that decided the total time: from the last to finish, back through the need that finished last."""
    path: list[str] = []
    candidates = list(finished)
    while candidates:
        path.insert(0, max(reversed(candidates), key=finished.__getitem__))
        candidates = [need for need in graph.get(path[0], ()) if need in finished]
    return path


def mermaid(graph: Graph, labels: Mapping[str, str], prefix: str) -> list[str]:
    """The lines of a flowchart. Names may be Mermaid's keywords, so the nodes are numbered."""
    ids = {name: f"{prefix}{index}" for index, name in enumerate(graph)}
    nodes = [f'{ids[name]}["{labels[name]}"]' for name in graph]
    return nodes + [f"{ids[need]} --> {ids[name]}" for name, needs in graph.items() for need in needs]
