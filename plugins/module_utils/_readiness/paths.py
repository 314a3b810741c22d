# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Paths into an object, as users write them: dotted names and the common part of kubectl's JSONPath."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import Any

from .._errors import InputError


class Marker(Enum):
    MISSING = "missing"
    EVERY = "*"


MISSING = Marker.MISSING
EVERY = Marker.EVERY


@dataclass(frozen=True)
class Match:
    """Selects the items of a list by one of their fields."""

    path: tuple[Step, ...]
    value: str
    negated: bool = False


Step = str | int | Marker | Match  # pylint: disable=unsupported-binary-operation
Keys = tuple[str | int, ...]  # pylint: disable=unsupported-binary-operation

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NAME = re.compile(r"""(?:[^.\[\]\\{}()"'=\s]|\\.)+""")
_BRACKET = re.compile(rf"""\[((?:{_QUOTED}|[^\[\]"'])*)\]""")
_COMPARISON = re.compile(rf"""([^=!<>]+)(==|!=|=)\s*({_QUOTED}|[^=&|"']+)""")
_INDEX = re.compile(r"-?[0-9]{1,9}")


def parse_path(text: str) -> tuple[Step, ...]:
    if not isinstance(text, str):
        raise InputError(f"a path must be text such as status.phase, not {type(text).__name__}")
    return _parse(str(text))


def lookup(obj: Any, path_text: str) -> Any:
    """The value at a path, or MISSING. A path with `[*]`, or with several matches, gives a list."""
    values = [value for keys, value in find(obj, path_text)]
    if not values:
        return MISSING
    return values if len(values) > 1 or EVERY in parse_path(path_text) else values[0]


def expand(obj: Any, path_text: str) -> list[Keys]:
    """The concrete keys of everything that a path matches, in document order. Indexes are never negative."""
    return [keys for keys, value in find(obj, path_text)]


def find(obj: Any, path_text: str) -> list[tuple[Keys, Any]]:
    return _walk(obj, parse_path(path_text))


def same(actual: Any, wanted: Any) -> bool:
    """Equality that forgives YAML and Jinja their types: 3 is "3", and true is "True"."""
    pair = (actual, wanted)
    if any(value is None or isinstance(value, (dict, list)) for value in pair):
        return bool(actual == wanted)
    if str(actual).lower() in ("true", "false"):
        return str(actual).lower() == str(wanted).lower()
    if any(isinstance(value, float) for value in pair):
        try:
            return float(str(actual)) == float(str(wanted))
        except ValueError:
            return False
    return str(actual) == str(wanted)


@lru_cache(maxsize=256)
def _parse(text: str) -> tuple[Step, ...]:
    body = text.strip()
    if body.startswith("{") and body.endswith("}"):
        body = body[1:-1].strip()
    if body.startswith(("$.", "$[")):
        body = body[1:]
    try:
        return tuple(_steps(body))
    except ValueError as error:
        raise InputError(
            f"bad path {text!r}: {error}. Paths look like status.phase, spec.ports[0].port, "
            'metadata.labels["a.b/c"] or status.conditions[type=Ready].status'
        ) from None


def _steps(body: str) -> Iterator[Step]:
    if not body:
        raise ValueError("it is empty")
    position = 0
    while position < len(body):
        dotted = body[position] == "."
        start = position + 1 if dotted else position
        if found := _BRACKET.match(body, start):
            yield _bracket_step(found[1].strip())
        elif (dotted or position == 0) and (found := _NAME.match(body, start)):
            yield EVERY if found[0] == "*" else _unescape(found[0])
        else:
            raise ValueError(f"cannot read {body[position:]!r}")
        position = found.end()


def _bracket_step(inside: str) -> Step:
    if inside == "*":
        return EVERY
    if _INDEX.fullmatch(inside):
        return int(inside)
    if re.fullmatch(_QUOTED, inside):
        return _unescape(inside[1:-1])
    wrapped = inside.startswith("?(") and inside.endswith(")")
    comparison = _COMPARISON.fullmatch(inside[2:-1].strip() if wrapped else inside)
    if not comparison:
        raise ValueError(f"[{inside}] is not an index, a quoted key, * or one comparison")
    field, operator, value = comparison.groups()
    value = _unescape(value[1:-1]) if value[0] in "\"'" else value.strip()
    return Match(tuple(_steps(field.strip().removeprefix("@"))), value, negated=operator == "!=")


def _unescape(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", name)


def _walk(obj: Any, steps: tuple[Step, ...]) -> list[tuple[Keys, Any]]:
    found: list[tuple[Keys, Any]] = [((), obj)]
    for step in steps:
        found = [((*keys, key), value[key]) for keys, value in found for key in _select(value, step)]
    return found


def _select(value: Any, step: Step) -> list[str | int]:
    if isinstance(value, dict):
        if step is EVERY:
            return list(value)
        return [str(step)] if isinstance(step, (str, int)) and str(step) in value else []
    return _select_items(value, step) if isinstance(value, list) else []


def _select_items(value: list[Any], step: Step) -> list[str | int]:
    if isinstance(step, Match):
        return [index for index, item in enumerate(value) if _matches(item, step)]
    if isinstance(step, Marker):
        return list(range(len(value)))
    # Jinja users write ports.0.port.
    if _INDEX.fullmatch(str(step)) and -len(value) <= int(step) < len(value):
        return [int(step) % len(value)]
    return []


def _matches(item: Any, match: Match) -> bool:
    results = [same(value, match.value) for _keys, value in _walk(item, match.path)]
    return not all(results) if match.negated else any(results)
