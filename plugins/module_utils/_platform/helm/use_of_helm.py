# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of helm's functions and objects a chart's templates name. It is pure.

It decides whether a rendering may be used again. So, unlike `Traits`, it errs on the side of naming too much.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

_COMMENT = rb"(?:-\s+)?/\*.*?\*/"
_QUOTED = rb""""(?:[^"\\\n]|\\.)*"|`[^`]*`|'(?:[^'\\\n]|\\.){1,10}'"""
# An action ends at the first `}}` outside of quotes. A quote without an end, as in prose, is an ordinary character.
_ACTION = re.compile(rb"\{\{(?:" + _COMMENT + rb"|((?:" + _QUOTED + rb"|[^}]|\}(?!\}))*))", re.DOTALL)
_ESCAPED_SPACE = re.compile(rb"\\+[nrt]")
#: The functions for dates read the clock or the machine's time zone, and `values` gives a list in any order.
_VARYING = re.compile(
    rb"(?<![\w.$])(?:lookup|now|ago|date|dateInZone|date_in_zone|htmlDate\w*|toDate|mustToDate|durationRound|rand[A-Z]\w*"
    rb"|gen[A-Z]\w*|uuidv\d|shuffle|htpasswd|bcrypt|encryptAES|getHostByName|values(?=\s+[.$(]))\b|\|\s*values\b"
)
#: With `tpl`, these could run a template whose text is not in the chart.
_DECODING = re.compile(rb"\b(?:b64dec|b32dec|decryptAES)\b")
_TPL = re.compile(rb"\btpl\b")
_EVENT = re.compile(rb"\b(?:IsInstall|IsUpgrade|Revision)\b|\bRelease\b(?!\.(?:Name|Namespace|Service)\b)")
_CAPABILITIES = re.compile(rb'\bCapabilities\b(?!\.(?:Kube|Helm)Version)(?:\.APIVersions\.Has "([\w.-]+)/)?')


class UseOfHelm:
    """What a chart, with its subcharts and its values, may use."""

    def __init__(self, files: Iterable[bytes], values: Any) -> None:
        """Any file and any value may be passed to `tpl`, and a value may be a part of an action."""
        actions = [action for data in files for action in _ACTION.findall(data)]
        code = _ESCAPED_SPACE.sub(b" ", b"\n".join([*actions, json.dumps(values).encode()]))
        #: Two renderings of the same input may differ.
        self.may_vary = bool(_VARYING.search(code) or (_DECODING.search(code) and _TPL.search(code)))
        #: It can tell an install from an upgrade, or one revision from another.
        self.reads_the_event = bool(_EVENT.search(code))
        # An empty name stands for a question that names no group plainly.
        self._groups = {group.decode() for group in _CAPABILITIES.findall(code)}

    @property
    def asks_for_kinds(self) -> bool:
        return bool(self._groups)

    def may_ask_about(self, group: str) -> bool:
        return "" in self._groups or group in self._groups
