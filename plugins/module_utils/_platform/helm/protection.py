# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of a release's objects no helm command may delete, and the marks that tell helm so."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..._client.deadline import Deadline
from ..._client.objects import Key, Object, annotations_of, dig, uid_of
from ..._manifests.reader import Document
from ..model import fields, marks
from ..model.component import Component
from ..model.kinds import CLAIM, CRD, NAMESPACE, SECRET, STATEFUL_SET, STORAGE, covers, holds_data
from ..plan.removal.data import data_in, owners_of_claims
from ..plan.steps.flow import Plan
from ..plan.steps.writes import Implied, MergePatch
from ..run import Run
from ..store.format import Entry, Record

_OUR_MARKS = {marks.HELM_POLICY: "keep", marks.POLICY_IS_OURS: "true"}


class OwnedObject(NamedTuple):
    """One object that a release owns."""

    document: Document
    entry: Entry
    #: As the run has last seen it, if it has.
    live: Object | None
    #: Our guards would keep it.
    is_guarded: bool

    @property
    def has_users_policy(self) -> bool:
        return any(marks.has_helms_policy(obj) for obj in (self.document.body, self.live) if obj)

    @property
    def in_manifest(self) -> Document:
        """`helm uninstall` reads the mark from the stored manifest."""
        return marked(self.document) if self.is_guarded else self.document

    @property
    def annotations_to_set(self) -> dict[str, str | None]:
        """`helm upgrade` and `helm rollback` read the mark from the live object."""
        found = annotations_of(self.live) if self.live else {}
        if self.live and self.is_guarded and not self.has_users_policy:
            return {} if _OUR_MARKS.items() <= found.items() else dict(_OUR_MARKS)
        if marks.POLICY_IS_OURS in found:
            return dict.fromkeys([marks.POLICY_IS_OURS] if self.has_users_policy else _OUR_MARKS)
        is_misspelt = (
            self.live and not marks.has_helms_policy(self.document.body) and found.get(marks.HELM_POLICY) != "keep"
        )
        return {marks.HELM_POLICY: "keep"} if self.has_users_policy and is_misspelt else {}


def owned_objects(
    run: Run, component: Component, record: Record, objects: Iterable[tuple[Document, Key, Object | None]]
) -> list[OwnedObject]:
    """`objects` has each with its key and its live state."""
    owned = [(document, record.entries[key], live) for document, key, live in objects]
    with_data = {entry.key.namespace for entry in record.listed() if entry.key.group_kind in STORAGE}
    with_data |= {entry.key.namespace for document, entry, _live in owned if _uses_claims(document.body)}
    keeps_claims = holds_data(Key(*CLAIM, "", ""), component.discard)
    namespaces = {entry.key.namespace for _document, entry, _live in owned if keeps_claims} - {""}
    owning_claims = {uid for namespace in sorted(namespaces) for uid in owners_of_claims(run, namespace)}

    def is_guarded(body: Object, entry: Entry, live: Object | None) -> bool:
        key, discard = entry.key, component.discard
        if component.keep or entry.keep or entry.uid in owning_claims or (live and marks.keeping_annotation(live)):
            return True
        if key.group_kind == SECRET:
            if not entry.credentials or covers(discard, key):
                return False
            return key.namespace in with_data or bool(data_in(run, key.namespace, lambda obj: True))
        if key.group_kind == STATEFUL_SET:
            takes_claims = dig(body, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
            return takes_claims and _uses_claims(body) and keeps_claims
        # What a Namespace or a CRD holds decides whether it may go, and helm does not look.
        return key.group_kind in (NAMESPACE, CRD) or holds_data(key, discard)

    return [
        OwnedObject(document, entry, live, is_guarded(document.body, entry, live)) for document, entry, live in owned
    ]


def digest_of(objects: Iterable[OwnedObject]) -> str:
    return fields.digest(sorted((owned.entry.key, owned.is_guarded) for owned in objects))


def _uses_claims(obj: Object) -> bool:
    volumes = dig(obj, "spec", "template", "spec", "volumes") or []
    is_mounting = any(dig(volume, "persistentVolumeClaim") for volume in volumes)
    return is_mounting or bool(dig(obj, "spec", "volumeClaimTemplates"))


def marked(document: Document) -> Document:
    if marks.has_helms_policy(document.body):
        return document
    return Document(marks.with_marks(document.body, {}, _OUR_MARKS), document.place)


def correct_marks(owned: OwnedObject, deadline: Deadline) -> Plan[None]:
    """The marks have a field manager of their own, so they are no part of the manifest, and never count as drift."""
    if owned.live and owned.annotations_to_set:
        metadata = {"uid": uid_of(owned.live), "annotations": owned.annotations_to_set}
        yield MergePatch(Implied.BY_THE_RELEASE, owned.live, {"metadata": metadata}, deadline, marks.HELM_GUARD)
