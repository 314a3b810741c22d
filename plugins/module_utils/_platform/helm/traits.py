# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a chart's text shows that its rendering may depend on, besides its values. It is pure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

#: These functions give another result each time for the same password.
SALTING = ("htpasswd", "bcrypt", "encryptAES")
# Each pattern starts with plain text, which Python finds many times faster than a choice or a boundary.
_DRAWS = (
    r"rand(?<!\wrand)[A-Z]\w",
    r"gen(?<!\wgen)(CA\b|[A-Z]\w*(CA|Cert|Key))",
    *(rf"{name}(?<!\w{name})\b" for name in ("uuidv4", "shuffle", *SALTING)),
)
_CLOCK = r"\{\{(?!-?\s*/\*)[^}]*(?<![\w.$])now\b(?! +\w)"
_LOOKUP = r"lookup(?<!\wlookup)\s+[\\\"`$.(]"
_KINDS = r"Capabilities\b(?!\.(Kube|Helm)Version)"
_RELEASE = (r"\.(IsInstall|IsUpgrade|Revision)\b", r"to(Yaml|Json) +\$?\.Release\b(?!\.)")


_SALTING_CALL = re.compile(rf"(?<=[\s(|{{])({'|'.join(SALTING)})(?=[ \t]+\S|[)}}])".encode())


def unsalted(text: bytes) -> bytes:
    """A template with `cat` for each function that adds a random salt, so that only what it draws is random."""
    return _SALTING_CALL.sub(b"cat", text)


class Traits:
    """What a chart's templates may do. A false positive is harmless, and only costs one more rendering."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        """`texts` are all that helm may run as a template."""
        self._texts = texts

    @cached_property
    def looks_up(self) -> bool:
        return self._has(_LOOKUP)

    @cached_property
    def reads_the_cluster(self) -> bool:
        """It looks objects up, or asks which kinds are served."""
        return self.looks_up or self._has(_KINDS)

    @cached_property
    def reads_the_release(self) -> bool:
        return self._has(*_RELEASE)

    @cached_property
    def reads_the_clock(self) -> bool:
        return self._has(_CLOCK)

    @cached_property
    def salts(self) -> bool:
        return self._has(*(rf"{name}\b" for name in SALTING))

    @cached_property
    def may_draw(self) -> bool:
        """Two renderings may differ, although nothing else does."""
        return self._has(*_DRAWS) or self.reads_the_clock

    def _has(self, *patterns: str) -> bool:
        return any(any(map(re.compile(pattern.encode()).search, self._texts)) for pattern in patterns)
