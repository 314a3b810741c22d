"""The order in which components go back, and which of them cannot be awaited yet."""

from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import graph
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.apply.rollback import Blockers, rollback_order
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.steps.flow import drive

from tests.support.objects import config_map
from tests.support.planning import Scene
from tests.support.platforms import component

CHAIN = {"a": [], "b": ["a"], "c": ["b"], "d": ["c"]}
DIAMOND = {"base": [], "db": ["base"], "cache": ["base"], "web": ["db", "cache"]}


@pytest.mark.parametrize(("missing", "order"), [("", "dcba"), ("b", "bdca"), ("ac", "acdb"), ("abcd", "abcd")])
def test_the_order_of_a_chain(missing, order):
    assert "".join(graph.ordered(rollback_order(CHAIN, list(missing)))) == order


@pytest.mark.parametrize(
    ("missing", "waits_for"),
    [
        ([], {"web": set(), "db": {"web"}, "cache": {"web"}, "base": {"db", "cache", "web"}}),
        (["db"], {"db": set(), "web": {"db"}, "cache": {"web", "db"}, "base": {"db", "cache", "web"}}),
        (["web"], {"web": set(), "db": {"web"}, "cache": {"web"}, "base": {"db", "cache", "web"}}),
        (["base"], {"base": set(), "web": {"base"}, "db": {"base", "web"}, "cache": {"base", "web"}}),
        (["base", "db"], {"base": set(), "db": {"base"}, "web": {"base", "db"}, "cache": {"base", "db", "web"}}),
    ],
)
def test_what_each_component_of_a_diamond_waits_for(missing, waits_for):
    order = rollback_order(DIAMOND, missing)
    assert {name: set(graph.reach(order, order[name])) for name in order} == waits_for


class Cluster:
    """Answers FindFailing."""

    def __init__(self, *failing):
        self.failing, self.questions = set(failing), 0

    def answer(self, step):
        self.questions += 1
        return self.failing & set(step.components)


def blockers(missing=(), unadmitted=(), renamed=None):
    """For a rollback to DIAMOND. `renamed` has the present names of its components."""
    present = [component((renamed or {}).get(name, name), config_map(name)) for name in DIAMOND if name not in missing]
    scene = Scene(action="rollback").installed(*present)
    before = scene.record.copy()
    scene.define(*(component(name, config_map(name), needs=needs) for name, needs in DIAMOND.items()))
    return Blockers(replace(scene.context, unadmitted=unadmitted), scene.builder.state, before, DIAMOND, missing)


@pytest.mark.parametrize("question", ["at_first", "now"])
@pytest.mark.parametrize(
    ("failing", "back", "more", "blocked"),
    [
        ([], [], {}, set()),
        (["web"], [], {}, set()),
        (["db"], [], {}, {"web"}),
        (["base"], [], {}, {"db", "cache", "web"}),
        (["base"], ["base"], {}, set()),
        ([], [], {"missing": ["db"]}, {"web"}),
        ([], ["db"], {"missing": ["db"]}, set()),
        (["postgres"], [], {"renamed": {"db": "postgres"}}, {"web"}),
    ],
)
def test_a_component_is_blocked_while_something_that_it_needs_is_not_ready(question, failing, back, more, blocked):
    ask, cluster = getattr(blockers(**more), question), Cluster(*failing)
    assert {name for name in DIAMOND if drive(ask(name, back), cluster.answer)} == blocked


def test_a_component_whose_webhook_did_not_answer_is_blocked():
    assert drive(blockers(unadmitted=["base"]).at_first("base", []), Cluster().answer)


def test_the_first_look_serves_the_whole_run_and_a_later_one_is_new():
    found, cluster = blockers(), Cluster()
    assert not drive(found.at_first("db", []), cluster.answer)
    cluster.failing.add("base")
    assert not drive(found.at_first("web", []), cluster.answer) and cluster.questions == 1
    assert drive(found.now("web", []), cluster.answer)
