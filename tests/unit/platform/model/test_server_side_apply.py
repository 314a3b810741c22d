"""The local model of an apply, and the comparison of two schemas."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.execute.updates.obstacles import fewest_to_remove
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.schemas import compare_schemas, losses
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.server_side_apply import merge

A, B, C = ({"name": name} for name in "abc")


def item(name, **fields):
    return {f'k:{{"name":"{name}"}}': {".": {}, "f:name": {}, **fields}}


@pytest.mark.parametrize(
    ("live", "ours", "theirs", "wanted", "expected"),
    [
        ({"a": 1, "b": 2, "c": 3}, {"f:a": {}, "f:b": {}}, {}, {"a": 5}, {"a": 5, "c": 3}),
        ({"a": 1, "b": 2}, {"f:a": {}, "f:b": {}}, {"f:b": {}}, {"a": 1}, {"a": 1, "b": 2}),
        ({"m": {"a": 1}}, {"f:m": {}}, {}, {"m": {"b": 2}}, {"m": {"b": 2}}),
        ({"m": {"a": 1, "b": 2}}, {"f:m": {"f:a": {}}}, {"f:m": {"f:b": {}}}, {"x": 1}, {"x": 1, "m": {"b": 2}}),
        ({"l": [1, 2]}, {"f:l": {}}, {}, {"l": [2]}, {"l": [2]}),
        ({"l": [C, A]}, {"f:l": item("a")}, {"f:l": item("c")}, {"l": [B, A]}, {"l": [C, B, A]}),
        ({"l": [A, B]}, {"f:l": item("a") | item("b")}, {}, {"l": [B]}, {"l": [B]}),
        ({"l": [{**A, "x": 1}]}, {"f:l": item("a")}, {}, {"l": [A, B]}, {"l": [{**A, "x": 1}, B]}),
        ({"l": ["a", "b"]}, {"f:l": {'v:"a"': {}}}, {"f:l": {'v:"b"': {}}}, {"l": ["c"]}, {"l": ["b", "c"]}),
    ],
)
def test_merge(live, ours, theirs, wanted, expected):
    managers = [{"manager": name, "fieldsV1": {"f:spec": it}} for name, it in (("us", ours), ("them", theirs)) if it]
    obj = {"metadata": {"managedFields": managers}, "spec": live}
    assert merge(obj, {"spec": wanted}, "us").obj["spec"] == expected


@pytest.mark.parametrize("culprits", [[], [("a", "x")], [("a", "x"), ("b",)], [("nowhere",)]])
def test_only_what_is_in_the_way_is_removed(culprits):
    extras = [("b",), ("a", "y"), ("a", "x"), ("c", 0)]
    found = fewest_to_remove(extras, ["a.z"], lambda removed: set(culprits) <= set(removed))
    assert found == (None if ("nowhere",) in culprits else culprits)


def having(schema):
    return {"type": "object", "properties": {"f": schema}}


TEXT, FREE = {"type": "string"}, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


@pytest.mark.parametrize(
    ("old", "new", "value", "expected"),
    [
        ({"type": "integer"}, {"type": "number"}, 1, None),
        ({"type": "number"}, {"type": "integer"}, 1, []),
        ({"type": "number"}, {"type": "integer"}, 1.5, ["f must be of type integer"]),
        ({"x-kubernetes-int-or-string": True}, TEXT, 1, ["f must be of type string"]),
        (FREE, having(TEXT), {"f": "a", "g": 1}, ["f.g would be dropped"]),
        (having(TEXT), FREE, {"f": "a"}, None),
        (having(TEXT), {"type": "object", "additionalProperties": TEXT}, {"f": "a"}, None),
        (having(TEXT), {**having({**TEXT, "default": "a"}), "required": ["f"]}, {}, None),
        (
            {"type": "array", "items": having(TEXT)},
            {"type": "array", "items": {"type": "object"}},
            [{}, {"f": "a"}],
            ["f[1].f would be dropped"],
        ),
        ({**TEXT, "enum": ["a", "b"]}, {**TEXT, "enum": ["a"]}, "invalid before", []),
    ],
)
def test_schemas(old, new, value, expected):
    """None means that the schema does not narrow at all."""
    diff = compare_schemas(having(old), having(new))
    assert bool(diff.lost or diff.narrowed) == (expected is not None)
    assert losses({"f": value}, having(old), having(new)) == (expected or [])
