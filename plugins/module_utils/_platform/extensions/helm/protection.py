# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of a release's objects no helm command may delete, and the marks that tell helm so."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress

from ...._client.errors import NotFound
from ...._client.objects import Key, Object, annotations_of, dig, key_of, uid_of
from ...._manifests.reader import Document
from ...._waiting.kinds import resource_or_none
from ...model import marks
from ...model.component import Component
from ...model.kinds import CLAIM, CRD, NAMESPACE, SECRET, STATEFUL_SET, STORAGE, covers, holds_data
from ...record.format import Entry
from ...run import Run

_OUR_MARKS = {marks.HELM_POLICY: "keep", marks.POLICY_IS_OURS: "true"}


def guarded(component: Component, objects: Iterable[tuple[Entry, Object]], has_claims: bool) -> set[Key]:
    """Those that our guards would keep, apart from what helm keeps by the user's own annotation.

    Each object is the live one if that is known. `has_claims` means that the platform has some in that namespace.
    """
    listed, discard = list(objects), component.discard
    has_data = has_claims or any(_uses_claims(obj) for _entry, obj in listed)

    def is_guarded(entry: Entry, obj: Object) -> bool:
        key = entry.key
        if component.keep or entry.keep or marks.keeping_annotation(obj):
            return True
        if key.group_kind == SECRET:
            return bool(entry.credentials) and has_data and not covers(discard, key)
        if key.group_kind == STATEFUL_SET:
            takes_claims = dig(obj, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
            return takes_claims and _uses_claims(obj) and holds_data(Key(*CLAIM, "", ""), discard)
        # What a Namespace or a CRD holds decides whether it may go, and helm does not look.
        return key.group_kind in (NAMESPACE, CRD) or holds_data(key, discard)

    return {it.key for it, obj in listed if is_guarded(it, obj) and marks.keeping_annotation(obj) != marks.HELM_POLICY}


def _uses_claims(obj: Object) -> bool:
    volumes = dig(obj, "spec", "template", "spec", "volumes") or []
    is_mounting = any(dig(volume, "persistentVolumeClaim") for volume in volumes)
    return key_of(obj).group_kind in STORAGE or is_mounting or bool(dig(obj, "spec", "volumeClaimTemplates"))


def marked(document: Document) -> Document:
    """`helm uninstall` reads the mark from the stored manifest."""
    return Document(marks.with_marks(document.body, {}, _OUR_MARKS), document.place)


def is_marked(obj: Object) -> bool:
    return marks.POLICY_IS_OURS in annotations_of(obj)


def wrongly_marked(live: Iterable[Object], keys: Collection[Key]) -> list[Object]:
    """`helm upgrade` and `helm rollback` read the mark from the live object."""
    return [
        obj
        for obj in live
        if (not _OUR_MARKS.items() <= annotations_of(obj).items() if key_of(obj) in keys else is_marked(obj))
    ]


def set_mark(run: Run, live: Object, is_guarded: bool, has_own_policy: bool) -> None:
    """It has a field manager of its own, so it is no part of the manifest, and neither drift nor a change of that."""
    key, annotations = key_of(live), dict[str, str | None](_OUR_MARKS)
    if not is_guarded:
        annotations = dict.fromkeys([marks.POLICY_IS_OURS] if has_own_policy else _OUR_MARKS)
    patch = {"metadata": {"uid": uid_of(live), "annotations": annotations}}
    if resource := resource_or_none(run.cluster, live["apiVersion"], key.kind, run.brief()):
        with suppress(NotFound):
            run.cluster.patch(resource, key.namespace, key.name, patch, run.brief(), manager=marks.HELM_GUARD)
