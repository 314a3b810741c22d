"""Ordinary changes that a plain server-side apply gets wrong, or refuses."""

import copy
import random

import pytest

from tests.support.objects import config_map, deployment, job, live, manifest, secret, service, stateful_set, volume
from tests.support.platforms import component, fails, install, platform, succeeds, teardown, writes
from tests.support.waiting import eventually
from tests.support.webhook import WebhookServer
from tests.support.widgets import Widgets

POD = ("spec", "template", "spec")


def edited(obj, *path, **fields):
    obj = place = copy.deepcopy(obj)
    for key in path:
        place = place[key]
    place.update(fields)
    return obj


def at(obj, *path):
    for key in path:
        obj = obj[key]
    return obj


@pytest.fixture
def put(proxy, namespace, unique):
    """Installs these objects, after a plan that must show the same changes or the same failure."""

    def run(*objects, options=None, **keys):
        definition = platform(unique, namespace, component("c", *objects, **{"wait": False, **keys}))
        plan = install(proxy, definition, check=True, **options or {})
        result = install(proxy, definition, **options or {})
        assert plan["failed"] == result["failed"], (plan["msg"], result["msg"])
        assert [it.partition(" (")[0] for it in plan.get("changes", [])] == [
            it.partition(" (")[0] for it in result.get("changes", [])
        ]
        return {**result, "plan": "\n".join(plan.get("changes", []))}

    return run


WEB = deployment("web", replicas=0)


@pytest.mark.parametrize("field", ["serviceAccountName", "serviceAccount"])
@pytest.mark.parametrize("then", [{}, {"serviceAccountName": "b"}, {"serviceAccount": "b"}])
def test_a_field_does_not_come_back_from_its_twin(put, api, namespace, field, then):
    succeeds(put(edited(WEB, *POD, **{field: "a"})))
    assert succeeds(put(edited(WEB, *POD, **then)))["changed"]
    pod = at(live(api, WEB, namespace), *POD)
    assert (pod.get("serviceAccountName"), pod.get("serviceAccount")) == (("b", "b") if then else (None, None))
    assert not succeeds(put(edited(WEB, *POD, **then)))["changed"]


@pytest.mark.parametrize(("old", "new", "policy"), [("a:1", "a:latest", "Always"), ("a", "a:1", "IfNotPresent")])
def test_a_default_follows_the_field_that_it_came_from(put, api, namespace, old, new, policy):
    for image in (old, new):
        succeeds(put(deployment("web", replicas=0, image=image)))
    assert at(live(api, WEB, namespace), *POD, "containers", 0, "imagePullPolicy") == policy


def test_a_field_that_the_server_will_not_drop_is_named_each_time(put, api, namespace):
    succeeds(put(service("s", clusterIP="None")))
    for _run in range(2):
        fails(put(service("s")), "spec.clusterIP", "`replace: true`")
    assert "may get a new address" in succeeds(put(service("s"), replace=True))["plan"]
    assert live(api, service("s"), namespace)["spec"]["clusterIP"] != "None"


@pytest.mark.parametrize("operations", [["UPDATE"], ["CREATE", "UPDATE"]])
def test_a_change_that_a_webhook_undoes_is_never_unchanged(put, sandbox, api, namespace, unique, operations):
    with WebhookServer(sandbox) as hook:
        hook.patch = [{"op": "add", "path": "/data/a", "value": "1"}]
        only_ours = {"objectSelector": {"matchLabels": {"slipway.dev/platform": unique}}}
        succeeds(put(config_map("c", data={"a": "1"})))
        api.create(hook.configuration(unique, "", ["configmaps"], operations, mutating=True, **only_ours))
        eventually(lambda: api.patch("v1", "ConfigMap", "c", namespace, {}) and hook.reviews)
        try:
            for _run in range(2):
                fails(put(config_map("c", data={"a": "2"})), "data.a")
        finally:
            api.delete("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", unique)


def test_a_blanked_secret_value_is_applied(put, api, namespace):
    succeeds(put(secret("s", a="old value")))
    assert succeeds(put(secret("s", a="")))["changed"] and live(api, secret("s"), namespace)["data"] == {"a": ""}


def test_an_ordinary_update_is_one_request(put, proxy, namespace):
    def web(cpu):
        return deployment("web", replicas=0, resources={"limits": {"cpu": cpu, "memory": "1024Mi"}}, stdin=False)

    succeeds(put(web(0.5)))
    since = len(proxy.requests)
    succeeds(put(web(1.5)))
    assert [it.method for it in proxy.requests[since:] if "/deployments" in it.path and it.method != "GET"] == [
        "PATCH"
    ] * 2


