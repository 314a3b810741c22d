# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds every key of a definition that the parser refuses, by taking one out after the other."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ...module_utils._errors import InputError
from ...module_utils._platform.model.definition import parse_platform
from ...module_utils._platform.model.mistakes import Mistake, Mistakes
from .entries import Entry
from .platform_file import Definition

_ENTRY = re.compile(r"<entry (\d+)>")


def parsable(definition: Definition, mistakes: Mistakes) -> Definition:
    """The definition without the keys and entries that are wrong. Each of those is noted as a mistake."""
    written, content = definition.entries, definition.content
    entries = dict(enumerate(written))
    # Another component may need one that had to be left out, which is no mistake of its own.
    has_lost_entries = any(mistake.key == "include" for mistake in mistakes.found)

    def place_of(found: re.Match[str]) -> str:
        return written[int(found[1])].origin or f"components[{found[1]}]"

    def refusal_with(number: int, keys: dict[str, Any]) -> str:
        return _refusal(content, {**entries, number: replace(entries[number], content=keys)})

    while refusal := _refusal(content, entries):
        message, found = _ENTRY.sub(place_of, refusal), _ENTRY.match(refusal)
        if not found:
            key = _faulty_key(content, refusal, lambda rest: _refusal(rest, entries))
            if key is None:
                break  # the parser will raise it
            mistakes.found.append(Mistake(message, key=key))
            content = _without(content, key)
            continue
        number = int(found[1])
        entry = entries[number]
        keys = entry.content if isinstance(entry.content, Mapping) else {}
        key = _faulty_key(keys, refusal, partial(refusal_with, number))
        if not (has_lost_entries and "needs the unknown component" in refusal):
            mistakes.found.append(Mistake(message, str(keys.get("name") or ""), key or "name", entry.origin))
        if key is None:
            del entries[number]
            has_lost_entries = True
        else:
            entries[number] = replace(entry, content=_without(keys, key))
    mistakes.origins |= {str(entry.content["name"]): entry.origin for entry in entries.values() if _is_named(entry)}
    components = [entry.content for entry in entries.values()]
    return replace(definition, content={**content, "components": components}, entries=list(entries.values()))


def _refusal(content: Mapping[str, Any], entries: Mapping[int, Entry]) -> str:
    """What the parser says, with a mark in the place of each entry's file and line. Empty if it accepts them."""
    components = [entry.content for entry in entries.values()]
    try:
        parse_platform({**content, "components": components}, [f"<entry {number}>" for number in entries])
    except InputError as error:
        return str(error)
    return ""


def _faulty_key(keys: Mapping[str, Any], refusal: str, refusal_with: Callable[[dict[str, Any]], str]) -> str | None:
    """The key that the refusal names, and without which the parser no longer says that."""
    found = ((re.search(rf"(?<![\w-]){re.escape(str(key))}(?![\w-])", refusal), key) for key in keys)
    named = sorted((match.start(), str(key)) for match, key in found if match and key not in ("name", "components"))
    return next((key for _start, key in named if refusal_with(_without(keys, key)) != refusal), None)


def _without(keys: Mapping[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in keys.items() if str(name) != key}


def _is_named(entry: Entry) -> bool:
    return isinstance(entry.content, Mapping) and "name" in entry.content
