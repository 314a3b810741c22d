"""What counts as narrowing a CRD, whatever its instances are."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.schemas import narrowings

TEXT = {"type": "string"}


def version(name="v1", served=True, subresources=("status",), status=("phase",), **spec):
    parts = {"spec": {"host": TEXT, **spec}, "status": dict.fromkeys(status, TEXT)}
    schema = {"properties": {part: {"type": "object", "properties": it} for part, it in parts.items()}}
    more = {"schema": {"openAPIV3Schema": schema}, "subresources": {it: {} for it in subresources}}
    return {"name": name, "served": served, **more}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([version()], [version()], []),
        ([version()], [version(timeout=TEXT), version("v2")], []),
        ([version(host={**TEXT, "pattern": "a"})], [version()], []),
        ([version()], [version(host={**TEXT, "uniqueItems": False, "description": "new"})], []),
        ([version(timeout=TEXT)], [version()], ["spec.timeout"]),
        ([version()], [version(status=())], ["status.phase"]),
        ([version()], [version(host={**TEXT, "enum": ["a"]})], ["spec.host"]),
        ([version()], [version(host={**TEXT, "maxLength": 0})], ["spec.host"]),
        ([version(), version("v2")], [version()], ["version v2"]),
        ([version()], [version(served=False)], ["version v1"]),
        ([version()], [version(subresources=())], ["the subresource status"]),
    ],
)
def test_narrowings(old, new, expected):
    assert narrowings({"spec": {"versions": old}}, {"spec": {"versions": new}}) == expected