@pytest.mark.parametrize("where", ["definition", "cluster", None])
def test_replicas_are_handed_to_an_autoscaler_without_a_drop(put, api, namespace, where):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 9}
    autoscaler = manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", namespace, spec=spec)
    succeeds(put(deployment("web", replicas=5)))
    if where == "cluster":
        api.create(autoscaler)
    for image in ("one:1", "two:1"):
        free = deployment("web", image=image)
        del free["spec"]["replicas"]
        result = succeeds(put(free, *[autoscaler] * (where == "definition")))
        assert live(api, WEB, namespace)["spec"]["replicas"] == (5 if where else 1)
    assert ("keeps its 5 replicas" in result["plan"]) == bool(where)
    api.patch("apps/v1", "Deployment", "web", namespace, {"spec": {"replicas": 7}}, "scale")
    assert not succeeds(put(free, *[autoscaler] * (where == "definition")))["changed"]


def test_an_autoscaler_that_changes_its_api_version_is_as_a_new_one_would_be(put, api, namespace):
    def autoscaler(version, **spec):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        spec |= {"scaleTargetRef": target, "maxReplicas": 9}
        return manifest(f"autoscaling/{version}", "HorizontalPodAutoscaler", "web", namespace, spec=spec)

    def metric(name):
        return {
            "type": "Resource",
            "resource": {"name": name, "target": {"type": "Utilization", "averageUtilization": 60}},
        }

    memory = autoscaler("v2", metrics=[metric("memory")], behavior={"scaleDown": {"selectPolicy": "Disabled"}})
    both = autoscaler("v2", metrics=[metric("memory"), metric("cpu")])
    same, other = (autoscaler("v1", targetCPUUtilizationPercentage=number) for number in (60, 70))
    for index, obj in enumerate([other, memory, other, both, same, memory, autoscaler("v1")]):
        result = succeeds(put(obj))
        assert result["changed"] and not result["warnings"]
        api.create(edited(obj, "metadata", name=f"new-{index}"))
        moved, new = (api.get("autoscaling/v2", obj["kind"], name, namespace) for name in ("web", f"new-{index}"))
        assert moved["spec"] == new["spec"], index
        assert not succeeds(put(obj))["changed"]


def probed(**handler):
    return deployment("web", replicas=0, livenessProbe=handler)


def with_volume(**source):
    return edited(WEB, *POD, volumes=[{"name": "v", **source}])


def replacing(path, value):
    return [{"op": "add", "path": path, "value": value}]


CONTAINER = "/spec/template/spec/containers/0"
OBSTACLES = {
    "a default": (WEB, None, edited(WEB, "spec", strategy={"type": "Recreate"}), "spec.strategy.rollingUpdate"),
    "a default of a StatefulSet": (
        stateful_set("db", replicas=0),
        None,
        stateful_set("db", replicas=0, updateStrategy={"type": "OnDelete"}),
        "spec.updateStrategy.rollingUpdate",
    ),
    "a defaulted volume": (with_volume(), None, with_volume(configMap={"name": "c"}), "volumes[0].emptyDir"),
    "an edited key": (
        service("s", ports=[{"name": "http", "port": 80}]),
        replacing("/spec/ports/0/port", 81),
        None,
        "spec.ports[",
    ),
    "the other half of a one-of": (
        probed(httpGet={"port": 80}),
        replacing(f"{CONTAINER}/livenessProbe", {"tcpSocket": {"port": 80}}),
        None,
        "livenessProbe.tcpSocket",
    ),
    "a value in the place of a reference": (
        deployment("web", replicas=0, env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]),
        replacing(f"{CONTAINER}/env", [{"name": "A", "value": "1"}, {"name": "THEIRS", "value": "2"}]),
        None,
        "env[0].value",
    ),
}


@pytest.mark.parametrize("case", OBSTACLES)
def test_a_field_in_the_way_goes_in_one_write(put, api, namespace, case):
    old, edit, new, obstacle = OBSTACLES[case]
    succeeds(put(old))
    where = (old["apiVersion"], old["kind"], old["metadata"]["name"], namespace)
    before = api.patch(*where, [*(edit or []), *replacing("/metadata/labels/theirs", "stays")])
    assert obstacle in succeeds(put(new or old))["plan"]
    after = live(api, old, namespace)
    assert after["metadata"]["labels"]["theirs"] == "stays" and ("THEIRS" in str(edit)) == ("THEIRS" in str(after))
    assert after["metadata"].get("generation", 1) == before["metadata"].get("generation", 0) + 1
    assert not succeeds(put(new or old))["changed"]
    succeeds(put(old))


