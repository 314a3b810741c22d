# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The values that are known only during a run. Terraform says of these that they are known after apply."""

from __future__ import annotations

from collections.abc import Iterable

from ..._client.objects import Key
from ..._readiness.paths import Keys


class Unknowns:
    """The places in objects that may be otherwise in the run than in its plan."""

    def __init__(self) -> None:
        self._unbound: dict[Key, tuple[list[Keys], str]] = {}
        #: The places that hold a placeholder, and when their values will be known, as the end of a sentence.
        self.placeholders: dict[Key, tuple[list[Keys], str]] = {}
        #: What an approval cannot bind, by the reason.
        self.open: dict[str, dict[str, None]] = {}

    def leave_unbound(self, key: Key, places: list[Keys], reason: str = "") -> None:
        """An approval will not bind these places. The plan states `reason` if it comes to write the object."""
        known, earlier_reason = self.unbound_in(key)
        self._unbound[key] = list(dict.fromkeys([*known, *places])), earlier_reason or reason

    def note_placeholders(self, key: Key, places: list[Keys], when: str) -> None:
        known, _when = self.placeholders.get(key, ([], ""))
        self.placeholders[key] = list(dict.fromkeys([*known, *places])), when
        self.leave_unbound(key, places, f"these values are {when}")

    def note_open(self, reason: str, subject: str) -> None:
        self.open.setdefault(reason, {})[subject] = None

    def unbound_in(self, key: Key) -> tuple[list[Keys], str]:
        """The object's unbound places, and the reason."""
        return self._unbound.get(key, ([], ""))

    def is_unbound(self, key: Key, places: Iterable[Keys]) -> bool:
        """Whether anything at or below these places is unbound."""
        unbound, _reason = self.unbound_in(key)
        return any(keys[: len(place)] == place for place in places for keys in unbound)
