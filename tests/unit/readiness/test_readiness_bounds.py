"""Gates on numbers: `metrics` for Trials, and bounds on any field."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._kinds.rules import judge
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.observation import LOG_GAP
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.override import parse_override
from ansible_collections.slipway.k8s.plugins.module_utils._trials.ranking import summarize

from tests.support.operator_trials import ended, trial

NONE = "unavailable"
LOSS = ("0.2", "0.9", "0.4")
DIVERGED = ("0.4", "0.4", NONE)


def result(state="Succeeded", message="", goal=None, aim="minimize", **metrics):
    objective = {"type": aim, "objectiveMetricName": next(iter(metrics), "loss"), "goal": goal}
    return {**trial("t", "lab", objective=objective), "status": ended(state, message, **metrics)}


def gate(obj, **options):
    verdict = judge(obj, override=parse_override(options))
    return verdict.state.value, verdict.message


@pytest.mark.parametrize(
    ("obj", "bounds", "state", "words"),
    [
        (result(loss=LOSS), {"at_most": 0.4}, "ready", "the latest loss is 0.4, which is at most 0.4"),
        (result(loss=LOSS), {"at_most": "3e-1"}, "failed", "the latest loss is 0.4, and must be at most 0.3"),
        (result(loss=LOSS), {"at_most": 0.3, "of": "min"}, "ready", "the min loss is 0.2"),
        (result(loss=LOSS), {"at_most": 0.5, "of": "max"}, "failed", "the max loss is 0.9"),
        (result(loss=LOSS), {"at_least": 0.5, "at_most": 1}, "failed", "at least 0.5 and at most 1"),
        (result(loss=LOSS), {"at_most": 0}, "failed", "at most 0"),
        (result("EarlyStopped", loss=LOSS), {"at_most": 1}, "ready", "0.4"),
        (result("Running", loss=LOSS), {"at_most": 1}, "progressing", "its job is running"),
        (result("Failed", loss=LOSS), {"at_most": 1}, "failed", "Failed=True"),
        (result(acc=LOSS), {"at_most": 1}, "failed", "collected only acc: list it in spec.objective.additional"),
        (result(acc=LOSS, loss=(NONE,) * 3), {"at_most": 1}, "failed", "reported no number"),
        (result(loss=(NONE, NONE, "low")), {"at_most": 1}, "failed", "low, is not a number"),
        (result(loss=DIVERGED), {"at_most": 0.5, "of": "min"}, "failed", "diverged"),
        (result(loss=("0.4", "0.4", "NaN")), {"at_most": 0.5, "of": "min"}, "failed", "diverged"),
        (result(loss=("0.4", "inf", "inf")), {"at_least": 0.5}, "failed", "diverged"),
        (result(acc=DIVERGED, loss=LOSS), {"at_most": 1}, "failed", "its objective acc diverged"),
        (result(message=LOG_GAP, loss=LOSS), {"at_most": 1, "of": "max"}, "failed", "part of the log was missed"),
        (result(message=LOG_GAP, loss=LOSS), {"at_most": 1, "of": "min"}, "ready", "0.2"),
    ],
)
def test_a_bound_on_a_metric(obj, bounds, state, words):
    found, message = gate(obj, metrics={"loss": bounds})
    assert found == state and words in message


def test_every_miss_is_named_and_no_other_override_lets_one_through():
    obj, bounds = result(loss=LOSS, acc=LOSS), {"loss": {"at_most": 0.1}, "acc": {"at_least": 1}}
    for more in ({}, {"exists": True}, {"condition": "Succeeded"}, {"field": "status.observation"}):
        assert gate(obj, metrics=bounds, **more) == (
            "failed",
            "the latest loss is 0.4, and must be at most 0.1; the latest acc is 0.4, and must be at least 1",
        )
    assert gate({**obj, "apiVersion": "lab.test/v1"}, metrics={"loss": {"at_most": 1}})[0] == "failed"


@pytest.mark.parametrize(
    ("value", "state"),
    [(2, "ready"), ("3.0", "ready"), (1, "progressing"), (4, "progressing")]
    + [(it, "progressing") for it in ("nan", "2Gi", True, None, [2], "")],
)
def test_a_bound_on_a_field_is_awaited(value, state):
    obj = {"apiVersion": "lab.test/v1", "kind": "Widget", "status": {"n": value}}
    found, message = gate(obj, field={"path": "status.n", "at_least": 2, "at_most": 3})
    assert found == state and "at least 2 and at most 3" in message


@pytest.mark.parametrize(
    ("obj", "state"),
    [
        (result(loss=LOSS), "ready"),
        (result(loss=("0.6",) * 3), "failed"),
        (result(loss=DIVERGED), "failed"),
        (result("Running", loss=LOSS), "progressing"),
    ],
)
def test_a_bound_on_a_trials_field_is_as_final_as_the_trial(obj, state):
    assert gate(obj, field={"path": "status.observation.metrics[name=loss].min", "at_most": 0.5})[0] == state


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metrics": {}}, "must map names to bounds"),
        ({"metrics": {"a": 0.9}}, "needs `at_least` or `at_most`"),
        ({"metrics": {"a": {"atleast": 1}}}, "did you mean 'at_least'"),
        ({"metrics": {"a": {"at_least": 1, "of": "mean"}}}, "one of min, max, latest"),
        ({"metrics": {"a": {"at_least": 2, "at_most": 1}}}, "can never be met"),
        ({"kind": "Job", "metrics": {"a": {"at_least": 1}}}, "is for the kind Trial"),
        ({"field": {"path": "a", "equals": 1, "at_most": 1}}, "not both"),
        *(({"field": {"path": "a", "at_most": it}}, "must be a number") for it in ("90%", "", None, True, "nan")),
    ],
)
def test_a_bad_bound_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        parse_override(options)


@pytest.mark.parametrize(
    ("obj", "words"),
    [
        (result(goal=0.9, aim="maximize", acc=("0.12",) * 3), "goal of 0.9 with 0.12"),
        (result(goal=0.5, loss=DIVERGED), "`metrics: {loss: {at_most: 0.5}}`"),
        (result(goal="90%", loss=LOSS), "90%, is not a number"),
        (result(goal=0.2, loss=LOSS), ""),
        (result(loss=LOSS), ""),
    ],
)
def test_a_missed_goal_passes_with_a_warning(obj, words):
    verdict = judge(obj)
    assert (verdict.state.value, bool(verdict.warning)) == ("ready", bool(words)) and words in verdict.warning


def test_a_verdict_quotes_no_log_line():
    assert judge(result("Failed", "It crashed\n  | a log line")).message == "Failed=True (It crashed)"


def test_a_run_that_ends_diverged_has_no_score():
    summary = summarize(result(goal=0.5, loss=DIVERGED))
    assert (summary["score"], summary["goal_reached"]) == (None, None)
