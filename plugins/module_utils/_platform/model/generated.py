# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Parses the key `generated`, which lists the random values that a platform makes once and then keeps."""

from __future__ import annotations

import re
import string
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._errors import InputError
from ..._values import require_mapping

GENERATED_KEYS = ("length", "characters")
_ALPHABETS = ("ascii_letters", "ascii_lowercase", "ascii_uppercase", "digits", "hexdigits", "punctuation")
#: A shorter value could not be told from ordinary words, and so could not be masked.
_SHORTEST, _USUAL, _LONGEST = 8, 32, 4096
_SECRET_KEY = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")


@dataclass(frozen=True)
class Generated:
    """How one entry of `generated` is made."""

    length: int
    characters: str


def parse_generated(given: Any, where: str) -> dict[str, Generated]:
    if not isinstance(given or {}, Mapping):
        raise InputError(f"{where}: expected a mapping from each value's name to its `length` and `characters`")
    return {str(name): _generated(str(name), entry, f"{where}.{name}") for name, entry in (given or {}).items()}


def _generated(name: str, entry: Any, where: str) -> Generated:
    if not _SECRET_KEY.fullmatch(name):
        raise InputError(f"{where}: the name must be made of letters, digits, '-', '_' and '.'")
    values = require_mapping({} if entry is None else entry, GENERATED_KEYS, where)
    length = str(values.get("length", _USUAL))
    if not (length.isdecimal() and _SHORTEST <= int(length) <= _LONGEST):
        raise InputError(f"{where}: `length` must be a whole number from {_SHORTEST} to {_LONGEST}, not '{length}'")
    given = values.get("characters", "ascii_letters,digits")
    parts = given if isinstance(given, list) else [given]
    if not all(isinstance(part, str) for part in parts):
        raise InputError(f"{where}: `characters` must be text, or a list of texts; put digits in quotes")
    characters = "".join(sorted({character for part in parts for character in _alphabet(part)}))
    if len(characters) < 2 or not characters.isprintable() or " " in characters:
        raise InputError(f"{where}: `characters` must give at least two characters, and no space")
    return Generated(int(length), characters)


def _alphabet(text: str) -> str:
    """The characters that a text stands for.

    As in Ansible's lookup `password`, it may list the names of alphabets and single characters, with commas between.
    """
    parts = [part.strip() for part in text.split(",")]
    if not set(parts) & set(_ALPHABETS):
        return text
    return "".join(getattr(string, part) if part in _ALPHABETS else part for part in parts)
