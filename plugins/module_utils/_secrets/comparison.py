# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells which texts derive from a secret, by comparing a result with the one that stand-ins give. It is pure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from .._client.objects import Object, key_of
from .derived import WORD, Derived, place_of
from .places import Field, Path, Place, fields_in

_TOKEN = re.compile(r"[^\W_]+|.", re.DOTALL)
#: A kind, an object's name and a field's path. With an empty name it stands for all objects of the kind.
_Where = tuple[str, str, Path]


class ObjectComparison:
    """Two renderings of a chart that differ in nothing but its secret values."""

    def __init__(self, real: Sequence[Object], other: Sequence[Object]) -> None:
        self._names = {(key.kind, key.name) for key in map(key_of, real)}
        self._real, self._other = map(_lines_in, unlike(real, other))
        self._kinds = {kind for kind, _name, _path in self._real}

    def derived_in(self, bodies: Iterable[Object]) -> Iterator[Derived]:
        """What these objects have where the renderings differ. They may have other random values than either."""
        for body in (body for body in bodies if body["kind"] in self._kinds):
            key = key_of(body)
            name = key.name if (key.kind, key.name) in self._names else ""
            for field in shown_fields(body):
                real, other = (side.get((key.kind, name, field.path), []) for side in (self._real, self._other))
                if real == other:
                    continue
                pairs = dict(zip(real, other, strict=True)) if len(real) == len(other) else {}
                for line in set(field.text.split("\n")) - set(real).intersection(other):
                    if text := differing_words(line, pairs.get(line, "")):
                        yield Derived(place_of(field.path), text)


def unlike(one: Sequence[Object], other: Sequence[Object]) -> tuple[list[Object], list[Object]]:
    """Both without the objects that they share, such as large CRDs."""
    return [body for body in one if body not in other], [body for body in other if body not in one]


def shown_fields(body: Object) -> list[Field]:
    """The fields whose value decides whether they are masked."""
    return [field for field in fields_in(body) if field.place is Place.OTHER]


def words_in(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in WORD.findall(text)}


def is_written_out(text: str, words: set[str]) -> bool:
    """Whether it has only these words, which come from texts that derive from no secret."""
    return words.issuperset(WORD.findall(text) or [text])


def differing_words(line: str, other: str) -> str:
    """The line without the words with which both start and end. If the other only has more, that is the whole line."""
    own, others = _TOKEN.findall(line), _TOKEN.findall(other)
    start = _common_length(own, others)
    end = _common_length(own[start:][::-1], others[start:][::-1])
    return "".join(own[start : len(own) - end]).strip() or line.strip()


def _common_length(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _lines_in(bodies: Iterable[Object]) -> dict[_Where, list[str]]:
    lines: defaultdict[_Where, list[str]] = defaultdict(list)
    for body in bodies:
        key = key_of(body)
        for field in fields_in(body):
            for name in (key.name, ""):
                lines[key.kind, name, field.path] += field.text.split("\n")
    return lines
