"""A write of the record may lose its answer, lose a race, or lack a right."""

import pytest

from tests.support.charts import write_chart
from tests.support.objects import config_map
from tests.support.platforms import component, fails, install, platform, record_of, succeeds

pytestmark = pytest.mark.usefixtures("programs")


@pytest.fixture
def put(proxy, namespace, unique, tmp_path):
    """A chart's progress is saved by patches of the record's head."""
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a")]})
    parts = component("base", config_map("base")), component("app", helm={"chart": "chart"})
    return lambda: install(proxy, platform(unique, namespace, *parts), tmp_path)


@pytest.fixture
def head(unique):
    return "v1", "ConfigMap", f"slipway.{unique}", "kube-system"


def is_patch_of(head):
    return lambda request: request.method == "PATCH" and request.path.endswith(f"/configmaps/{head[2]}")


@pytest.mark.parametrize("fault", ["a lost answer", "no right to patch", "a new label"])
def test_the_record_is_whole_all_the_same(put, proxy, api, unique, head, fault):
    if fault == "a lost answer":
        rule = proxy.drop(is_patch_of(head), after=True)
    elif fault == "no right to patch":
        rule = proxy.respond(is_patch_of(head), 403, times=None)
    else:
        rule = proxy.before(is_patch_of(head), lambda request: api.patch(*head, {"metadata": {"labels": {"a": "b"}}}))
    succeeds(put())
    assert rule.hits == 1
    assert [it["name"] for it in record_of(api, unique)["components"]] == ["base", "app"]
    assert not succeeds(put())["changed"]
    assert ("a" in api.get(*head)["metadata"]["labels"]) == (fault == "a new label")


def test_a_record_that_somebody_else_has_changed_is_not_overwritten(put, proxy, api, head):
    proxy.before(is_patch_of(head), lambda request: api.patch(*head, {"data": {"theirs": "kept"}}))
    fails(put(), "something else changed the record")
    assert api.get(*head)["data"]["theirs"] == "kept"
