"""Every guard holds for all that would go with an object, on every path that deletes."""

import pytest

from tests.support.charts import hook, write_chart
from tests.support.objects import (
    claim,
    config_map,
    deployment,
    is_there,
    kept_by_annotation,
    live,
    manifest,
    namespace_object,
    owned_by,
    secret,
    service,
    volume,
)
from tests.support.platforms import component, fails, install, kept, platform, succeeds, teardown
from tests.support.waiting import eventually
from tests.support.widgets import Widgets

BASE = component("base", config_map("base"))


@pytest.fixture(scope="module")
def profiles(api):
    """A cluster-scoped kind, whose objects own Namespaces as Kubeflow's do."""
    kind = Widgets(namespaced=False, conditions=False)
    api.create(kind.crd())
    return kind


@pytest.fixture
def profile(sandbox, api, profiles, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, BASE, component("p", profiles.instance(unique)))))
    return live(api, profiles.instance(unique))


@pytest.mark.parametrize("path", ["prune", "teardown"])
def test_a_resource_that_owns_a_namespace_with_a_claim(sandbox, api, profile, namespace, unique, path):
    def remove(**options):
        if path == "teardown":
            return succeeds(teardown(sandbox, unique, **options))
        return succeeds(install(sandbox, platform(unique, namespace, BASE), **options))

    api.create(owned_by(profile, namespace_object(unique)))
    api.create(claim("data", unique))
    reason = kept(remove())[f"Widget {unique}"]
    assert reason.startswith(f"it owns Namespace {unique}, and so PersistentVolumeClaim {unique}/data, whose data")
    assert is_there(api, profile)

    plan = remove(discard=["PersistentVolumeClaim"], check=True)["changes"]
    assert plan[:3] == [
        f"p: delete Widget {unique}",
        f"p: delete Namespace {unique} (with Widget {unique})",
        f"p: delete PersistentVolumeClaim {unique}/data (with Widget {unique})",
    ]
    assert remove(discard=["PersistentVolumeClaim"])["changes"] == plan and not live(api, profile)


def a_kept_secret_two_owners_down(api, owner, unique):
    middle = api.create(owned_by(owner, config_map(unique, "default")))
    return api.create(owned_by(middle, kept_by_annotation(secret(unique, "default"))))


def an_instance_of_an_owned_crd(api, owner, unique):
    kind = Widgets(conditions=False)
    api.create(owned_by(owner, kind.crd()))
    return api.create(kind.instance("theirs", "default"))


@pytest.mark.parametrize("make", [a_kept_secret_two_owners_down, an_instance_of_an_owned_crd])
def test_what_else_keeps_its_owner(sandbox, api, profile, unique, make):
    precious = make(api, profile, unique)
    assert precious["metadata"]["name"] in kept(succeeds(teardown(sandbox, unique)))[f"Widget {unique}"]
    assert is_there(api, profile) and is_there(api, precious)


def test_an_owner_does_not_take_a_platforms_object_along(sandbox, api, profile, namespace, unique):
    name = "other"
    succeeds(install(sandbox, platform(f"{unique}-b", namespace, component("a", config_map(name)))))
    references = owned_by(profile, config_map(name))["metadata"]["ownerReferences"]
    api.patch("v1", "ConfigMap", name, namespace, {"metadata": {"ownerReferences": references}})
    reason = kept(succeeds(install(sandbox, platform(unique, namespace, BASE), discard="*")))[f"Widget {unique}"]
    assert f"of platform {unique}-b" in reason


def test_a_built_in_cluster_scoped_owner_is_guarded(sandbox, api, unique):
    owner = namespace_object(unique)
    succeeds(install(sandbox, platform(unique, None, component("a", owner))))
    api.create(owned_by(live(api, owner), volume(unique)))
    assert f"it owns PersistentVolume {unique}" in kept(succeeds(teardown(sandbox, unique)))[f"Namespace {unique}"]


def test_a_claim_with_a_second_owner_keeps_only_the_last_one(sandbox, api, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, BASE, component("b", config_map("b")))))
    base, other = (live(api, config_map(name), namespace) for name in ("base", "b"))
    api.create(owned_by(base, claim("data", namespace), other))
    for check in (True, False):
        assert list(kept(succeeds(teardown(sandbox, unique, check=check)))) == [f"ConfigMap {namespace}/base"]


def test_our_own_claim_keeps_the_owner_beside_it(sandbox, api, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, component("a", config_map("a"), claim("data"), wait=False))))
    references = owned_by(live(api, config_map("a"), namespace), claim("data"))["metadata"]["ownerReferences"]
    api.patch("v1", "PersistentVolumeClaim", "data", namespace, {"metadata": {"ownerReferences": references}})
    assert len(kept(succeeds(teardown(sandbox, unique)))) == 2 and is_there(api, config_map("a"), namespace)


def test_an_old_replica_set_does_not_keep_its_deployment(sandbox, api, unique):
    def definition(workload):
        return platform(unique, unique, component("a", workload, create_namespace=True, wait=False))

    succeeds(install(sandbox, definition(kept_by_annotation(deployment("web", replicas=0)))))
    eventually(lambda: api.list("apps/v1", "ReplicaSet", unique))
    succeeds(install(sandbox, definition(deployment("web", replicas=0, image="other"))))
    assert succeeds(teardown(sandbox, unique, check=True))["kept"] == []


