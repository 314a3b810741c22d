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
        """Judges objects that are deleted together, and returns the result for each by its UID.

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
        results = {uid_of(obj): self._judge(obj, found[uid_of(obj)], request, deadline, data_only) for obj in objects}
        self._scope.cleared.update(uid for uid, result in results.items() if not result.reason)
        return results

    def _judge(
        self, root: Object, dependents: Dependents, request: RemovalRequest, deadline: Deadline, data_only: bool
    ) -> GuardResult:
        found = dependents.found
        not_contents = [dependent for dependent in found if dependent.relation is not Relation.HOLDS]
        along = {uid_of(root), *(uid_of(dependent.obj) for dependent in not_contents)}
        groups: dict[Disposition, list[Dependent]] = {disposition: [] for disposition in Disposition}
        dispositions = {uid_of(dependent.obj): self._disposition(dependent, along, deadline) for dependent in found}
        for dependent in found:
            groups[dispositions[uid_of(dependent.obj)]].append(dependent)
        foreign = [] if data_only else groups[Disposition.FOREIGN]
        reason = (
            self._takes_what_stays(root, dependents, groups)
            or self._destroys_something(root, dependents, foreign, request)
            or _hides_something(root, dependents, request)
        )
        if reason:
            return GuardResult(reason, [])
        return GuardResult("", [dependent.obj for dependent in found if not self._scope.goes_unlisted(dependent.obj)])

    def _takes_what_stays(
        self, root: Object, dependents: Dependents, groups: Mapping[Disposition, list[Dependent]]
    ) -> str:
        """The reason, if a dependent is kept, stays in the platform or is another platform's. No option lifts it."""
        for disposition in _STAYS:
            if held := groups[disposition]:
                remedy = "It goes once that has gone"
                if held[0].relation is Relation.OWNS and (note := marks.keeping_annotation(held[0].obj)):
                    remedy = f"To remove both, take the annotation `{note}` off that"
                return f"{self._subject(root, held, dependents)}, which {disposition.value}. {remedy}"
        return ""

    def _destroys_something(
        self, root: Object, dependents: Dependents, foreign: list[Dependent], request: RemovalRequest
    ) -> str:
        """The reason, if a dependent holds data or is among the `foreign` ones, and no `discard` names its kind."""
        data = [
            dependent
            for dependent in dependents.found
            if dependent.relation is not Relation.IS_BOUND_TO and self._is_data(dependent.obj, request)
        ]
        undiscarded = [dependent for dependent in foreign if not covers(request.discard, key_of(dependent.obj))]
        held = data + [dependent for dependent in undiscarded if dependent not in data]
        if not held:
            return ""
        if held == data and _first_step(root, held[0], dependents).relation is not Relation.HOLDS:
            loss = "whose data would go with it. To destroy that"
        else:
            loss = "which would be destroyed with it. To allow that"
        setting = request.discard_setting({dependent.obj["kind"] for dependent in held})
        return f"{self._subject(root, held, dependents)}, {loss}, set {setting}"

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
        names, first = (
            shorten((self._scope.describe(dependent.obj) for dependent in held), 5),
            _first_step(root, held[0], found),
        )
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


def _hides_something(root: Object, dependents: Dependents, request: RemovalRequest) -> str:
    """The reason, if this account may not list all that would go with the root."""
    if not dependents.hidden or "*" in request.discard:
        return ""
    kinds = shorten((resource.describe() for resource in dependents.hidden), 3)
    whose = f"its {kinds}" if key_of(root).group_kind == NAMESPACE else f"the {kinds} that go with it"
    setting = request.discard_setting(['"*"'])
    return f"this account may not list {whose}. To destroy whatever it holds, set {setting}"


def _first_step(root: Object, dependent: Dependent, found: Dependents) -> Dependent:
    """The root's own dependent through which this one goes."""
    by_key: Mapping[Key, Dependent] = {key_of(dependent.obj): dependent for dependent in found.found}
    while dependent.parent != key_of(root):
        dependent = by_key[dependent.parent]
    return dependent
