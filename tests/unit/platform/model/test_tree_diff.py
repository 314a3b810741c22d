"""Where two trees differ, under each rule for matching their parts."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import tree_diff
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.fields import ABSENT
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.tree_diff import Named

POSITION, SHAPE, NAME = tree_diff.by_position, tree_diff.by_position_in_same_shape, tree_diff.by_name
A, B = {"name": "a", "v": 1}, {"name": "b", "v": 1}


@pytest.mark.parametrize(
    ("rule", "old", "new", "expected"),
    [
        (POSITION, {"a": [1]}, {"a": [1]}, []),
        (POSITION, {"a": 1, "b": 2}, {"c": 3, "b": 2}, [(("a",), 1, ABSENT), (("c",), ABSENT, 3)]),
        (POSITION, {"a": None}, {}, [(("a",), None, ABSENT)]),
        (POSITION, {"a": [1, 2]}, {"a": [1, 3, 4]}, [(("a", 1), 2, 3), (("a", 2), ABSENT, 4)]),
        (POSITION, {"a": []}, {"a": {}}, [(("a",), [], {})]),
        (SHAPE, {"a": [1, 2]}, {"a": [1, 3]}, [(("a", 1), 2, 3)]),
        (SHAPE, {"a": [1]}, {"a": [1, 2]}, [(("a",), [1], [1, 2])]),
        (SHAPE, {"a": {"b": 1}}, {"a": {"c": 1}}, [(("a",), {"b": 1}, {"c": 1})]),
        (NAME, [B], [A, B | {"v": 2}], [((Named("b"), "v"), 1, 2), ((Named("a"),), ABSENT, A)]),
        (NAME, [A, B], [B, A], [((), [A, B], [B, A])]),
        (NAME, [A], [A, A], [((), [A], [A, A])]),
        (NAME, [{"v": 1}], [{"v": 2}], [((0, "v"), 1, 2)]),
        (NAME, ["x"], ["y"], [((), ["x"], ["y"])]),
    ],
)
def test_differences(rule, old, new, expected):
    assert list(tree_diff.differences(old, new, rule)) == expected
