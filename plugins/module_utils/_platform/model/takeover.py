# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What an earlier installer has left on an object, and which of that becomes ours. It is pure."""

from __future__ import annotations

import base64
import json
from contextlib import suppress

from ..._client.objects import Object, annotations_of, key_of, labels_of, with_metadata, without_nulls
from ..._readiness.paths import Keys
from . import apply_result, fields, fieldsets, flux, marks
from .kinds import CRD, NAMESPACE, SECRET

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_RELEASE_NAME = "meta.helm.sh/release-name"
_INSTALLERS = ("kubectl", "kubectl-client-side-apply", "kubectl-create", "helm", "before-first-apply", *flux.MANAGERS)
_EDITORS = ("kubectl-annotate", "kubectl-label", "kubectl-patch", "kubectl-edit")
#: The labels and annotations that say who manages an object, and nothing about the object itself.
_MARKS = {
    "labels": {*flux.LABELS, marks.PLATFORM_LABEL, "app.kubernetes.io/managed-by"},
    "annotations": {
        *(_LAST_APPLIED, _RELEASE_NAME, "meta.helm.sh/release-namespace"),
        *(marks.CREATED_BY, *marks.SERVERS_COUNTERS),
    },
}


def _field_set_of(labels: tuple[str, ...], annotations: tuple[str, ...]) -> Object:
    sections = {"f:labels": labels, "f:annotations": annotations}
    return {"f:metadata": {step: {f"f:{name}": {} for name in names} for step, names in sections.items() if names}}


_OUR_STAMP = _field_set_of((), (marks.CREATED_BY,))
_ANY_STAMP = _field_set_of(flux.LABELS, (_LAST_APPLIED, _RELEASE_NAME, marks.CREATED_BY))


