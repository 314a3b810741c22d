# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What would go with some root Applications: their descendants, and what all of these deploy."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._client.deadline import Deadline
from .._client.errors import Forbidden, KindMissing
from .._client.objects import Key, Object, annotations_of, dig, is_terminating, key_of, uid_of
from .._client.reader import ClusterReader, Selection
from .._errors import SlipwayError
from .._readiness.status import mappings
from .._values import shorten
from .changes import cascade_of
from .kinds import APPLICATION_SETS, APPLICATIONS, PROJECTS, is_served, is_set
from .lineage import Lineage, deployed, manages_argocd
from .rules.agent import trimmed
from .rules.application import GROUP, is_approved_since
from .rules.application_spec import effective_sources, outdated_part
from .rules.destination import Place
from .safeguards import (
    KEEP,
    asks_for_confirmation,
    default_option,
    own_option,
    resource_key,
    survives_cascade,
    unconfirmed_resources,
)
from .waits.destinations import Destinations

APPLICATION_KINDS = ((GROUP, APPLICATIONS.kind), (GROUP, APPLICATION_SETS.kind))
_HOLD_DATA = ("Namespace", "PersistentVolume", "PersistentVolumeClaim", "Secret")


class Tree:
    """The roots and their descendants, without what stays or belongs to someone else. Pure."""

    def __init__(
        self,
        lineage: Lineage,
        roots: Iterable[Key],
        staying: Iterable[Key],
        has_exceptions: Callable[[Key], bool] = lambda key: False,
    ) -> None:
        """`has_exceptions` tells whether some workload of an Application overrides that one's Delete=false."""
        self.lineage = lineage
        self.objects = lineage.objects
        self.roots = list(roots)
        stay = [key for key in staying if key not in self.roots]
        unreported = [key for key in stay if is_unreported(self.objects[key])]
        # An Application that has not been compared yet will deploy the same as a root with the same origin.
        twins = {key: [root for root in self.roots if self._same_origin(key, root)] for key in unreported}
        self._succeeded = {root for found in twins.values() for root in found}
        self._unclear = [key for key, found in twins.items() if not found]
        inherited = [child for root in self._succeeded for child in lineage.children(root) if child not in self.roots]
        self._kept = {key for level in lineage.levels([*stay, *inherited], self.roots) for key in level}
        self._shared = {placed for key in self._kept for placed in self._placed(key)}
        # A Namespace takes along whatever is in it.
        self._shared |= {(target, Key("", "Namespace", "", key.namespace)) for target, key in self._shared}
        self.levels = self._own_levels()
        self.members = [key for level in self.levels for key in level]
        self._going = set(self.members)
        keeping = (key for key in self.members if default_option(self.objects[key], "Delete") == "false")
        self._keeping_all = {key for key in keeping if not has_exceptions(key)}

    @property
    def descendants(self) -> list[Key]:
        return self.members[len(self.roots) :]

    @property
    def projects(self) -> dict[Key, Key]:
        """Each AppProject that only this tree deploys, with the Application that does."""
        made = {resource: key for key in self.members for resource in self.lineage.deployed_here(key)}
        own = (key for key in made if not self._succeeded and (Place.HERE, key) not in self._shared)
        return {key: made[key] for key in own if key.group_kind == (GROUP, PROJECTS.kind)}

    def why_detached(self, key: Key) -> str:
        """Why a cascade must not reach this member's workloads, if it must not."""
        obj = self.objects[key]
        if is_set(obj):
            generated = self._going.intersection(self.lineage.children(key))
            return next(filter(None, map(self.why_detached, sorted(generated))), "")
        if manages_argocd(obj, self.lineage.places[key]):
            is_sure = self.lineage.places[key] is Place.HERE
            return "it deploys Argo CD itself" if is_sure else "it deploys an Argo CD, which may be this one"
        # An Argo CD that does not know this option on an Application would delete everything.
        if key in self._keeping_all:
            return "its syncOptions have Delete=false"
        if key in self._succeeded or not self._shared.isdisjoint(self._placed(key)):
            return "an Application that stays deploys the same objects, or into a Namespace that it deploys"
        # Argo CD would delete any child that it tracks, unless that bears one of its own marks.
        for child in self.staying_children(key):
            if self.lineage.tracker(child) in (key, None) and not survives_cascade(self.objects[child], obj):
                return f"it deploys {child}, which stays"
        return ""

    def staying_children(self, key: Key) -> list[Key]:
        return [child for child in self.lineage.children(key) if child not in self._going]

    def cascade_for(self, key: Key, cascade: str) -> str:
        return "none" if cascade == "none" or self.why_detached(key) else cascade

    def unconfirmed(self, cascade: str) -> list[tuple[Key, Key]]:
        """Each Application with a resource that would go, but only after a confirmation."""
        found: list[tuple[Key, Key]] = []
        for key in self.members:
            app, children = self.objects[key], self.lineage.children(key)
            if is_set(app):
                continue
            marked = unconfirmed_resources(app)
            if self.cascade_for(key, cascade) != "none":
                found += [(key, resource) for resource in marked if resource not in children and resource != key]
            # We delete the children ourselves, whatever the cascade is.
            going = (child for child in children if child in self._going and not is_terminating(self.objects[child]))
            if not is_approved_since(app, dig(app, "metadata", "deletionTimestamp")):
                found += [
                    (key, child)
                    for child in going
                    if child in marked or asks_for_confirmation(self.objects[child], app)
                ]
        return found

    def require_certainty(self, cascade: str) -> None:
        """Refuse while an Application that stays may be about to take over what would be deleted."""
        destroys = (deployed(self.objects[key]) for key in self.members if self.cascade_for(key, cascade) != "none")
        if self._unclear and (self.descendants or any(destroys)):
            raise SlipwayError(
                f"cannot tell what may go with {shorten(map(str, self.roots))}: Argo CD has not yet reported what "
                f"{shorten(map(str, self._unclear))} deploys, which may be the same. Run again once it has, "
                "or delete that Application"
            )

    def _own_levels(self) -> list[list[Key]]:
        excluded = self._kept | {key for key, obj in self.objects.items() if _is_pinned(obj)}
        while True:
            levels = self.lineage.levels(self.roots, excluded)
            members = {key for level in levels for key in level}
            descendants = members.difference(self.roots)
            foreign = {key for key in descendants if (self.lineage.tracker(key) or key) not in members}
            spared = {child for key in members for child in self._spared_children(key) if child in descendants}
            if not (foreign or spared):
                return levels
            excluded |= foreign | spared

    def _spared_children(self, key: Key) -> list[Key]:
        own = (child for child in self.lineage.children(key) if self.lineage.tracker(child) in (key, None))
        return [child for child in own if survives_cascade(self.objects[child], self.objects[key])]

    def _placed(self, key: Key) -> list[tuple[Place, Key]]:
        """What an Application deploys, and where. All other clusters count as one, and an unknown one as both."""
        place = self.lineage.places[key]
        places = (Place.HERE, Place.ELSEWHERE) if place is Place.UNKNOWN else (place,)
        return [(where, resource) for where in places for resource in deployed(self.objects[key])]

    def _same_origin(self, one: Key, other: Key) -> bool:
        places = {self.lineage.places[one], self.lineage.places[other]}
        if is_set(self.objects[other]) or places == {Place.HERE, Place.ELSEWHERE}:
            return False
        return _origin(self.objects[one]) == _origin(self.objects[other])


