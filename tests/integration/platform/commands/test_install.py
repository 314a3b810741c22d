"""Order, gates and the keys of an install."""

import time

import pytest

from tests.support.api import Api
from tests.support.background import Running
from tests.support.objects import (
    RBAC,
    claim,
    config_map,
    dead_api_service,
    deployment,
    job,
    live,
    manifest,
    namespace_object,
    service,
)
from tests.support.platforms import (
    component,
    fails,
    install,
    platform,
    record_of,
    succeeds,
    teardown,
    verdicts,
    writes,
)
from tests.support.tasks import run_task
from tests.support.waiting import eventually
from tests.support.widgets import WidgetController, Widgets, set_ready


def test_each_step_waits_for_the_last_and_comes_off_in_reverse(proxy, api, widgets, controller, namespace, unique):
    definition = platform(unique, namespace, *(component(name, widgets.instance(name)) for name in "abc"))
    first = succeeds(install(proxy, definition))
    assert first["changed"] and verdicts(first) == dict.fromkeys("abc", "ready")
    assert "critical path: a > b > c" in first["report"]
    mark = len(proxy.requests)
    second = succeeds(install(proxy, definition))
    assert not second["changed"] and writes(proxy, mark) == []
    assert not any(request.is_watch for request in proxy.requests[mark:])
    assert succeeds(teardown(proxy, unique))["changed"]
    eventually(lambda: controller.time_of("gone", "a"))
    events = [f"{it.event} {it.name}" for it in controller.log if it.namespace == namespace and it.event != "updated"]
    going_in = [f"{event} {name}" for name in "abc" for event in ("created", "ready")]
    assert events == going_in + [f"{event} {name}" for name in "cba" for event in ("deleting", "drained", "gone")]
    assert record_of(api, unique) is None
    assert api.get("coordination.k8s.io/v1", "Lease", f"slipway.{unique}", "kube-system") is None
    again = succeeds(teardown(proxy, unique))
    assert not again["changed"] and "nothing to tear down" in again["msg"]


def test_independent_components_run_together(sandbox, api, widgets, namespace, unique):
    a, b, last = widgets.instance("a", namespace), widgets.instance("b", namespace), config_map("last", namespace)
    parts = component("a", a), component("b", b, needs=[]), component("last", last, needs=["a", "b"])
    run = Running(install, sandbox, platform(unique, namespace, *parts))
    both = [eventually(lambda obj=obj: live(api, obj)) for obj in (a, b)]
    set_ready(api, both[0])
    run.until_it_says("a: ready: 1 created")
    assert live(api, last) is None
    set_ready(api, both[1])
    assert "critical path: b > last" in succeeds(run.result())["report"]


def test_a_failure_stops_only_what_needs_it(sandbox, api, widgets, namespace, unique):
    parts = (
        component("stuck", widgets.instance("w", spec={"readyAfter": "never"}), timeout=0.5),
        component("after", config_map("after")),
        component("beside", config_map("beside"), needs=[]),
    )
    result = install(sandbox, platform(unique, namespace, *parts))
    fails(result, "component stuck", f"Widget {namespace}/w: no controller has reported", "not started: after")
    assert result["changed"] and verdicts(result) == {"stuck": "failed", "after": "not_started", "beside": "ready"}
    assert api.get("v1", "ConfigMap", "after", namespace) is None
    [info] = run_task(sandbox, "platform_info", name=unique)["platforms"]
    assert (info["ready"], info["last_run"]["result"]) == (False, "failed")
    assert {it["name"]: it["state"] for it in info["components"]} == {
        "stuck": "progressing",
        "after": "progressing",
        "beside": "ready",
    }


def test_an_update_does_not_pass_on_the_old_ready(sandbox, api, widgets, namespace, unique):
    def sized(size, **keys):
        return platform(unique, namespace, component("w", widgets.instance("w", spec={"size": size}), **keys))

    succeeds(install(sandbox, sized(1, wait=False)))
    set_ready(api, live(api, widgets.instance("w", namespace)))
    succeeds(install(sandbox, sized(1)))
    fails(install(sandbox, sized(2, timeout=0.5)), "generation 1")


