"""What the record remembers of a chart, and how each event changes that."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.state import (
    ChartState,
    Phase,
    chart_of,
    parse_state,
    set_chart,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.format import Record, decode
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.working_record import WorkingRecord

STATES = {
    Phase.UNKNOWN: {},
    Phase.INSTALLING: {"release": "shop/app", "unfinished": True},
    Phase.INSTALLED: {"release": "shop/app", "installed": True, "unfinished": False},
    Phase.UPGRADING: {"release": "shop/app", "installed": True, "unfinished": True},
    Phase.UNINSTALLED: {"release": "shop/app", "installed": False, "unfinished": False, "pre_delete_done": True},
}
EVENTS = {
    "found": lambda state: state.as_found(),
    "begun": lambda state: state.as_begun("shop/app", False, 1, True),
    "finished": lambda state: state.as_finished("digest"),
    "uninstalling": lambda state: state.as_uninstalling(),
}
FULL = {
    "release": "shop/app",
    "name": "app",
    "version": "app-1.0.0",
    "installed": True,
    "unfinished": True,
    "found": True,
    "pre_delete_done": False,
    "as_upgrade": True,
    "rendered_as": 3,
    "hooks": "digest",
    "marked": True,
    "revision": 3,
    "uid": "u",
    "refused": True,
    "drawn": [],
    "input": "digest",
    "mixed": True,
    "delete_hooks": {"namespace": "shop", "name": "slipway.shop.app.hooks", "digest": "digest"},
    "random": [[["", "Secret", "db"], [["data", "password"]]]],
}


@pytest.mark.parametrize(
    ("phase", "found", "begun", "finished", "uninstalling"),
    [
        (Phase.UNKNOWN, Phase.UPGRADING, Phase.INSTALLING, Phase.INSTALLED, Phase.UNINSTALLED),
        # The removal of an unfinished chart leaves it unfinished, so the next install runs the install hooks too.
        (Phase.INSTALLING, Phase.UPGRADING, Phase.INSTALLING, Phase.INSTALLED, Phase.INSTALLING),
        (Phase.INSTALLED, Phase.UPGRADING, Phase.UPGRADING, Phase.INSTALLED, Phase.UNINSTALLED),
        (Phase.UPGRADING, Phase.UPGRADING, Phase.UPGRADING, Phase.INSTALLED, Phase.INSTALLING),
        (Phase.UNINSTALLED, Phase.UPGRADING, Phase.INSTALLING, Phase.INSTALLED, Phase.UNINSTALLED),
    ],
)
def test_the_phase_after_each_event(phase, found, begun, finished, uninstalling):
    state = parse_state(STATES[phase])
    assert state.phase is phase
    assert [event(state).phase for event in EVENTS.values()] == [found, begun, finished, uninstalling]


@pytest.mark.parametrize(
    ("phase", "usually", "if_handed_over"),
    [
        (Phase.UNKNOWN, True, None),
        (Phase.INSTALLING, True, True),
        (Phase.INSTALLED, None, False),
        (Phase.UPGRADING, True, True),
        (Phase.UNINSTALLED, True, None),
    ],
)
def test_whether_the_hooks_must_run(phase, usually, if_handed_over):
    state = parse_state(STATES[phase])
    assert state.must_roll_out(False) is usually and state.must_roll_out(True) is if_handed_over


@pytest.mark.parametrize(
    ("event", "changed", "removed"),
    [
        ("found", {}, []),
        ("begun", {"as_upgrade": False}, ["rendered_as"]),
        ("finished", {"unfinished": False}, ["found", "mixed"]),
        ("uninstalling", {"installed": False, "as_upgrade": False, "pre_delete_done": True}, []),
    ],
)
def test_an_event_leaves_the_other_keys_alone(event, changed, removed):
    expected = {key: value for key, value in (FULL | changed).items() if key not in removed}
    assert EVENTS[event](parse_state(FULL)).stored() == expected


def test_a_later_revision_is_stored_and_a_chart_without_marks_stores_none():
    stored = ChartState().as_begun("shop/app", True, 4, False).stored()
    assert stored == {"release": "shop/app", "unfinished": True, "as_upgrade": True, "rendered_as": 4}


@pytest.mark.parametrize("stored", [*STATES.values(), FULL])
def test_a_state_comes_back_from_the_stored_record_as_it_was(stored):
    record = WorkingRecord(Record("shop"), "kube-system")
    record.set_component("app")
    set_chart(record, "app", parse_state(stored))
    state = chart_of(decode(json.loads(json.dumps(record.encoded()))), "app")
    assert state.stored() == stored and state.is_empty == (not stored)


def test_a_key_of_a_later_version_is_kept_and_a_cleared_one_goes():
    record = WorkingRecord(Record("shop"), "kube-system")
    record.set_component("app", extensions={"chart": {"unfinished": True, "mixed": True, "signed_by": "me"}})
    set_chart(record, "app", chart_of(record, "app").as_finished(None))
    assert record.extension("app", "chart") == {"installed": True, "unfinished": False, "signed_by": "me"}


def test_a_component_that_is_not_recorded_has_no_chart():
    assert chart_of(Record("shop"), "app").is_empty
