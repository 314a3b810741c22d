"""Drift, conflicts, and the fields that are left to others."""

import base64
import json

import pytest

from tests.support.objects import RBAC, claim, config_map, deployment, job, live, manifest, namespace_object, secret
from tests.support.platforms import component, fails, install, kept, platform, succeeds, teardown, writes
from tests.support.waiting import eventually
from tests.support.webhook import WebhookServer


@pytest.fixture
def put(proxy, namespace, unique):
    """Installs these objects as the one component of the test's platform."""

    def run(*objects, options=None, **keys):
        return install(
            proxy, platform(unique, namespace, component("a", *objects, wait=False, **keys)), **options or {}
        )

    return run


def edit(api, obj, patch, manager, subresource=""):
    metadata = obj["metadata"]
    path = api.path(obj["apiVersion"], obj["kind"], metadata["name"], metadata.get("namespace"))
    style = "merge" if isinstance(patch, dict) else "json"
    api.request("PATCH", f"{path}{subresource}?fieldManager={manager}", patch, f"application/{style}-patch+json")


@pytest.mark.parametrize("drift", [{"key": "edited"}, {"key": None}, "deleted", "unlabelled"])
def test_drift_is_repaired_and_other_fields_stay(put, api, namespace, drift):
    ours = config_map("c", namespace)
    succeeds(put(ours))
    edit(api, ours, {"data": {"theirs": "x"}}, "someone")
    assert not succeeds(put(ours))["changed"]
    if drift == "deleted":
        api.delete("v1", "ConfigMap", "c", namespace)
    else:
        edit(
            api,
            ours,
            {"metadata": {"labels": None, "annotations": None}} if drift == "unlabelled" else {"data": drift},
            "kubectl-edit",
        )
    assert [succeeds(put(ours))["changed"] for _ in range(2)] == [True, False]
    assert live(api, ours)["data"] == {"key": "value"} | ({} if drift == "deleted" else {"theirs": "x"})
    assert "slipway.dev/created-by" in live(api, ours)["metadata"]["annotations"]


def test_drift_inside_a_list_is_repaired(put, proxy, api, namespace):
    web = deployment("web", namespace, env=[{"name": "EMPTY", "value": ""}], ports=[{"containerPort": 80}])
    succeeds(put(web))
    eventually(lambda: live(api, web)["status"])
    mark = len(proxy.requests)
    assert not succeeds(put(web))["changed"] and writes(proxy, mark) == []
    edit(api, web, [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "x"}], "kubectl-set")
    assert succeeds(put(web))["changed"]
    assert live(api, web)["spec"]["template"]["spec"]["containers"][0]["image"] != "x"


def test_another_applier_is_a_true_conflict(put, api, namespace):
    ours = config_map("c", namespace)
    succeeds(put(ours))
    api.apply(config_map("c", namespace, {"key": "theirs"}), manager="rival")
    fails(put(ours), ".data.key is managed by rival", "`install_force_conflicts: true`")
    assert live(api, ours)["data"] == {"key": "theirs"}
    succeeds(put(ours, options={"force_conflicts": True}))
    assert live(api, ours)["data"] == {"key": "value"}


def test_a_secrets_renamed_key_goes(put, proxy, api, namespace):
    assert succeeds(put(secret("s", user="a")))["changed"]
    mark = len(proxy.requests)
    assert not succeeds(put(secret("s", user="a")))["changed"] and writes(proxy, mark) == []
    assert succeeds(put(secret("s", login="a")))["changed"]
    assert succeeds(put(secret("s", login="b")))["changed"]
    assert api.get("v1", "Secret", "s", namespace)["data"] == {"login": "Yg=="}


def test_a_secrets_placeholder_is_left_to_whoever_fills_it(put, api, namespace):
    succeeds(put(secret("s", ca="", user="a")))
    edit(api, secret("s", namespace), {"data": {"ca": "Yg=="}}, "rotator")
    assert not succeeds(put(secret("s", ca="", user="a")))["changed"]
    succeeds(put(secret("s", ca="", user="c")))
    assert api.get("v1", "Secret", "s", namespace)["data"] == {"ca": "Yg==", "user": "Yw=="}