def test_the_order_inside_a_component_ignores_the_files(proxy, api, namespace, widgets, unique):
    own = Widgets(conditions=False)
    binding = {"roleRef": {"apiGroup": RBAC.split("/")[0], "kind": "Role", "name": "r"}}
    hook = manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", unique, webhooks=[])
    ordered = [
        namespace_object(unique),
        own.crd(),
        manifest("v1", "ServiceAccount", "sa"),
        manifest(RBAC, "Role", "r"),
        manifest(RBAC, "RoleBinding", "rb", **binding),
        widgets.instance("foreign"),
        service("svc"),
        deployment("web"),
        job("once"),
        hook,
        own.instance("own"),
    ]
    # Discovery lags behind Established.
    until = time.monotonic() + 2
    proxy.respond(lambda it: it.path == f"/apis/{own.api_version}" and it.time < until, 404, times=None)
    succeeds(install(proxy, platform(unique, unique, component("all", *reversed(ordered), wait=False))))
    assert [write.rpartition("/")[2] for write in writes(proxy)] == [obj["metadata"]["name"] for obj in ordered]
    mark = len(proxy.requests)
    succeeds(teardown(proxy, unique))
    names = [write.rpartition("/")[2] for write in writes(proxy, mark)]
    assert names == [obj["metadata"]["name"] for obj in reversed(ordered)]
    assert not any(live(api, obj, unique) for obj in ordered)


def test_namespaces_of_components_that_start_together_come_first(proxy, unique):
    first = component("first", config_map("c"), namespace=f"{unique}-b")
    second = component("second", namespace_object(f"{unique}-b"), needs=[], namespace=unique, create_namespace=True)
    succeeds(install(proxy, platform(unique, None, first, second)))
    assert sorted(writes(proxy)[:2]) == [f"PATCH namespaces/{unique}", f"PATCH namespaces/{unique}-b"]


def test_a_kind_that_a_controller_creates_is_awaited(sandbox, api, namespace, unique):
    late = Widgets(namespaced=False, conditions=False)
    definition = platform(unique, namespace, component("a", config_map("c")), component("b", late.instance("w")))
    run = Running(install, sandbox, definition).until_it_says("does not serve the kind Widget")
    api.create(late.crd())
    succeeds(run.result())
    assert not succeeds(install(sandbox, definition))["changed"]
    succeeds(teardown(sandbox, unique))
    assert api.get(late.api_version, "Widget", "w") is None


def test_large_objects_need_no_annotation(sandbox, api, namespace, unique):
    crd = Widgets().crd()
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "x" * 400_000
    big = config_map("big", namespace, {"text": "y" * 400_000})
    definition = platform(unique, namespace, component("big", crd, big))
    assert [succeeds(install(sandbox, definition))["changed"] for _ in range(2)] == [True, False]
    assert all(len(str(live(api, obj)["metadata"]["annotations"])) < 200 for obj in (crd, big))


def test_a_claim_that_waits_for_its_pod_passes_with_a_note(sandbox, namespace, unique):
    settings = {"provisioner": "none.test/x", "volumeBindingMode": "WaitForFirstConsumer"}
    storage = manifest("storage.k8s.io/v1", "StorageClass", unique, **settings)
    definition = platform(unique, namespace, component("data", claim("data", storageClassName=unique), storage))
    assert any("until a Pod uses it" in line for line in succeeds(install(sandbox, definition))["history"])
    assert not succeeds(install(sandbox, definition))["changed"]  # the server wrote 1024Mi as 1Gi


