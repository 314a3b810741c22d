# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The places at which two trees of maps and lists differ. It is pure.

A rule says how the parts of two values are matched with each other. Values that it does not match differ as a whole.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .fields import ABSENT


class Named(NamedTuple):
    """The step to the item of a list that has this `name`."""

    name: str


#: The way to a place. Each step is the key of a map, the index of a list item, or a Named.
Steps = tuple[Any, ...]
#: The parts of the old and of the new value, each by its step. Parts with the same step are compared.
Parts = tuple[Mapping[Any, Any], Mapping[Any, Any]]
#: Gets two values that differ, and their place. Returns their parts, or None if they differ as a whole.
Rule = Callable[[Any, Any, Steps], "Parts | None"]


class Difference(NamedTuple):
    """One place that differs. A tree that lacks the place has ABSENT."""

    steps: Steps
    old: Any
    new: Any


def differences(old: Any, new: Any, rule: Rule, at: Steps = ()) -> Iterator[Difference]:
    """In the order of the old tree. In each map or list, what only the new tree has comes last."""
    if old == new:
        return
    parts = rule(old, new, at)
    if parts is None:
        yield Difference(at, old, new)
        return
    old_parts, new_parts = parts
    for step in {**old_parts, **new_parts}:
        yield from differences(old_parts.get(step, ABSENT), new_parts.get(step, ABSENT), rule, (*at, step))


def by_position(old: Any, new: Any, at: Steps) -> Parts | None:
    """Matches list items by their index."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old, new
    if isinstance(old, list) and isinstance(new, list):
        return dict(enumerate(old)), dict(enumerate(new))
    return None


def by_position_in_same_shape(old: Any, new: Any, at: Steps) -> Parts | None:
    """Like `by_position`, but a map with other keys, or a list of another length, differs as a whole."""
    parts = by_position(old, new, at)
    return parts if parts and parts[0].keys() == parts[1].keys() else None


def by_name(old: Any, new: Any, at: Steps) -> Parts | None:
    """Matches list items by their `name`. A list differs as a whole if its items have none, or were reordered."""
    old_parts, new_parts = _named_parts(old), _named_parts(new)
    if old_parts is None or new_parts is None:
        return None
    old_order = [step for step in old_parts if step in new_parts]
    new_order = [step for step in new_parts if step in old_parts]
    if isinstance(old, list) and old_order != new_order:
        return None
    return old_parts, new_parts


def _named_parts(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, dict):
        return value
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        return None
    names = [str(item.get("name", "")) for item in value]
    if names == [""]:  # a single item needs no name
        return {0: value[0]}
    if all(names) and len(set(names)) == len(names):
        return {Named(name): item for name, item in zip(names, value, strict=True)}
    return None