def test_another_appliers_field_in_the_way_takes_force(put, api, namespace):
    succeeds(put(WEB))
    theirs = manifest("apps/v1", "Deployment", "web", namespace, spec={"strategy": {"rollingUpdate": {"maxSurge": 2}}})
    api.apply(theirs, manager="tuner")
    new = edited(WEB, "spec", strategy={"type": "Recreate"})
    fails(put(new), "spec.strategy.rollingUpdate is managed by tuner", "force_conflicts")
    succeeds(put(new, options={"force_conflicts": True}))


def test_an_invalid_manifest_fails_with_the_servers_words_and_changes_nothing(put, proxy):
    succeeds(put(WEB))
    since = len(proxy.requests)
    fails(put(edited(WEB, *POD, "containers", 0, name="immutable_cache")), "RFC 1123")
    assert writes(proxy, since) == ["PATCH deployments/web"]  # the apply that was refused


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("new", "expected"),
    [({"mounts": None}, {}), ({"limits": None}, {}), ({"limits": {}}, {"limits": {}}), ({}, {})],
    ids=["null list", "null map", "emptied map", "dropped"],
)
def test_nulls_and_emptied_maps_in_a_custom_resource(put, api, namespace, new, expected):
    kind, limits = Widgets(conditions=False), {"type": "object", "properties": {"cpu": TEXT}}
    api.create(kind.typed_crd(a=TEXT, mounts={"type": "array", "items": TEXT}, limits=limits))
    succeeds(put(kind.instance("old", spec={"a": "1", "mounts": ["x"], "limits": {"cpu": "1"}})))
    objects = [kind.instance(name, spec={"a": "1", **new}) for name in ("old", "new")]
    succeeds(put(*objects))
    assert [live(api, obj, namespace)["spec"] for obj in objects] == [{"a": "1", **expected}] * 2
    assert not succeeds(put(*objects))["changed"]


def claimed(size, storage_class, **more):
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class}
    template = {"metadata": {"name": "data"}, "spec": {**spec, "resources": {"requests": {"storage": size}}}}
    return stateful_set("db", volumeClaimTemplates=[template], **more)


@pytest.mark.parametrize("expands", [True, False])
def test_a_larger_claim_template_grows_the_claims_and_keeps_the_pods(put, proxy, api, namespace, unique, expands):
    api.create(
        manifest("storage.k8s.io/v1", "StorageClass", unique, provisioner="a.test/b", allowVolumeExpansion=expands)
    )
    api.create(volume(unique))
    retention = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    succeeds(put(claimed("1Gi", unique, **retention)))
    pod = eventually(lambda: api.get("v1", "Pod", "db-0", namespace))
    claim = ("v1", "PersistentVolumeClaim", "data-db-0", namespace)
    eventually(lambda: api.get(*claim)["status"]["phase"] == "Bound")
    larger = claimed("2Gi", unique, **retention)
    fails(put(larger), "volumeClaimTemplates", "while its Pods stay", "`replace: true`")

    rights = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch", "create", "update", "delete"]}]
    rights.append({"apiGroups": ["apps"], "resources": ["*"], "verbs": ["patch"]})
    limited = {"kubeconfig": api.service_account_kubeconfig(rights)}
    definition = platform(unique, namespace, component("c", larger, replace=True, wait=False))
    fails(install(proxy, definition, **limited), "cannot patch persistentvolumeclaims")

    result = succeeds(put(larger, replace=True))
    assert "its Pods stay" in result["plan"] and ("update PersistentVolumeClaim" in result["plan"]) == expands
    assert api.get(*claim)["spec"]["resources"]["requests"]["storage"] == ("2Gi" if expands else "1Gi")
    assert any("does not grow" in it for it in result["warnings"]) != expands
    owner = live(api, larger, namespace)["metadata"]["uid"]
    eventually(lambda: owner in str(api.get("v1", "Pod", "db-0", namespace)["metadata"].get("ownerReferences")))
    assert api.get("v1", "Pod", "db-0", namespace)["metadata"]["uid"] == pod["metadata"]["uid"]


