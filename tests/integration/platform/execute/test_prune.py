"""What left the definition goes, and nothing else."""

import pytest

from tests.support.objects import claim, config_map, live
from tests.support.platforms import component, fails, install, kept, platform, record_of, succeeds, teardown, writes
from tests.support.widgets import Widgets

BASE = component("base", config_map("base"))


def names(api, namespace):
    return sorted({it["metadata"]["name"] for it in api.list("v1", "ConfigMap", namespace)} - {"kube-root-ca.crt"})


def test_it_goes_in_reverse_after_the_install(proxy, api, namespace, unique):
    parts = component("a", config_map("a"), config_map("a2")), *(component(it, config_map(it)) for it in "bc")
    succeeds(install(proxy, platform(unique, namespace, *parts)))
    smaller = platform(
        unique, namespace, component("a", config_map("a"), config_map("new")), parts[1] | {"state": "absent"}
    )
    succeeds(install(proxy, smaller, prune=False))
    assert names(api, namespace) == ["a", "a2", "b", "c", "new"]
    mark = len(proxy.requests)
    assert succeeds(install(proxy, smaller))["summary"]["counts"]["deleted"] == 3
    assert writes(proxy, mark) == [f"DELETE configmaps/{name}" for name in ("c", "b", "a2")]
    assert [it["name"] for it in record_of(api, unique)["components"]] == ["a"]
    assert not succeeds(install(proxy, smaller))["changed"]


def test_a_failed_install_prunes_nothing_and_teardown_keeps_the_old_order(proxy, api, widgets, namespace, unique):
    top = component("top", config_map("top"))
    succeeds(install(proxy, platform(unique, namespace, BASE, component("middle", config_map("middle")), top)))
    fails(install(proxy, platform(unique, namespace, BASE, top, component("stuck", widgets.instance("w"), timeout=0))))
    mark = len(proxy.requests)
    succeeds(teardown(proxy, unique))
    assert [write.rpartition("/")[2] for write in writes(proxy, mark)] == ["w", "top", "middle", "base"]


@pytest.mark.parametrize(("keys", "options"), [({}, {}), ({}, {"only": ["a"]}), ({"enabled": False}, {})])
def test_an_object_that_moved_is_not_pruned(sandbox, api, namespace, unique, keys, options):
    mover = config_map("mover", namespace)
    succeeds(install(sandbox, platform(unique, namespace, component("a", config_map("a"), mover))))
    uid = live(api, mover)["metadata"]["uid"]
    moved = platform(unique, namespace, component("a", config_map("a")), component("b", mover, **keys))
    succeeds(install(sandbox, moved, **options))
    assert live(api, mover)["metadata"]["uid"] == uid
    succeeds(teardown(sandbox, unique))
    assert names(api, namespace) == []


def test_another_api_version_is_the_same_object(proxy, api, namespace, unique):
    kind = Widgets(versions=("v1", "v2"), conditions=False)
    api.create(kind.crd())
    for version in kind.versions:
        succeeds(install(proxy, platform(unique, namespace, component("a", kind.instance("w", version=version)))))
    assert "DELETE widgets/w" not in writes(proxy) and len(record_of(api, unique)["components"][0]["objects"]) == 1


def test_nothing_outside_only_is_pruned(sandbox, api, namespace, unique):
    def both(*suffixes):
        return (component(it, *(config_map(it + suffix) for suffix in suffixes)) for it in "ab")

    succeeds(install(sandbox, platform(unique, namespace, *both("1", "2"), component("c", config_map("c")))))
    succeeds(install(sandbox, platform(unique, namespace, *both("1")), only=["b"]))
    assert names(api, namespace) == ["a1", "a2", "b1", "c"]


def test_what_others_track_is_let_go(sandbox, api, namespace, unique):
    marks = {"annotations": {"argocd.argoproj.io/tracking-id": "app:/ConfigMap:ns/theirs"}}
    succeeds(install(sandbox, platform(unique, namespace, BASE, component("b", config_map("theirs")))))
    api.patch("v1", "ConfigMap", "theirs", namespace, {"metadata": marks})
    result = succeeds(install(sandbox, platform(unique, namespace, BASE)))
    assert "Argo CD" in kept(result)[f"ConfigMap {namespace}/theirs"]
    succeeds(teardown(sandbox, unique))
    assert names(api, namespace) == ["theirs"]


