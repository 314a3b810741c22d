# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What one container's log has shown so far, in constant memory, and how reading it is resumed.

Counting a sample twice changes no minimum, maximum or latest value. So when in doubt a line is read again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ....module_utils._readiness.numbers import parse_number
from ....module_utils._readiness.observation import UNAVAILABLE
from .samples import Scanner, is_broken_number, is_not_finite, split_time
from .sidecar import MARK, START
from .wanted import Rule

LONGEST_VALUE = 2048
LONGEST_LINE = 256 * 1024
_MOST_SIMILAR = 3
_MARK = MARK.encode()


class Summary(NamedTuple):
    """Values keep their original text. A line's own time decides which is latest, and then the log's.

    A metric that has samples and no `latest` has diverged: its last sample was not finite. A sample that
    cannot be read, such as `1,200`, may be the lowest or the highest, so it stays as both `min` and `max`.
    """

    min: str = UNAVAILABLE
    max: str = UNAVAILABLE
    latest: str = UNAVAILABLE
    own_time: int = -(2**63)
    log_time: int = 0

    def merge(self, later: Summary) -> Summary:
        newest = later if (later.own_time, later.log_time) >= (self.own_time, self.log_time) else self
        return Summary(_extreme(min, self.min, later.min), _extreme(max, self.max, later.max), *newest[2:])


def _extreme(choose: Callable[..., str], earlier: str, later: str) -> str:
    values = [value for value in (earlier, later) if value != UNAVAILABLE]
    broken = [value for value in values if parse_number(value) is None]
    return broken[0] if broken else choose(values, key=float, default=UNAVAILABLE)


@dataclass
class Tally:
    """`cursor` is the log's time of the newest line, and `repeats` counts the lines from the first with that time."""

    cursor: int = 0
    repeats: int = 0
    size: int = 0
    metrics: dict[str, Summary] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    unmatched: dict[str, int] = field(default_factory=dict)
    gap: bool = False
    #: For a metric's name, the longer names that were printed in its place.
    similar: dict[str, list[str]] = field(default_factory=dict)
    #: How many samples each metric with an early-stopping rule has had, and the places of the rules that are met.
    steps: dict[str, int] = field(default_factory=dict)
    met: tuple[int, ...] = ()
    #: All rules are met. No later line counts, so the result does not depend on when the log was read.
    stopped: bool = False
    #: The File collector's last word.
    file_state: str = ""

    def copy(self) -> Tally:
        mappings: dict[str, Any] = {key: dict(value) for key, value in vars(self).items() if isinstance(value, dict)}
        return replace(self, **mappings)

    def count(self, scanner: Scanner, time: int, text: bytes) -> None:
        if self.stopped:
            return
        self.size += len(text) + 1
        if time > self.cursor:
            self.cursor, self.repeats = time, 1
        else:
            self.repeats += 1
        if scanner.wanted.file and text.startswith(_MARK):
            self._hear(text[len(_MARK) :][:16].decode(errors="replace"))
        elif line := scanner.scan(text):
            for name in line.unmatched:
                self.unmatched[name] = self.unmatched.get(name, 0) + 1
            for name, longer in line.similar.items():
                self.similar[name] = sorted({*self.similar.get(name, ()), longer})[:_MOST_SIMILAR]
            for name, value in line.samples:
                self._sample(name, value, line.time, time)
                if scanner.wanted.rules:
                    self._test(scanner.wanted.rules, name, value)

    def _hear(self, word: str) -> None:
        self.file_state = word
        if word == START:  # the file counts as it stands, so what it held before is forgotten
            self.metrics, self.skipped, self.unmatched, self.similar, self.steps, self.met = {}, {}, {}, {}, {}, ()

    def _sample(self, name: str, value: str, own_time: int, log_time: int) -> None:
        so_far = self.metrics.get(name, Summary())
        usable = 0 < len(value) <= LONGEST_VALUE
        if usable and not is_not_finite(value):
            bound = value if parse_number(value) is not None or is_broken_number(value) else UNAVAILABLE
            self.metrics[name] = so_far.merge(Summary(bound, bound, value, own_time, log_time))
            return
        self.skipped[name] = self.skipped.get(name, 0) + 1
        if usable:
            self.metrics[name] = so_far.merge(Summary(own_time=own_time or max(so_far.own_time, 0), log_time=log_time))

    def _test(self, rules: tuple[Rule, ...], name: str, value: str) -> None:
        if not (own := [(index, rule) for index, rule in enumerate(rules) if rule.name == name]):
            return
        step = self.steps[name] = self.steps.get(name, 0) + 1
        values = {**self.metrics.get(name, Summary())._asdict(), "latest": value}
        self.met += tuple(index for index, rule in own if index not in self.met and rule.is_met(step, values[rule.of]))
        self.stopped = len(self.met) == len(rules)


class Reading:
    """One response of the log API, with `timestamps=true`, that starts a little before the tally's cursor."""

    def __init__(self, tally: Tally, scanner: Scanner) -> None:
        #: Whether it showed a line that was counted before. If not, the log has been rotated in between.
        self.overlapped = False
        #: The log's time of its first line.
        self.first_time = 0
        #: The kubelet reports its own failures in the body, as text without a time.
        self.complaint = ""
        self._tally = tally
        self._scanner = scanner
        self._repeats_left = tally.repeats
        self._pending = bytearray()
        self._long_line_time: int | None = None

    def feed(self, chunk: bytes) -> None:
        *ended, rest = chunk.split(b"\n")
        for part in ended:
            self._pending += part
            self._end_line()
        self._pending += rest
        self._count_overflow()

    def end(self, final: bool) -> None:
        """A last line without a line break counts only if the container can add nothing to it."""
        if self._pending and (final or (self._long_line_time or split_time(bytes(self._pending))[0]) is None):
            self._end_line()

    def _end_line(self) -> None:
        self._count_overflow()
        self._count(bytes(self._pending))
        self._pending.clear()
        self._long_line_time = None

    def _count_overflow(self) -> None:
        for piece in _take_pieces(self._pending):
            self._long_line_time = self._count(piece)

    def _count(self, line: bytes) -> int | None:
        time, text = (self._long_line_time, line) if self._long_line_time else split_time(line)
        if time is None:
            self.complaint = line[:200].decode(errors="replace").strip() or self.complaint
            return None
        self.first_time = self.first_time or time
        self.complaint = ""
        if self._repeats_left and time <= self._tally.cursor:
            self.overlapped = True
            # The repeats are counted from the first line that has the cursor's time.
            if time == self._tally.cursor or self._repeats_left < self._tally.repeats:
                self._repeats_left -= 1
        else:
            self._repeats_left = 0
            self._tally.count(self._scanner, time, text)
        return time


def _take_pieces(line: bytearray) -> Iterator[bytes]:
    """Cut the start off an overlong line, such as a progress bar's. The cuts do not depend on how it arrived."""
    while len(line) > LONGEST_LINE:
        cuts = (line.rfind(separator, LONGEST_LINE // 2, LONGEST_LINE) for separator in (b"\r", b" "))
        end = next((cut + 1 for cut in cuts if cut > 0), LONGEST_LINE)
        yield bytes(line[:end])
        del line[:end]