@pytest.mark.parametrize(
    ("spec", "reason", "is_deleted"),
    [
        ({}, "CrashLoopBackOff", True),
        ({}, "ImagePullBackOff", True),
        ({}, "ContainerCreating", False),
        ({"updateStrategy": {"type": "OnDelete"}}, "CrashLoopBackOff", False),
        ({"updateStrategy": {"rollingUpdate": {"partition": 1}}}, "CrashLoopBackOff", False),
    ],
)
def test_a_broken_pod_of_an_older_revision_is_deleted(put, api, namespace, spec, reason, is_deleted):
    succeeds(put(bad := stateful_set("db", **spec)))
    eventually(lambda: api.get("v1", "Pod", "db-0", namespace) and live(api, bad, namespace)["status"]["replicas"])
    container = {"name": "main", "image": "a", "imageID": "", "ready": False, "restartCount": 0}
    status = {"containerStatuses": [{**container, "state": {"waiting": {"reason": reason}}}]}
    pod = api.patch("v1", "Pod", "db-0", namespace, {"status": status}, "status")
    assert not succeeds(put(bad))["changed"]
    result = succeeds(put(edited(bad, *POD, "containers", 0, image="good:1")))
    assert ("delete Pod" in result["plan"]) == is_deleted
    now = eventually(lambda: api.get("v1", "Pod", "db-0", namespace))
    assert (now["metadata"]["uid"] != pod["metadata"]["uid"], "good" in str(now["spec"])) == (is_deleted, is_deleted)


def test_a_stateful_set_recovers_from_a_crashing_pod(node, node_namespace, unique):
    def put(script, **keys):
        db = edited(stateful_set("db"), *POD, "containers", 0, command=["sh", "-c", script])
        db = edited(db, *POD, "containers", 0, readinessProbe={"exec": {"command": ["true"]}, "periodSeconds": 1})
        return install(node, platform(unique, node_namespace, component("c", db, **keys)))

    fails(put("exit 1", timeout=4), "db-0")
    assert any("delete Pod" in line for line in succeeds(put("exec sleep 1000"))["changes"])


def exposed(name, port):
    return service(name, type="NodePort", ports=[{"port": 80, "nodePort": port}])


@pytest.fixture
def port(unique):
    return random.Random(unique).randrange(30000, 30084, 2)  # Kubernetes itself picks from the rest first


def test_a_renamed_service_gets_its_predecessors_port(put, api, namespace, port):
    succeeds(put(exposed("old", port)))
    fails(put(exposed("new", port)), f"Service {namespace}/old holds that", "`replace: true`")
    fails(put(exposed("new", port), replace=True, options={"prune": False}), "does not prune it")
    assert "gap in service" in succeeds(put(exposed("new", port), replace=True))["plan"]
    assert [it["metadata"]["name"] for it in api.list("v1", "Service", namespace)] == ["new"]
    succeeds(put(exposed("a-third", port), exposed("new", port + 1)))
    succeeds(put(config_map("c")))


def test_a_predecessor_that_is_kept_is_not_deleted_for_its_successor(put, api, unique):
    def default(name):
        return manifest("scheduling.k8s.io/v1", "PriorityClass", f"{unique}-{name}", value=0, globalDefault=True)

    succeeds(put(default("old")))
    where = ("scheduling.k8s.io/v1", "PriorityClass", f"{unique}-old", None)
    api.patch(*where, {"metadata": {"annotations": {"slipway.dev/keep": "true"}}})
    try:
        fails(put(default("new"), replace=True), f"{unique}-old holds that", "annotated to be kept")
    finally:
        api.delete(*where)


def test_a_pause_in_the_manifest_passes_with_a_note(put, widgets):
    paused = [edited(deployment("web"), "spec", paused=True), widgets.instance("w", spec={"suspend": True})]
    history = succeeds(put(*paused, wait=True))["history"]
    assert sum("is not awaited" in line for line in history) == 2


def test_a_suspended_job_and_another_partys_pause_hold_the_gate(sandbox, api, namespace, unique):
    def put(obj, **keys):
        return install(sandbox, platform(unique, namespace, component("c", obj, timeout=0.5, **keys)))

    succeeds(put(deployment("web"), wait=False))
    api.patch("apps/v1", "Deployment", "web", namespace, {"spec": {"paused": True}})
    fails(put(deployment("web")), "it is paused")
    fails(put(job("j", suspend=True)), "suspended")


def test_a_tenant_is_told_where_to_keep_its_record(sandbox, api, namespace, unique):
    rights = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    definition, account = (
        platform(unique, namespace, component("c", config_map("c"))),
        api.service_account_kubeconfig(rights, namespace),
    )
    assert "preflight" not in fails(install(sandbox, definition, kubeconfig=account), "`record_namespace`")["msg"]
    succeeds(install(sandbox, {**definition, "record_namespace": namespace}, kubeconfig=account))
    fails(teardown(sandbox, unique, impersonate_user="nobody"), "`teardown_record_namespace`")
