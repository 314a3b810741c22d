"""When a follower can trust that it has missed no file of a rotated log."""

import time
from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._trials.kinds import JOB
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials import follower
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.attempts import Attempt, Ending
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.samples import Scanner
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.spec import parse_trial
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.tally import Tally

from tests.support.operator_trials import log_time, trial

START = 1_000_000_000
LARGE = "x" * 300_000


def has_gap(monkeypatch, streams):
    """Each stream is the second at which it opens, the second at which it ends, and its lines by their seconds."""
    clock = SimpleNamespace(time=lambda: START + clock.second, monotonic=time.monotonic)
    monkeypatch.setattr(follower, "time", clock)
    cluster = SimpleNamespace()
    attempt = Attempt("uid", "b", "pod", "train", 0, START, Ending.RUNNING)
    scanner = Scanner(parse_trial(trial("a", "b"), [JOB]).wanted)
    reader = follower.Follower(cluster, attempt, scanner, Tally(), lambda: None)
    for clock.second, end, lines in streams:

        def chunks(end=end, lines=lines):
            yield "".join(f"{log_time(START + second)} {text}\n" for second, text in lines.items()).encode()
            clock.second = end

        cluster.log = lambda *arguments, **options: SimpleNamespace(chunks=chunks, set_timeout=lambda seconds: None)
        reader._read(follow=True)
    return reader.snapshot().gap


HISTORIES = {
    "read from the start": ([(1, 40, {30: "a"})], False),
    "silent for its first minute": ([(1, 61, {}), (61, 80, {70: "a"})], False),
    "opened late, on the first file": ([(30, 40, {1: "a"})], False),
    "opened late, on a file that began late": ([(30, 40, {25: "a"})], True),
    "opened late, on an empty file": ([(30, 90, {}), (90, 99, {95: "a"})], True),
    "reopened late, on the same file": ([(1, 9, {2: LARGE}), (99, 100, {2: LARGE, 50: "a"})], False),
    "reopened late, on another file": ([(1, 61, {2: "a"}), (70, 80, {65: "b"})], True),
    "reopened within one rotation": ([(1, 8, {3: LARGE}), (8, 20, {4: "a"})], False),
    "so far behind that a whole file may be gone": ([(1, 20, {3: LARGE}), (20, 30, {15: "a"})], True),
    "rotated while it was silent": ([(1, 8, {3: LARGE}), (8, 13, {}), (13, 18, {}), (18, 30, {19: "a"})], False),
    "rotated in a pause, and silent since": ([(1, 8, {3: LARGE}), (30, 35, {}), (35, 40, {36: "a"})], True),
}


@pytest.mark.parametrize(("streams", "gap"), HISTORIES.values(), ids=HISTORIES)
def test_a_gap_is_reported_unless_no_file_can_have_been_missed(monkeypatch, streams, gap):
    assert has_gap(monkeypatch, streams) == gap
