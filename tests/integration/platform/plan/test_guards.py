"""A removal deletes only what is ours, and data only when told to."""

import pytest

from tests.support.background import Running
from tests.support.objects import (
    RBAC,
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
)
from tests.support.platforms import (
    component,
    fails,
    install,
    kept,
    platform,
    record_of,
    succeeds,
    teardown,
    verdicts,
    writes,
)
from tests.support.tasks import run_task
from tests.support.waiting import eventually
from tests.support.widgets import FINALIZER, WidgetController, Widgets


def test_what_existed_before_is_left_until_asked_for(sandbox, api, namespace, unique):
    theirs = api.create(config_map("theirs", namespace))
    definition = platform(
        unique, namespace, component("a", config_map("theirs"), config_map("ours"), create_namespace=True)
    )
    succeeds(install(sandbox, definition))
    assert list(kept(succeeds(teardown(sandbox, unique)))) == [f"ConfigMap {namespace}/theirs"]
    info = run_task(sandbox, "platform_info", name=unique)
    assert info["platforms"] == [] and info["leftovers"][0]["left"] == [f"ConfigMap {namespace}/theirs"]
    assert not succeeds(teardown(sandbox, unique))["changed"] and live(api, theirs)
    succeeds(teardown(sandbox, unique, adopted=True))
    assert live(api, theirs) is None and record_of(api, unique) is None
    assert "deletionTimestamp" not in api.get("v1", "Namespace", namespace)["metadata"]


def test_an_object_that_we_never_reached_or_that_was_replaced_is_not_ours(sandbox, api, widgets, namespace, unique):
    parts = (
        component("a", config_map("replaced"), widgets.instance("w"), timeout=0),
        component("b", config_map("unreached")),
    )
    fails(install(sandbox, platform(unique, namespace, *parts)))
    copy = api.get("v1", "ConfigMap", "replaced", namespace)
    api.delete("v1", "ConfigMap", "replaced", namespace)
    api.create(config_map("replaced", namespace, **{it: copy["metadata"][it] for it in ("labels", "annotations")}))
    api.create(config_map("unreached", namespace))
    result = succeeds(teardown(sandbox, unique, adopted=True, timeout=60))
    assert "re-created" in kept(result)[f"ConfigMap {namespace}/replaced"]
    assert all(api.get("v1", "ConfigMap", name, namespace) for name in ("replaced", "unreached"))


def test_a_delete_carries_the_uid(proxy, api, namespace, unique):
    succeeds(install(proxy, platform(unique, namespace, component("a", config_map("c")))))

    def swap(request):
        api.delete("v1", "ConfigMap", "c", namespace)
        api.create(config_map("c", namespace))

    proxy.before(lambda request: request.method == "DELETE" and request.path.endswith("/c"), swap)
    succeeds(teardown(proxy, unique))
    assert api.get("v1", "ConfigMap", "c", namespace)


def test_what_is_kept_keeps_its_namespace_and_crd(sandbox, api, unique):
    kind = Widgets(conditions=False)
    base = component("base", kind.crd(), config_map("goes"), create_namespace=True)
    definition = platform(unique, unique, base, component("precious", kind.instance("w"), keep=True))
    succeeds(install(sandbox, definition))
    for _ in range(2):
        result = succeeds(teardown(sandbox, unique, discard=["*"]))
        assert {f"Namespace {unique}", f"CustomResourceDefinition {kind.crd_name}"} <= set(kept(result))
        assert live(api, kind.instance("w", unique)) and not api.get("v1", "ConfigMap", "goes", unique)
    assert succeeds(install(sandbox, definition))["summary"]["counts"]["created"] == 1


def test_another_platforms_object_is_refused_until_it_lets_go(sandbox, api, namespace, unique):
    first, second = (platform(f"{unique}-{it}", namespace, component("a", config_map("c"))) for it in "ab")
    succeeds(install(sandbox, first))
    fails(install(sandbox, second), f"belongs to platform {unique}-a")
    second["components"][0]["adopt"] = True
    fails(install(sandbox, second, force_conflicts=True), f"belongs to platform {unique}-a")
    first["components"][0]["keep"] = True
    succeeds(teardown(sandbox, first))
    succeeds(install(sandbox, second))
    assert api.get("v1", "ConfigMap", "c", namespace)["metadata"]["labels"] == {"slipway.dev/platform": f"{unique}-b"}