@pytest.mark.parametrize(
    ("manager", "autoscaler", "expected"), [("hpa", False, 6), ("kubectl", True, 6), ("kubectl", False, 2)]
)
def test_replicas_are_yielded_to_an_autoscaler_only(put, api, namespace, manager, autoscaler, expected):
    web = deployment("web", namespace, replicas=2)
    succeeds(put(web))
    if autoscaler:
        spec = {"maxReplicas": 9, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
        api.create(manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", namespace, spec=spec))
    edit(api, web, {"spec": {"replicas": 6}}, manager, "/scale")
    assert succeeds(put(web))["changed"] == (expected == 2)
    assert succeeds(put(deployment("web", replicas=2, image="new")))["changed"]
    assert live(api, web)["spec"]["replicas"] == expected
    succeeds(put(deployment("web", replicas=3, image="new")))
    assert live(api, web)["spec"]["replicas"] == 3


def test_an_injected_ca_and_rewritten_rules_survive(put, proxy, sandbox, api, unique):
    with WebhookServer(sandbox) as server:
        hook = server.configuration(unique, f"{unique}.test", ["things"], failurePolicy="Ignore")
    hook["webhooks"][0]["clientConfig"] = {"url": server.url, "caBundle": "Cg=="}
    aggregated = {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"to": unique}}]}, "rules": []}
    role = manifest(RBAC, "ClusterRole", unique, **aggregated)
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    api.create(manifest(RBAC, "ClusterRole", f"{unique}-part", labels={"to": unique}, rules=[rule]))
    succeeds(put(hook, role))
    changes = {"clientConfig/caBundle": server.ca_bundle, "failurePolicy": "Fail", "rules/0/resources": ["others"]}
    edit(
        api,
        hook,
        [{"op": "replace", "path": f"/webhooks/0/{path}", "value": it} for path, it in changes.items()],
        "injector",
    )
    eventually(lambda: live(api, role)["rules"])
    mark = len(proxy.requests)
    assert not succeeds(put(hook, role))["changed"] and writes(proxy, mark) == []
    hook["webhooks"][0]["timeoutSeconds"], role["metadata"]["labels"] = 3, {"new": "label"}
    succeeds(put(hook, role))
    [found] = live(api, hook)["webhooks"]
    assert (found["timeoutSeconds"], found["failurePolicy"], found["rules"][0]["resources"]) == (3, "Fail", ["others"])
    assert found["clientConfig"]["caBundle"] == server.ca_bundle and live(api, role)["rules"] == [rule]


def test_ignored_fields_are_set_once(put, api, namespace):
    rules = [
        {"kind": "Secret", "paths": ["stringData.random"]},
        {"kind": "ConfigMap", "name": "c", "paths": ["data.seed"]},
    ]

    def run(random, other):
        objects = secret("s", random=random, other=other), config_map("c", data={"seed": random, "other": other})
        return succeeds(put(*objects, ignore_fields=rules))["changed"]

    assert [run("one", "x"), run("two", "x"), run("three", "y")] == [True, False, True]
    assert api.get("v1", "ConfigMap", "c", namespace)["data"] == {"seed": "one", "other": "y"}
    assert base64.b64decode(api.get("v1", "Secret", "s", namespace)["data"]["random"]) == b"one"
    edit(api, config_map("c", namespace), {"data": {"seed": "edited"}}, "kubectl-edit")
    assert [run("four", "y"), run("four", "z")] == [False, True]
    assert api.get("v1", "ConfigMap", "c", namespace)["data"] == {"seed": "edited", "other": "z"}


def test_an_immutable_field_is_named_unless_replace(put, api, namespace):
    succeeds(put(job("j", script="old")))
    message = fails(put(job("j", script="new")), "spec.template cannot be changed", "`replace: true`")["msg"]
    assert len(message) < 400
    assert succeeds(put(job("j", script="new"), replace=True))["components"][0]["counts"]["replaced"] == 1
    assert "new" in json.dumps(api.get("batch/v1", "Job", "j", namespace)["spec"])


