"""When the waits of a rehearsal end early."""

from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal import activity as module


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_waits_that_were_stuck_together_end_together(clock):
    activity = module.Activity()
    first, second = (activity.until_stuck(Deadline(), 1) for _wait in range(2))
    clock.now = 0.9
    assert not first.expired
    clock.now = 1.0
    assert first.expired
    activity.note_change()
    clock.now = 1.1
    later = activity.until_stuck(Deadline(), 1)
    assert second.expired
    clock.now = 2.5
    activity.note_change()
    assert not later.expired


def test_no_wait_ends_while_a_component_is_at_work(clock):
    activity = module.Activity()
    deadline = activity.until_stuck(Deadline(), 1)
    with activity.running("app"):
        clock.now = 60
        assert not deadline.expired
        with activity.waiting("app"):
            clock.now = 61
            assert deadline.expired