def test_ready_wait_for_and_outputs(sandbox, api, widgets, namespace, unique):
    part = component(
        "app",
        widgets.instance("w"),
        service("lb", type="LoadBalancer"),
        ready=[
            {"kind": "Widget", "field": {"path": "status.phase", "equals": "Up"}},
            {"kind": "Service", "exists": True},
        ],
        wait_for=[{"kind": "ConfigMap", "name": "made-later"}],
        outputs={
            "url": {"kind": "Widget", "name": "w", "path": "status.url"},
            "port": {"kind": "Service", "name": "lb", "path": "spec.ports[0].port"},
        },
    )
    run = Running(install, sandbox, platform(unique, namespace, part)).until_it_says("made-later")
    api.patch(widgets.api_version, "Widget", "w", namespace, {"status": {"phase": "Up"}}, "status")
    run.until_it_says("status.phase is")
    assert not run.done
    api.create(config_map("made-later", namespace))
    run.until_it_says("status.url is not set yet")
    api.patch(widgets.api_version, "Widget", "w", namespace, {"status": {"url": "https://{{ 7 * 7 }}"}}, "status")
    assert succeeds(run.result())["outputs"] == {"url": "https://{{ 7 * 7 }}", "port": 443}
    assert run_task(sandbox, "platform_info", name=unique)["platforms"][0]["ready"]


def test_a_disabled_component_is_left_alone_and_hands_on_its_needs(sandbox, api, widgets, namespace, unique):
    def definition(first, **keys):
        parts = component("b", config_map("b"), **keys), component("c", config_map("c"))
        return platform(unique, namespace, component("a", first, timeout=0.3), *parts)

    succeeds(install(sandbox, definition(config_map("a"))))
    result = succeeds(install(sandbox, definition(config_map("a"), enabled="false")))
    assert not result["changed"] and verdicts(result)["b"] == "skipped" and api.get("v1", "ConfigMap", "b", namespace)
    stuck = install(sandbox, definition(widgets.instance("never"), enabled=False))
    assert verdicts(stuck) == {"a": "failed", "b": "skipped", "c": "not_started"}


def test_only_applies_some_and_checks_what_they_need(sandbox, api, namespace, unique):
    def definition(value):
        parts = (component(name, config_map(name, data={"v": value})) for name in "abc")
        return platform(unique, namespace, *parts)

    def values():
        return {
            it["metadata"]["name"]: it["data"]["v"]
            for it in api.list("v1", "ConfigMap", namespace)
            if "v" in it["data"]
        }

    fails(install(sandbox, definition("1"), only=["b"]), "component a", "is not installed")
    fails(install(sandbox, definition("1"), only=["bb"]), "did you mean 'b'")
    succeeds(install(sandbox, definition("1")))
    assert verdicts(succeeds(install(sandbox, definition("2"), only="b"))) == {
        "a": "ready",
        "b": "ready",
        "c": "skipped",
    }
    assert values() == {"a": "1", "b": "2", "c": "1"}
    assert list(verdicts(succeeds(teardown(sandbox, unique, only=["b"])))) == ["c", "b"]
    assert values() == {"a": "1"} and [it["name"] for it in record_of(api, unique)["components"]] == ["a"]


def test_the_record_may_live_in_a_namespace_of_its_own(sandbox, api, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, component("a", config_map("a")), record_namespace=unique)))
    assert record_of(api, unique, unique) and not record_of(api, unique)
    info = run_task(sandbox, "platform_info", name=unique)
    assert info["platforms"][0]["record_namespace"] == unique and '["a: ready"]' in info["graph"]
    succeeds(teardown(sandbox, unique))
    assert api.get("v1", "Namespace", unique) is None and api.get("v1", "ConfigMap", "a", namespace) is None


