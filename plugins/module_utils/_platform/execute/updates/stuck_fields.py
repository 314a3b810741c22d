# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""After an update, compares the object with what a fresh create would give.

The server can keep the old value of a field, or refill a dropped one, as it does `serviceAccountName`.
"""

from __future__ import annotations

import secrets
from dataclasses import replace
from typing import Any, NamedTuple

from ...._client.errors import ApiError, Unavailable
from ...._client.objects import Object
from ...._readiness.paths import Keys
from ...._readiness.rules import is_built_in
from ...model import apply_result, fields
from ...model.fields import ABSENT
from ...plan.conflicts import faulty_fields, without_indexes
from .sender import Sender

_ASKING_SECONDS = 5.0


class Findings(NamedTuple):
    """How the server's answer differs from the manifest."""

    #: The places that kept their old value, each with the one that it should have, or ABSENT.
    stuck: dict[Keys, Any]
    #: The places that the server sets its own way, also in a new object.
    overruled: list[Keys]
    #: The places that may be stuck or overruled, because the server refused the dry run that would tell.
    unknown: list[Keys]


def examine(sender: Sender, before: Object, body: Object, answer: Object) -> Findings:
    """Sorts the places where the server's `answer` differs from the manifest. It asks only if a field looks stuck."""
    found = apply_result.mismatches(body, answer)
    earlier = apply_result.mismatches(body, before) if found else {}
    unchanged = {
        at: mismatch for at, mismatch in found.items() if at in earlier and earlier[at].found == mismatch.found
    }
    dropped = apply_result.left_over(before, answer, sender.run.manager)
    findings = Findings({}, [], [])
    new = _as_new(sender, body) if unchanged or dropped else None
    as_new = apply_result.mismatches(body, new) if new else {}
    for keys in dropped:
        if new and (value := fields.counterpart(answer, keys, new)) != fields.value_at(answer, keys):
            findings.stuck[keys] = value
        elif not new and apply_result.twins(answer, keys):
            findings.stuck[keys] = ABSENT
        elif not new:
            findings.unknown.append(keys)
    for at, mismatch in unchanged.items():
        if at in as_new and as_new[at].found == mismatch.found:
            findings.overruled.append(mismatch.keys)
        elif new or apply_result.twins(answer, mismatch.keys):
            findings.stuck[mismatch.keys] = fields.value_at(body, at)
        else:
            findings.unknown.append(mismatch.keys)
    return findings


def repaired(answer: Object, stuck: dict[Keys, Any], extras: list[Keys]) -> Object:
    """The object with each stuck field put right, and without the fields that the server would refill it from."""
    twins = [
        twin for keys in stuck for twin in apply_result.twins(answer, keys) if twin in extras and twin not in stuck
    ]
    for keys, value in stuck.items():
        if value is not ABSENT:
            answer = fields.with_value(answer, keys, value)
    return fields.without(answer, [*twins, *(keys for keys, value in stuck.items() if value is ABSENT)])


def held_by_the_server(sender: Sender, body: Object, error: ApiError) -> list[str]:
    """The refused fields that come from the old object: the manifest lacks them, and a fresh create is accepted."""
    if not is_built_in(sender.change.key.group) or "denied the request" in error.server_message:
        return []
    sent = {without_indexes(fields.path_text(keys)) for keys, _value in fields.leaves(body)}
    held = [path for path in dict.fromkeys(faulty_fields(error)) if path not in sent]
    return held if held and _as_new(sender, body) else []


def _as_new(sender: Sender, body: Object) -> Object | None:
    """What the manifest gives on its own, by a dry run under another name. None if the server will not say."""
    metadata = fields.content(body)["metadata"]
    name = f"{metadata['name'][:40].rstrip('.-')}-{secrets.token_hex(3)}"
    allocated = [keys for keys, _value in fields.leaves(body) if apply_result.is_allocated(body, keys)]
    other = fields.without({**body, "metadata": {**metadata, "name": name}}, allocated)
    try:
        return replace(sender, deadline=sender.deadline.within(_ASKING_SECONDS)).try_create(other)
    except (ApiError, Unavailable):
        return None