def test_replace_never_destroys_data_unasked(put, api, namespace):
    succeeds(put(claim("data", storageClassName="a")))
    fails(put(claim("data", storageClassName="b"), replace=True), "`discard: [PersistentVolumeClaim]`")
    succeeds(put(claim("data", storageClassName="b"), replace=True, discard=["PersistentVolumeClaim"]))
    assert api.get("v1", "PersistentVolumeClaim", "data", namespace)["spec"]["storageClassName"] == "b"


def test_an_existing_object_is_not_ours_until_adopted(put, proxy, sandbox, api, namespace, unique, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(config_map("c", namespace, {"key": "old", "stale": "x"})))
    sandbox.kubectl("apply", "-f", tmp_path / "c.json")
    fails(put(config_map("c")), ".data.key is managed by kubectl-client-side-apply", "`adopt: true`")
    succeeds(put(config_map("c", data={"key": "old", "added": "y"})))
    assert "`teardown_adopted: true`" in kept(succeeds(teardown(proxy, unique)))[f"ConfigMap {namespace}/c"]
    assert [succeeds(put(config_map("c"), adopt=True))["changed"] for _ in range(2)] == [True, False]
    found = api.get("v1", "ConfigMap", "c", namespace)
    assert found["data"] == {"key": "value"} and list(found["metadata"]["annotations"]) == ["slipway.dev/created-by"]
    succeeds(teardown(proxy, unique))
    assert api.get("v1", "ConfigMap", "c", namespace) is None


def test_adoption_restarts_nothing(put, sandbox, api, namespace, tmp_path):
    web = deployment("web", namespace, ports=[{"containerPort": 80}])
    (tmp_path / "web.json").write_text(json.dumps(web))
    sandbox.kubectl("apply", "-f", tmp_path / "web.json")
    before = live(api, web)["spec"]
    succeeds(put(web, adopt=True))
    assert live(api, web)["spec"] == before


def test_a_handed_over_object_is_only_ever_created(put, proxy, api, namespace, unique):
    succeeds(put(config_map("a"), config_map("b"), handover=True))
    edit(api, config_map("a", namespace), {"data": {"key": "theirs"}}, "argocd-controller")
    mark = len(proxy.requests)
    assert not succeeds(put(config_map("a", data={"key": "new"}), handover=True))["changed"]
    assert writes(proxy, mark) == [] and api.get("v1", "ConfigMap", "b", namespace)
    succeeds(teardown(proxy, unique))
    assert not any(api.get("v1", "ConfigMap", name, namespace) for name in "ab")


def test_an_exported_object_just_works(put, api, namespace):
    exported = api.create(deployment("web", namespace))
    api.delete("apps/v1", "Deployment", "web", namespace)
    assert [succeeds(put(exported))["changed"] for _ in range(2)] == [True, False]


def test_the_default_account_of_our_own_namespace_is_ours(sandbox, api, unique):
    account = manifest("v1", "ServiceAccount", "default", automountServiceAccountToken=False)
    first = component("first", config_map("c"), create_namespace=True, wait_for=[{"kind": "sa", "name": "default"}])
    succeeds(install(sandbox, platform(unique, unique, first, component("second", account))))
    assert succeeds(teardown(sandbox, unique))["kept"] == [] and api.get("v1", "Namespace", unique) is None


def test_a_replaced_object_keeps_its_ignored_fields(sandbox, api, namespace, unique):
    def run(**values):
        rule = {"kind": "Secret", "paths": ["data.password"]}
        part = component("a", {**secret("s", **values), "immutable": True}, replace=True, ignore_fields=[rule])
        succeeds(install(sandbox, platform(unique, namespace, part)))
        return live(api, secret("s"), namespace)["data"]

    first, second = run(password="first", user="a"), run(password="second", user="b")
    assert first["password"] == second["password"] and first["user"] != second["user"]


def test_a_rotated_secrets_old_value_is_masked_elsewhere_too(sandbox, namespace, unique):
    def definition(value):
        return platform(unique, namespace, component("a", secret("s", a=value), config_map("c", data={"a": value})))

    succeeds(install(sandbox, definition("the-old-password")))
    diff = str(succeeds(install(sandbox, definition("the-new-password"), check=True, diff=True))["diff"])
    assert "ConfigMap" in diff and "-password" not in diff


