"""A forecast leaves nothing behind in the objects that the run goes on with."""

from types import SimpleNamespace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.undo import undoing


def test_attributes_and_containers_come_back_also_after_an_error():
    entries = {"a": 1}
    holder = SimpleNamespace(number=1, entries=entries, alias=entries, added={"x"}, lines=["one"])
    with pytest.raises(LookupError), undoing([holder]):
        holder.number, holder.new, holder.lines = 2, True, []
        holder.entries["b"] = 2
        holder.added.clear()
        raise LookupError
    assert vars(holder) == {"number": 1, "entries": {"a": 1}, "alias": {"a": 1}, "added": {"x"}, "lines": ["one"]}
    assert holder.entries is holder.alias is entries