def inherited_fields(live: Object, manager: str, adopting: bool) -> list[Object] | None:
    """managedFields in which our own patches count as applied, so that our next apply can remove them.

    With `adopting`, so do the tracking labels, and the fields of kubectl, Helm, Flux and a platform that has let the
    object go. Our entry comes first. None means that there is nothing to inherit.
    """

    def is_taken(entry: Object) -> bool:
        name = entry.get("manager", "")
        is_earlier = name in _INSTALLERS or (marks.platform_behind(name) and key_of(live).group_kind != NAMESPACE)
        return bool(name == manager or (adopting and is_earlier)) and not entry.get("subresource")

    taken = [entry for entry in marks.managers_of(live) if is_taken(entry)]
    others = [entry for entry in marks.managers_of(live) if not is_taken(entry)]
    tracking = _tracking_marks_on(live) if adopting else {}
    if not tracking and all((entry["manager"], entry.get("operation")) == (manager, "Apply") for entry in taken):
        return None
    owned = fieldsets.union(fieldsets.field_set(live, is_taken), tracking)
    if key_of(live).group_kind == SECRET and "f:stringData" in owned:  # the server stores these keys in `data`
        owned = fieldsets.union(owned, {"f:data": owned["f:stringData"]})
    first = taken[0] if taken else {"apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
    ours = {**first, "manager": manager, "operation": "Apply", "fieldsV1": owned}
    return [ours, *filter(None, (fieldsets.entry_without(entry, tracking) for entry in others))]


def former_version(live: Object, manager: str, adopting: bool) -> str:
    """The API version in which our fields were last applied, if that is not the one in which the object was read."""
    entries = inherited_fields(live, manager, adopting) or marks.managers_of(live)
    versions = (
        entry.get("apiVersion", "") for entry in entries if entry["manager"] == manager and not entry.get("subresource")
    )
    return next((version for version in versions if version != live["apiVersion"]), "")


def _tracking_marks_on(live: Object) -> Object:
    labels = tuple(name for name in flux.LABELS if name in labels_of(live))
    annotations = (_LAST_APPLIED,) if _LAST_APPLIED in annotations_of(live) else ()
    return _field_set_of(labels, annotations) if labels or annotations else {}


def copiers_of(live: Object, manager: str, adopting: bool) -> set[str]:
    """The field managers that have re-created the object from a copy, as a restore does.

    Such a manager has the installer's marks. It also has what controllers had added, so not all of its fields can
    become ours.
    """
    if fieldsets.applied_by(live, manager) and not adopting:
        return set()
    stamps = _ANY_STAMP if adopting else _OUR_STAMP
    names = {entry["manager"] for entry in marks.managers_of(live) if fieldsets.entry_without(entry, stamps) != entry}
    others = {*_EDITORS, *marks.GITOPS_MANAGERS, *(_INSTALLERS if adopting else ())}
    return {name for name in names - others if not marks.platform_behind(name)}


def without_shared_fields(live: Object, manager: str, copiers: set[str]) -> list[Object]:
    """managedFields in which the copiers have no share in the fields that we have applied."""
    ours = fieldsets.applied_by(live, manager)
    entries = (
        fieldsets.entry_without(entry, ours) if entry["manager"] in copiers else entry
        for entry in marks.managers_of(live)
    )
    return list(filter(None, entries))


def last_applied(live: Object) -> Object | None:
    """The manifest that `kubectl apply` has noted on the object."""
    with suppress(KeyError, TypeError, ValueError):
        noted = json.loads(annotations_of(live)[_LAST_APPLIED])
        return as_stored({**noted, "metadata": {**noted["metadata"]}})
    return None


def as_stored(manifest: Object) -> Object:
    """The manifest with a Secret's `stringData` in `data`."""
    texts = manifest.get("stringData")
    if key_of(manifest).group_kind != SECRET or not isinstance(texts, dict):
        return manifest
    encoded = {name: base64.b64encode(str(text or "").encode()).decode() for name, text in texts.items()}
    return {**fields.without(manifest, [("stringData",)]), "data": {**(manifest.get("data") or {}), **encoded}}


def substance(obj: Object) -> Object:
    """An object or a manifest without what says where it is and whose it is."""
    sections = {
        section: {name: value for name, value in (obj["metadata"].get(section) or {}).items() if name not in names}
        for section, names in _MARKS.items()
    }
    bare: Object = without_nulls(with_metadata(fields.content(obj), namespace="", **sections))
    if key_of(obj).group_kind == SECRET:
        return {**{key: value for key, value in bare.items() if key != "stringData"}, "data": bare.get("data") or {}}
    return bare


def is_in_place(body: Object, ignored: list[str], live: Object) -> bool:
    """Whether the object has all that the manifest says, apart from marks and the fields that controllers rewrite."""
    wanted = substance(fields.with_live_values(body, live, ignored))
    return not apply_result.mismatches(fields.without(wanted, _rewritten(wanted, live)), live)


def _rewritten(body: Object, live: Object) -> list[Keys]:
    """The replicas count only if they were set through `scale`, as an autoscaler sets them."""
    is_scaled = any(entry.get("subresource") == "scale" for entry in fieldsets.replica_managers(live))
    return [keys for keys in fields.controller_managed(body) if keys != fields.REPLICAS or is_scaled]


def _without_keep_marks(manifest: Object) -> Object:
    """`keep` and our guards add these, which only a deletion heeds."""
    names = (marks.KEEP, marks.HELM_POLICY, marks.POLICY_IS_OURS)
    return with_metadata(
        manifest, annotations={name: text for name, text in annotations_of(manifest).items() if name not in names}
    )


def is_as_installed(body: Object, ignored: list[str], live: Object, former: Object | None) -> bool:
    """Whether taking the object over changes only its marks. `former` is the earlier installer's manifest."""
    body = _without_keep_marks(body)
    if not is_in_place(body, ignored, live):
        return False
    if former is not None:
        return substance(_without_keep_marks(former)) == substance(body)
    # A release does not list the CRDs of its chart's folder crds/.
    if key_of(body).group_kind != CRD:
        return False
    return not apply_result.mismatches({"metadata": {}, "spec": {"versions": live["spec"]["versions"]}}, body)
