# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads one container's log while it runs, on a thread of its own.

The log API serves only the current file, so one read at the end would miss whatever was rotated away. A followed
stream crosses rotations, but may stall at one; a quiet stream is therefore opened again.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Backoff, Deadline
from ....module_utils._client.errors import ClusterError, Stopped, Unavailable
from ....module_utils._client.transport import Stream
from ..manager.events import timestamp
from .attempts import Attempt
from .samples import NANOSECONDS, Scanner
from .tally import Reading, Tally

# The kubelet rotates at most every 10 s, and only a large log.
_QUIET_SECONDS, _QUIET_SECONDS_IF_SMALL, _SMALL_LOG = 10.0, 60.0, 256 * 1024
_LATE_SECONDS = 5.0
_CAUGHT_UP_SECONDS = 0.5  # a stream that has been silent for this long has nothing more to send
# However many jobs flood their logs, only one thread at a time competes with the workers for the interpreter.
_PARSING = threading.Lock()


class Follower:
    """`on_news` is called when the tally has its first line since the last `snapshot`, and when reading ends."""

    def __init__(
        self, cluster: Cluster, attempt: Attempt, scanner: Scanner, tally: Tally, on_news: Callable[[], None]
    ) -> None:
        self.done = False
        self.fault = ""
        self.last_data = time.monotonic()
        self._cluster = cluster
        self._attempt = attempt
        self._scanner = scanner
        self._tally = tally
        self._on_news = on_news
        self._lock = threading.Lock()
        self._life = Deadline()
        self._wake = threading.Event()
        self._stream: Stream | None = None
        self._told = False
        self._finishing = self._gone = self._was_cut = False
        self._caught_up = False  # the last stream reached the end of the file

    def start(self, follow: bool) -> None:
        """Without `follow`, it reads what is there and ends."""
        self._finishing = not follow
        threading.Thread(target=self._run, name=f"log {self._attempt.pod}", daemon=True).start()

    def snapshot(self) -> Tally:
        with self._lock:
            self._told = False
            return self._tally.copy()

    def finish(self, gone: bool = False) -> None:
        """Let the open stream end, then read what is left, unless the Pod is `gone`."""
        if (self._finishing, self._gone) != (True, gone):
            self._finishing, self._gone = True, gone
            self._wake.set()

    def cut(self) -> None:
        """End a followed stream, which a container that still runs would keep open."""
        if stream := self._stream:
            self._was_cut = True
            stream.close()

    def stop(self) -> None:
        self._life.stop.set()
        self._wake.set()
        self.cut()

    def _run(self) -> None:
        backoff = Backoff(0.25, 10.0)
        self._caught_up = self._tally.stopped
        while not (self._gone or self._tally.stopped):
            self._wake.clear()
            last, started = self._finishing, time.monotonic()
            try:
                self._read(follow=not last)
                self.fault = ""
                if last:
                    break
            except Stopped:
                return
            except ClusterError as error:
                self.fault = str(error)
            if time.monotonic() - started > _LATE_SECONDS:
                backoff.reset()
            else:
                self._wake.wait(min(backoff.next(), 2.0) if last else backoff.next())
        with self._lock:
            self._tally.gap |= not self._caught_up
        self.done = True
        self._on_news()

    def _read(self, follow: bool) -> None:
        attempt, tally = self._attempt, self._tally
        quiet = _QUIET_SECONDS_IF_SMALL if tally.size < _SMALL_LOG else _QUIET_SECONDS
        query = {"container": attempt.source, "timestamps": "true", "follow": "true" if follow else None}
        if tally.cursor:
            # A second early, because standard output and standard error are not quite in order.
            query["sinceTime"] = timestamp(tally.cursor // NANOSECONDS - 1)
        opened, resumed, reading = time.time(), bool(tally.cursor), Reading(tally, self._scanner)
        stream = self._cluster.log(attempt.namespace, attempt.pod, query, self._life.within(1), read_timeout=quiet)
        was_caught_up, self._caught_up = self._caught_up, False
        self._was_cut = False
        self._stream = stream if follow else None
        try:
            self._consume(stream, reading, quiet if follow else None)
        finally:
            self._stream = None
            answered = reading.first_time or (self._caught_up and not follow)
            if answered and not was_caught_up:
                has_gap = not reading.overlapped if resumed else self._missed_start(opened, reading)
                with self._lock:
                    tally.gap |= has_gap
            if not answered:
                self._caught_up = was_caught_up

    def _consume(self, stream: Stream, reading: Reading, quiet: float | None) -> None:
        heard = time.monotonic()
        try:
            for chunk in stream.chunks():
                self._life.check_stopped()
                self._take(reading, chunk)
                if self._tally.stopped:
                    stream.close()
                    self._caught_up = True
                    return
                heard = time.monotonic()
        except Unavailable:
            self._life.check_stopped()
            if not self._was_cut and (quiet is None or time.monotonic() - heard < quiet * 0.9):
                raise
            self._caught_up = time.monotonic() - heard > _CAUGHT_UP_SECONDS
            return
        with self._lock:
            reading.end(final=quiet is None)
        if reading.complaint:
            raise Unavailable(f"the kubelet answered: {reading.complaint}")
        self._caught_up = True

    def _take(self, reading: Reading, chunk: bytes) -> None:
        with _PARSING, self._lock:
            before = self._tally.size
            reading.feed(chunk)
            grew = self._tally.size != before
            tell = grew and not self._told
            if grew:
                self._told = True
        if grew:
            self.last_data = time.monotonic()
        if tell:
            self._on_news()

    def _missed_start(self, opened: float, reading: Reading) -> bool:
        """We came late, and the file begins long after the container did."""
        late = self._attempt.started + _LATE_SECONDS
        return opened > late and reading.first_time / NANOSECONDS > late