def test_a_shared_namespace_goes_with_its_last_user(sandbox, api, unique):
    for name, keys in (("a", {"create_namespace": True}), ("b", {})):
        succeeds(install(sandbox, platform(f"{unique}-{name}", unique, component(name, config_map(name), **keys))))
    first = succeeds(teardown(sandbox, f"{unique}-a", discard=["*"]))
    assert f"platform {unique}-b uses it too" in kept(first)[f"Namespace {unique}"]
    assert record_of(api, f"{unique}-a") is None and api.get("v1", "ConfigMap", "b", unique)
    succeeds(teardown(sandbox, f"{unique}-b"))
    assert api.get("v1", "Namespace", unique) is None


def test_a_namespace_is_kept_for_data_and_for_strangers(sandbox, api, unique):
    part = component("a", namespace_object(unique), claim("ours"), deployment("web"), config_map("c"), wait=False)
    succeeds(install(sandbox, platform(unique, unique, part)))
    api.create(claim("theirs", unique))
    api.create(secret("ca", unique))
    api.create(owned_by(api.get("v1", "ConfigMap", "c", unique), config_map("child", unique)))
    first = kept(succeeds(teardown(sandbox, unique)))
    assert first[f"PersistentVolumeClaim {unique}/ours"].endswith("`teardown_discard: [PersistentVolumeClaim]`")
    assert len(api.list("v1", "PersistentVolumeClaim", unique)) == 2
    reason = kept(succeeds(teardown(sandbox, unique, discard="PersistentVolumeClaim")))[f"Namespace {unique}"]
    assert f"it holds Secret {unique}/ca," in reason
    assert reason.endswith("`teardown_discard: [PersistentVolumeClaim, Secret]`")
    assert f"{unique}/theirs" in kept(succeeds(teardown(sandbox, unique, discard=["Secret"])))[f"Namespace {unique}"]
    succeeds(teardown(sandbox, unique, discard=["PersistentVolumeClaim", "Secret"]))
    assert api.get("v1", "Namespace", unique) is None and record_of(api, unique) is None


def test_the_owner_of_a_claim_is_not_deleted_from_under_it(sandbox, api, widgets, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, component("db", widgets.instance("db"), wait=False))))
    middle = api.create(owned_by(live(api, widgets.instance("db", namespace)), config_map("middle", namespace)))
    api.create(owned_by(middle, claim("data", namespace)))
    assert "whose data would go with it" in kept(succeeds(teardown(sandbox, unique)))[f"Widget {namespace}/db"]
    assert live(api, widgets.instance("db", namespace))
    succeeds(teardown(sandbox, unique, discard=["PersistentVolumeClaim"]))
    assert live(api, widgets.instance("db", namespace)) is None


def test_foreign_instances_stop_the_component_or_go_while_it_runs(proxy, api, namespace, unique):
    kind = Widgets()
    operator = component("operator", kind.crd(), deployment("operator", replicas=0), kind.instance("ours"))
    with WidgetController(api, kind, finalizer=True, drain_after=0.2) as controller:
        succeeds(install(proxy, platform(unique, namespace, component("base", config_map("base")), operator)))
        api.create(kind.instance("theirs", "default"))
        api.create(owned_by(live(api, kind.instance("ours", namespace)), kind.instance("child", namespace)))
        eventually(lambda: controller.time_of("ready", "theirs") and controller.time_of("ready", "child"))
        mark = len(proxy.requests)
        result = fails(teardown(proxy, unique), "Widget default/theirs is not ours", "`teardown_discard: [Widget]`")
        assert "child" not in result["msg"] and writes(proxy, mark) == []
        assert verdicts(result) == {"operator": "failed", "base": "not_started"}
        succeeds(teardown(proxy, unique, discard=["Widget"]))
    [stop] = [it for it in proxy.requests if it.method == "DELETE" and it.path.endswith("/operator")]
    assert all(controller.time_of("drained", name) < stop.time for name in ("ours", "theirs", "child"))


def test_a_controller_whose_crd_is_in_an_earlier_component_outlives_strangers(proxy, api, namespace, unique):
    kind = Widgets()
    rule = {"apiGroups": [kind.group], "resources": ["widgets/status"], "verbs": ["patch"]}
    operator = [manifest(RBAC, "Role", "operator", rules=[rule]), deployment("operator", replicas=0)]
    succeeds(install(proxy, platform(unique, namespace, component("crds", kind.crd()), component("op", *operator))))
    with WidgetController(api, kind, finalizer=True, drain_after=0.2) as controller:
        api.create(kind.instance("theirs", namespace, finalizers=[FINALIZER]))
        mark = len(proxy.requests)
        fails(teardown(proxy, unique), "component op", "theirs is not ours", "`teardown_discard: [Widget]`")
        assert writes(proxy, mark) == []
        succeeds(teardown(proxy, unique, discard=["Widget"]))
    stopped = next(it for it in proxy.requests if it.method == "DELETE" and "/deployments/" in it.path)
    assert controller.time_of("drained", "theirs") < stopped.time


