# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a server-side apply would make of an object, worked out here from its managedFields. It is pure.

This is for when the server cannot be asked, or refuses the result. It knows neither defaults nor validation.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ..._client.objects import Object
from ..._client.quantities import quantity
from ..._readiness.paths import Keys
from .fields import ABSENT
from .fieldsets import field_set, locate

# A value that is replaced whole shows no owner for these, but the server would put them back.
_DEFAULTED = {"apiGroup", "apiVersion", "creationTimestamp", "defaultMode", "divisor", "kind", "protocol", "scope"}
_DEFAULTED |= {"status", "volumeMode"}


class Merged(NamedTuple):
    """An object after an apply."""

    obj: Object
    #: The places that the manifest does not have: defaults, and the fields of others.
    extras: list[Keys]


def merge(live: Object, body: Object, manager: str) -> Merged:
    ours = field_set(live, lambda entry: entry.get("manager") == manager and not entry.get("subresource"))
    theirs = field_set(live, lambda entry: entry.get("manager") != manager)
    extras: list[Keys] = []
    merged = _merged_map(live, body, ours, theirs, (), extras)
    return Merged(merged, [keys for keys in extras if keys[0] not in ("metadata", "status")])


def _merged(live: Any, wanted: Any, ours: Object | None, theirs: Object | None, at: Keys, extras: list[Keys]) -> Any:
    """`ours` and `theirs` are the field sets at this place, or None where it is not in one."""
    steps = [step for step in {**(ours or {}), **(theirs or {})} if step != "."]
    is_atomic = not steps and {} in (ours, theirs)
    if isinstance(live, dict) and isinstance(wanted, dict) and not (is_atomic and wanted):
        return _merged_map(live, wanted, ours or {}, theirs or {}, at, extras)
    if isinstance(live, list) and isinstance(wanted, list) and steps:
        return _merged_list(live, wanted, ours or {}, theirs or {}, at, extras)
    is_quantity = live != wanted and at[-2:-1] in (("limits",), ("requests",), ("hard",)) and quantity(live) is not None
    is_same = quantity(live) == quantity(wanted) if is_quantity else _only_adds_defaults(live, wanted)
    return live if is_same else wanted


def _merged_map(live: Object, wanted: Object, ours: Object, theirs: Object, at: Keys, extras: list[Keys]) -> Object:
    # The server has left out an empty value that we sent before, and would again.
    result = {key: value for key, value in wanted.items() if value or key in live or f"f:{key}" not in ours}
    for key, value in live.items():
        owners = ours.get(f"f:{key}"), theirs.get(f"f:{key}")
        if key in wanted:
            result[key] = _merged(value, wanted[key], *owners, (*at, key), extras)
        elif (rest := _released(value, *owners)) is not ABSENT:
            result[key] = rest
            extras.append((*at, key))
    return result


def _merged_list(
    live: list[Any], wanted: list[Any], ours: Object, theirs: Object, at: Keys, extras: list[Keys]
) -> list[Any]:
    """Our items take the places of the old ones in their own order. The items of others stay where they are."""
    steps = {locate(live, step): step for step in {**theirs, **ours} if step != "."}
    names = next((list(json.loads(step[2:])) for step in steps.values() if step.startswith("k:")), [])
    positions = {_identity(item, names): index for index, item in enumerate(live)}
    waiting = [(item, positions.get(_identity(item, names))) for item in wanted]
    matched = {index for _item, index in waiting}
    result: list[Any] = []

    def owners(index: int) -> tuple[Object | None, Object | None]:
        return ours.get(steps.get(index, "")), theirs.get(steps.get(index, ""))

    for position, value in enumerate(live):
        if position not in matched and (rest := _released(value, *owners(position), names)) is not ABSENT:
            extras.append((*at, len(result)))
            result.append(rest)
        while position in matched and waiting:
            item, index = waiting.pop(0)
            if index is None:
                result.append(item)
                continue
            result.append(_merged(live[index], item, *owners(index), (*at, len(result)), extras))
            break
    return result + [item for item, _index in waiting]


def _identity(item: Any, names: list[str]) -> str:
    keys = [{"protocol": "TCP", **item}.get(name) for name in names] if names and isinstance(item, dict) else item
    return json.dumps(keys, sort_keys=True)


def _released(value: Any, ours: Object | None, theirs: Object | None, names: list[str] | None = None) -> Any:
    """What is left of a value that we no longer send. `names` are the keys of a list item."""
    if ours is None or (theirs is not None and not ours):
        return value
    if theirs is None and (not ours or "." in ours or isinstance(value, list)):
        return ABSENT
    rest: Any = value
    if isinstance(value, dict):
        rest = _merged_map(
            value, {name: value[name] for name in names or [] if name in value}, ours, theirs or {}, (), []
        )
    elif isinstance(value, list):
        rest = _merged_list(value, [], ours, theirs or {}, (), [])
    return rest or ABSENT


def _only_adds_defaults(live: Any, wanted: Any) -> bool:
    if isinstance(live, dict) and isinstance(wanted, dict):
        is_same = all(key in live and _only_adds_defaults(live[key], wanted[key]) for key in wanted)
        return is_same and live.keys() - wanted.keys() <= _DEFAULTED
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return all(map(_only_adds_defaults, live, wanted))
    return bool(live == wanted)
