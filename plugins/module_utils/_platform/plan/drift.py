# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether somebody has changed our fields of an object, and who. It is pure."""

from __future__ import annotations

from collections.abc import Sequence

from ..._client.objects import Object, key_of, uid_of
from ..model import apply_result, fields, fieldsets
from ..model.kinds import SECRET
from ..model.marks import HELM_GUARD, managers_of
from ..store.format import Entry

UNKNOWN = "unknown"
_REPLICAS = ".spec.replicas"


def has_drifted(entry: Entry, live: Object, manager: str) -> bool:
    """Whether somebody has changed our fields of the object, apart from `replicas`, or has re-created it.

    Whoever edits a field becomes its manager. So an edit shows even in a Secret, whose values the record lacks.
    """
    if not entry.fields:
        return False
    ours = fieldsets.applied_by(live, manager).get("f:data", {})
    has_lost_keys = any(f"f:{name}" not in ours for name in entry.secret_keys or [])
    is_edited = entry.fields != fields.fields_digest(live, manager, entry.ignored or [])
    return entry.uid != uid_of(live) or has_lost_keys or is_edited


def is_rescaled(entry: Entry, live: Object) -> bool:
    """Whether `replicas` is no longer what we applied."""
    applied = (entry.controller_managed or {}).get(_REPLICAS)
    is_ignored = any(keys == fields.REPLICAS[: len(keys)] for keys in fields.expanded(live, entry.ignored or []))
    return not is_ignored and applied not in (None, fields.controller_managed_digests(live).get(_REPLICAS))


def filled_keys(body: Object, ignored: Sequence[str]) -> list[str]:
    """The keys of a Secret whose values are ours to keep up."""
    if key_of(body).group_kind != SECRET:
        return []
    data = fields.without(body, fields.expanded(body, ignored)).get("data") or {}
    return sorted(name for name, value in data.items() if value)


def editor_of(live: Object, manager: str, body: Object | None = None) -> str:
    """Names the field manager that has changed the object, and the time.

    With the manifest `body`, only a manager counts that owns a field which differs from the manifest. The answer is
    UNKNOWN for a removed field or a deleted object, since Kubernetes does not note who did that.
    """
    others = [
        entry
        for entry in managers_of(live)
        if entry.get("manager") not in (manager, HELM_GUARD) and entry.get("subresource") != "status"
    ]
    if body is None:
        our_times = [entry.get("time", "") for entry in managers_of(live) if entry.get("manager") == manager]
        since = max(our_times, default="")
        later = [entry for entry in others if entry.get("time", since) >= since]
        suspects = [entry for entry in later if entry["manager"] != "kube-controller-manager"]
    else:
        places = [mismatch.keys for mismatch in apply_result.mismatches(body, live).values()]
        suspects = [
            entry for entry in others if any(fieldsets.owns(entry.get("fieldsV1") or {}, live, at) for at in places)
        ]
    if not suspects:
        return UNKNOWN
    last = max(suspects, key=lambda entry: entry.get("time", ""))
    return " at ".join(filter(None, (last["manager"], last.get("time"))))
