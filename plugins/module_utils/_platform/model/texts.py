# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The texts in an object, with a Secret's values decoded, and replacing one text in all of them. It is pure."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import quote

from ..._client.objects import Object
from ..._readiness.paths import Keys
from ..._redaction import is_secret
from . import fields

#: A shorter text cannot be told from an ordinary word or number.
SHORTEST_REPLACEABLE = 4
#: A text of this length is replaced even where letters or digits touch it.
_UNMISTAKABLE = 12
#: A login for HTTP or a registry is a name and a password, encoded together.
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{14,400}={0,2}(?![A-Za-z0-9+/=])")


def values_in(obj: Object) -> Iterator[tuple[Keys, Any]]:
    """Each field with its value. A Secret's values are decoded, and stand under `data` however they were written."""
    if not is_secret(obj):
        yield from fields.leaves(obj)
        return
    yield from fields.leaves({key: value for key, value in obj.items() if key not in ("data", "stringData")})
    names = [name for part in ("data", "stringData") if isinstance(obj.get(part), dict) for name in obj[part]]
    yield from ((("data", name), value_at(obj, ("data", name))) for name in dict.fromkeys(names))


def value_at(obj: Object, keys: Keys, like: Object | None = None) -> Any:
    """None if it is absent. With `like`, the place is that object's, and list items are matched by name."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        if not (is_secret(obj) and keys[0] == "data"):
            value = fields.counterpart(like or obj, keys, obj)
            return None if value is fields.ABSENT else value
        if keys[1] in (obj.get("stringData") or {}):
            return obj["stringData"][keys[1]]
        return base64.b64decode(obj["data"][keys[1]]).decode(errors="surrogateescape")
    return None


def with_value(obj: Object, keys: Keys, value: Any) -> Object:
    if not (is_secret(obj) and keys[0] == "data"):
        return fields.with_value(obj, keys, value)
    if keys[1] in (obj.get("stringData") or {}):
        return fields.with_value(obj, ("stringData", keys[1]), value)
    return fields.with_value(obj, keys, _base64(value))


def replaced(obj: Object, replacements: Mapping[Any, Any], but_in: Collection[Keys] = ()) -> Object:
    """The object with each old value replaced, also where it is part of a longer text, escaped or plainly hashed."""
    if not replacements:
        return obj
    replace = replacer(replacements)
    for keys, value in list(values_in(obj)):
        if keys not in but_in and (new := replace(value)) != value:
            obj = with_value(obj, keys, new)
    return obj


def replacer(replacements: Mapping[Any, Any]) -> Callable[[Any], Any]:
    """A function that makes these replacements in one value."""
    spellings = {spell(str(old)): spell(str(new)) for old, new in replacements.items() for spell in _SPELLINGS[::-1]}
    patterns = (
        re.escape(old) if len(old) >= _UNMISTAKABLE else rf"(?<![A-Za-z0-9]){re.escape(old)}(?![A-Za-z0-9])"
        for old in sorted(spellings, key=len, reverse=True)
    )
    pattern = re.compile("|".join(patterns))

    def in_plain_text(text: str) -> str:
        return pattern.sub(lambda found: spellings[found[0]], text)

    def in_base64(found: re.Match[str]) -> str:
        plain = decoded(found[0])
        return _base64(new) if (new := in_plain_text(plain)) != plain else found[0]

    def replace(value: Any) -> Any:
        if isinstance(value, str):
            if not spellings:
                return value
            return plain if (plain := in_plain_text(value)) != value else _BASE64.sub(in_base64, value)
        is_number = isinstance(value, int) and not isinstance(value, bool)
        return replacements.get(value, value) if is_number else value

    return replace


def decoded(text: str) -> str:
    """Empty unless this is base64."""
    with suppress(ValueError):
        return base64.b64decode(text, validate=True).decode()
    return ""


def spellings_of(text: str) -> list[str]:
    return [spell(text) for spell in _SPELLINGS]


def places_of(obj: Object, value: Any) -> list[Keys]:
    """The fields in which `replaced` would find this value."""
    remove = replacer({value: ""})
    return [keys for keys, found in values_in(obj) if remove(found) != found]


def shared_start(one: str, other: str) -> str:
    return "".join(
        first for first, _second in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    )


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()


def _digest(algorithm: str, text: str) -> str:
    return hashlib.new(algorithm, text.encode(errors="surrogateescape"), usedforsecurity=False).hexdigest()


_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda text: quote(text, safe="", errors="surrogateescape"),
    lambda text: json.dumps(text)[1:-1],
    _base64,
    *(partial(_digest, algorithm) for algorithm in ("sha1", "sha256", "sha512")),
)


class Slot(NamedTuple):
    """Where a value stands in a longer text, told by the rest of its line. An empty Slot is the whole text."""

    before: str = ""
    after: str = ""
    #: Its position among the lines that have the same `before` and `after`, or None for the whole text.
    number: int | None = None
    #: Its position among the values that follow the same word, and how many of those there are.
    rank: int = 0
    among: int = 1

    @classmethod
    def of(cls, text: str, start: int, end: int) -> Slot:
        if (start, end) == (0, len(text.rstrip("\n"))):
            return cls()
        line_start, line_end = text.rfind("\n", 0, start) + 1, (text + "\n").index("\n", end)
        slot = cls(text[line_start:start], text[end:line_end], 0)
        starts = [found.start(1) for found in slot._after_its_word(text)]
        rank = sum(other < start for other in starts)
        return slot._replace(number=len(slot._lines(text[:line_start])), rank=rank, among=len(starts))

    def span_in(self, text: str) -> tuple[int, int] | None:
        """Where the value is in this text. If the rest of its line has changed, it is found by the word before it."""
        if self.number is None:
            return (0, len(text.rstrip("\n"))) if text else None
        if self.number < len(lines := self._lines(text)):
            return lines[self.number].span(1)
        found = self._after_its_word(text)
        return found[self.rank].span(1) if len(found) == self.among and self.rank < self.among else None

    def _after_its_word(self, text: str) -> list[re.Match[str]]:
        word = re.search(r"\w+\W+$", self.before)
        opening = rf"(?<!\w){re.escape(word[0])}" if word else f"^{re.escape(self.before)}"
        return list(re.finditer(f"{opening}(.+?){re.escape(self.after[0]) if self.after else '$'}", text, re.MULTILINE))

    def value_in(self, text: Any) -> Any:
        """None if it is not there."""
        if not isinstance(text, str):
            return text if self.number is None else None
        span = self.span_in(text)
        return text[span[0] : span[1]] if span else None

    def filled(self, text: Any, value: Any) -> Any:
        span = self.span_in(text) if isinstance(text, str) and isinstance(value, str) else None
        return text[: span[0]] + value + text[span[1] :] if span else value

    def _lines(self, text: str) -> list[re.Match[str]]:
        return list(re.finditer(rf"^{re.escape(self.before)}(.+){re.escape(self.after)}$", text, re.MULTILINE))
