"""What waits and trial_info make of a Trial."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._kinds.rules import judge
from ansible_collections.slipway.k8s.plugins.module_utils._trials.ranking import rank, summarize

from tests.support.operator_trials import trial


def ended(name, *states, low="1", high="9", latest="5", at="1", **options):
    status = {
        "completionTime": at,
        "conditions": [{"type": state, "status": "True", "message": "because"} for state in states],
        "observation": {"metrics": [{"name": "loss", "min": low, "max": high, "latest": latest}]},
    }
    return {**trial(name, "lab", **options), "status": status}


@pytest.mark.parametrize(
    ("states", "verdict", "words"),
    [
        ((), "progressing", "no controller has reported"),
        (("Created",), "progressing", "not been created"),
        (("Created", "Running"), "progressing", "running"),
        (("Created", "Succeeded"), "ready", "latest loss=5"),
        (("Running", "EarlyStopped"), "ready", "EarlyStopped"),
        (("Failed",), "failed", "because"),
        (("Running", "MetricsUnavailable"), "failed", "because"),
        (("Succeeded", "Killed"), "failed", "Killed"),
    ],
)
def test_readiness(states, verdict, words):
    found = judge(ended("a", *states))
    assert found.state.value == verdict
    assert words in found.message


def objective(**fields):
    return {"objective": {"type": "minimize", "objectiveMetricName": "loss", **fields}}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ("1", 1.0, None)),
        ({"aim": "maximize"}, ("9", 9.0, None)),
        (objective(metricStrategies=[{"name": "loss", "value": "latest"}], goal=4), ("5", 5.0, False)),
        (objective(goal=1), ("1", 1.0, True)),
        (objective(type="maximize", goal=0), ("9", 9.0, True)),
        ({"low": "unavailable", "latest": "Genotype(x)"}, ("Genotype(x)", None, None)),
        ({"low": "nan"}, ("nan", None, None)),
        ({"metric": "other"}, (None, None, None)),
    ],
)
def test_the_score_follows_the_strategy(options, expected):
    summary = summarize(ended("a", "Succeeded", **options))
    assert (summary["value"], summary["score"], summary["goal_reached"]) == expected


def test_only_good_outcomes_with_a_number_are_ranked_and_by_number():
    trials = [
        ended("ten", "Succeeded", low="10"),
        ended("tied-later", "Succeeded", low="9", at="2"),
        ended("tied-sooner", "EarlyStopped", low="9.0"),
        ended("running", "Running", low="0"),
        ended("empty", "Succeeded", low=""),
        {"metadata": {"name": "junk", "namespace": "lab"}, "spec": 1, "status": {"conditions": [1], "observation": []}},
    ]
    assert [(it["name"], it["rank"]) for it in rank(map(summarize, trials))] == [
        ("tied-sooner", 1),
        ("tied-later", 2),
        ("ten", 3),
        ("empty", None),
        ("junk", None),
        ("running", None),
    ]
