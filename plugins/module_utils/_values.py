# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Options as people type them: durations, booleans and lists, which an AWX survey sends as text."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ._errors import InputError

_UNITS = {"h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|h|m|s)\s*"
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}


def parse_duration(value: Any, where: str) -> float:
    """Seconds from 90, "90", "90s", "10m" or "1h30m"."""
    text = str(value).strip()
    if re.fullmatch(f"(?:{_PART})+", text):
        return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, text))
    try:
        seconds = float(text)
    except ValueError:
        seconds = -1
    if not 0 <= seconds < math.inf:
        raise InputError(f'{where}: {text!r} is not a duration; write seconds, or "90s", "10m", "1h30m"')
    return seconds


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest}s" if rest else f"{minutes}m"


def parse_boolean(value: Any, where: str) -> bool:
    answer = _BOOLEANS.get(str(value).strip().lower())
    if answer is None:
        raise InputError(f"{where}: {value!r} is neither true nor false")
    return answer


def parse_names(value: Any, where: str) -> list[str]:
    """A list of names from a list, or from text such as "a, b", "[a, b]" or one name a line."""
    if value is None:
        return []
    if isinstance(value, (str, int)):
        value = re.split(r"[,\n]", str(value).strip().removeprefix("[").removesuffix("]"))
    if not isinstance(value, (list, tuple)) or not all(isinstance(item, (str, int)) for item in value):
        raise InputError(f"{where}: expected a list of names")
    names = (str(item).strip().removeprefix("- ").strip("\"' ") for item in value)
    return list(dict.fromkeys(name for name in names if name))


def nearest(word: Any, known: Iterable[str]) -> str | None:
    """The known word that this one most resembles, if any is close."""
    choices = {choice.lower(): choice for choice in sorted(known)}
    return next((choices[match] for match in difflib.get_close_matches(str(word).lower(), choices, n=1)), None)


def suggestion(word: Any, known: Iterable[str]) -> str:
    """The tail of an error about an unknown word: its nearest match, or else the choices."""
    choices = {choice.lower(): choice for choice in sorted(known)}
    if match := nearest(word, choices.values()):
        return f"; did you mean '{match}'?"
    return f"; known: {', '.join(choices.values())}" if 0 < len(choices) <= 30 else ""


def require_mapping(value: Any, known: Iterable[str], where: str) -> dict[str, Any]:
    """The entries that are set, of a mapping that may hold only the known keys."""
    if not isinstance(value, Mapping):
        raise InputError(f"{where}: expected a mapping, not {'nothing' if value is None else type(value).__name__}")
    allowed = set(known)
    for key in value:
        if key not in allowed:
            raise InputError(f"{where}: unknown key '{key}'{suggestion(key, allowed)}")
    return {key: entry for key, entry in value.items() if entry is not None}


def shorten(items: Iterable[str], most: int = 10, separator: str = ", ") -> str:
    listed = list(items)
    rest = f"{separator}and {len(listed) - most} more" if len(listed) > most else ""
    return separator.join(listed[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def printable(text: str, keeping: str = "") -> str:
    """Text from outside must not move a terminal's cursor, or start a line of its own. `keeping` may stay."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() or character in keeping else repr(character)[1:-1] for character in text
    )
