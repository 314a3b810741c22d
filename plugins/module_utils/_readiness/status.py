# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Read fields and conditions from objects of any shape: a controller may write whatever its schema lets it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

Object = dict[str, Any]

UNREPORTED = "no controller has reported yet"
_MAX_QUOTE = 200
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,19}")


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def mapping(value: Any, *keys: str) -> Object:
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def mappings(value: Any, *keys: str) -> list[Object]:
    found = dig(value, *keys)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def number(value: Any, *keys: str) -> int | None:
    """A whole number, also one written as a string. Anything else, such as a hash, is None."""
    found = dig(value, *keys)
    if isinstance(found, (int, str)) and _WHOLE_NUMBER.fullmatch(str(found)):
        return int(found)
    return None


def count(obj: Object, field: str) -> int:
    """A counter in the status, where the API server leaves zeros out."""
    return number(obj, "status", field) or 0


def text(value: Any, *keys: str) -> str:
    """A scalar as one short printable line."""
    found = dig(value, *keys)
    if found is None or isinstance(found, (dict, list)):
        return ""
    line = " ".join(str(found).split())
    if len(line) > _MAX_QUOTE:
        line = line[: _MAX_QUOTE - 3] + "..."
    return line if line.isprintable() else "".join(filter(str.isprintable, line))


def group_of(obj: Object) -> str:
    return text(obj, "apiVersion").rpartition("/")[0]


def was_changed(obj: Object) -> bool:
    """Whether its spec has been changed since it was created."""
    return (number(obj, "metadata", "generation") or 1) > 1


def condition_status(value: Any) -> str:
    """True, "true" and "True" are the same status."""
    word = text(value)
    return word.capitalize() if word.lower() in ("true", "false", "unknown") else word


def staleness(obj: Object, observed: int | None, subject: str) -> str:
    """Why `subject` is not about the current spec; empty if it is, or if nothing says."""
    generation = number(obj, "metadata", "generation")
    if observed is None or generation is None or observed == generation:
        return ""
    return f"{subject} describes generation {observed}, but the object is at generation {generation}"


@dataclass(frozen=True)
class Condition:
    type: str
    status: str
    reason: str = ""
    message: str = ""
    stale: str = ""  # Why it is not about the current spec.

    @property
    def true(self) -> bool:
        return self.status == "True"

    @property
    def holds(self) -> bool:
        return self.true and not self.stale

    @property
    def brief(self) -> str:
        return f"{self.type}={self.status}" if self.status else self.type

    @property
    def detail(self) -> str:
        if self.stale:
            return self.stale
        why = ": ".join(dict.fromkeys(filter(None, (self.reason, self.message))))
        return f"{self.brief} ({why})" if why else self.brief


def conditions(obj: Object, holder: Object | None = None) -> dict[str, Condition]:
    """The conditions in `holder` (the status by default), by lower-case type.

    Some controllers append to the list as to a log, so the last of a type counts.
    """
    holder = mapping(obj, "status") if holder is None else holder
    entries = mappings(holder, "conditions") or [
        {"type": name, **(entry if isinstance(entry, dict) else {"status": entry})}
        for name, entry in mapping(holder, "conditions").items()
    ]
    found = (read_condition(obj, entry) for entry in entries)
    return {condition.type.lower(): condition for condition in found if condition.type}


def read_condition(obj: Object, entry: Object) -> Condition:
    name, status = text(entry, "type"), condition_status(entry.get("status"))
    stale = staleness(obj, number(entry, "observedGeneration"), f"{name}={status}")
    return Condition(name, status, text(entry, "reason"), text(entry, "message"), stale)


def holding(obj: Object, *types: str) -> Condition | None:
    """The first of these conditions that is True at the current generation."""
    found = conditions(obj)
    return next((found[name] for name in map(str.lower, types) if name in found and found[name].holds), None)
