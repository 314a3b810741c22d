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
#: The size of each digest in bytes. With these, 10,000 writes take 280 kB of base64.
_SUBJECT_SIZE = 6
_UID_SIZE = 3
_BEFORE_SIZE = 3
_AFTER_SIZE = 8
#: One packed write. Its second field is the action.
_SIZES = (_SUBJECT_SIZE, 1, _UID_SIZE, _BEFORE_SIZE, _AFTER_SIZE)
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
    if change.operation:
        operation = change.operation.id
    elif change.action is Action.DELETE:
        operation = "delete"
    else:
        operation = "write"
    return hashlib.sha256(json.dumps([operation, change.key or change.component]).encode()).digest()[:_SUBJECT_SIZE]


def bind(change: Change, manager: str, key: bytes, unbound: Sequence[Keys]) -> Binding:
    """`unbound` has the places of the manifest that may differ in the run. Without `key`, so may a Secret's values."""
    is_secret = bool(change.key and change.key.group_kind == SECRET)
    hides_data = is_secret and not key
    uid = change.uid
    before = ANY
    after: Any = change.after and _blanked(change.after, unbound, hides_data)
    if isinstance(change, ObjectChange):
        desired = change.desired
        after = desired.digest
        if unbound or is_secret:  # that digest would bind too much, or lack the Secret's values
            manifest = fields.without(desired.body, fields.expanded(desired.body, desired.ignored))
            after = [_blanked(manifest, unbound, hides_data), desired.ignored]
        if live := change.before:
            uid = uid_of(live)
            names_only = not key and (is_secret or bool(unbound))
            before = _signed(key, _live_fields(change, live, manager, unbound, names_only), _BEFORE_SIZE)
    return Binding(
        change.action, _signed(key, uid, _UID_SIZE) if uid else ANY, before, _signed(key, after, _AFTER_SIZE)
    )


def _live_fields(
    change: ObjectChange, live: Object, manager: str, unbound: Sequence[Keys], names_only: bool
) -> list[Any]:
    """What is bound of the live object: our fields, and those that differ from the manifest."""
    differing = {fields.path_text(at): mismatch.found for at, mismatch in differences(change, unbound).items()}
    if names_only:
        return sorted(differing)
    return [fields.fields_digest(live, manager, change.desired.ignored), differing]


def _signed(key: bytes, value: Any, size: int) -> bytes:
    text = json.dumps(value, sort_keys=True, default=lambda absent: None)
    return hmac.digest(key, text.encode(), "sha256")[:size]


def planned_fields(change: ObjectChange, unbound: Sequence[Keys]) -> Object:
    """The manifest with null for each field that is ignored, unbound, or a controller's."""
    body, live = change.desired.body, change.existing
    theirs = [keys for keys in fields.controller_managed(body) if keys != fields.REPLICAS or scales_itself(live)]
    return _blanked(body, [*fields.expanded(body, change.desired.ignored), *theirs, *unbound], False)


def differences(change: ObjectChange, unbound: Sequence[Keys]) -> dict[Keys, apply_result.Mismatch]:
    return apply_result.mismatches(planned_fields(change, unbound), change.existing)


def _blanked(manifest: Object, unbound: Sequence[Keys], hides_data: bool) -> Object:
    secret = [("data", name) for name in manifest.get("data") or {}] if hides_data else []
    for keys in (*unbound, *secret):
        if _has(manifest, keys):
            manifest = fields.with_value(manifest, keys, None)
    return manifest


def _has(obj: Object, keys: Keys) -> bool:
    try:
        fields.value_at(obj, keys)
    except (KeyError, IndexError, TypeError):
        return False
    return True


def pack(bindings: Mapping[bytes, Binding]) -> str:
    rows = (
        subject + bytes([_ACTIONS.index(binding.action)]) + binding.uid + binding.before + binding.after
        for subject, binding in sorted(bindings.items())
    )
    return base64.b64encode(b"".join(rows)).decode()


def unpack(text: str) -> dict[bytes, Binding]:
    rows = struct.iter_unpack("".join(f"{size}s" for size in _SIZES), base64.b64decode(text))
    return {subject: Binding(_ACTIONS[action[0]], *digests) for subject, action, *digests in rows}