def test_an_empty_definition_or_an_emptied_file_is_refused(sandbox, api, namespace, unique, tmp_path):
    succeeds(install(sandbox, platform(unique, namespace, BASE, component("b", config_map("b")))))
    (tmp_path / "b.yaml").write_text("# nothing\n")
    for parts in ([], [BASE | {"state": "absent"}], [component("base")]):
        fails(install(sandbox, platform(unique, namespace, *parts)), "has no objects")
    emptied = platform(unique, namespace, BASE, component("b", manifests=["b.yaml"]))
    fails(install(sandbox, emptied, tmp_path), "component b: its sources hold no objects")
    assert names(api, namespace) == ["b", "base"]


def test_a_pruned_claim_stays_until_its_remedy_is_followed(sandbox, api, namespace, unique):
    data = component("data", claim("data"), wait=False)
    succeeds(install(sandbox, platform(unique, namespace, BASE, data)))
    reason = kept(succeeds(install(sandbox, platform(unique, namespace, BASE))))[
        f"PersistentVolumeClaim {namespace}/data"
    ]
    assert reason.endswith("on component data, listed with `state: absent`, `discard: [PersistentVolumeClaim]`")
    remedy = {"name": "data", "state": "absent", "discard": ["PersistentVolumeClaim"]}
    succeeds(install(sandbox, platform(unique, namespace, BASE, remedy)))
    assert api.list("v1", "PersistentVolumeClaim", namespace) == []


def test_a_namespace_or_crd_that_is_still_used_is_not_pruned(sandbox, api, unique):
    kind = Widgets(conditions=False)
    user = component("user", kind.instance("w"))
    home = component("home", config_map("c"), create_namespace=True)
    succeeds(install(sandbox, platform(unique, unique, home, component("crd", kind.crd()), user)))
    fails(install(sandbox, platform(unique, unique, user)), f"Widget {unique}/w stays in this platform")
    succeeds(install(sandbox, platform(unique, unique, component("crd", kind.crd()), user)))
    assert live(api, kind.instance("w", unique)) and names(api, unique) == []
    succeeds(teardown(sandbox, unique))
    assert api.get("v1", "Namespace", unique) is None


def test_another_contexts_namespace_moves_nothing(sandbox, api, namespace, unique):
    definition = platform(unique, None, component("a", config_map("a")))
    succeeds(install(sandbox, definition, kubeconfig=sandbox.write_kubeconfig(namespace=namespace)))
    assert not succeeds(install(sandbox, definition))["changed"] and live(api, config_map("a"), namespace)


def test_the_run_after_a_rename_is_unchanged(sandbox, namespace, unique):
    def run(middle):
        parts = [component(name, config_map(obj)) for name, obj in (("a", "a"), (middle, "b"), ("c", "c"))]
        return succeeds(install(sandbox, platform(unique, namespace, *parts)))

    run("old")
    assert run("new")["changes"] == [] and not run("new")["changed"]


@pytest.mark.parametrize("installed_again", [True, False])
def test_an_object_whose_scope_was_guessed_wrongly(sandbox, api, namespace, unique, installed_again):
    kind = Widgets(namespaced=False, conditions=False)
    definition = platform(unique, namespace, component("a", config_map("a")), component("b", kind.instance("w")))
    fails(install(sandbox, {**definition, "timeout": 1}), "Widget")
    api.create(kind.crd())
    if installed_again:
        assert succeeds(install(sandbox, definition))["changes"] == ["b: create Widget w"]
        assert live(api, kind.instance("w")) and not succeeds(install(sandbox, definition))["changed"]
    else:  # as if a run had been killed just after creating it
        api.apply(kind.instance("w", annotations={"slipway.dev/created-by": unique}), manager=f"slipway/{unique}")
    succeeds(teardown(sandbox, unique))
    assert live(api, kind.instance("w")) is None and record_of(api, unique) is None


def test_removing_a_component_twice_is_no_misspelling(sandbox, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, *(component(it, config_map(it)) for it in ("app1", "app2")))))
    assert [succeeds(teardown(sandbox, unique, only=["app2"]))["changed"] for _ in range(2)] == [True, False]
    fails(teardown(sandbox, unique, only=["app3"]), "did you mean 'app1'")
