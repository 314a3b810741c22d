# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads one container's log while it runs, on a thread of its own.

The log API serves only the current file, so one read at the end would miss whatever was rotated away. A followed
stream crosses a rotation only if it had reached the end of the file before. Otherwise it falls silent at the end of the
old file, so a quiet stream is opened again, before the kubelet can rotate the next file away.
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

# By default the kubelet rotates at most every 10 s, and only a large log.
_ROTATION_SECONDS, _SMALL_LOG = 10.0, 256 * 1024
_QUIET_SECONDS, _QUIET_SECONDS_IF_SMALL = _ROTATION_SECONDS / 2, 60.0
_LATE_SECONDS = 5.0
_REOPENING_SECONDS = 2.0
_CAUGHT_UP_SECONDS = 0.5  # a stream that has been silent for this long has nothing more to send
# However many jobs flood their logs, only one thread at a time competes with the workers for the interpreter.
_PARSING = threading.Lock()


def reopen_by(opened: float, ended: float, tally: Tally) -> float:
    """For a stream that read its file to the end: until when the next stream can open without missing a file.

    The file was the current one when the stream opened, and when its last line was written. If it is large, it may have
    been rotated right after that, and the next file one period later.
    """
    soon = ended + _REOPENING_SECONDS
    if tally.size < _SMALL_LOG:
        return soon
    return min(soon, max(opened, tally.cursor / NANOSECONDS) + _ROTATION_SECONDS)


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
        self._late = attempt.started + _LATE_SECONDS
        # A stream that opens after this time must show by its first lines that nothing was missed.
        self._open_by = 0.0 if tally.cursor else self._late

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
        query = {"container": attempt.source, "timestamps": "true", "follow": "true" if follow else None}
        if tally.cursor:
            # A second early, because standard output and standard error are not quite in order.
            query["sinceTime"] = timestamp(tally.cursor // NANOSECONDS - 1)
        asked, resumed, reading = time.time(), bool(tally.cursor), Reading(tally, self._scanner)
        stream = self._cluster.log(
            attempt.namespace, attempt.pod, query, self._life.within(1), read_timeout=_QUIET_SECONDS_IF_SMALL
        )
        in_time = time.time() <= self._open_by
        was_caught_up, self._caught_up = self._caught_up, False
        self._was_cut = False
        self._stream = stream if follow else None
        try:
            self._consume(stream, reading, follow)
        finally:
            self._stream = None
            if reading.first_time or (self._caught_up and not follow):
                missed = not reading.overlapped if resumed else reading.first_time / NANOSECONDS > self._late
                with self._lock:
                    tally.gap |= missed and not in_time
                self._open_by = reopen_by(asked, time.time(), tally) if self._caught_up else 0.0
            elif not self._caught_up:  # the stream failed before its first line
                self._caught_up = was_caught_up
            elif in_time:  # the file is empty so far
                self._open_by = reopen_by(asked, time.time(), tally)
            else:  # the file is empty, perhaps because it has been rotated
                self._caught_up = False

    def _consume(self, stream: Stream, reading: Reading, follow: bool) -> None:
        heard, quiet = time.monotonic(), self._limit_silence(stream, follow)
        try:
            for chunk in stream.chunks():
                self._life.check_stopped()
                self._take(reading, chunk)
                if self._tally.stopped:
                    stream.close()
                    self._caught_up = True
                    return
                heard, quiet = time.monotonic(), self._limit_silence(stream, follow)
        except Unavailable:
            self._life.check_stopped()
            if not self._was_cut and (not follow or time.monotonic() - heard < quiet * 0.9):
                raise
            self._caught_up = time.monotonic() - heard > _CAUGHT_UP_SECONDS
            return
        with self._lock:
            reading.end(final=not follow)
        if reading.complaint:
            raise Unavailable(f"the kubelet answered: {reading.complaint}")
        self._caught_up = True

    def _limit_silence(self, stream: Stream, follow: bool) -> float:
        """How long the stream may be silent from now on. A log can grow large while it is being read."""
        if not follow or self._tally.size < _SMALL_LOG:
            return _QUIET_SECONDS_IF_SMALL
        stream.set_timeout(_QUIET_SECONDS)
        return _QUIET_SECONDS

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