def test_replace_deletes_nothing_for_a_successor_that_would_be_refused(sandbox, api, namespace, unique):
    def run(selected, labelled, **options):
        web = deployment("web", replicas=2)
        web["spec"]["selector"]["matchLabels"]["app"] = selected
        web["spec"]["template"]["metadata"]["labels"]["app"] = labelled
        return install(sandbox, platform(unique, namespace, component("a", web, replace=True, wait=False)), **options)

    succeeds(run("web", "web"))
    api.patch("apps/v1", "Deployment", "web", namespace, {"spec": {"replicas": 6}}, "scale")
    for check in (True, False):
        fails(run("wbe", "web", check=check), "was not replaced", "does not match template")
    assert succeeds(run("new", "new"))["summary"]["counts"]["replaced"] == 1
    assert live(api, deployment("web"), namespace)["spec"]["replicas"] == 6


@pytest.mark.parametrize(
    ("api_version", "kind", "before", "after"),
    [
        ("storage.k8s.io/v1", "StorageClass", {"provisioner": "a.test/b"}, {"parameters": {"a": "b"}}),
        ("scheduling.k8s.io/v1", "PriorityClass", {"value": 1}, {"value": 2}),
        ("v1", "Service", {"spec": {"ports": [{"port": 1}]}}, {"spec": {"ports": [{"port": 1}], "clusterIP": "None"}}),
    ],
)
def test_every_wording_of_immutable_is_understood(sandbox, namespace, unique, api_version, kind, before, after):
    def run(fields, **keys):
        part = component("a", manifest(api_version, kind, unique, **fields), **keys)
        return install(sandbox, platform(unique, namespace, part))

    succeeds(run(before))
    fails(run(before | after), "cannot be changed", "`replace: true`")
    assert succeeds(run(before | after, replace=True))["summary"]["counts"]["replaced"] == 1


def test_an_ignored_path_that_matches_nothing_is_pointed_out(sandbox, namespace, unique):
    part = component("a", config_map("a", data={"a.b": "1"}), ignore_fields={"kind": "ConfigMap", "paths": "data.a.b"})
    assert "no manifest sets data.a.b" in succeeds(install(sandbox, platform(unique, namespace, part)))["warnings"][0]


def test_a_reader_can_plan_an_update_that_takes_a_patch(put, api, namespace):
    """The server keeps the default imagePullPolicy of the old tag, which the run then repairs by a patch."""
    reader = api.service_account_kubeconfig([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}])
    succeeds(put(deployment("web", image="web:latest")))
    pinned = deployment("web", image="web:1")
    plan = succeeds(put(pinned, options={"check": True, "diff": True, "kubeconfig": reader}))
    [diff] = plan["diff"]
    assert ["imagePullPolicy: Always" in diff[side] for side in ("before", "after")] == [True, False]
    assert not plan["warnings"]
    succeeds(put(pinned, options={"approved_plan": plan["plan"]}))
    assert (
        live(api, pinned, namespace)["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] == "IfNotPresent"
    )


def test_a_platform_that_comes_for_an_object_meanwhile_keeps_it(put, proxy, sandbox, api, namespace, unique):
    shared = config_map("shared", namespace, {"a": "theirs"})
    api.create(config_map("shared", namespace, {"other": "key"}))
    other, results = platform(f"{unique}-other", namespace, component("a", shared)), []

    def is_update(request):
        return request.is_write and request.path.endswith("/shared") and b'"uid"' in request.body

    proxy.before(is_update, lambda request: results.append(install(sandbox, other)))
    fails(put(config_map("shared", namespace, {"a": "ours"})), f"belongs to platform {unique}-other. To move it")
    succeeds(*results)
    assert live(api, shared)["data"] == {"a": "theirs", "other": "key"}


def test_a_shared_namespaces_label_is_contested_only_while_the_other_platform_is_there(
    put, sandbox, api, namespace, unique
):
    other = platform(f"{unique}-other", namespace, component("a", namespace_object(namespace, labels={"team": "a"})))
    succeeds(install(sandbox, other))
    ours = namespace_object(namespace, labels={"team": "b"})
    fails(put(ours), "labels.team is managed by", f"{unique}-other")
    succeeds(teardown(sandbox, other["name"]))
    succeeds(put(ours))
    assert live(api, ours)["metadata"]["labels"]["team"] == "b"