def test_a_resource_that_is_left_for_its_data_keeps_its_controller(sandbox, api, namespace, unique):
    kind, operator = Widgets(), deployment("operator", replicas=0)
    parts = component("op", kind.crd(), operator), component("db", kind.instance("db", finalizers=[FINALIZER]))
    with WidgetController(api, kind, finalizer=True):
        succeeds(install(sandbox, platform(unique, namespace, *parts)))
        owner = live(api, kind.instance("db"), namespace)
        data = claim("data", namespace)
        names = {"apiVersion": kind.api_version, "kind": kind.kind, "name": "db", "uid": owner["metadata"]["uid"]}
        api.create({**data, "metadata": {**data["metadata"], "ownerReferences": [names]}})

        fails(teardown(sandbox, unique), "component op", "/db", "`teardown_discard: [PersistentVolumeClaim]`")
        assert live(api, operator, namespace)
        assert succeeds(teardown(sandbox, unique, discard=["PersistentVolumeClaim"]))["kept"] == []
    assert live(api, operator, namespace) is None and live(api, kind.crd()) is None


@pytest.mark.parametrize("heir", ["the same platform", "another platform"])
def test_what_was_kept_can_be_taken_back_and_removed(sandbox, api, namespace, unique, heir):
    old, base = config_map("a", data={"a": "1", "b": "2"}), component("base", config_map("base"))
    succeeds(install(sandbox, platform(unique, namespace, base, component("c", old))))
    succeeds(install(sandbox, platform(unique, namespace, base, component("c", state="absent", keep=True))))

    name = unique if heir == "the same platform" else f"{unique}-2"
    succeeds(install(sandbox, platform(name, namespace, component("c", config_map("a", data={"a": "1"}), adopt=True))))
    assert live(api, old, namespace)["data"] == {"a": "1"}
    assert succeeds(teardown(sandbox, name))["kept"] == [] and live(api, old, namespace) is None


def test_a_run_time_webhook_goes_before_its_service(proxy, api, namespace, unique):
    def configuration(name, *services):
        common = {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
        hooks = [
            {"name": f"{it}.b.test", "clientConfig": {"service": {"namespace": namespace, "name": it}}, **common}
            for it in services
        ]
        return manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", name, webhooks=hooks)

    succeeds(install(proxy, platform(unique, namespace, component("a", service("ours")))))
    stray, mixed, other = (
        configuration(unique, "ours"),
        configuration(f"{unique}-m", "ours", "x"),
        configuration(f"{unique}-o", "x"),
    )
    for obj in (stray, mixed, other):
        api.create(obj)
    mark = len(proxy.requests)
    result = succeeds(teardown(proxy, unique))
    assert writes(proxy, mark) == [f"DELETE mutatingwebhookconfigurations/{unique}", "DELETE services/ours"]
    assert any(f"{unique}-m" in warning for warning in result["warnings"])
    for obj in (mixed, other):
        assert api.delete(obj["apiVersion"], obj["kind"], obj["metadata"]["name"])


def test_a_timeout_stops_there_and_only_named_finalizers_are_stripped(sandbox, api, widgets, namespace, unique):
    held = widgets.instance("w", namespace, finalizers=[FINALIZER, "other.test/hold"])
    succeeds(
        install(
            sandbox,
            platform(unique, namespace, component("base", config_map("base")), component("w", held, wait=False)),
        )
    )
    result = fails(teardown(sandbox, unique, timeout=0.3), f"held by {FINALIZER}", "teardown_remove_finalizers: [other")
    assert verdicts(result) == {"w": "failed", "base": "not_started"} and api.get("v1", "ConfigMap", "base", namespace)
    run = Running(teardown, sandbox, unique, timeout=2, remove_finalizers=[FINALIZER]).until_it_says(
        "removing finalizers"
    )
    eventually(lambda: live(api, held)["metadata"]["finalizers"] == ["other.test/hold"])
    assert float(next(line for line in run.lines if "removing finalizers" in line).split("s")[0]) >= 2
    assert not run.done
    api.patch(widgets.api_version, "Widget", "w", namespace, {"metadata": {"finalizers": None}})
    succeeds(run.result())
    assert api.get("v1", "ConfigMap", "base", namespace) is None


def test_a_stuck_namespace_names_what_holds_it(sandbox, api, widgets, unique):
    succeeds(install(sandbox, platform(unique, unique, component("a", config_map("c"), create_namespace=True))))
    api.create(widgets.instance("w", unique, finalizers=["example.test/hold"]))
    teardown(sandbox, unique, discard=["Widget"], timeout=2)
    eventually(lambda: api.get("v1", "Namespace", unique)["status"].get("conditions"), 60)
    fails(teardown(sandbox, unique, timeout=1), f"Widget {unique}/w remains, held by example.test/hold")
    succeeds(teardown(sandbox, unique, timeout=1, remove_finalizers="example.test/hold"))
    assert api.get("v1", "Namespace", unique) is None


def test_a_list_that_fails_is_not_an_empty_list(proxy, api, unique):
    kind = Widgets(conditions=False)
    succeeds(
        install(proxy, platform(unique, unique, component("a", kind.crd()), component("b", namespace_object(unique))))
    )
    rule = proxy.respond(lambda request: request.path.endswith(f"{unique}/secrets"), 503, times=None)
    fails(teardown(proxy, unique, timeout=1), "cannot list secrets")
    rule.remove()
    succeeds(teardown(proxy, unique, only="b"))
    proxy.respond(lambda request: request.path == f"/apis/{kind.api_version}/widgets", 404, body="no route", times=None)
    fails(teardown(proxy, unique, timeout=2), "cannot list widgets")
    assert live(api, kind.crd())


def test_a_claim_that_one_platform_left_is_not_anothers_to_discard(sandbox, api, unique):
    for name, keys in (("a", {}), ("b", {"discard": ["PersistentVolumeClaim"]})):
        part = component("c", claim(name), create_namespace=True, wait=False, **keys)
        succeeds(install(sandbox, platform(f"{unique}-{name}", unique, part)))
    succeeds(teardown(sandbox, f"{unique}-a"))
    assert f"{unique}/a, which is kept" in kept(succeeds(teardown(sandbox, f"{unique}-b")))[f"Namespace {unique}"]
    assert "deletionTimestamp" not in api.get("v1", "Namespace", unique)["metadata"]


def test_a_built_in_owner_of_a_claim_is_guarded_too(sandbox, api, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, component("a", config_map("a")))))
    uid = live(api, config_map("a"), namespace)["metadata"]["uid"]
    data = claim("data", namespace)
    data["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": uid}]
    api.create(data)
    assert "whose data would go with it" in kept(succeeds(teardown(sandbox, unique)))[f"ConfigMap {namespace}/a"]


