# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Where any object stands in a removal, ours or not. The guards for Namespaces and CRDs ask this."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from enum import Enum

from ...._client.deadline import Deadline
from ...._client.errors import Forbidden
from ...._client.objects import Key, Object, is_terminating, key_of, labels_of, uid_of
from ...._waiting.kinds import resource_or_none
from ...model import marks
from ...record.backend import Session
from ...record.format import LEFT, Entry
from ...record.lock import LOCK_LABEL
from ...record.store import PART_LABEL, RECORD_LABEL
from .decisions import Action, Fate, Order, fate_of
from .dependents import live_owner
from .search import REPLACED_BY_ROLLOUTS, Search, is_incidental

_DEEPEST_OWNER = 8


class Standing(Enum):
    GOING = "goes with this removal"
    KEPT = "is kept"
    STAYING = "stays in this platform"
    CLAIMED = "belongs to another platform"
    FOREIGN = "is not ours"


class Ledger:
    def __init__(self, session: Session, orders: dict[str, Order]) -> None:
        self._session, self._orders = session, orders
        self._doomed = {entry.key: entry for order in orders.values() for entry in order.entries}
        #: The UIDs of what this run deletes, or has deleted.
        self.going: set[str] = set()
        #: The UIDs of what goes along with those.
        self.taken_along: set[str] = set()
        # By the time that a real run looks into a Namespace, it has removed our APIServices, which may well be down.
        self.search = Search(session.cluster, session.concurrency, self.doomed_api_versions if session.dry_run else set)
        #: The AppProjects that our Applications deployed and, in a plan, what their cascade would have deleted.
        self.deployed: set[Key] = set()
        # What this run kept before a pause must go on protecting its Namespace and its CRD.
        self._spared = {
            key: Fate(Action.LEAVE if key in session.record.entries else Action.FORGET, reason)
            for key, reason in session.account.kept_objects().items()
        }

    def add(self, order: Order, entry: Entry) -> None:
        self._orders = {**self._orders, order.name: order}
        self._doomed[entry.key] = entry

    def fate(self, entry: Entry, live: Object | None) -> Fate:
        session = self._session
        holder = session.platform_holding(entry.key) or (session.platform_marked_on(live) if live else None)
        return fate_of(entry, live, self._orders[entry.component], session.name, holder)

    def discard_for(self, key: Key) -> tuple[str, ...]:
        """The `discard` of the component that this object goes with."""
        entry = self._doomed.get(key)
        return self._orders[entry.component].discard if entry else ()

    def goes_unlisted(self, obj: Object) -> bool:
        """Whether a plan has no reason to name this among what goes with another object."""
        key = key_of(obj)
        is_known = uid_of(obj) in self.going or uid_of(obj) in self.taken_along or key in self._doomed
        return is_known or key in self.deployed or self._is_incidental(obj) or key.group_kind in REPLACED_BY_ROLLOUTS

    def keeper_of(self, key: Key) -> str:
        """The component that has this object and does not let it go, if there is one."""
        entry = self._session.record.entries.get(key)
        stays = entry and (key not in self._doomed or entry.keep or self._orders[entry.component].keep)
        return entry.component if entry and stays else ""

    def definitions_apart_from(self, component: str) -> list[tuple[Entry, Order]]:
        """The CRDs of the other components in this removal."""
        crds = (entry for key, entry in list(self._doomed.items()) if key.group_kind == marks.CRD)
        return [(entry, self._orders[entry.component]) for entry in crds if entry.component != component]

    def doomed_api_versions(self) -> set[str]:
        """Those that the APIServices in this removal serve."""
        names = (key.name.partition(".") for key in list(self._doomed) if key.group_kind == marks.API_SERVICE)
        return {f"{group}/{version}" for version, _dot, group in names}

    def why_left(self, key: Key) -> str:
        """The reason, if a guard has left this object for a later run to remove."""
        if fate := self._spared.get(key):
            return fate.reason if fate.action is Action.LEAVE else ""
        entry = self._session.record.entries.get(key)
        return "a guard has left it" if entry and entry.state == LEFT else ""

    def spare(self, key: Key, live: Object | None, fate: Fate) -> None:
        self._spared[key] = fate
        self.going.discard(uid_of(live) if live else "")

    def settle(self, entry: Entry, fate: Fate) -> None:
        """Enter what became of an object in the account and the record."""
        session = self._session
        if fate.reason:
            session.account.keep(entry.component, entry.key, fate.reason)
        if fate.action is Action.LEAVE:
            session.record.entries[entry.key] = entry._replace(state=LEFT)
        else:
            session.record.entries.pop(entry.key, None)

    def standing(
        self, obj: Object, deadline: Deadline, depth: int = _DEEPEST_OWNER, along: Collection[str] = ()
    ) -> Standing:
        """`along` has the UIDs of owners that are about to go."""
        key, session = key_of(obj), self._session
        if uid_of(obj) in self.going or is_terminating(obj):
            return Standing.GOING
        if key in self._spared or (marks.keeping_annotation(obj) and not _inherits_annotations(obj)):
            return Standing.KEPT
        if entry := self._doomed.get(key):
            fate = self.fate(entry, obj)
            if fate.action is Action.DELETE or fate.reason:
                return Standing.KEPT if fate.reason else Standing.GOING
        elif recorded := session.record.entries.get(key):
            return Standing.KEPT if recorded.state == LEFT else Standing.STAYING
        if (session.platform_holding(key) or session.platform_marked_on(obj)) and key.group_kind != marks.NAMESPACE:
            return Standing.CLAIMED
        if key in session.left_by_others:
            return Standing.KEPT
        if key in self.deployed or uid_of(obj) in self.taken_along or self._is_incidental(obj):
            return Standing.GOING
        references = obj["metadata"].get("ownerReferences") or [] if depth else []
        owners = {self._of_owner(obj, reference, deadline, depth - 1, along) for reference in references}
        # The garbage collector takes an object only when every owner has gone.
        ranked = (Standing.KEPT, Standing.STAYING, Standing.CLAIMED, Standing.GOING)
        return next((standing for standing in ranked if standing in owners), Standing.FOREIGN)

    def describe(self, obj: Object) -> str:
        holder = self._session.platform_holding(key_of(obj)) or self._session.platform_marked_on(obj)
        return f"{key_of(obj)} (of platform {holder})" if holder else str(key_of(obj))

    def grouped(self, objects: Iterable[Object], deadline: Deadline) -> dict[Standing, list[Object]]:
        groups: dict[Standing, list[Object]] = {standing: [] for standing in Standing}
        for obj in objects:
            groups[self.standing(obj, deadline)].append(obj)
        return groups

    def _is_incidental(self, obj: Object) -> bool:
        """Our own record and lock, and what Kubernetes makes by itself."""
        names = (labels_of(obj).get(label) for label in (RECORD_LABEL, PART_LABEL, LOCK_LABEL))
        return self._session.name in names or marks.is_furniture(key_of(obj)) or is_incidental(key_of(obj).group_kind)

    def _of_owner(
        self, obj: Object, reference: Object, deadline: Deadline, depth: int, along: Collection[str]
    ) -> Standing:
        if reference["uid"] in self.going or reference["uid"] in along:
            return Standing.GOING
        cluster = self._session.cluster
        try:
            if resource_or_none(cluster, reference["apiVersion"], reference["kind"], deadline) is None:
                return Standing.FOREIGN  # the garbage collector cannot follow this reference, and never acts on it
            owner = live_owner(cluster, obj, reference, deadline)
        except Forbidden:
            return Standing.FOREIGN
        return self.standing(owner, deadline, depth, along) if owner else Standing.GOING


def _inherits_annotations(obj: Object) -> bool:
    """A ReplicaSet has copies of its Deployment's annotations, also of those that were taken off since."""
    return key_of(obj).group_kind in REPLACED_BY_ROLLOUTS and bool(obj["metadata"].get("ownerReferences"))
