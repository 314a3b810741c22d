# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What templates have derived from secrets, such as a slice or a hash, each with the place where it stands.

A derived text may be as ordinary as `admin` or `12`, so it counts only in fields of the name under which it was found.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .inline import Span
from .objects import MASK
from .places import ANY_ITEM, Path
from .search import SHORTEST

#: The place of a text that may turn up in any field.
ANYWHERE = "*"
WORD = re.compile(r"[^\W_]+")
_WITHOUT_SPACE = re.compile(r"\S+")
_PACKED = "derived\0"


class Derived(NamedTuple):
    place: str
    text: str

    def packed(self) -> str:
        """As one text, so that it goes wherever known secrets go: to a module, across a pause and into a revision."""
        return f"{_PACKED}{self.place}\0{self.text}"


def unpacked(secret: str) -> Derived | None:
    """None for an ordinary secret."""
    if not secret.startswith(_PACKED):
        return None
    place, _separator, text = secret.removeprefix(_PACKED).partition("\0")
    return Derived(place, text)


def place_of(path: Path) -> str:
    """A field's own name. It stays the same when the object around the field is moved, patched or cut down."""
    return next((name for name in reversed(path) if name not in (ANY_ITEM, "value")), ANYWHERE)


def has_suspect_word(text: str, suspects: set[str]) -> bool:
    """A short word also counts if it is the whole text."""
    return text in suspects or without_suspects(text, suspects) != text


def without_suspects(text: str, suspects: set[str]) -> str:
    """A short word stands anywhere by chance. Several count as one if only punctuation parts them, as in a password."""

    def masked(found: re.Match[str]) -> str:
        if sum(len(word) for word in WORD.findall(found[0]) if word in suspects) < SHORTEST:
            return found[0]
        return WORD.sub(lambda word: MASK if word[0] in suspects else word[0], found[0])

    return text if suspects.isdisjoint(WORD.findall(text)) else _WITHOUT_SPACE.sub(masked, text)


def spans_of(words: Iterable[str], text: str) -> Iterator[Span]:
    """Where a text has one of these, other than in the middle of a longer word."""
    for word in words:
        if word in text:
            before, after = (r"(?<![^\W_])" if word[0].isalnum() else ""), (r"(?![^\W_])" if word[-1].isalnum() else "")
            yield from (found.span() for found in re.finditer(f"{before}{re.escape(word)}{after}", text))