def test_a_definition_that_has_dropped_discard_keeps_the_data(sandbox, namespace, unique):
    def definition(**keys):
        return platform(unique, namespace, component("a", claim("data"), wait=False, **keys))

    succeeds(install(sandbox, definition(discard=["PersistentVolumeClaim"])))
    assert list(kept(succeeds(teardown(sandbox, definition())))) == [f"PersistentVolumeClaim {namespace}/data"]


def test_a_namesake_with_its_record_elsewhere_is_refused(sandbox, api, namespace, unique):
    other = api.create_namespace()

    def definition(home):
        return platform(unique, home, component("a", config_map("a")), record_namespace=home)

    succeeds(install(sandbox, definition(namespace)))
    for action in (install, teardown):
        fails(action(sandbox, definition(other)), f"not in {other}", f"has its record in {namespace}")
    assert live(api, config_map("a"), namespace)


@pytest.mark.parametrize("cause", ["discovery lags", "no version is served"])
def test_a_crd_whose_kind_is_not_listed_is_not_taken_to_be_empty(proxy, api, namespace, unique, cause):
    kind = Widgets(conditions=False)
    succeeds(install(proxy, platform(unique, namespace, component("a", kind.crd()))))
    api.create(kind.instance("theirs", namespace))

    def without_the_group(listed):
        for field in ("groups", "items"):
            listed[field] = [it for it in listed.get(field) or [] if kind.group not in str(it)]

    proxy.rewrite(lambda request: request.path == "/apis", without_the_group)
    if cause == "no version is served":
        versions = [{**it, "served": False} for it in kind.crd()["spec"]["versions"]]
        api.patch(kind.crd()["apiVersion"], kind.crd()["kind"], kind.crd_name, None, {"spec": {"versions": versions}})
    fails(
        teardown(proxy, unique, timeout=1), f"{namespace}/theirs" if cause == "discovery lags" else "serves no version"
    )
    assert is_there(api, kind.crd())


def test_an_instance_that_is_kept_during_the_teardown_keeps_its_crd(proxy, api, namespace, unique):
    kind = Widgets(conditions=False)
    late = kept_by_annotation(kind.instance("late", namespace))
    succeeds(install(proxy, platform(unique, namespace, component("a", kind.crd(), config_map("c")))))
    proxy.before(
        lambda request: request.method == "DELETE" and request.path.endswith("/c"), lambda request: api.create(late)
    )
    result = teardown(proxy, unique)
    assert is_there(api, late) and is_there(api, kind.crd())
    assert f"{namespace}/late" in kept(succeeds(result))[f"CustomResourceDefinition {kind.crd_name}"]
