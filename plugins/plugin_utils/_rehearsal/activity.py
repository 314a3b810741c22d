# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells a run that is stuck from one that is slow: all its components wait, and nothing in the cluster changes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from ...module_utils._client.deadline import Deadline


class Activity:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._last_change = time.monotonic()
        self._last_found_stuck = float("-inf")
        self._running: list[str] = []
        self._waiting: list[str] = []

    def note_change(self) -> None:
        self._last_change = time.monotonic()

    def quiet_for(self) -> float:
        """The seconds since anything changed."""
        return time.monotonic() - self._last_change

    def stuck_for(self) -> float:
        """As `quiet_for`, but zero while a component is at work, since it may yet bring what the others wait for."""
        return self.quiet_for() if set(self._running) <= set(self._waiting) else 0

    def until_stuck(self, latest: Deadline, patience: float) -> Deadline:
        """A deadline that comes early once the run has been stuck for `patience` seconds.

        All waits that were stuck together end, even if the first of them has set the run going again by then.
        """
        began = time.monotonic()

        def stuck_for() -> float:
            if (seconds := self.stuck_for()) >= patience:
                self._last_found_stuck = time.monotonic()
            return max(seconds, patience) if self._last_found_stuck > began else seconds

        return UntilStill(latest, stuck_for, patience)

    def running(self, component: str) -> AbstractContextManager[None]:
        return self._among(self._running, component)

    def waiting(self, component: str) -> AbstractContextManager[None]:
        return self._among(self._waiting, component)

    @contextmanager
    def _among(self, components: list[str], component: str) -> Iterator[None]:
        self.note_change()
        components.append(component)
        try:
            yield
            self.note_change()  # a failure sets nobody free, so it is no change
        finally:
            components.remove(component)


class UntilStill(Deadline):
    """A deadline that comes early, once it has lasted for `patience` seconds and `still_for` gives as many."""

    def __init__(self, latest: Deadline, still_for: Callable[[], float], patience: float) -> None:
        super().__init__(latest.remaining, latest.stop)
        self._still_for, self._patience, self._began = still_for, patience, time.monotonic()

    @property
    def remaining(self) -> float:
        still = self._still_for()
        if min(still, time.monotonic() - self._began) < self._patience:
            return super().remaining
        self.seconds = round(still)  # a failure says how long it has waited
        return 0
