"""What a capture has of a real cluster, and what it leaves out."""

import base64
import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.built_in_apis import (
    NEWEST,
    built_in_apis,
    minor_of,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.capture import read_capture

from tests.support.api import Api
from tests.support.objects import claim, config_map, dead_api_service, deployment, manifest, secret, service, volume
from tests.support.platforms import component, install, platform, succeeds
from tests.support.rendering import capture
from tests.support.waiting import eventually
from tests.support.widgets import Widgets
from tools.sandbox import ControlPlane

HIDDEN = "never-in-a-capture"
WIDGETS = Widgets("captured.test")
ADMISSION = "admissionregistration.k8s.io/v1"
REQUESTS = {"requests": {"cpu": "250m"}}


def edge(value):
    objects = [WIDGETS.typed_crd(description={"type": "string", "description": HIDDEN}), secret("own", key=value)]
    return platform("edge", "edge", component("all", *objects, create_namespace=True))


@pytest.fixture(scope="module")
def cluster():
    """Returns the sandbox, and its capture from before anything was put on it."""
    with ControlPlane() as sandbox:
        api, empty = Api(sandbox), read_capture(capture(sandbox.kubeconfig), "empty")
        api.create(manifest("v1", "Namespace", "team", labels={"tier": "gold"}, annotations={"note": HIDDEN}))
        succeeds(install(sandbox, edge(HIDDEN)))
        copied = {"kubectl.kubernetes.io/last-applied-configuration": HIDDEN}
        webhook = {"name": "a.b.test", "clientConfig": {"url": f"https://127.0.0.1:1/{HIDDEN}"}}
        webhook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
        scaling = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
        for obj in (
            manifest("v1", "Secret", "db", "team", {"label": HIDDEN}, copied, stringData={"password": HIDDEN}),
            config_map("settings", "team", {"key": HIDDEN}),
            manifest("v1", "ResourceQuota", "quota", "team", spec={"hard": {"requests.cpu": "2"}}),
            manifest("storage.k8s.io/v1", "StorageClass", "fast", provisioner="a.test/b", parameters={"key": HIDDEN}),
            manifest(ADMISSION, "ValidatingWebhookConfiguration", "policy", webhooks=[webhook]),
            manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", "team", spec={**scaling, "maxReplicas": 5}),
            deployment("web", "team", 2, env=[{"name": "A", "value": HIDDEN}], args=[HIDDEN], resources=REQUESTS),
            manifest(
                "v1", "Node", "one", labels={"zone": "a"}, spec={"taints": [{"key": "gpu", "effect": "NoSchedule"}]}
            ),
            volume("by-hand", hostPath={"path": f"/{HIDDEN}"}),
            claim("data", "team", storageClassName="fast"),
            service("web", "team", type="NodePort"),
            dead_api_service("dead.test"),
        ):
            api.create(obj)
        eventually(lambda: len(api.list("v1", "Pod", "team")) == 2)
        eventually(lambda: api.get("v1", "ConfigMap", "kube-root-ca.crt", "edge"))
        yield sandbox, empty


def test_the_table_of_built_in_apis_is_what_the_server_serves(cluster):
    _sandbox, empty = cluster
    if minor_of(empty.version) > NEWEST:
        pytest.fail(f"add the APIs of {empty.version} to the table")
    served, listed = ({key: set(it) for key, it in apis.items()} for apis in (empty.apis, built_in_apis(empty.version)))
    assert listed == served


def test_it_has_what_admission_depends_on_and_no_value(cluster):
    text = capture(cluster[0].kubeconfig)
    assert HIDDEN not in text and base64.b64encode(HIDDEN.encode()).decode() not in text
    found = read_capture(text, "capture")
    bodies = {(obj.key.kind, obj.key.name): obj.body for obj in found.objects}
    assert bodies["Namespace", "team"]["metadata"]["labels"]["tier"] == "gold"
    assert bodies["Secret", "db"] == manifest("v1", "Secret", "db", "team")
    assert bodies["ResourceQuota", "quota"]["spec"] == {"hard": {"requests.cpu": "2"}}
    assert bodies["Node", "one"]["spec"] == {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}
    assert bodies["Deployment", "web"]["spec"]["template"]["spec"]["containers"][0]["resources"] == REQUESTS
    assert bodies["Service", "web"]["spec"]["ports"][0]["nodePort"] >= 30000
    assert '"description": {"type": "string"}' in json.dumps(bodies["CustomResourceDefinition", WIDGETS.crd_name])
    assert {kind for kind, _name in bodies} >= {
        "StorageClass",
        "PersistentVolume",
        "PersistentVolumeClaim",
        "ConfigMap",
    }
    marked = {obj.key.name: obj.platform for obj in found.objects if obj.platform}
    assert marked == dict.fromkeys(("edge", "own", WIDGETS.crd_name), "edge")
    assert WIDGETS.api_version in found.apis and WIDGETS.api_version not in found.without("edge").apis
    assert list(map(str, found.unlisted)) == ["dead.test: dead.test/v1 did not tell its kinds"]


def test_everyday_work_on_the_cluster_does_not_change_it(cluster):
    sandbox, _empty = cluster
    api, before = Api(sandbox), capture(sandbox.kubeconfig)
    succeeds(install(sandbox, edge("another value")))
    api.create(manifest("v1", "Secret", "sh.helm.release.v1.a.v2", "team", labels={"owner": "helm"}))
    api.patch("v1", "Node", "one", None, {"spec": {"unschedulable": True}})
    newer = deployment("web", "team", 3, image="web:2", resources=REQUESTS)
    api.patch("apps/v1", "Deployment", "web", "team", {"spec": newer["spec"]})
    eventually(lambda: len(api.list("apps/v1", "ReplicaSet", "team")) == 2)
    assert capture(sandbox.kubeconfig) == before


def test_a_reader_gets_what_it_may_list_and_the_rest_is_named(cluster):
    api = Api(cluster[0])
    reader = api.service_account_kubeconfig([{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["list"]}])
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}
    group = {"kind": "Group", "name": "system:serviceaccounts"}
    rbac = "rbac.authorization.k8s.io/v1"
    api.create(manifest(rbac, "Role", "reader", "team", rules=[rule]))
    api.create(
        manifest(rbac, "RoleBinding", "reader", "team", roleRef={"kind": "Role", "name": "reader"}, subjects=[group])
    )
    found = read_capture(capture(reader), "capture")
    asked = [("ConfigMap", "team", "settings"), ("ConfigMap", "team", "absent"), ("ConfigMap", "edge", "absent")]
    assert [found.exists(Key("", *it)) for it in (*asked, ("Secret", "team", "db"))] == [True, False, None, None]
    gaps = set(map(str, found.unlisted))
    assert {"Secret: the account may not list them", "ConfigMap in edge: the account may not list them"} <= gaps
