# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finding metric samples in one line of a log."""

from __future__ import annotations

import functools
import json
import math
import re
from datetime import datetime
from typing import Any, NamedTuple

from ....module_utils._readiness.numbers import finite_number, parse_number
from .wanted import Wanted, compile_filter

_NOT_FINITE = r"(?:[\w.]{1,32}\()?[+-]?(?i:nan|infinity|inf)\b"  # also as in tensor(nan)
# Katib's `name=value`, widened so that `val/loss` is a name of its own and `5.e-3` is read whole. The value is
# optional, so that `loss=tensor(0.3)` is noticed and reported as skipped.
DEFAULT_FILTER = (
    r"([\w|-]+(?:[./@][\w|-]+)*)\s*=\s*"
    rf"([+-]?(?:\d+\.[Ee][+-]?\d+|(?:\d+(?:\.\d+)?|\.\d+)(?:[Ee][+-]?\d+)?)|{_NOT_FINITE})?"
)
_NOT_FINITE_VALUE = re.compile(_NOT_FINITE, re.ASCII)
# What follows a name in `loss: nan` or `metricName: loss, metricValue: nan`.
_NOT_FINITE_NEXT = rb"[^\w./@-]\W{0,8}(?:\w{1,32}[\"']?\s?[:=]\W{0,4})?" + _NOT_FINITE.encode()
# What carries a number on: more digits, a separator between digits, an exponent, or the digits of 0x1F.
_SEPARATOR = "(?:[.,_':]|\u00a0|\u2009|\u202f|\u2019)"
_REST_OF_NUMBER = re.compile(rf"(?:{_SEPARATOR}?\d+|\.?[Ee][+-]?\d+|(?<=0)[Xx][\dA-Fa-f]+)+".encode())
_NEXT_NAME = re.compile(rb",[\w./@-]+\s*=")
_BROKEN_NUMBER = re.compile(rf"[+-]?\.?\d(?:{_SEPARATOR}|[\dEe+-])*|[+-]?0[Xx][\dA-Fa-f]+", re.ASCII)
_LONGEST_NUMBER = 40
_PREFIX = re.compile(rb".*[./@]")
_LONGEST_NAME = 100
_COLOUR = re.compile(rb"\x1b\[[0-9;?]{0,64}[A-Za-z]")
_TIME = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,30}))?(Z|[+-]\d\d:\d\d)(?: |\Z)")
NANOSECONDS = 10**9
_Found = tuple[list[tuple[str, str]], int, dict[str, str]]  # the samples, time and similar names of a Line


class Line(NamedTuple):
    """`time` is the line's own, in nanoseconds, or 0. `unmatched` are names that stand in it without a sample.

    `similar` has, for such a name, the longer one that has a sample: `train/loss` for `loss`.
    """

    samples: list[tuple[str, str]]
    time: int
    unmatched: list[str]
    similar: dict[str, str]


def is_not_finite(value: str) -> bool:
    number = parse_number(value)
    return _NOT_FINITE_VALUE.fullmatch(value.rstrip(").,")) is not None if number is None else not math.isfinite(number)


def is_broken_number(value: str) -> bool:
    """Whether it is meant as a number, but cannot be read as one. `1,200` may be 1200, or 1.2."""
    return parse_number(value) is None and bool(_BROKEN_NUMBER.fullmatch(value))


def without_colour(line: bytes) -> bytes:
    return _COLOUR.sub(b"", line) if b"\x1b" in line else line


def split_time(line: bytes) -> tuple[int | None, bytes]:
    """A leading RFC 3339 time in nanoseconds, and the rest."""
    match = _TIME.match(line)
    seconds = _seconds(match[1], match[3]) if match else None
    if match is None or seconds is None:
        return None, line
    return seconds * NANOSECONDS + int((match[2] or b"")[:9].ljust(9, b"0")), line[match.end() :]


@functools.lru_cache(maxsize=256)
def _seconds(moment: bytes, zone: bytes) -> int | None:
    try:
        return int(datetime.fromisoformat((moment + zone.replace(b"Z", b"+00:00")).decode()).timestamp())
    except ValueError:
        return None


class Scanner:
    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        names = (*wanted.names, *(rule.name for rule in wanted.rules))
        self._names = {name.encode(errors="replace"): name for name in names}
        self._filters = [compile_filter(pattern) for pattern in wanted.filters or (DEFAULT_FILTER,)]
        self._json = wanted.json_lines

    def scan(self, line: bytes) -> Line | None:
        """None for a line that has nothing to do with the wanted metrics."""
        line = without_colour(line)
        mentioned = [name for encoded, name in self._names.items() if encoded in line]
        if not mentioned and not (self._json and b"\\" in line):  # JSON may escape a name
            return None
        if self._json:
            samples, time, similar = self._from_json(line, mentioned)
        else:
            samples, time, similar = self._from_text(line, mentioned)
        found = {sample[0] for sample in samples}
        return Line(samples, time, [name for name in mentioned if name not in found], similar)

    def _from_text(self, line: bytes, mentioned: list[str]) -> _Found:
        samples, similar, ends = [], {}, dict.fromkeys(mentioned, 0)
        for pattern in self._filters:
            for match in pattern.finditer(line):
                name, value = ((part or b"").strip() for part in match.group(1, 2))
                if wanted := self._names.get(name):
                    samples.append((wanted, _sample_in(line, match)))
                    if value:
                        ends[wanted] = max(ends.get(wanted, 0), match.end(2))
                elif len(name) <= _LONGEST_NAME and (wanted := self._names.get(_PREFIX.sub(b"", name))):
                    similar[wanted] = name.decode(errors="replace")
        if self.wanted.filters:
            samples += _divergences(line, ends)
        return samples, split_time(line)[0] or 0, similar

    def _from_json(self, line: bytes, mentioned: list[str]) -> _Found:
        try:
            entry = json.loads(line, parse_float=str, parse_int=str, parse_constant=str)  # keeps a number's own text
        except (ValueError, RecursionError):
            return _divergences(line, dict.fromkeys(mentioned, 0)), 0, {}  # a bare nan is not JSON
        if not isinstance(entry, dict):
            return [], 0, {}
        values = ((name, entry[name]) for name in self._names.values() if name in entry)
        samples = [(name, value.strip() if isinstance(value, str) else "") for name, value in values]
        return samples, _json_time(str(entry.get("timestamp"))), {}


def _sample_in(line: bytes, match: Any) -> str:
    """The value that a filter has matched. If that is only part of a number, the sample is all of that number."""
    value: str = (match.group(2) or b"").decode(errors="replace").strip()
    if finite_number(value) is None:
        return value
    start, end = match.span(2)
    if not _NEXT_NAME.match(line, end) and (rest := _REST_OF_NUMBER.match(line, end, end + _LONGEST_NUMBER)):
        end = rest.end()
    return line[start:end].decode(errors="replace").strip()


def _divergences(line: bytes, starts: dict[str, int]) -> list[tuple[str, str]]:
    """The names that a nan follows, each looked for from its start on. Most filters take only digits, and miss it."""
    return [(name, "nan") for name, start in starts.items() if _divergence(name).search(line, start)]


@functools.lru_cache(maxsize=256)
def _divergence(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"(?<![\w./@-])" + re.escape(name.encode(errors="replace")) + _NOT_FINITE_NEXT)


def _json_time(text: str) -> int:
    seconds = finite_number(text)
    if seconds is None:
        return split_time(text.encode(errors="replace"))[0] or 0
    return int(seconds * NANOSECONDS) if math.isfinite(seconds * NANOSECONDS) else 0
