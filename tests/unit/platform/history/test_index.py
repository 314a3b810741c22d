"""Which revision a rollback goes to, which ones are kept, and the order of going back."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import fieldsets
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.history import index


def played(runs, limit=10):
    """An "i" is an install and an "r" a rollback to `previous`. Capitals have failed."""
    revisions = []
    for number, run in enumerate(runs, 1):
        action = "install" if run in "iI" else "rollback"
        to = {"to": index.choose({"revisions": revisions}, None)["number"]} if action == "rollback" else {}
        revision = {"number": number, "result": "succeeded" if run.islower() else "failed", "manifest": "m", **to}
        revisions = index.trimmed([*revisions, {**revision, "previous": index.previous_for(action, revisions)}], limit)
    return revisions


@pytest.mark.parametrize(
    ("runs", "limit", "previous", "kept"),
    [
        ("ii", 10, 1, [1, 2]),
        ("iiII", 10, 2, [1, 2, 3, 4]),
        ("iir", 10, 1, [1, 2, 3]),
        ("iiRr", 10, 1, [1, 2, 3, 4]),
        ("iiri", 10, 3, [1, 2, 3, 4]),
        ("iIIII", 2, 1, [1, 5]),
        ("iI", 1, 1, [1, 2]),
        ("iiR", 2, 1, [1, 2, 3]),
        ("iir", 2, 3, [2, 3]),
    ],
)
def test_previous_and_trimming(runs, limit, previous, kept):
    revisions = played(runs, limit)
    assert (index.choose({"revisions": revisions}, None)["number"], [it["number"] for it in revisions]) == (
        previous,
        kept,
    )


@pytest.mark.parametrize(
    ("runs", "wanted", "words"),
    [
        ("", None, "no revisions"),
        ("i", None, "no revision succeeded"),
        ("Ii", None, "no revision succeeded"),
        ("ii", 3, "no revision 3"),
    ],
)
def test_nothing_to_go_back_to(runs, wanted, words):
    with pytest.raises(InputError, match=words):
        index.choose({"revisions": played(runs)}, wanted)


@pytest.mark.parametrize("given", [0, -1, "last", 1.5, True, "²"])
def test_a_bad_target_is_refused(given):
    with pytest.raises(InputError, match="`rollback_to` must be"):
        index.parse_target(given)


def test_a_snapshot_has_only_the_fields_of_a_field_set():
    value = {
        "list": [{"name": "a", "ours": 1, "theirs": 2}, {"name": "b"}],
        "whole": {"x": 1},
        "set": ["p", "q"],
        "no": 1,
    }
    owned = {"f:list": {'k:{"name":"a"}': {".": {}, "f:ours": {}}}, "f:whole": {}, "f:set": {'v:"q"': {}}}
    assert fieldsets.extracted(value, owned) == {"list": [{"name": "a", "ours": 1}], "whole": {"x": 1}, "set": ["q"]}
