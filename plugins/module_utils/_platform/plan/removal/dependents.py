# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The one answer to "what would go with this object?". Every path that deletes asks it.

An object takes along what it owns, a Namespace its contents, a CRD its instances, and a claim its volume. A Kind
may know that it also takes along what it deploys. Each of those may take along more.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.errors import Forbidden
from ...._client.objects import Key, Object, dig, group_of, is_terminating, key_of, owner_references_of, uid_of
from ...._client.reader import ClusterReader, Selection
from ...._waiting.kinds import resource_or_none
from ...model.kinds import CLAIM, HOLD_DATA, NAMESPACE, POD
from ...model.marks import keeping_annotation
from ...model.stages import deploys_others
from .search import CLAIMS, VOLUMES, Contents, Place, Search

_STATEFUL_SETS = Resource("apps/v1", "StatefulSet", "statefulsets", True)


#: The objects that a controller deletes along with this one, because this one deploys them.
Cascade = Callable[[Object, Search, Deadline], list[Object]]


class Relation(Enum):
    """Why one object takes another along. The values are the verbs of our messages."""

    OWNS = "owns"
    HOLDS = "holds"
    DEPLOYS = "deploys"
    IS_BOUND_TO = "is bound to"


_IN_NAMESPACE = (Relation.HOLDS, NAMESPACE)


class Dependent(NamedTuple):
    """An object that goes when `parent` does."""

    obj: Object
    relation: Relation
    parent: Key


@dataclass
class Dependents:
    """All that would go with one object, the nearest first."""

    found: list[Dependent] = field(default_factory=list)
    #: The kinds that could not be searched inside a Namespace that goes, because this account may not list them.
    hidden: list[Resource] = field(default_factory=list)


def live_owner(cluster: ClusterReader, obj: Object, reference: Object, deadline: Deadline) -> Object | None:
    resource = resource_or_none(cluster, reference["apiVersion"], reference["kind"], deadline)
    found = resource and cluster.get(resource, key_of(obj).namespace, reference["name"], deadline, metadata_only=True)
    return found if found and uid_of(found) == reference["uid"] else None