def is_unreported(obj: Object) -> bool:
    """Whether Argo CD has yet to say what an Application's current spec deploys."""
    return not is_set(obj) and bool(outdated_part(obj))


def read_tree(
    cluster: ClusterReader, roots: Sequence[Object], deadline: Deadline, staying: Sequence[Object] = ()
) -> Tree:
    lineage = read_lineage(cluster, [*roots, *staying], deadline) if roots else Lineage([])
    live = {uid_of(obj): key for key, obj in lineage.objects.items()}
    remaining = [key for key in map(key_of, staying) if key in lineage.objects]
    present = [live[uid] for uid in dict.fromkeys(map(uid_of, roots)) if uid in live]
    return Tree(lineage, present, remaining, partial(_has_exceptions, cluster, lineage, deadline))


def find_descendants(
    cluster: ClusterReader, roots: Sequence[Object], deadline: Deadline, *, staying: Sequence[Object] = ()
) -> list[Object]:
    """The child Applications, the ApplicationSets and what they generate, that would go with these roots."""
    tree = read_tree(cluster, roots, deadline, staying)
    tree.require_certainty("none")
    return [tree.objects[key] for key in tree.descendants]


class Deployed(NamedTuple):
    """What a cascade would delete. Some of it may not exist."""

    here: list[Key]
    #: On other clusters, of which we know only what the Applications' status lists.
    elsewhere: list[Key]


def find_deployed(
    cluster: ClusterReader, roots: Sequence[Object], deadline: Deadline, *, staying: Sequence[Object] = ()
) -> Deployed:
    """What a cascade from these roots would delete, apart from the Applications and their sets."""
    tree = read_tree(cluster, roots, deadline, staying)
    tree.require_certainty("foreground")
    cascading = [key for key in tree.members if not tree.why_detached(key)]
    pairs = [(resource, tree.objects[key]) for key in cascading for resource in tree.lineage.deployed_here(key)]
    others = ((resource, app) for resource, app in pairs if resource.group_kind not in APPLICATION_KINDS)
    here = dict.fromkeys(resource for resource, app in others if not _is_spared(cluster, resource, app, deadline))
    elsewhere = dict.fromkeys(resource for key in cascading for resource in tree.lineage.deployed_elsewhere(key))
    return Deployed(list(here), list(elsewhere))


