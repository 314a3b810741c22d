# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps a follower on each attempt of one job."""

from __future__ import annotations

import time
from collections.abc import Callable

from ....module_utils._client.cluster import Cluster
from . import progress
from .attempts import Attempt, Ending
from .follower import Follower
from .progress import Record
from .samples import Scanner
from .wanted import Wanted

#: For one job, so that no Trial can use up the operator's threads. Further Pods wait for their turn.
MOST_FOLLOWERS = 64
_SETTLE_SECONDS = 1.0
_MOST_TIMEOUTS = 10
_HELD_SECONDS = 5.0


class Collector:
    """For one worker at a time. `wake` asks for a reconcile."""

    def __init__(self, cluster: Cluster, job_uid: str, wanted: Wanted, saved: str, wake: Callable[[], None]) -> None:
        self.job_uid = job_uid
        self._cluster = cluster
        self._wanted = wanted
        self._wake = wake
        self._records = progress.decode(saved, job_uid)
        self._followers: dict[str, Follower] = {}
        self._attempts: list[Attempt] = []
        self._moved = 0.0
        self._held_since: dict[str, float] = {}
        self._closing_since: float | None = None

    @property
    def closing(self) -> bool:
        return self._closing_since is not None

    @property
    def stopped_early(self) -> bool:
        return any(record.done and record.tally.stopped for record in self._records.values())

    def follow(self, attempts: list[Attempt]) -> None:
        """`attempts` are all that exist now."""
        self._attempts = attempts
        for attempt in attempts:
            self._note(attempt)
        for uid in self._records.keys() - {attempt.uid for attempt in attempts}:
            self._lose(uid)
        self._start_followers()

    def held(self, attempts: list[Attempt]) -> Attempt | None:
        """An attempt whose Pod has outlived it for longer than a sidecar takes to notice and leave."""
        now = time.monotonic()
        held = [attempt for attempt in attempts if attempt.held_by]
        self._held_since = {attempt.uid: self._held_since.get(attempt.uid, now) for attempt in held}
        return next((attempt for attempt in held if now - self._held_since[attempt.uid] >= _HELD_SECONDS), None)

    def drain(self, timeout: float) -> bool:
        """The job is over: read each log to its end. True once that is done, or has not moved for `timeout`."""
        now = time.monotonic()
        self._closing_since = since = self._closing_since or now
        self._start_followers()
        for uid, follower in self._followers.items():
            self._moved = max(self._moved, follower.last_data)
            if self._records[uid].ending is not Ending.SUCCEEDED and now - since >= _SETTLE_SECONDS:
                follower.cut()
        return (
            not self._followers or now - max(since, self._moved) >= timeout or now - since >= timeout * _MOST_TIMEOUTS
        )

    def records(self) -> dict[str, Record]:
        for uid in list(self._followers):
            self._take_from(uid)
        return self._records

    def stop(self) -> None:
        for follower in list(self._followers.values()):
            follower.stop()

    def _note(self, attempt: Attempt) -> None:
        record = self._records.get(attempt.uid)
        # A Pod that was marked for eviction may go on after all.
        reprieved = record is not None and record.ending is Ending.FAILED and not attempt.exit_code
        if record is None or reprieved or record.restarts < attempt.restarts or attempt.ending is Ending.FAILED:
            if stale := self._followers.pop(attempt.uid, None):
                stale.stop()
            record = Record(attempt.pod, attempt.restarts, attempt.ending, done=attempt.ending is Ending.FAILED)
            self._records[attempt.uid] = record
        if record.ending is Ending.RUNNING:
            record.ending = attempt.ending

    def _start_followers(self) -> None:
        for uid in [uid for uid, follower in self._followers.items() if follower.done]:
            self._take_from(uid)
        for attempt in self._attempts:
            record, follower = self._records[attempt.uid], self._followers.get(attempt.uid)
            over = (self.closing or record.ending is not Ending.RUNNING) and not attempt.copying
            if follower and over:
                follower.finish()
            elif not (follower or record.done) and len(self._followers) < MOST_FOLLOWERS:
                follower = Follower(self._cluster, attempt, Scanner(self._wanted), record.tally.copy(), self._wake)
                follower.start(follow=not over)
                self._followers[attempt.uid] = follower

    def _take_from(self, uid: str) -> None:
        record, follower = self._records[uid], self._followers[uid]
        record.done, record.fault = follower.done, follower.fault  # before the tally, which is then at least as new
        record.tally = follower.snapshot()
        if record.done:
            del self._followers[uid]

    def _lose(self, uid: str) -> None:
        record = self._records[uid]
        if record.ending is Ending.RUNNING:
            record.ending = Ending.REMOVED
        if follower := self._followers.get(uid):
            follower.finish(gone=True)
        elif not record.done:
            record.done = record.tally.gap = True
