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
from ...model.kinds import holds_data
from ...record.backend import Session
from .decisions import Order
from .dependents import Dependent, Dependents, DependentsWalk, Relation
from .scope import Ledger, Standing

_STAYS = (Standing.KEPT, Standing.STAYING, Standing.CLAIMED)


class Finding(NamedTuple):
    """The guard's answer for one object."""

    #: Why it must stay, or empty if it may go.
    reason: str
    #: What would go with it, apart from what the run deletes anyway and what Kubernetes makes by itself.
    dependents: list[Dependent]


class Guard:
    def __init__(self, session: Session, ledger: Ledger) -> None:
        self._session, self._ledger = session, ledger

    def check(
        self,
        objects: list[Object],
        order: Order,
        deadline: Deadline,
        *,
        managed: Collection[str] = (),
        data_only: bool = False,
    ) -> dict[str, Finding]:
        """By UID, for objects that are deleted together.

        `managed` has the UIDs of Applications and CRDs whose cascade or instances the caller sees to. With
        `data_only`, a Namespace's objects are not protected merely for being somebody else's.
        """
        session, search = self._session, self._ledger.search
        walk = DependentsWalk(session.cluster, search, self._ledger.going, managed, deadline)
        found = walk.of(objects)
        unseen = {resource.describe() for resource in walk.forbidden}
        down = search.down - self._ledger.doomed_api_versions()
        for cause, kinds in (("this account may not list", unseen), ("the cluster cannot list", down)):
            if kinds:
                session.invocation.warn(
                    f"{cause} {shorten(sorted(kinds), 3)}, so any of those that a deleted object owns goes unchecked"
                )
        return {uid_of(obj): self._judge(obj, found[uid_of(obj)], order, deadline, data_only) for obj in objects}

    def _judge(self, root: Object, found: Dependents, order: Order, deadline: Deadline, data_only: bool) -> Finding:
        ledger = self._ledger
        along = {uid_of(root), *(uid_of(it.obj) for it in found.found if it.relation is not Relation.HOLDS)}
        standings = {uid_of(it.obj): self._standing(it, along, deadline) for it in found.found}
        for standing in _STAYS:
            if held := [it for it in found.found if standings[uid_of(it.obj)] is standing]:
                remedy = "It goes once that has gone"
                if held[0].relation is Relation.OWNS and (note := marks.keeping_annotation(held[0].obj)):
                    remedy = f"To remove both, take the annotation `{note}` off that"
                return Finding(f"{self._subject(root, held, found)}, which {standing.value}. {remedy}", [])
        data = [it for it in found.found if it.relation is not Relation.IS_BOUND_TO and self._is_data(it.obj, order)]
        foreign = [
            it
            for it in ([] if data_only else found.found)
            if standings[uid_of(it.obj)] is Standing.FOREIGN and not marks.covers(order.discard, key_of(it.obj))
        ]
        if held := data + [it for it in foreign if it not in data]:
            setting = order.discard_setting({it.obj["kind"] for it in held})
            is_owned_data = held == data and _first_step(root, held[0], found).relation is not Relation.HOLDS
            loss = "whose data would go with it. To destroy that"
            loss = loss if is_owned_data else "which would be destroyed with it. To allow that"
            return Finding(f"{self._subject(root, held, found)}, {loss}, set {setting}", [])
        if found.hidden and "*" not in order.discard:
            kinds, setting = shorten((it.describe() for it in found.hidden), 3), order.discard_setting(['"*"'])
            whose = f"its {kinds}" if key_of(root).group_kind == marks.NAMESPACE else f"the {kinds} that go with it"
            return Finding(f"this account may not list {whose}. To destroy whatever it holds, set {setting}", [])
        return Finding("", [it for it in found.found if not ledger.goes_unlisted(it.obj)])

    def _standing(self, dependent: Dependent, along: set[str], deadline: Deadline) -> Standing:
        """What an object of ours owns or deploys is ours to take along, unless something else protects it."""
        obj, key = dependent.obj, key_of(dependent.obj)
        if key.group_kind == marks.NAMESPACE and self._session.platform_holding(key):
            return Standing.CLAIMED
        if key.group_kind == marks.NAMESPACE and key.name in (*marks.SYSTEM_NAMESPACES, self._session.store.namespace):
            return Standing.STAYING
        if uid_of(obj) not in along:
            return self._ledger.standing(obj, deadline, along=along)
        standing = self._ledger.standing(obj, deadline, depth=0)
        return Standing.GOING if standing is Standing.FOREIGN else standing

    def _is_data(self, obj: Object, order: Order) -> bool:
        """A claim may go on the terms of its own component, or of whatever else has taken it along."""
        key, ledger = key_of(obj), self._ledger
        return holds_data(key, (*order.discard, *ledger.discard_for(key))) and uid_of(obj) not in ledger.taken_along

    def _subject(self, root: Object, held: list[Dependent], found: Dependents) -> str:
        """As in "it owns Namespace a, and so Secret a/b"."""
        names, first = shorten((self._ledger.describe(it.obj) for it in held), 5), _first_step(root, held[0], found)
        return f"it {first.relation.value} " + (names if first is held[0] else f"{key_of(first.obj)}, and so {names}")


def why_not_recreated(
    session: Session, obj: Object, component: str, discard: tuple[str, ...], deadline: Deadline
) -> str:
    """Why an object may not be deleted in order to create it again, if it may not."""
    key, order = key_of(obj), Order(component, [], False, True, deadline.seconds, discard)
    if key.group_kind in (marks.NAMESPACE, marks.CRD):
        return "everything in it would be destroyed. Remove it with a prune or a teardown, which check what that is"
    if holds_data(key, discard):
        return f"it holds data. To destroy that, set `discard: [{key.kind}]`"
    finding = Guard(session, Ledger(session, {})).check([obj], order, deadline)[uid_of(obj)]
    list_dependents(session, component, key, finding.dependents)
    return finding.reason


def list_dependents(session: Session, component: str, root: Key, dependents: list[Dependent]) -> None:
    for it in dependents:
        session.account.list_change(component, "delete", key_of(it.obj), outline_of(it.obj), None, f"with {root}")


def outline_of(obj: Object) -> Object:
    key = key_of(obj)
    names = {"name": key.name, **({"namespace": key.namespace} if key.namespace else {})}
    return {"apiVersion": obj["apiVersion"], "kind": key.kind, "metadata": names}


def _first_step(root: Object, dependent: Dependent, found: Dependents) -> Dependent:
    """The root's own dependent through which this one goes."""
    by_key: Mapping[Key, Dependent] = {key_of(it.obj): it for it in found.found}
    while dependent.parent != key_of(root):
        dependent = by_key[dependent.parent]
    return dependent
