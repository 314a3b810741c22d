# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What ties an approval to one write: the object's UID, its fields before, and its manifest. It is pure."""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..._client.objects import Object, uid_of
from ..._readiness.paths import Keys
from ..model import apply_result, fields
from ..model.kinds import SECRET
from ..plan.autoscalers import scales_itself
from ..plan.change import Action, Change, ObjectChange

_ACTIONS = (Action.CREATE, Action.UPDATE, Action.REPLACE, Action.DELETE, Action.RUN, Action.NONE)
#: In bytes: the subject, the action, the UID, the fields before, and the manifest. 10,000 writes take 280 kB of base64.
_SIZES = (6, 1, 3, 3, 8)
#: In the place of a digest, this matches anything.
ANY = bytes(3)


class Binding(NamedTuple):
    """One planned write, as short digests."""

    action: Action
    uid: bytes
    before: bytes
    after: bytes


def subject_of(change: Change) -> bytes:
    """What a change is about. Creating, updating and replacing an object have the same subject."""
    operation = change.operation.id if change.operation else "delete" if change.action is Action.DELETE else "write"
    return hashlib.sha256(json.dumps([operation, change.key or change.component]).encode()).digest()[: _SIZES[0]]


def bind(change: Change, manager: str, key: bytes, unbound: Sequence[Keys]) -> Binding:
    """`unbound` has the places of the manifest that may differ in the run. Without `key`, so may a Secret's values."""

    def signed(value: Any, size: int) -> bytes:
        return hmac.digest(key, json.dumps(value, sort_keys=True, default=lambda absent: None).encode(), "sha256")[
            :size
        ]

    is_secret = bool(change.key and change.key.group_kind == SECRET)
    uid, before, manifest = change.uid, ANY, change.after
    after: Any = manifest and _blanked(manifest, unbound, is_secret and not key)
    if isinstance(change, ObjectChange):
        desired, live = change.desired, change.before
        manifest = fields.without(desired.body, fields.expanded(desired.body, desired.ignored))
        after = [_blanked(manifest, unbound, is_secret and not key), desired.ignored]
        after = after if unbound or is_secret else desired.digest
        if live:
            differing = {fields.path_text(at): it.found for at, it in differences(change, unbound).items()}
            ours = fields.fields_digest(live, manager, desired.ignored)
            is_private = not key and (is_secret or unbound)
            found = sorted(differing) if is_private else [ours, differing]
            uid, before = uid_of(live), signed(found, _SIZES[3])
    return Binding(change.action, signed(uid, _SIZES[2]) if uid else ANY, before, signed(after, _SIZES[4]))


def planned_fields(change: ObjectChange, unbound: Sequence[Keys]) -> Object:
    """The manifest with null for each field that is ignored, unbound, or a controller's."""
    body, live = change.desired.body, change.existing
    theirs = [it for it in fields.controller_managed(body) if it != fields.REPLICAS or scales_itself(live)]
    return _blanked(body, [*fields.expanded(body, change.desired.ignored), *theirs, *unbound], False)


def differences(change: ObjectChange, unbound: Sequence[Keys]) -> dict[Keys, apply_result.Mismatch]:
    return apply_result.mismatches(planned_fields(change, unbound), change.existing)


def _blanked(manifest: Object, unbound: Sequence[Keys], hides_data: bool) -> Object:
    secret = [("data", name) for name in manifest.get("data") or {}] if hides_data else []
    for keys in (*unbound, *secret):
        manifest = fields.with_value(manifest, keys, None) if _has(manifest, keys) else manifest
    return manifest


def _has(obj: Object, keys: Keys) -> bool:
    try:
        fields.value_at(obj, keys)
    except (KeyError, IndexError, TypeError):
        return False
    return True


def pack(bindings: Mapping[bytes, Binding]) -> str:
    rows = (
        subject + bytes([_ACTIONS.index(it.action)]) + it.uid + it.before + it.after
        for subject, it in sorted(bindings.items())
    )
    return base64.b64encode(b"".join(rows)).decode()


def unpack(text: str) -> dict[bytes, Binding]:
    rows = struct.iter_unpack("".join(f"{size}s" for size in _SIZES), base64.b64decode(text))
    return {subject: Binding(_ACTIONS[action[0]], *digests) for subject, action, *digests in rows}
