"""The record's list of each revision's objects."""

import random

from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.history import inventory


def test_each_kept_revision_has_the_lines_that_it_was_given():
    chance = random.Random(7)
    for _history in range(200):
        listed, given = {}, {}
        for number in range(1, 9):
            for _pause in range(chance.randint(1, 2)):
                given[number] = {line: chance.choice("xy") for line in "abc" if chance.random() < 0.7}
                listed = inventory.with_revision(listed, number, given[number])
            given = {it: lines for it, lines in given.items() if it == number or chance.random() < 0.8}
            listed = inventory.only_for(listed, given)
            assert {it: inventory.lines_at(listed, it) for it in given} == given


def test_what_stays_the_same_is_listed_once():
    listed = {}
    for number in range(1, 11):
        listed = inventory.with_revision(listed, number, {"same": "x"})
    assert listed == {"same": [[1, "x"]]}
