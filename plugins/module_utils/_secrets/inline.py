# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds credentials inside a text by their place: after their name, in a URL, or between a private key's markers."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .names import holds_credential, names_credential
from .objects import MASK
from .rule import URL_CREDENTIAL

Span = tuple[int, int]

_NAME = r"(?<![\w./-])(?P<name>[\w./-]{2,80})"
# name=value and "name": "value", which mean the same in a sentence as in a file.
_ASSIGNED = re.compile(rf"""{_NAME}(?:=(?!=)|\\*["'] ?: ?(?=\\*["']|\d))""")
# The forms of configuration files and scripts. In a sentence, a colon or a space after a word means something else.
_CONFIGURED = tuple(
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"""(?:^[ \t#-]*|[{,] *|["'])(?P<name>[\w./-]{2,80})["']?(?::[ \t]+|[ \t]+=>?[ \t]+)""",
        r"(?<!\S)(?P<name>--[\w.-]{2,80})[ \t]+(?![-\\])",
        r"^[ \t]*(?P<name>[A-Za-z_-]{2,80})(?:[ \t]+|:\r?\n[ \t-]+)(?=\S*[^\s:]\r?$)",
        r"""(?<![\w.-])(?P<name>[\w-]{2,80}) (?=["'])""",
        r"""\bname"?: *["']?(?P<name>[\w.-]{2,80})["']?[,\s]+"?value"?: *""",
    )
)
_ELEMENT = re.compile(r"<(?P<name>[\w.-]{2,80})>(?P<value>[^<]+)</")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*((?:\s*(?!-----END )\S)+)")

_QUOTED = re.compile(r"""\\+"(.*?)\\+"|"((?:[^"\\]|\\.)*)"(?!\w)|'((?:[^']|'')*)'(?!\w)""")
_BLOCK = re.compile(r"[|>][-+\d]*[ \t]*\r?\n([ \t]+)(.*(?:\n(?:\1.*|(?=\r?\n)))*)")
# Nothing, a mapping or a list, or a variable of the shell that stands for the value.
_NO_VALUE = re.compile(r"""\s|[{\[]\s*(?:$|["'\]}]|\w+:)|\$(?:\{\w+\}|\(\w+[ )]|[A-Z_]+(?!\S))""", re.MULTILINE)
_WORD = re.compile(r"""\S*[^\s"',:]""")
_REST_OF_LINE = re.compile(r".*\S")
_STARTS_A_LINE = re.compile(r"[ \t]*(?:export +)?")


def credentials_in_message(text: str) -> list[Span]:
    """For text that may be a sentence, such as an error or a line of a log."""
    spans = [url.span(1 if url[1] else 2) for url in URL_CREDENTIAL.finditer(text) if MASK not in url[0]]
    spans += [key.span(1) for key in _PRIVATE_KEY.finditer(text) if MASK not in key[1]]
    return _merged([*spans, *_values_after(_ASSIGNED, text)])


def credentials_in_field(text: str) -> list[Span]:
    """For an object's field, which may be a whole configuration file or script."""
    spans = [span for pattern in _CONFIGURED for span in _values_after(pattern, text)]
    spans += [
        element.span("value")
        for element in _ELEMENT.finditer(text)
        if holds_credential(element["name"], element["value"])
    ]
    return _merged([*spans, *credentials_in_message(text)])


def _values_after(names: re.Pattern[str], text: str) -> Iterator[Span]:
    covered = 0
    for found in names.finditer(text):
        if found.end() < covered or not names_credential(found["name"]):
            continue
        span = _value_after(found, text)
        if span and holds_credential(found["name"], text[span[0] : span[1]]):
            covered = span[1]
            yield span


def _value_after(name: re.Match[str], text: str) -> Span | None:
    start = name.end()
    if quoted := _QUOTED.match(text, start):
        return quoted.span(quoted.lastindex or 0)
    if block := _BLOCK.match(text, start):
        return block.start(2), block.start(2) + len(block[2].rstrip())
    if _NO_VALUE.match(text, start):
        return None
    # An unquoted value may have spaces in it, unless it is one of several on a command line or in a connection string.
    line_start = text.rfind("\n", 0, name.start("name")) + 1
    is_a_setting = name[0].rstrip().endswith(":") or _STARTS_A_LINE.fullmatch(text, line_start, name.start("name"))
    value = (_REST_OF_LINE if is_a_setting and not name["name"].startswith("-") else _WORD).match(text, start)
    return value.span() if value else None


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
