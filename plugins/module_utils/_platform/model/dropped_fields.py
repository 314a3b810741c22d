# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The fields that have left a manifest, and that an apply leaves because another manager has them. It is pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ..._client.objects import Object, dig
from ..._readiness.paths import Keys
from . import apply_result, fields, fieldsets
from .marks import CREATED_BY, HELM_GUARD, managers_of

#: Others add their own keys to these maps, so each key is a field of its own.
_OPEN_MAPS = ("metadata", "labels", "annotations", "data", "binaryData", "spec")


class Dropped(NamedTuple):
    """A field that is still there."""

    #: Its place in the live object.
    keys: Keys
    #: It no longer has the value that we gave it.
    is_edited: bool
    manager: str


def dropped_fields(
    former: Object, body: Object, answer: Object, manager: str, copiers: Collection[str] = ()
) -> list[Dropped]:
    """`former` is our last manifest, and `answer` the object after the apply of `body`.

    A field that another applier wants, or that controllers may rewrite, has been handed over and is not listed.
    The `copiers` have only restored the object, and want none of its fields.
    """
    handed_over = fields.controller_managed(answer)
    others = [entry for entry in managers_of(answer) if entry.get("manager") not in (manager, HELM_GUARD)]
    found = []
    for keys, old in _missing(fields.content(former), body, answer, ()):
        owners = [entry for entry in others if fieldsets.owns(entry.get("fieldsV1") or {}, answer, keys)]
        is_wanted = any(
            (entry.get("operation") == "Apply" and entry["manager"] not in copiers) or entry.get("subresource")
            for entry in owners
        )
        if not owners or is_wanted or keys in handed_over:
            continue
        if keys[-1] == CREATED_BY or apply_result.is_allocated(answer, keys):
            continue
        now = fields.value_at(answer, keys)
        is_edited = bool(apply_result.mismatches({"metadata": {}, "value": old}, {"metadata": {}, "value": now}))
        found.append(Dropped(keys, is_edited, owners[-1]["manager"]))
    return found


def _missing(former: Any, body: Any, live: Any, at: Keys) -> Iterator[tuple[Keys, Any]]:
    """Each place of `live` that `former` has and `body` lacks, with its former value."""
    if isinstance(former, dict) and isinstance(live, dict) and isinstance(body, dict):
        for key in former:
            if key not in live:
                continue
            if body.get(key) is not None:
                yield from _missing(former[key], body[key], live[key], (*at, key))
            elif key in _OPEN_MAPS or _is_named(former[key]):
                yield from _missing(former[key], type(former[key])(), live[key], (*at, key))
            else:
                yield (*at, key), former[key]
    elif _is_named(former) and _is_named(live) and isinstance(body, list):
        old = {dig(item, "name"): item for item in former}
        new = {dig(item, "name"): item for item in body}
        for index, name in enumerate(dig(item, "name") for item in live):
            if name in old and name in new:
                yield from _missing(old[name], new[name], live[index], (*at, index))
            elif name in old:
                yield (*at, index), old[name]


def _is_named(value: Any) -> bool:
    """Whether this is a list whose items each have a name of their own."""
    names = [dig(item, "name") for item in value] if isinstance(value, list) else []
    return bool(names) and all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
