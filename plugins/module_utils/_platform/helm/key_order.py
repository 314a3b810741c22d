# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes a template list a mapping in a fixed order. It is pure.

The functions `keys` and `values` give another order at each call. Such a chart would change in every run, and no run
would match its plan. The sorted order is one of those that Helm itself may give.
"""

from __future__ import annotations

import re

_QUOTED = rb"""/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|`[^`]*`|'(?:[^'\\\n]|\\.)*'"""
_SORTED = re.compile(rb"(?:\|\s*uniq\s*)?\|\s*sortAlpha\b")
_TOKEN = re.compile(_QUOTED + rb"|(?:\s-)?\}\}|[()|]|[\w.$]+", re.DOTALL)
#: Sorting turns values into text, so they are sorted only where they are about to become text.
_JOINED = re.compile(rb"\|\s*join\b")
# These match the functions `keys` and `values`, but not `.keys` or `$values`. Each checks what precedes the word only
# after the word, because Python finds a pattern that starts with plain text many times faster.
_KEYS, _VALUES = (re.compile(rb"%s(?<![\w.$]%s)(?![\w.$])" % (word, word)) for word in (b"keys", b"values"))


def with_sorted_keys(template: bytes) -> bytes:
    """The template with `| sortAlpha` after each such call."""
    if not (_KEYS.search(template) or _VALUES.search(template)):
        return template
    places, position = list[int](), 0
    while (start := template.find(b"{{", position)) >= 0:
        found, position = _ends_of_calls(template, start + 2)
        places += found
    return b" | sortAlpha ".join(template[start:end] for start, end in zip([0, *places], [*places, None], strict=True))


def _ends_of_calls(template: bytes, start: int) -> tuple[list[int], int]:
    """Where the calls end in the action that starts here, and where the action ends."""
    ends = []
    #: For each open parenthesis, the function that is being called inside it, if that is one of the two.
    calls = [b""]
    for token in _TOKEN.finditer(template, start):
        text, is_last = token[0], token[0].endswith(b"}}")
        if text == b"(":
            calls.append(b"")
        elif text in (b"keys", b"values"):
            calls[-1] = text
        elif text in (b")", b"|") or is_last:
            if calls[-1] == b"keys" or (calls[-1] == b"values" and _JOINED.match(template, token.start())):
                ends.append(token.start())
            calls[-1] = b""
            if text == b")" and len(calls) > 1:
                calls.pop()
        if is_last:
            return [end for end in ends if not _SORTED.match(template, end)], token.end()
    return [], len(template)
