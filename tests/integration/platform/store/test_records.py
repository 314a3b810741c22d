"""A record that is unreadable, lost or out of date makes us more careful, never less."""

import pytest

from tests.support.objects import claim, config_map, is_there, live, namespace_object, secret
from tests.support.platforms import component, fails, install, kept, platform, record_of, succeeds, teardown
from tests.support.tasks import run_task


def head(name):
    return "v1", "ConfigMap", f"slipway.{name}", "kube-system"


@pytest.fixture
def spoil(api, unique):
    """Spoils platform a's record. An unreadable one is deleted afterwards, since every other run would warn of it."""
    ways = {
        "newer": lambda: api.patch(*head(f"{unique}-a"), {"data": {"format": "99"}}),
        "damaged": lambda: api.patch(*head(f"{unique}-a"), {"data": {"record": "{"}}),
        "lost": lambda: api.delete(*head(f"{unique}-a")),
    }
    yield lambda way: ways[way]()
    ways["lost"]()


@pytest.mark.parametrize("way", ["newer", "damaged", "lost"])
@pytest.mark.parametrize("keys", [{"adopt": True}, {"handover": True}, {}])
def test_an_objects_own_marks_say_whose_it_is(sandbox, api, namespace, unique, spoil, way, keys):
    succeeds(install(sandbox, platform(f"{unique}-a", namespace, component("a", config_map("c")))))
    before = live(api, config_map("c"), namespace)
    spoil(way)
    taker = platform(f"{unique}-b", namespace, component("b", config_map("c", data={"a": "b"}), **keys))
    fails(install(sandbox, taker, force_conflicts=True), f"belongs to platform {unique}-a")
    succeeds(teardown(sandbox, f"{unique}-b", adopted=True))
    assert live(api, before) == before


@pytest.mark.parametrize("way", ["newer", "lost"])
def test_a_namespace_with_such_an_object_stays(sandbox, api, unique, spoil, way):
    succeeds(install(sandbox, platform(f"{unique}-b", unique, component("b", config_map("b"), create_namespace=True))))
    succeeds(install(sandbox, platform(f"{unique}-a", unique, component("a", config_map("c")))))
    spoil(way)
    reason = kept(succeeds(teardown(sandbox, f"{unique}-b", discard="*")))[f"Namespace {unique}"]
    assert f"(of platform {unique}-a)" in reason and is_there(api, namespace_object(unique))


def test_taking_the_label_off_releases_the_object_of_a_platform_that_is_gone(sandbox, api, namespace, unique, spoil):
    succeeds(install(sandbox, platform(f"{unique}-a", namespace, component("a", config_map("c")))))
    spoil("lost")
    taker = platform(f"{unique}-b", namespace, component("b", config_map("c"), adopt=True))
    fails(install(sandbox, taker), "take the label `slipway.dev/platform` off")
    api.patch("v1", "ConfigMap", "c", namespace, {"metadata": {"labels": None}})
    succeeds(install(sandbox, taker))


def test_what_an_older_record_lacks_is_reported_and_left(sandbox, api, namespace, unique):
    other, first = api.create_namespace(), component("a", config_map("a"), claim("data"), wait=False, discard="*")
    succeeds(install(sandbox, platform(unique, namespace, first)))
    backup = api.get(*head(unique))["data"]
    later = [config_map("elsewhere", other), secret("another-kind", other), namespace_object(unique)]
    succeeds(install(sandbox, platform(unique, namespace, {**first, "discard": []}, component("b", *later))))
    api.patch(*head(unique), {"data": backup})
    names = [f"ConfigMap {other}/elsewhere", f"Namespace {unique}", f"Secret {other}/another-kind"]

    assert run_task(sandbox, "platform_info", name=unique)["platforms"][0]["unrecorded"] == names
    result = succeeds(install(sandbox, platform(unique, namespace, first)))
    assert list(kept(result)) == names and "out of date" in result["warnings"][-1]
    result = succeeds(teardown(sandbox, unique))
    assert list(kept(result)) == [*names, f"PersistentVolumeClaim {namespace}/data"]
    assert all(is_there(api, obj) for obj in later)


def test_what_a_lost_record_had_is_reported(sandbox, api, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, component("a", config_map("a"), config_map("b")))))
    api.delete(*head(unique))
    result = succeeds(teardown(sandbox, unique))
    assert "has objects but no record" in result["msg"] and len(result["kept"]) == 2 and not record_of(api, unique)
    result = succeeds(install(sandbox, platform(unique, namespace, component("a", config_map("a")))))
    assert list(kept(result)) == [f"ConfigMap {namespace}/b"]


def test_what_was_let_go_or_copied_is_not_reported(sandbox, api, namespace, unique):
    base = component("base", config_map("base"))
    parts = component("kept", config_map("kept"), keep=True), component("theirs", config_map("theirs"), handover=True)
    succeeds(install(sandbox, platform(unique, namespace, base, *parts)))
    marks = {it: live(api, config_map("base"), namespace)["metadata"][it] for it in ("labels", "annotations")}
    api.create(config_map("copy", namespace, **marks))
    assert len(succeeds(install(sandbox, platform(unique, namespace, base)))["kept"]) == 2
    assert succeeds(install(sandbox, platform(unique, namespace, base)))["kept"] == []