def test_replace_asks_too(sandbox, api, namespace, unique):
    def run(label):
        workload = deployment("web", replicas=0)
        workload["spec"]["selector"]["matchLabels"] = workload["spec"]["template"]["metadata"]["labels"] = {"a": label}
        return install(sandbox, platform(unique, namespace, component("a", workload, replace=True)))

    succeeds(run("1"))
    key = api.create(owned_by(live(api, deployment("web"), namespace), kept_by_annotation(secret("key", namespace))))
    fails(run("2"), f"it is not replaced because it owns Secret {namespace}/key, which is kept")
    assert is_there(api, key)


def test_a_hook_asks_too(sandbox, api, namespace, unique, tmp_path, programs):
    templates = [config_map("a", data={"v": "{{ .Values.v }}"}), hook(service("owner"), "pre-install,pre-upgrade")]
    write_chart(tmp_path / "chart", {"a.yaml": templates})

    def run(value):
        source = {"chart": "chart", "values": {"v": value}}
        return succeeds(install(sandbox, platform(unique, namespace, component("app", helm=source)), tmp_path))

    run("one")
    owner = live(api, service("owner"), namespace)
    api.create(owned_by(owner, claim("data", namespace)))
    run("two")
    assert live(api, owner)["metadata"]["uid"] == owner["metadata"]["uid"]


def test_a_claim_that_goes_with_a_hook_is_in_the_plan(sandbox, api, namespace, unique, tmp_path, programs):
    templates = [config_map("a", data={"v": "{{ .Values.v }}"}), hook(service("owner"), "pre-install,pre-upgrade")]
    write_chart(tmp_path / "chart", {"a.yaml": templates})

    def run(value, **options):
        app = component("app", helm={"chart": "chart", "values": {"v": value}}, discard=["PersistentVolumeClaim"])
        return install(sandbox, platform(unique, namespace, app), tmp_path, **options)

    succeeds(run("one"))
    early = succeeds(run("two", check=True))["plan"]
    data = api.create(owned_by(live(api, service("owner"), namespace), claim("data", namespace)))
    fails(run("two", approved_plan=early), "nothing was changed", f"delete PersistentVolumeClaim {namespace}/data")
    assert is_there(api, data)
    plan = succeeds(run("two", check=True))["plan"]
    assert [it["name"] for it in plan["changes"] if it["irreversible"] and it["action"] == "delete"] == ["data"]
    assert sum("PersistentVolumeClaim" in line for line in succeeds(run("two", approved_plan=plan))["changes"]) == 1


def test_a_discarded_instance_is_asked_about_too(sandbox, api, namespace, unique):
    kind = Widgets(conditions=False)
    succeeds(install(sandbox, platform(unique, namespace, component("a", kind.crd()))))
    theirs = api.create(kind.instance("theirs", namespace))
    api.create(owned_by(theirs, kept_by_annotation(secret("key", namespace))))
    fails(teardown(sandbox, unique, discard="*"), f"would go with its CRD and it owns Secret {namespace}/key")
    assert is_there(api, theirs)


def test_an_account_that_may_not_look_is_warned_and_still_guards_claims(sandbox, api, widgets, namespace, unique):
    rules = [
        {"apiGroups": ["", "coordination.k8s.io"], "resources": ["configmaps", "leases"], "verbs": ["*"]},
        {"apiGroups": [widgets.group], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": ["list"]},
    ]
    tenant = {"kubeconfig": api.service_account_kubeconfig(rules, namespace), "record_namespace": namespace}
    part = component("a", widgets.instance("db"), widgets.instance("plain"), wait=False)
    succeeds(install(sandbox, platform(unique, namespace, part), **tenant))
    api.create(owned_by(live(api, widgets.instance("db"), namespace), claim("data", namespace)))
    result = succeeds(teardown(sandbox, unique, **tenant))
    assert list(kept(result)) == [f"Widget {namespace}/db"] and not live(api, widgets.instance("plain"), namespace)
    assert any("may not list" in warning and "goes unchecked" in warning for warning in result["warnings"])


def test_the_owner_of_what_is_kept_stays_whatever_its_kind(sandbox, api, namespace, unique):
    owners = config_map("anchor"), manifest("v1", "ServiceAccount", "account"), secret("root", a="some-value")
    own = kept_by_annotation(service("own"))
    succeeds(install(sandbox, platform(unique, namespace, component("a", *owners, own))))
    anchor, account, root = (live(api, owner, namespace) for owner in owners)
    between = api.create(owned_by(account, service("between", namespace)))
    api.create(owned_by(anchor, kept_by_annotation(secret("kept", namespace, a="some-value"))))
    api.create(owned_by(between, kept_by_annotation(config_map("kept", namespace))))
    api.patch("v1", "Service", "own", namespace, {"metadata": owned_by(root, own)["metadata"]})
    assert len(kept(succeeds(teardown(sandbox, unique)))) == 4 and all(is_there(api, it, namespace) for it in owners)


def test_config_maps_cost_a_few_lists_however_many_they_are(proxy, namespace, unique):
    succeeds(install(proxy, platform(unique, namespace, component("a", *(config_map(f"c{n}") for n in range(30))))))
    mark = len(proxy.requests)
    succeeds(teardown(proxy, unique))
    lists = [it for it in proxy.requests[mark:] if "limit" in it.query]
    kinds = [it.path.rpartition("/")[2] for it in lists if "record" not in it.query.get("labelSelector", "")]
    assert sorted(it for it in kinds if it != "volumesnapshots") == [
        "configmaps",
        "configmaps",
        "persistentvolumeclaims",
        "secrets",
    ]
