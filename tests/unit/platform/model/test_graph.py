"""Seeded properties of the graph and of running it."""

import threading
from itertools import pairwise

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.execute.scheduler import run_graph
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import graph
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.definition import parse_platform
from hypothesis import given, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@st.composite
def graphs(draw):
    """Acyclic, and written in any order."""
    names = [f"c{index}" for index in range(draw(st.integers(1, 9)))]
    needs = {name: [it for it in names[:index] if draw(st.booleans())] for index, name in enumerate(names)}
    return {name: needs[name] for name in draw(st.permutations(names))}


def edges(of):
    return [(name, need) for name, needs in of.items() for need in needs]


def ancestors(of, name):
    return {it for need in of[name] for it in {need} | ancestors(of, need)}


def run(of, width, failing=()):
    log, lock = [], threading.Lock()

    def work(name):
        for event in ("start", "end"):
            with lock:
                log.append((event, name))
            threading.Event().wait(0.0002)
        return name not in failing

    run_graph(of, work, width=width)
    return log


@seeded
@given(graphs())
def test_the_order_respects_every_edge(of):
    order = graph.ordered(of)
    assert sorted(order) == sorted(of)
    assert all(order.index(need) < order.index(name) for name, need in edges(of))


@seeded
@given(graphs(), st.integers(1, 4))
def test_install_respects_every_edge_and_teardown_every_edge_reversed(of, width):
    going_in, coming_out = run(of, width), run(graph.reverse(of), width)
    assert len(going_in) == len(coming_out) == 2 * len(of)
    for name, need in edges(of):
        assert going_in.index(("end", need)) < going_in.index(("start", name))
        assert coming_out.index(("end", name)) < coming_out.index(("start", need))
    steps = [1 if event == "start" else -1 for event, _name in going_in]
    assert max(sum(steps[:index]) for index in range(len(steps))) <= width


@seeded
@given(graphs(), st.data())
def test_a_failure_stops_exactly_what_needs_it(of, data):
    failing = data.draw(st.sets(st.sampled_from(sorted(of))))
    started = {name for _event, name in run(of, 3, failing)}
    assert started == {name for name in of if not ancestors(of, name) & failing}


@seeded
@given(graphs(), st.data())
def test_leaving_components_out_keeps_the_order_of_the_rest(of, data):
    rest = data.draw(st.sets(st.sampled_from(sorted(of))))
    smaller = graph.among(of, rest)
    assert {name: ancestors(smaller, name) for name in smaller} == {name: ancestors(of, name) & rest for name in rest}


@seeded
@given(graphs(), st.data())
def test_a_cycle_is_named_by_its_members_and_never_added(of, data):
    name = data.draw(st.sampled_from(sorted(of)))
    need = data.draw(st.sampled_from(sorted({name} | ancestors(of, name))))
    cyclic = {**of, need: [*of[need], name]}
    with pytest.raises(InputError) as refusal:
        graph.ordered(cyclic)
    members = str(refusal.value).partition(": ")[2].split(" needs ")
    assert members[0] == members[-1] and all(b in cyclic[a] for a, b in pairwise(members))
    assert graph.with_edges(of, [(need, name)]) == of


def test_the_critical_path_follows_the_need_that_finished_last():
    diamond = {"base": [], "quick": ["base"], "slow": ["base"], "top": ["quick", "slow"], "aside": []}
    finished = {"base": 1, "quick": 2, "slow": 7, "top": 8, "aside": 5}
    assert graph.critical_path(diamond, finished) == ["base", "slow", "top"]


@seeded
@given(graphs(), st.data())
def test_each_edge_that_makes_no_cycle_is_added_in_turn(of, data):
    names = st.sampled_from(sorted(of))
    added = data.draw(st.lists(st.tuples(names, names)))
    expected = {name: list(needs) for name, needs in of.items()}
    for name, need in added:
        if need not in expected[name] and name not in {need} | ancestors(expected, need):
            expected[name].append(need)
    assert graph.with_edges(of, added) == expected


@seeded
@given(st.lists(st.sampled_from(["*", [], None]), min_size=1, max_size=9))
def test_needing_everything_takes_few_edges_and_keeps_its_meaning(needs):
    names = [f"c{index}" for index in range(len(needs))]
    components = [{"name": name, "needs": it} for name, it in zip(names, needs, strict=True)]
    of = parse_platform({"name": "p", "components": components}).graph
    assert all(ancestors(of, names[index]) == set(names[:index]) for index, it in enumerate(needs) if it == "*")
    assert len(edges(of)) < len(names)
