# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells the guards whether any object on the cluster goes with a removal, stays, or is somebody else's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from enum import Enum

from ...._client.deadline import Deadline
from ...._client.errors import Forbidden
from ...._client.objects import Key, Object, is_terminating, key_of, labels_of, owner_references_of, uid_of
from ...._waiting.kinds import resource_or_none
from ...model import marks
from ...model.kinds import CRD, NAMESPACE, is_default_object, namespace_key
from ...model.openshift import is_made_by_openshift
from ...model.stages import api_versions_served_by
from ...run import Run
from ...store.config_maps import PART_LABEL, RECORD_LABEL
from ...store.format import LEFT, Entry, Record
from ...store.lock import LOCK_LABEL
from ...store.other_platforms import OtherPlatforms
from ...store.trust import Trust
from ..change import Action
from .data import data_in
from .decisions import Decision, RemovalRequest, decide
from .dependents import Cascade, live_owner
from .search import REPLACED_BY_ROLLOUTS, Search, is_incidental

_DEEPEST_OWNER = 8


class Disposition(Enum):
    """What becomes of an object in a removal. The values are words for our messages."""

    GOING = "goes with this removal"
    KEPT = "is kept"
    STAYING = "stays in this platform"
    CLAIMED = "belongs to another platform"
    FOREIGN = "is not ours"


