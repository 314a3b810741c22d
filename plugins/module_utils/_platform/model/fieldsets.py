# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads an object's managedFields, in which Kubernetes notes which field manager owns which field.

A field set is a tree in the format FieldsV1. Each step is "f:name" for a field, "k:{...}" for a list item with
these keys, "v:..." for a list item with this value, or "." for the presence of the parent itself.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

from ..._client.objects import Object, dig
from ..._readiness.paths import Keys
from .marks import managers_of


def field_set(live: Object, is_counted: Callable[[Object], bool]) -> Object:
    """The fields of all the managedFields entries that `is_counted` accepts."""
    merged: Object = {}
    for entry in filter(is_counted, managers_of(live)):
        merged = union(merged, entry.get("fieldsV1") or {})
    return merged


def applied_by(live: Object, manager: str) -> Object:
    """The field set of a manager's last server-side apply."""
    entries = (
        entry for entry in managers_of(live) if (entry.get("manager"), entry.get("operation")) == (manager, "Apply")
    )
    return next((entry.get("fieldsV1") or {} for entry in entries), {})


def union(one: Object, other: Object) -> Object:
    return {name: union(one.get(name, {}), other.get(name, {})) for name in {**one, **other}}


def applied_fields(live: Object, manager: str) -> list[str]:
    """The paths of the fields that a manager has applied, without our own marks. A list counts as one field."""

    def paths(fields: Object, path: str) -> Iterator[str]:
        named = {step[2:]: inner for step, inner in fields.items() if step.startswith("f:")}
        if path and not named:
            yield path
        for name, inner in sorted(named.items()):
            if not name.startswith("slipway.dev/"):
                yield from paths(inner, f"{path}.{name}" if path else name)

    entries = (entry for entry in managers_of(live) if entry.get("manager") == manager)
    return [path for entry in entries for path in paths(entry.get("fieldsV1") or {}, "")]


def replica_managers(live: Object) -> list[Object]:
    return [entry for entry in managers_of(live) if dig(entry, "fieldsV1", "f:spec", "f:replicas") is not None]


def difference(one: Object, other: Object) -> Object:
    """The fields of `one` that `other` lacks."""
    rest = {step: difference(inner, other[step]) if step in other else inner for step, inner in one.items()}
    return {step: inner for step, inner in rest.items() if inner or step not in other}


def entry_without(entry: Object, taken: Object) -> Object | None:
    """A managedFields entry without some fields. None if that takes its last one."""
    owned = entry.get("fieldsV1") or {}
    rest = difference(owned, taken)
    if rest == owned:
        return entry
    return {**entry, "fieldsV1": rest} if rest else None


def in_version(managers: list[Object], api_version: str) -> list[Object]:
    """managedFields with every entry in one API version. Entries that differed only in their version become one."""
    merged: dict[tuple[Any, ...], Object] = {}
    for entry in managers:
        identity = (entry.get("manager"), entry.get("operation"), entry.get("subresource"))
        owned = union(merged.get(identity, {}).get("fieldsV1", {}), entry.get("fieldsV1") or {})
        merged[identity] = {**entry, "apiVersion": api_version, "fieldsV1": owned}
    return list(merged.values())


def owned_values(value: Any, owned: Object, path: str) -> Iterator[tuple[str, Any]]:
    """Each field of a field set that is present, with its value."""
    for step, inner in sorted(owned.items()):
        key = None if step == "." else locate(value, step)
        if step == "." or (key is not None and not inner and step.startswith("k:")):
            yield f"{path}/{step}", None  # others may add to a map or a list item of which we own only the presence
        elif key is not None and inner:
            yield from owned_values(value[key], inner, f"{path}/{step}")
        elif key is not None:
            yield f"{path}/{step}", value[key]


def extracted(value: Any, owned: Object) -> Any:
    """The part of a value that is in a field set."""
    if not owned or not isinstance(value, (dict, list)):
        return value
    steps = {key: step for step in owned if step != "." and (key := locate(value, step)) is not None}
    if isinstance(value, dict):
        return {key: extracted(inner, owned[steps[key]]) for key, inner in value.items() if key in steps}
    items = []
    for index, step in sorted(steps.items()):
        keys = json.loads(step[2:]) if step.startswith("k:") else None
        part = extracted(value[int(index)], owned[step])
        items.append({**keys, **part} if keys else part)
    return items


def dropped(value: Any, old: Object, kept: Object, path: Keys = ()) -> Iterator[Keys]:
    """The places in `value` that are in the field set `old` but not in `kept`."""
    for step, inner in old.items():
        if step == "." or (key := locate(value, step)) is None:
            continue
        if step not in kept and (not inner or "." in inner):
            yield (*path, key)
        else:
            yield from dropped(value[key], inner, kept.get(step, {}), (*path, key))


def owns(owned: Object, value: Any, keys: Keys) -> bool:
    """Whether a field set has this place of `value`, or anything below it."""
    for key in keys:
        step = next((step for step in owned if step != "." and locate(value, step) == key), None)
        if step is None:
            return False
        owned, value = owned[step], value[key]
    return True


def locate(value: Any, step: str) -> str | int | None:
    """The key or index that one step of a field set names, if `value` has it."""
    style, _colon, argument = step.partition(":")
    if style == "f":
        return argument if isinstance(value, dict) and argument in value else None
    if not isinstance(value, list):
        return None
    wanted = json.loads(argument)
    if style == "k":
        matches = (all(dig(item, key) in (None, wanted[key]) for key in wanted) for item in value)
        return next((index for index, is_match in enumerate(matches) if is_match), None)
    if style == "v":
        return value.index(wanted) if wanted in value else None
    return int(wanted) if wanted < len(value) else None