def test_a_tenant_works_within_its_namespace(sandbox, api, namespace, unique):
    rules = [{"apiGroups": ["", "coordination.k8s.io"], "resources": ["configmaps", "leases"], "verbs": ["*"]}]
    tenant = {"kubeconfig": api.service_account_kubeconfig(rules, namespace)}
    greedy = component("a", config_map("a"), service("s"), deployment("d"))
    refused = install(sandbox, platform(unique, None, greedy, record_namespace=namespace), **tenant)
    fails(refused, f"get, create, patch services in {namespace}", f"patch deployments.apps in {namespace}")
    assert not refused["changed"] and api.list("coordination.k8s.io/v1", "Lease", namespace) == []
    succeeds(
        install(sandbox, platform(unique, None, component("a", config_map("a")), record_namespace=namespace), **tenant)
    )
    assert succeeds(teardown(sandbox, unique, **tenant))["changed"]
    assert [it["metadata"]["name"] for it in api.list("v1", "ConfigMap", namespace)] in ([], ["kube-root-ca.crt"])


def test_a_missing_namespace_names_its_remedy(sandbox, unique):
    fails(install(sandbox, platform(unique, "nowhere", component("a", config_map("a")))), "create_namespace: true")


def test_a_plan_does_not_wait_for_an_api_that_it_would_have_removed(fresh_sandbox):
    part = component("a", dead_api_service("dead.test"), config_map("a"), create_namespace=True, wait=False)
    succeeds(install(fresh_sandbox, platform("p", "p", part)))
    assert succeeds(teardown(fresh_sandbox, "p", check=True, timeout=5))["summary"]["counts"]["deleted"] == 3