class RemovalScope:
    """What one teardown or prune has set out to remove, and what it has decided and done so far."""

    def __init__(
        self,
        run: Run,
        record: Record,
        others: OtherPlatforms,
        trust: Trust,
        cascade: Cascade,
        kept: Mapping[Key, str],
        deleted: dict[str, Key],
        cleared: set[str],
    ) -> None:
        """`kept` is what the run kept before a pause, each with its reason."""
        self.run, self.record, self.others, self.cascade = run, record, others, cascade
        self.home, self._trust = trust.home, trust
        self._requests: dict[str, RemovalRequest] = {}
        self._doomed: dict[Key, Entry] = {}
        #: The UIDs of what the run has decided to delete, and of what goes along with that.
        self.going: set[str] = set()
        self.taken_along: set[str] = set()
        #: By UID, the objects that the run has deleted by now. In check mode the cluster still has them.
        self.deleted = deleted
        #: The UIDs of the objects that a guard has let go, with all that goes along.
        self.cleared = cleared
        #: Objects that may go with their Namespace or their CRD, because an object of ours deployed them.
        self.deployed: set[Key] = set()
        #: The Secrets that were left for the sake of data. Each can go once the run has deleted that data.
        self.passwords: dict[Key, Object] = {}
        to_keep = {(entry.api_version, entry.key.kind) for entry in record.listed() if entry.keep}
        self.search = Search(run.cluster, run.options.concurrency, self.deleted, to_keep)
        self._spared = {
            key: Decision(Action.LEAVE if key in record.entries else Action.FORGET, reason)
            for key, reason in kept.items()
        }

    def add(self, request: RemovalRequest, entries: Iterable[Entry]) -> None:
        self._requests[request.name] = request
        self._doomed.update((entry.key, entry) for entry in entries)

    def decision(self, entry: Entry, live: Object | None) -> Decision:
        holder = self.others.holding(live) if live else None
        decision = decide(entry, live, self._requests[entry.component], self.run.name, holder)
        if live and decision.action is Action.DELETE and not self._trust.reaches(live):
            return Decision(Action.LEAVE, self._trust.refusal)
        return decision

    def data_in(self, namespace: str) -> str:
        """Names one thing that holds data of this namespace and that the run has not deleted, or is empty."""
        gone = set(self.deleted.values())

        def counts(obj: Object) -> bool:
            is_going = uid_of(obj) in self.going or uid_of(obj) in self.taken_along or uid_of(obj) in self.deleted
            return not (is_going or namespace_key(key_of(obj).namespace) in gone)

        return data_in(self.run, namespace, counts)

    def may_go_with_its_namespace(self, key: Key) -> bool:
        """Whether this is a password whose data all goes with its Namespace. A retained volume would not."""
        return key in self.passwords and not data_in(self.run, key.namespace, lambda obj: not key_of(obj).namespace)

    def discard_for(self, key: Key) -> tuple[str, ...]:
        """The `discard` of the component that this object goes with."""
        entry = self._doomed.get(key)
        return self._requests[entry.component].discard if entry else ()

    def goes_unlisted(self, obj: Object) -> bool:
        """Whether a plan has no reason to name this among what goes with another object."""
        key = key_of(obj)
        is_known = uid_of(obj) in self.going or uid_of(obj) in self.taken_along or key in self._doomed
        return is_known or key in self.deployed or self._is_incidental(obj) or key.group_kind in REPLACED_BY_ROLLOUTS

    def keeper_of(self, key: Key) -> str:
        """The component that has this object and does not let it go, if there is one."""
        entry = self.record.entries.get(key)
        stays = entry and (key not in self._doomed or entry.keep or self._requests[entry.component].keep)
        return entry.component if entry and stays else ""

    def definitions_apart_from(self, component: str) -> list[tuple[Entry, RemovalRequest]]:
        """The CRDs of the other components in this removal."""
        crds = (entry for key, entry in list(self._doomed.items()) if key.group_kind == CRD)
        return [(entry, self._requests[entry.component]) for entry in crds if entry.component != component]

    def doomed_api_versions(self) -> set[str]:
        """Those that the APIServices in this removal serve."""
        return api_versions_served_by(list(self._doomed))

    def why_left(self, key: Key) -> str:
        """The reason, if a guard has left this object for a later run to remove."""
        if decision := self._spared.get(key):
            return decision.reason if decision.action is Action.LEAVE else ""
        entry = self.record.entries.get(key)
        return "a guard has left it" if entry and entry.state == LEFT else ""

    def spare(self, key: Key, live: Object | None, decision: Decision) -> None:
        self._spared[key] = decision
        if live:
            self.going.discard(uid_of(live))

    def disposition(
        self, obj: Object, deadline: Deadline, depth: int = _DEEPEST_OWNER, along: Collection[str] = ()
    ) -> Disposition:
        """What becomes of any object. One that nothing here knows of shares the fate of its owners.

        `depth` is how many levels of owners to follow. `along` has the UIDs of owners that are about to go.
        """
        if known := self._by_this_platform(obj) or self._by_others(obj):
            return known
        if key_of(obj) in self.deployed or uid_of(obj) in self.taken_along or self._is_incidental(obj):
            return Disposition.GOING
        if not depth:
            return Disposition.FOREIGN
        references = owner_references_of(obj)
        owners = {self._of_owner(obj, reference, deadline, depth - 1, along) for reference in references}
        # The garbage collector takes an object only when every owner has gone.
        ranked = (Disposition.KEPT, Disposition.STAYING, Disposition.CLAIMED, Disposition.GOING)
        return next((disposition for disposition in ranked if disposition in owners), Disposition.FOREIGN)

    def _by_this_platform(self, obj: Object) -> Disposition | None:
        """What the run so far, the object's own annotations or the record say of it, if anything."""
        key = key_of(obj)
        if uid_of(obj) in self.going or uid_of(obj) in self.deleted or is_terminating(obj):
            return Disposition.GOING
        if key in self._spared or (marks.keeping_annotation(obj) and not _inherits_annotations(obj)):
            return Disposition.KEPT
        if entry := self._doomed.get(key):
            decision = self.decision(entry, obj)
            if decision.reason:
                return Disposition.KEPT
            return Disposition.GOING if decision.action is Action.DELETE else None
        if recorded := self.record.entries.get(key):
            return Disposition.KEPT if recorded.state == LEFT else Disposition.STAYING
        return None

    def _by_others(self, obj: Object) -> Disposition | None:
        """What the records of other platforms say of the object, if anything."""
        if self.others.holding(obj) and key_of(obj).group_kind != NAMESPACE:
            return Disposition.CLAIMED
        return Disposition.KEPT if key_of(obj) in self.others.left else None

    def describe(self, obj: Object) -> str:
        holder = self.others.holding(obj)
        return f"{key_of(obj)} (of platform {holder})" if holder else str(key_of(obj))

    def grouped(self, objects: Iterable[Object], deadline: Deadline) -> dict[Disposition, list[Object]]:
        groups: dict[Disposition, list[Object]] = {disposition: [] for disposition in Disposition}
        for obj in objects:
            groups[self.disposition(obj, deadline)].append(obj)
        return groups

    def _is_incidental(self, obj: Object) -> bool:
        """Our own record, lock and releases, any revisions, and what the cluster makes by itself."""
        if marks.HISTORY_LABEL in labels_of(obj) or is_made_by_openshift(obj, self.run.served_groups):
            return True
        names = (labels_of(obj).get(label) for label in (RECORD_LABEL, PART_LABEL, LOCK_LABEL, marks.RELEASE_LABEL))
        return self.run.name in names or is_default_object(key_of(obj)) or is_incidental(key_of(obj).group_kind)

    def _of_owner(
        self, obj: Object, reference: Object, deadline: Deadline, depth: int, along: Collection[str]
    ) -> Disposition:
        if reference["uid"] in self.going or reference["uid"] in along:
            return Disposition.GOING
        cluster = self.run.cluster
        try:
            if resource_or_none(cluster, reference["apiVersion"], reference["kind"], deadline) is None:
                return Disposition.FOREIGN  # the garbage collector cannot follow this reference, and never acts on it
            owner = live_owner(cluster, obj, reference, deadline)
        except Forbidden:
            return Disposition.FOREIGN
        return self.disposition(owner, deadline, depth, along) if owner else Disposition.GOING


def _inherits_annotations(obj: Object) -> bool:
    """A ReplicaSet has copies of its Deployment's annotations, also of those that were taken off since."""
    return key_of(obj).group_kind in REPLACED_BY_ROLLOUTS and bool(owner_references_of(obj))
