# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Undoes the quoting and the encodings in which a value may appear.

There are too many ways to spell a value to list them all, since every library escapes other characters. So the secret
and the text are both reduced to one form, and compared in that.
"""

from __future__ import annotations

import binascii
import html
import re
from decimal import Decimal
from urllib.parse import unquote

_MOST_LAYERS = 4
_ENTITY = re.compile(r"&#?\w{1,10};")
# Any number of backslashes counts as one, because each further layer of quoting doubles them.
_BACKSLASHED = re.compile(
    r"\\(?<!\\\\)\\*(?:(?P<bytes>(?:x[0-9a-fA-F]{2}|[0-3][0-7]{2})(?:\\+(?:x[0-9a-fA-F]{2}|[0-3][0-7]{2}))*)"
    r"|u(?P<short>[0-9a-fA-F]{4})|U(?P<long>000[0-9a-fA-F]{5})"
    # A backslash at the end of a line joins it to the next, also where that has been quoted once more.
    r"|(?P<fold>\r?\n[ \t]*|(?<=[^\\]\\\\\\)n *)|(?P<slash>/)|[abefnrtv])"
)
_GAP = re.compile(r"""[\s\x00-\x1f+'"]+""")
# Base64 is often broken into lines of 64 or 76 characters.
_LINE_BREAK = r"\s(?<=[A-Za-z0-9+/]{60}\s)\s*"
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{6,}")
_HEX = re.compile(r"[0-9a-fA-F]{8,}")
_READABLE = re.compile(r"[^\0\ufffd]{4,}")
_URL_SAFE = str.maketrans("-_", "+/")

#: A piece of text that no escape or encoding reaches out of.
WORD = re.compile(rf"(?:\S+|(?<=\\)\r?\n[ \t]*|(?<=\\\\\\n) +|(?=[\r\n]){_LINE_BREAK})+")


def unescaped(text: str) -> str:
    """The text without the escapes of URLs, XML, HTML, JSON, YAML, Go, Python and shells."""
    for _layer in range(_MOST_LAYERS):
        before = text
        text = _BACKSLASHED.sub(_character, _ENTITY.sub(lambda found: html.unescape(found[0]), unquote(text)))
        if text == before:
            break
    # JSON writes a rare character as two halves, which this joins.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def reduced(text: str) -> str:
    """The form that all quoted spellings of a text share. Quotes, plus signs and line breaks become one space."""
    return _GAP.sub(" ", unescaped(text).replace("\\", "")).strip()


def decoded(text: str) -> str:
    """Whatever the text holds in base64 or hex, wherever that starts. Some of the answer is noise."""
    text = re.sub(_LINE_BREAK, "", unescaped(text))
    # Each run is filled up with zero bytes, so that one call can decode them all.
    runs = [run[start:] for run in sorted(set(_BASE64.findall(text))) for start in range(4)]
    letters = "".join(run + "A" * (4 + -len(run) % 4) for run in runs).translate(_URL_SAFE)
    runs = [run[start:] for run in sorted(set(_HEX.findall(text))) for start in range(2)]
    digits = "".join(run + "0" * (2 + len(run) % 2) for run in runs)
    noisy = (binascii.a2b_base64(letters) + bytes.fromhex(digits)).decode(errors="replace")
    return "\0".join(_READABLE.findall(noisy))


def _character(escape: re.Match[str]) -> str:
    if escape["bytes"]:
        numbers = filter(None, escape["bytes"].split("\\"))
        data = bytes(int(number[1:], 16) if number[0] == "x" else int(number, 8) for number in numbers)
        try:
            return data.decode()
        except UnicodeDecodeError:
            return data.decode("latin-1")  # YAML and Python write a character's number, not its bytes
    if number := escape["short"] or escape["long"]:
        return chr(int(number, 16))
    return "" if escape["fold"] else escape["slash"] or " "


def in_other_cases(text: str) -> tuple[str, ...]:
    """What a chart's `upper` and `lower` make of it. Plain words are left out, since other fields have them too."""
    return (text.upper(), text.lower()) if len(text) >= 8 and not re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+", text) else ()


def as_helm_prints(text: str) -> str:
    """helm reads a number in a chart's values as a float, and prints 12345678 as 1.2345678e+07."""
    if not re.fullmatch(r"[1-9][0-9]{6,39}", text):
        return text
    digits = "".join(map(str, Decimal(repr(float(text))).as_tuple().digits)).rstrip("0")
    return f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e+{Decimal(float(text)).adjusted():02}"