@pytest.mark.slow
def test_the_published_manifests_go_on_and_come_off(fresh_sandbox, shared_data):

    api = Api(fresh_sandbox)
    kinds = [("v1", kind) for kind in ("Namespace", "ConfigMap", "Secret", "Service", "ServiceAccount")]
    kinds += [(RBAC, kind) for kind in ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")]
    kinds += [("apiextensions.k8s.io/v1", "CustomResourceDefinition"), ("apiregistration.k8s.io/v1", "APIService")]

    def census():
        return {
            (kind, it["metadata"].get("namespace"), it["metadata"]["name"])
            for v, kind in kinds
            for it in api.list(v, kind)
        }

    argo = {"name": "argo", "namespace": "argocd", "create_namespace": True, "manifests": ["argo-cd/install.yaml"]}
    monitoring = {"name": "monitoring", "needs": [], "manifests": ["kube-prometheus"]}
    definition = platform("real", None, argo | {"wait": False}, monitoring | {"wait": False}, timeout=300)
    eventually(lambda: api.get("v1", "ConfigMap", "kube-root-ca.crt", "kube-node-lease"))
    before = census()
    assert succeeds(install(fresh_sandbox, definition, shared_data))["summary"]["counts"]["created"] == 191
    assert not succeeds(install(fresh_sandbox, definition, shared_data))["changed"]
    assert succeeds(teardown(fresh_sandbox, "real"))["kept"] == []
    # Kubernetes' own controllers may still have been making their accounts at the first count.
    late = {it for it in census() - before if not (it[1] == "kube-system" and it[0] == "ServiceAccount")}
    assert {it for it in late if it[2] not in ("kube-root-ca.crt", "default")} == set()


def test_real_workloads_start_in_order_and_stop_in_reverse(node, node_api, node_namespace, unique):
    slow = {"script": "sleep 1; touch /tmp/up; exec sleep 1000"}
    slow["readinessProbe"] = {"exec": {"command": ["test", "-f", "/tmp/up"]}, "periodSeconds": 1}
    parts = (
        component("db", deployment("db", **slow)),
        component("migrate", job("migrate", ttlSecondsAfterFinished=0)),
        component("web", deployment("web", **slow)),
    )
    definition = platform(unique, node_namespace, *parts, timeout=180)
    events = node_api.watch("v1", "Pod", node_namespace, timeout=400)
    succeeds(install(node, definition))
    eventually(lambda: node_api.get("batch/v1", "Job", "migrate", node_namespace) is None)
    assert not succeeds(install(node, definition))["changed"]  # the Job's TTL is no drift
    succeeds(teardown(node, unique))
    assert node_api.list("v1", "Pod", node_namespace) == []
    story = {}
    for event in events:
        pod = event["object"]
        name, conditions = pod["metadata"]["name"].split("-")[0], pod["status"].get("conditions", [])
        is_up = (
            pod["status"].get("phase") == "Succeeded"
            or {"Ready": "True"}.items() <= {it["type"]: it["status"] for it in conditions}.items()
        )
        state = (
            "gone"
            if event["type"] == "DELETED"
            else "leaving"
            if "deletionTimestamp" in pod["metadata"]
            else "up"
            if is_up
            else "made"
        )
        story.setdefault(f"{name} {state}")
        if "db gone" in story:
            break
    expected = ["db made", "db up", "migrate made", "migrate up", "web made", "web up", "web leaving", "web gone"]
    expected += ["db leaving", "db gone"]
    assert [line for line in story if line in expected] == expected


def test_a_failed_job_fails_the_step_and_replace_runs_it_again(node, node_api, node_namespace, unique):
    def definition(**keys):
        return platform(unique, node_namespace, component("migrate", job("m", script="exit 4"), **keys), timeout="1h")

    fails(install(node, definition()), "component migrate", "exit code 4", "`replace: true`")
    uid = node_api.get("batch/v1", "Job", "m", node_namespace)["metadata"]["uid"]
    fails(install(node, definition(replace=True)), "exit code 4")
    assert node_api.get("batch/v1", "Job", "m", node_namespace)["metadata"]["uid"] != uid


def test_a_webhook_configuration_waits_for_its_backend_but_not_for_ever(proxy, namespace, unique):
    client = {"service": {"namespace": namespace, "name": "web"}}
    webhook = {"name": "a.b.test", "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hook = manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", unique, webhooks=[webhook])
    result = install(
        proxy, platform(unique, namespace, component("a", hook, service("web"), deployment("web"), timeout=3))
    )
    fails(result, "Deployment")
    watched = next(index for index, it in enumerate(proxy.requests) if it.is_watch and "deployments" in it.path)
    assert writes(proxy, watched) == [f"PATCH validatingwebhookconfigurations/{unique}"]


@pytest.mark.parametrize("shape", ["steps", "one step", "pruned"])
def test_a_resource_is_gone_before_its_operator_is_touched(proxy, api, namespace, unique, shape):
    own = Widgets()
    operator = [own.crd(), manifest("v1", "ServiceAccount", "operator"), deployment("operator", replicas=0)]
    parts = [component("operator", *operator), component("resource", own.instance("w"))]
    base = component("base", config_map("base"))
    with WidgetController(api, own, finalizer=True, drain_after=0.5) as controller:
        chosen = [component("all", own.instance("w"), *operator)] if shape == "one step" else parts
        succeeds(install(proxy, platform(unique, namespace, base, *chosen)))
        succeeds(install(proxy, platform(unique, namespace, base)) if shape == "pruned" else teardown(proxy, unique))
    deletes = [it for it in proxy.requests if it.method == "DELETE" and it.path.endswith(("operator", own.crd_name))]
    assert len(deletes) == 3 and all(it.time > controller.time_of("drained", "w") for it in deletes)


def test_an_operator_outlives_its_resource_when_the_crd_is_elsewhere(proxy, widgets, controller, namespace, unique):
    role = manifest(
        RBAC, "Role", "operator", rules=[{"apiGroups": [widgets.group], "resources": ["*"], "verbs": ["*"]}]
    )
    part = component("all", role, deployment("operator", replicas=0), widgets.instance("w"))
    succeeds(install(proxy, platform(unique, namespace, part)))
    mark = len(proxy.requests)
    succeeds(teardown(proxy, unique))
    assert writes(proxy, mark) == ["DELETE widgets/w", "DELETE deployments/operator", "DELETE roles/operator"]