class DependentsWalk:
    """Finds the dependents of objects that are deleted together, from one look at the cluster."""

    def __init__(
        self,
        cluster: ClusterReader,
        search: Search,
        cascade: Cascade,
        going: Collection[str],
        managed: Collection[str],
        deadline: Deadline,
    ) -> None:
        """`going` has the UIDs of what the run deletes anyway, which no longer keeps a dependent alive.

        `managed` has those whose instances, or whose deployed objects, the caller guards and removes itself.
        """
        self._cluster, self._search, self._going, self._managed = cluster, search, going, managed
        self._cascade, self._deadline = cascade, deadline
        self._owned: defaultdict[str, dict[str, Object]] = defaultdict(dict)
        self._owners: dict[str, Object | None] = {}
        self._edges: dict[str, Dependents] = {}
        #: The kinds that this account may not list, and that may have an owner among the objects.
        self.forbidden: set[Resource] = set()

    def of(self, roots: list[Object]) -> dict[str, Dependents]:
        """The dependents of each root, by its UID."""
        level = {uid_of(obj): obj for obj in roots}
        searched = list(roots)
        while level:
            self._index(searched)
            names = [key.name for key in map(key_of, level.values()) if key.group_kind == NAMESPACE]
            contents = self._search.inside_namespaces(names, self._deadline)
            for uid, obj in level.items():
                self._edges[uid] = self._direct(obj, contents)
            reached = [
                dependent
                for uid in level
                for dependent in self._edges[uid].found
                if uid_of(dependent.obj) not in self._edges
            ]
            level = {uid_of(dependent.obj): dependent.obj for dependent in reached}
            # Whatever an object in a Namespace owns is in that Namespace too.
            searched = [
                dependent.obj
                for dependent in reached
                if (dependent.relation, dependent.parent.group_kind) != _IN_NAMESPACE
            ]
        taken = self._taken({uid_of(obj) for obj in roots})
        return {uid_of(root): self._below(uid_of(root), taken) for root in roots}

    def _index(self, owners: list[Object]) -> None:
        for place, objects in self._search.near(map(key_of, owners), self._deadline).items():
            if objects is None:
                self._note_forbidden(place, owners)
            for obj in objects or []:
                self._owners[uid_of(obj)] = obj
                self._add(obj, trace=key_of(obj).group_kind in HOLD_DATA or bool(keeping_annotation(obj)))

    def _add(self, obj: Object, trace: bool) -> None:
        """Notes the object under each owner. With `trace` it also reads those owners, whose kinds may be unlisted."""
        for reference in owner_references_of(obj):
            self._owned[reference["uid"]][uid_of(obj)] = obj
            # A Pod's own claim is scratch space that goes with every restart.
            is_pod = (group_of(reference["apiVersion"]), reference["kind"]) == POD
            is_new = not (reference["uid"] in self._owners or reference["uid"] in self._going)
            if is_pod and key_of(obj).group_kind == CLAIM:
                del self._owned[reference["uid"]][uid_of(obj)]
            elif trace and is_new and (owner := self._owner(obj, reference)):
                self._add(owner, trace)

    def _owner(self, obj: Object, reference: Object) -> Object | None:
        if reference["uid"] not in self._owners:
            try:
                self._owners[reference["uid"]] = live_owner(self._cluster, obj, reference, self._deadline)
            except Forbidden:
                self._owners[reference["uid"]] = None
        return self._owners[reference["uid"]]

    def _note_forbidden(self, place: Place, owners: list[Object]) -> None:
        self.forbidden.add(place.resource)
        if place.resource != CLAIMS:
            return
        for key in map(key_of, owners):
            if key.group_kind == ("apps", "StatefulSet") and key.namespace == place.namespace:
                whole = self._cluster.get(_STATEFUL_SETS, key.namespace, key.name, self._deadline)
                if dig(whole, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
                    # Its claims surely go with it, so the server's refusal must stop the run.
                    self._cluster.list(CLAIMS, Selection(key.namespace, metadata_only=True), self._deadline)

    def _direct(self, obj: Object, contents: Mapping[str, Contents]) -> Dependents:
        """`contents` has what each Namespace holds."""
        key, deadline, is_managed = key_of(obj), self._deadline, uid_of(obj) in self._managed
        if key.group_kind == NAMESPACE:
            held, hidden = contents[key.name]
        else:
            held, hidden = Contents([], []) if is_managed else self._search.inside(obj, deadline)
        owned = self._owned.get(uid_of(obj), {}).values()
        is_ours_to_delete = is_managed or uid_of(obj) in self._going
        related = {
            Relation.OWNS: [other for other in owned if not (is_managed and deploys_others(key_of(other)))],
            Relation.HOLDS: held,
            Relation.DEPLOYS: [] if is_ours_to_delete else self._cascade(obj, self._search, deadline),
            Relation.IS_BOUND_TO: self._volumes.get(uid_of(obj), []) if key.group_kind == CLAIM else [],
        }
        found = [Dependent(other, relation, key) for relation, objects in related.items() for other in objects]
        return Dependents([dependent for dependent in found if not is_terminating(dependent.obj)], hidden)

    @cached_property
    def _volumes(self) -> dict[str, list[Object]]:
        """By the UID of its claim, each volume that Kubernetes deletes along with that."""
        try:
            volumes = self._cluster.list(VOLUMES, Selection(), self._deadline).objects
        except Forbidden:
            return {}
        deleted = (volume for volume in volumes if dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Delete")
        return {dig(volume, "spec", "claimRef", "uid"): [volume] for volume in deleted}

    def _taken(self, roots: set[str]) -> set[str]:
        """The UIDs of all that goes with the roots. An owned object goes only when every one of its owners has gone."""
        taken, pending = set(roots), list(roots)
        while pending:
            for dependent in self._edges[pending.pop()].found:
                if uid_of(dependent.obj) not in taken and (
                    dependent.relation is not Relation.OWNS or self._is_orphan(dependent.obj, taken)
                ):
                    taken.add(uid_of(dependent.obj))
                    pending.append(uid_of(dependent.obj))
        return taken

    def _is_orphan(self, obj: Object, taken: set[str]) -> bool:
        for reference in owner_references_of(obj):
            if reference["uid"] in taken or reference["uid"] in self._going:
                continue
            owner = self._owner(obj, reference)
            if owner is not None and not is_terminating(owner):
                return False
        return True

    def _below(self, root: str, taken: set[str]) -> Dependents:
        result, seen, pending = Dependents(), {root}, deque([root])
        while pending:
            uid = pending.popleft()
            result.hidden += self._edges[uid].hidden
            for dependent in self._edges[uid].found:
                if uid_of(dependent.obj) in taken and uid_of(dependent.obj) not in seen:
                    seen.add(uid_of(dependent.obj))
                    pending.append(uid_of(dependent.obj))
                    result.found.append(dependent)
        return result
