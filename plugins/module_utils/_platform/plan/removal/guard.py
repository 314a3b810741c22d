# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether an object may be deleted, to judge by all that would go with it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...._client.deadline import Deadline
from ...._client.objects import Key, Object, key_of, uid_of
from ...._values import shorten
from ...model import marks
from ...model.kinds import CRD, NAMESPACE, SYSTEM_NAMESPACES, covers, holds_data
from .decisions import RemovalRequest
from .dependents import Dependent, Dependents, DependentsWalk, Relation
from .scope import Disposition, RemovalScope

_STAYS = (Disposition.KEPT, Disposition.STAYING, Disposition.CLAIMED)


class GuardResult(NamedTuple):
    """The guard's answer for one object."""

    #: Why it must stay, or empty if it may go.
    reason: str
    #: What would go with it, apart from what the run deletes anyway and what Kubernetes makes by itself.
    dependents: list[Object]


class Guard:
    """Refuses a deletion that would take along data, or an object that is kept, that stays or that is not ours."""

    def __init__(self, scope: RemovalScope) -> None:
        self._run, self._scope = scope.run, scope

    def check(
        self,
        objects: list[Object],
        request: RemovalRequest,
        deadline: Deadline,
        *,
        managed: Collection[str] = (),
        data_only: bool = False,
    ) -> dict[str, GuardResult]:
        """By UID, for objects that are deleted together.

        `managed` has the UIDs of those whose instances or deployed objects the caller guards itself. With
        `data_only`, a Namespace's objects are not protected merely for being somebody else's.
        """
        run, search = self._run, self._scope.search
        walk = DependentsWalk(run.cluster, search, self._scope.cascade, self._scope.going, managed, deadline)
        found = walk.of(objects)
        unseen = {resource.describe() for resource in walk.forbidden}
        down = search.down - self._scope.doomed_api_versions()
        for cause, kinds in (("this account may not list", unseen), ("the cluster cannot list", down)):
            if kinds:
                run.warn(
                    f"{cause} {shorten(sorted(kinds), 3)}, so any of those that a deleted object owns goes unchecked"
                )
        return {uid_of(obj): self._judge(obj, found[uid_of(obj)], request, deadline, data_only) for obj in objects}

    def _judge(
        self, root: Object, found: Dependents, request: RemovalRequest, deadline: Deadline, data_only: bool
    ) -> GuardResult:
        scope = self._scope
        along = {uid_of(root), *(uid_of(it.obj) for it in found.found if it.relation is not Relation.HOLDS)}
        dispositions = {uid_of(it.obj): self._disposition(it, along, deadline) for it in found.found}
        for disposition in _STAYS:
            if held := [it for it in found.found if dispositions[uid_of(it.obj)] is disposition]:
                remedy = "It goes once that has gone"
                if held[0].relation is Relation.OWNS and (note := marks.keeping_annotation(held[0].obj)):
                    remedy = f"To remove both, take the annotation `{note}` off that"
                return GuardResult(f"{self._subject(root, held, found)}, which {disposition.value}. {remedy}", [])
        data = [it for it in found.found if it.relation is not Relation.IS_BOUND_TO and self._is_data(it.obj, request)]
        foreign = [
            it
            for it in ([] if data_only else found.found)
            if dispositions[uid_of(it.obj)] is Disposition.FOREIGN and not covers(request.discard, key_of(it.obj))
        ]
        if held := data + [it for it in foreign if it not in data]:
            setting = request.discard_setting({it.obj["kind"] for it in held})
            is_owned_data = held == data and _first_step(root, held[0], found).relation is not Relation.HOLDS
            loss = "whose data would go with it. To destroy that"
            loss = loss if is_owned_data else "which would be destroyed with it. To allow that"
            return GuardResult(f"{self._subject(root, held, found)}, {loss}, set {setting}", [])
        if found.hidden and "*" not in request.discard:
            kinds, setting = shorten((it.describe() for it in found.hidden), 3), request.discard_setting(['"*"'])
            whose = f"its {kinds}" if key_of(root).group_kind == NAMESPACE else f"the {kinds} that go with it"
            return GuardResult(f"this account may not list {whose}. To destroy whatever it holds, set {setting}", [])
        return GuardResult("", [it.obj for it in found.found if not scope.goes_unlisted(it.obj)])

    def _disposition(self, dependent: Dependent, along: set[str], deadline: Deadline) -> Disposition:
        """What an object of ours owns or deploys is ours to take along, unless something else protects it."""
        obj, key = dependent.obj, key_of(dependent.obj)
        if key.group_kind == NAMESPACE and self._scope.others.claiming(key):
            return Disposition.CLAIMED
        if key.group_kind == NAMESPACE and key.name in (*SYSTEM_NAMESPACES, self._scope.home):
            return Disposition.STAYING
        if dependent.parent.group_kind == NAMESPACE and self._scope.may_go_with_its_namespace(key):
            return Disposition.GOING
        if uid_of(obj) not in along:
            return self._scope.disposition(obj, deadline, along=along)
        disposition = self._scope.disposition(obj, deadline, depth=0)
        return Disposition.GOING if disposition is Disposition.FOREIGN else disposition

    def _is_data(self, obj: Object, request: RemovalRequest) -> bool:
        """A claim may go on the terms of its own component, or of whatever else has taken it along."""
        key, scope = key_of(obj), self._scope
        return holds_data(key, (*request.discard, *scope.discard_for(key))) and uid_of(obj) not in scope.taken_along

    def _subject(self, root: Object, held: list[Dependent], found: Dependents) -> str:
        """As in "it owns Namespace a, and so Secret a/b"."""
        names, first = shorten((self._scope.describe(it.obj) for it in held), 5), _first_step(root, held[0], found)
        return f"it {first.relation.value} " + (names if first is held[0] else f"{key_of(first.obj)}, and so {names}")


def check_recreation(scope: RemovalScope, obj: Object, request: RemovalRequest, deadline: Deadline) -> GuardResult:
    """The guard for an object that is deleted in order to create it again."""
    key = key_of(obj)
    if key.group_kind in (NAMESPACE, CRD):
        reason = "everything in it would be destroyed. Remove it with a prune or a teardown, which check what that is"
        return GuardResult(reason, [])
    if holds_data(key, request.discard):
        return GuardResult(f"it holds data. To destroy that, set `discard: [{key.kind}]`", [])
    return Guard(scope).check([obj], request, deadline)[uid_of(obj)]


def _first_step(root: Object, dependent: Dependent, found: Dependents) -> Dependent:
    """The root's own dependent through which this one goes."""
    by_key: Mapping[Key, Dependent] = {key_of(it.obj): it for it in found.found}
    while dependent.parent != key_of(root):
        dependent = by_key[dependent.parent]
    return dependent
