# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The order in which a tree of Applications is deleted. Pure."""

from __future__ import annotations

from collections import defaultdict

from .._client.objects import Key, Object, dig, labels_of
from .._readiness.status import mapping, mappings, text
from .changes import cascade_of
from .kinds import PROJECTS, is_set
from .lineage import sync_wave
from .rules.application import GROUP, home_of
from .rules.destination import Place, built_in_place
from .tree import Tree


def stages(tree: Tree) -> list[list[Key]]:
    """Children before parents, a project's users before what deploys it, and otherwise the highest sync wave first."""
    parent: dict[Key, Key] = {}
    for upper, lower in zip(tree.levels, map(set, tree.levels[1:]), strict=False):
        parent |= {child: key for key in upper for child in tree.lineage.children(key) if child in lower}
    # A set and what it generates go as one unit, under the set's name.
    unit = {key: parent[key] if key in parent and is_set(tree.objects[parent[key]]) else key for key in tree.members}
    # The waves from the root down, so that all under a late wave goes before anything under an early one.
    waves: dict[Key, tuple[int, ...]] = {}
    for key in tree.members:
        waves[key] = (*waves[parent[key]], sync_wave(tree.objects[key])) if key in parent else ()
    children: defaultdict[Key, set[Key]] = defaultdict(set)
    for child, key in parent.items():
        if unit[child] != unit[key]:
            children[unit[key]].add(unit[child])
    users = _users(tree, unit)
    ordered, left = [], set(unit.values())
    while left:
        leaves = [name for name in left if left.isdisjoint(children[name])]
        free = [name for name in leaves if left.isdisjoint(users[name])] or leaves
        first = max(waves[name] for name in free)
        stage = {name for name in free if waves[name] == first}
        ordered.append([key for key in tree.members if unit[key] in stage])
        left -= stage
    return ordered


def reversed_steps(owner: Object) -> list[Object]:
    """The steps of a set that deletes in reverse, last first. The controller gives such a set a finalizer."""
    strategy = mapping(owner, "spec", "strategy")
    is_reversed = strategy.get("type") == "RollingSync" and text(strategy, "deletionOrder").lower() == "reverse"
    return mappings(strategy, "rollingSync", "steps")[::-1] if is_reversed and cascade_of(owner) != "none" else []


def turns(tree: Tree, stage: list[Key]) -> list[list[Key]]:
    """A stage's Applications, in the order that their sets ask for. One that is in no step goes last."""
    ranks: dict[Key, int] = {}
    for key in stage:
        steps = reversed_steps(tree.objects[key])
        if not steps:
            continue
        for child in tree.lineage.children(key):
            matching = (rank for rank, step in enumerate(steps) if _is_in_step(tree.objects[child], step))
            ranks[child] = max(matching, default=len(steps))
    apps = {key: ranks.get(key, 0) for key in stage if not is_set(tree.objects[key])}
    return [[key for key, own in apps.items() if own == rank] for rank in sorted(set(apps.values()))]


def _is_in_step(app: Object, step: Object) -> bool:
    return all(_meets(app, expression) for expression in mappings(step, "matchExpressions"))


def _meets(app: Object, expression: Object) -> bool:
    is_listed = labels_of(app).get(text(expression, "key")) in (expression.get("values") or [])
    return is_listed if expression.get("operator") == "In" else not is_listed


def _users(tree: Tree, unit: dict[Key, Key]) -> defaultdict[Key, set[Key]]:
    """For each unit, the others whose deletion needs something that it deploys.

    Without its AppProject an Application hangs. Without its cluster's Secret, Argo CD abandons its workloads.
    """
    apps = {key: tree.objects[key] for key in tree.members if not is_set(tree.objects[key])}
    registered = {unit[key] for key, app in apps.items() if built_in_place(app) is not Place.HERE}
    by_project: defaultdict[str, set[Key]] = defaultdict(set)
    for key, app in apps.items():
        by_project[dig(app, "spec", "project")].add(unit[key])
    users: defaultdict[Key, set[Key]] = defaultdict(set)
    for key, app in apps.items():
        for made in tree.lineage.deployed_here(key):
            if made.group_kind == (GROUP, PROJECTS.kind):
                users[unit[key]] |= by_project[made.name] - {unit[key]}
            elif (made.kind, made.namespace) == ("Secret", home_of(app)):
                users[unit[key]] |= registered - {unit[key]}
    return users