def read_own_cascade(cluster: ClusterReader, obj: Object, deadline: Deadline) -> tuple[Object | None, Deployed]:
    """For an Application that is deleted as it stands: the whole of it, and what its finalizer deletes."""
    key = key_of(obj)
    if key.group_kind != APPLICATION_KINDS[0] or cascade_of(obj) == "none":
        return None, Deployed([], [])
    if not (app := cluster.get(APPLICATIONS, key.namespace, key.name, deadline)):
        return None, Deployed([], [])
    lineage = Lineage([app], partial(Destinations(cluster).place, deadline=deadline))
    here = [
        resource
        for resource in lineage.deployed_here(key)
        if resource.kind != "CustomResourceDefinition" and resource != key
    ]
    return app, Deployed(here, lineage.deployed_elsewhere(key))


def find_projects(
    cluster: ClusterReader, roots: Sequence[Object], deadline: Deadline, *, staying: Sequence[Object] = ()
) -> list[Object]:
    """The AppProjects that only these roots' tree deploys. They are no workloads, so they may go when Argo CD goes."""
    tree = read_tree(cluster, roots, deadline, staying)
    with contextlib.suppress(Forbidden):
        return [
            obj
            for key, app in tree.projects.items()
            if (obj := cluster.get(PROJECTS, key.namespace, key.name, deadline, metadata_only=True))
            and tree.lineage.is_proven(app, obj)
            and not (_is_pinned(obj) or survives_cascade(obj, tree.objects[app]))
        ]
    return []


def _has_exceptions(cluster: ClusterReader, lineage: Lineage, deadline: Deadline, app: Key) -> bool:
    """A workload that we cannot read counts as no exception, so it stays."""
    here = set(lineage.deployed_here(app))
    for entry in mappings(lineage.objects[app], "status", "resources"):
        if (key := resource_key(entry)) in here and key.group_kind not in APPLICATION_KINDS:
            with contextlib.suppress(Forbidden, KindMissing):
                resource = cluster.resource(
                    f"{key.group}/{entry.get('version') or 'v1'}".lstrip("/"), key.kind, deadline
                )
                live = cluster.get(resource, key.namespace, key.name, deadline, metadata_only=True)
                if live and own_option(live, "Delete") not in (None, "false"):
                    return True
    return False


def _is_spared(cluster: ClusterReader, key: Key, app: Object, deadline: Deadline) -> bool:
    """Only the kinds that hold data are worth a request each."""
    if key.group or key.kind not in _HOLD_DATA:
        return key.kind == "CustomResourceDefinition"
    try:
        resource = cluster.resource("v1", key.kind, deadline)
        live = cluster.get(resource, key.namespace, key.name, deadline, metadata_only=True)
    except (Forbidden, KindMissing):
        return False
    return live is None or survives_cascade(live, app)


def read_lineage(cluster: ClusterReader, starts: list[Object], deadline: Deadline) -> Lineage:
    place = partial(Destinations(cluster).place, deadline=deadline)
    served = {
        resource.kind: resource
        for resource in (APPLICATIONS, APPLICATION_SETS)
        if is_served(cluster, resource, deadline)
    }

    def read(kind: str, namespace: str | None) -> list[Object]:
        return cluster.list(served[kind], Selection(namespace), deadline, transform=trimmed).objects

    with contextlib.suppress(Forbidden):
        return Lineage([obj for kind in served for obj in read(kind, None)], place)
    # A confined account: read only the kinds and namespaces that the tree leads to.
    found: list[Object] = []
    done: set[tuple[str, str]] = set()
    start_keys = [key_of(obj) for obj in starts]
    named, certain = start_keys, _lists_for(start_keys)
    lineage = Lineage([])
    while wanted := {where for where in _lists_for(named) if where[0] in served} - done:
        for where in sorted(wanted):
            try:
                found += read(*where)
            except Forbidden:
                # What an Application lists on an unknown cluster may well be out of this account's reach.
                if where in certain:
                    raise
        done |= wanted
        lineage = Lineage(found, place)
        reached = [key for level in lineage.levels(filter(lineage.objects.get, start_keys)) for key in level]
        pairs = [
            (key, child)
            for key in reached
            for child in lineage.deployed_here(key)
            if child.group_kind in APPLICATION_KINDS
        ]
        named = [child for _parent, child in pairs]
        certain = _lists_for(child for parent, child in pairs if lineage.places[parent] is Place.HERE)
    return lineage


def _lists_for(keys: Iterable[Key]) -> set[tuple[str, str]]:
    """The kinds and namespaces that hold these objects, and what a set among them generates."""
    return {(kind, key.namespace) for key in keys for kind in (key.kind, APPLICATIONS.kind)}


def _is_pinned(obj: Object) -> bool:
    return survives_cascade(obj) or annotations_of(obj).get(KEEP) == "true"


def _origin(app: Object) -> list[Any]:
    places = [
        (str(source.get("repoURL")).rstrip("/").removesuffix(".git"), source.get("path"), source.get("chart"))
        for source in effective_sources(app.get("spec") or {})
    ]
    return [dig(app, "spec", "destination", "namespace"), *places]
