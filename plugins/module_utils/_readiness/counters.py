# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Signals from the counters in a custom resource's status: as many must be ready as are wanted."""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import vocabulary
from .status import Object, count, mapping, number, text
from .verdict import Verdict, progressing, ready
from .vocabulary import words

_DEEPEST = 2
_QUALIFIERS = vocabulary.WANTED_WORDS | vocabulary.COUNTING_WORDS
_NOT_A_COUNT = vocabulary.NEGATIONS | vocabulary.WANTED_WORDS | {"min", "max"}
_FRACTION = re.compile(r"([0-9]{1,9})/([0-9]{1,9})")


def counter_signals(obj: Object) -> Iterator[Verdict]:
    yield from _replica_signals(obj)
    for field, total in vocabulary.UPDATED_COUNTERS:
        if (updated := number(obj, "status", field)) is not None and updated < count(obj, total):
            yield progressing(f"status.{field} is {updated} of {count(obj, total)}")
    for path, holder in _holders(mapping(obj, "status"), "status", _DEEPEST):
        for field, have, wanted in _pairs(holder, is_nested=path != "status"):
            if have < wanted:
                yield progressing(f"{path}.{field} is {have} of {wanted}")
            elif wanted:  # Zero of zero is a status that was only initialised.
                yield ready(f"{path}.{field} is {have} of {wanted}")


def _holders(holder: Object, path: str, depth: int) -> Iterator[tuple[str, Object]]:
    """The status and the maps in it, apart from those about the past."""
    yield path, holder
    if not depth:
        return
    for name in sorted(holder, key=str):
        if isinstance(holder[name], dict) and not vocabulary.NOT_THE_PRESENT.intersection(words(str(name))):
            yield from _holders(holder[name], f"{path}.{text(name)}", depth - 1)


def _pairs(holder: Object, is_nested: bool) -> Iterator[tuple[str, int, int]]:
    """Each counter of what is ready, with its value and the number that is wanted."""
    named = {text(name): (set(words(str(name))), name) for name in holder}
    numbers = {
        field: (parts, found) for field, (parts, name) in named.items() if (found := number(holder, name)) is not None
    }
    wishes = [found for parts, found in numbers.values() if parts & vocabulary.WANTED_WORDS]
    for field, (parts, name) in sorted(named.items()):
        if parts & {"ready", "replicas"} and (fraction := _FRACTION.fullmatch(text(holder, name))):
            yield field, int(fraction[1]), int(fraction[2])
        is_counter = field in numbers and parts & vocabulary.READY_WORDS and not parts & _NOT_A_COUNT
        if not is_counter or ("replicas" in parts and not is_nested):
            continue
        noun = parts - vocabulary.READY_WORDS - vocabulary.COUNTING_WORDS
        same = [found for other, found in numbers.values() if noun and other - _QUALIFIERS == noun]
        if wanted := same or (wishes if len(wishes) == 1 and not noun else []):
            yield field, numbers[field][1], max(wanted)


def _replica_signals(obj: Object) -> Iterator[Verdict]:
    total = number(obj, "status", "replicas")
    asked = number(obj, "spec", "replicas")
    wanted = total if asked is None else asked
    counters = [field for field in vocabulary.READY_COUNTERS if number(obj, "status", field) is not None]
    if wanted is None or not counters:
        return
    for field in (*counters, "updatedReplicas"):
        have = number(obj, "status", field)
        if have is not None and have < wanted:
            yield progressing(f"status.{field} is {have} of {wanted}")
    have = min(count(obj, field) for field in counters)
    if have < (total or 0):
        yield progressing(f"{have}/{total} replicas ready")
    elif wanted or asked == 0:  # Zero of zero, unasked, is a status that was only initialised.
        yield ready(f"{have}/{wanted} replicas ready")
