# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Other values for a secret. What a template or a chart gives with one shows what it makes of the secret."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Iterable

from .inline import Span

_CLASSES = (string.digits[1:], "abcdef", "ABCDEF", string.ascii_lowercase[6:], string.ascii_uppercase[6:])
#: Each character becomes the next of its class. None becomes 0, with which a number cannot start.
_NEXT = str.maketrans("0" + "".join(_CLASSES), "5" + "".join(characters[1:] + characters[0] for characters in _CLASSES))


def of_the_same_form(secret: str) -> str:
    """Other letters and digits. It keeps its length and its separators, and still passes for hex or base64."""
    return re.sub(r"[^\0-\x7f]", lambda found: "\xf6" if found[0] == "\xfc" else "\xfc", secret.translate(_NEXT))


def of_another_form(secret: str) -> str:
    """It is longer and has no separators, which shows what is made of a secret's length or punctuation."""
    other = of_the_same_form(of_the_same_form(secret))
    return f"{other}7" if re.fullmatch(r"-?\d+", secret) else re.sub(r"[\W_]", "x", other) + "x"


def with_spans_replaced(text: str, spans: Iterable[Span], replace: Callable[[str], str]) -> str:
    """Spans that overlap are replaced as one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    for start, end in reversed(merged):
        text = text[:start] + replace(text[start:end]) + text[end:]
    return text
