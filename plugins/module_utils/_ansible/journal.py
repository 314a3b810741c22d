# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Progress lines: stamped, redacted, shown at once where that is possible, and kept for the result."""

from __future__ import annotations

import threading
import time
from collections import deque

from .._client.credentials import Credentials
from .._invocation import Progress
from .._redaction import Redactor
from .results import message_for_people

HEARTBEAT_SECONDS = 30.0
_REPEAT_RETRY_SECONDS = 15.0
_KEPT_FIRST, _KEPT_LAST = 50, 250
_LONGEST_LINE = 600  # AWX shows 1,024 bytes of an event


class Journal:
    def __init__(self, redactor: Redactor, show: Progress | None) -> None:
        self.credentials: Credentials | None = None
        self._redactor = redactor
        self._show = show
        self._known_secrets: set[str] = set()
        self._started = self._last_line = time.monotonic()
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=_KEPT_LAST)
        self._count = 0
        self._retries: dict[str, float] = {}
        self._lock = threading.Lock()
        self._ended = threading.Event()

    def __enter__(self) -> Journal:
        if self._show:
            threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._learn_credentials()
        self._ended.set()

    def redact(self, text: str) -> str:
        self._learn_credentials()
        return message_for_people(text, self._redactor)

    def say(self, text: str) -> None:
        words = self.redact(text).replace("\n", " ").replace("\t", " ")
        words = words if len(words) <= _LONGEST_LINE else f"{words[:_LONGEST_LINE]}..."
        with self._lock:
            if self._ended.is_set():
                return
            self._last_line = time.monotonic()
            line = f"{self._last_line - self._started:6.1f}s {words}"
            self._count += 1
            if len(self._first) < _KEPT_FIRST:
                self._first.append(line)
            else:
                self._last.append(line)
            if self._show:
                self._show(line)

    def retrying(self, fault: str) -> None:
        """Many requests meet the same fault: tell of each cause once in a while."""
        cause, now = fault.partition(": ")[2], time.monotonic()
        if now - self._retries.get(cause, -_REPEAT_RETRY_SECONDS) >= _REPEAT_RETRY_SECONDS:
            self._retries[cause] = now
            self.say(f"retrying: {fault}")

    def history(self) -> list[str]:
        left_out = self._count - len(self._first) - len(self._last)
        return [*self._first, *([f"({left_out} lines left out)"] if left_out else []), *self._last]

    def _learn_credentials(self) -> None:
        if self.credentials and (secrets := self.credentials.secrets) != self._known_secrets:
            self._redactor.add(*secrets)
            self._known_secrets = secrets

    def _beat(self) -> None:
        while not self._ended.wait(self._last_line + HEARTBEAT_SECONDS - time.monotonic()):
            if time.monotonic() - self._last_line >= HEARTBEAT_SECONDS:
                self.say("still working")
