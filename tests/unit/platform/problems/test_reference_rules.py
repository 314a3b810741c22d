"""The rules on references, as tables of components and the problems that they have."""

import copy
import random

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import key_of
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import fields
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.definition import parse_platform
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.placeholders import PLACEHOLDER
from ansible_collections.slipway.k8s.plugins.module_utils._platform.problems.check import find_problems, settled
from ansible_collections.slipway.k8s.plugins.module_utils._platform.problems.existing import (
    NothingKnown,
    classes_offered,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.problems.pods import pod_of
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.bundle import Bundle
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.objects import DesiredObject

from tests.support.charts import hook
from tests.support.objects import RBAC, claim, config_map, job, manifest, namespace_object, service, volume
from tests.support.widgets import Widgets
from tests.support.workloads import account, cron_job, reading, with_pod, workload

WIDGETS = Widgets(group="widgets.test")
NS = "shop"
ERROR, WARNING = "error", "warning"


class Holding:
    """A cluster with these objects, and the Namespace of the tests."""

    def __init__(self, *objects):
        self.objects = {key_of(obj): obj for obj in (namespace_object(NS), *objects)}

    def has(self, key):
        return key in self.objects

    def serves(self, group, kind):
        return group != WIDGETS.group or key_of(WIDGETS.crd()) in self.objects

    def entries_of(self, key):
        return list(self.objects.get(key, {}).get("data", {}))

    def storage_classes(self):
        kinds = ("StorageClass", "PersistentVolume")
        return classes_offered(*([obj for key, obj in self.objects.items() if key.kind == kind] for kind in kinds))


def part(name, *objects, hooks=(), **keys):
    return {"name": name, **keys}, Bundle([DesiredObject(obj, "", [], None) for obj in objects], hooks)


def checked(*parts, cluster=None, **more):
    platform = parse_platform({"name": "shop", "components": [entry for entry, _bundle in parts]})
    bundles = {entry["name"]: bundle for entry, bundle in parts}
    return settled(platform, find_problems(platform, bundles, cluster or Holding(), **more), str)


def found(*parts, **more):
    return [(problem["rule"], problem["severity"]) for problem in checked(*parts, **more)["problems"]]


def data(kind, name="x", **entries):
    return manifest("v1", kind, name, NS, data=entries)


def mounting(source):
    return workload(NS, {"volumes": [{"name": "v", **source}]}, volumeMounts=[{"name": "v", "mountPath": "/v"}])


def storage_class(name="x", **more):
    return manifest("storage.k8s.io/v1", "StorageClass", name, **more)


def stateful(**spec):
    usual = workload(NS)
    return {**usual, "kind": "StatefulSet", "spec": {**usual["spec"], "volumeClaimTemplates": [claim("data", **spec)]}}


def binding(role, who="default", kind="RoleBinding", of="Role", namespace=NS):
    subjects = [{"kind": "ServiceAccount", "name": who, "namespace": namespace}]
    home = namespace if kind == "RoleBinding" else None
    return manifest(RBAC, kind, "b", home, roleRef={"kind": of, "name": role}, subjects=subjects)


def role(kind="Role", verbs=("create",), resources=("secrets",), **rule):
    rules = [{"apiGroups": [""], "resources": list(resources), "verbs": list(verbs), **rule}]
    return manifest(RBAC, kind, "x", NS if kind == "Role" else None, rules=rules)


def ingress(annotations=None, **spec):
    return manifest("networking.k8s.io/v1", "Ingress", "i", NS, annotations=annotations, spec=spec)


def webhooks(**keys):
    listed = [{"clientConfig": {"service": {"namespace": NS, "name": "x"}}, **keys}]
    return manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "w", webhooks=listed)


def custom(group, kind, name="c", namespace=NS, **spec):
    return manifest(f"{group}/v1", kind, name, namespace, spec=spec)


SECRET, SETTINGS = data("Secret", a=""), data("ConfigMap", a="")
READER = workload(NS, envFrom=[{"secretRef": {"name": "x"}}])
FROM_X = {"envFrom": [{"secretRef": {"name": "x"}}]}
DEFAULT = storage_class(annotations={"storageclass.kubernetes.io/is-default-class": "true"})
REFERENCES = {
    "an account": (workload(NS, {"serviceAccountName": "x"}), account("x", NS), ERROR),
    "an account by its old field": (workload(NS, {"serviceAccount": "x"}), account("x", NS), ERROR),
    "a priority": (
        workload(NS, {"priorityClassName": "x"}),
        manifest("scheduling.k8s.io/v1", "PriorityClass", "x"),
        ERROR,
    ),
    "a runtime": (workload(NS, {"runtimeClassName": "x"}), manifest("node.k8s.io/v1", "RuntimeClass", "x"), ERROR),
    "a pull secret": (workload(NS, {"imagePullSecrets": [{"name": "x"}]}), SECRET, WARNING),
    "all variables": (READER, SECRET, ERROR),
    "one variable": (reading(NS, "configMap", "x", "a"), SETTINGS, ERROR),
    "an init container": (workload(NS, {"initContainers": [FROM_X]}), SECRET, ERROR),
    "a CronJob": (cron_job(NS, **FROM_X), SECRET, ERROR),
    "a workload without replicas": (workload(NS, replicas=0, **FROM_X), SECRET, WARNING),
    "a mounted Secret": (mounting({"secret": {"secretName": "x"}}), SECRET, ERROR),
    "a projection": (mounting({"projected": {"sources": [{"configMap": {"name": "x"}}]}}), SETTINGS, ERROR),
    "an unmounted volume": (workload(NS, {"volumes": [{"name": "v", "configMap": {"name": "x"}}]}), SETTINGS, WARNING),
    "a claim": (mounting({"persistentVolumeClaim": {"claimName": "x"}}), claim("x", NS, storageClassName=""), ERROR),
    "a class": (claim("c", NS, storageClassName="x"), storage_class(), ERROR),
    "the class of a static volume": (claim("c", NS, storageClassName="x"), volume("x"), ERROR),
    "the class of a claim template": (stateful(storageClassName="x"), storage_class(), ERROR),
    "the default class": (claim("c", NS), DEFAULT, WARNING),
    "a volume": (claim("c", NS, volumeName="x", storageClassName="other"), volume("x"), ERROR),
    "a Namespace": (config_map("c", "x"), namespace_object("x"), ERROR),
    "a kind": (WIDGETS.instance("w", NS), WIDGETS.crd(), WARNING),
    "an issuer": (
        custom("cert-manager.io", "Certificate", issuerRef={"kind": "ClusterIssuer", "name": "x"}),
        custom("cert-manager.io", "ClusterIssuer", "x", None),
        ERROR,
    ),
    "a role": (binding("x"), role(), WARNING),
    "a subject": (binding("view", "x", of="ClusterRole"), account("x", NS), WARNING),
    "a backend": (ingress(defaultBackend={"service": {"name": "x"}}), service("x", NS), WARNING),
    "a certificate": (ingress(tls=[{"secretName": "x"}]), SECRET, WARNING),
    "a webhook's Service": (webhooks(), service("x", NS), ERROR),
    "that of a webhook which fails open": (webhooks(failurePolicy="Ignore"), service("x", NS), WARNING),
    "an autoscaler's target": (
        manifest(
            "autoscaling/v2",
            "HorizontalPodAutoscaler",
            "h",
            NS,
            spec={"scaleTargetRef": {"kind": "Deployment", "name": "web"}},
        ),
        workload(NS),
        WARNING,
    ),
}


@pytest.mark.parametrize(("user", "target", "severity"), REFERENCES.values(), ids=REFERENCES)
def test_a_reference_is_a_problem_only_if_nothing_has_its_target(user, target, severity):
    assert found(part("app", user)) == [("missing-reference", severity)]
    assert found(part("app", user), cluster=Holding(target)) == []
    assert found(part("app", user, target)) == []
    assert found(part("base", target), part("middle"), part("app", user)) == []
    blind = checked(part("app", user), cluster=NothingKnown())
    assert blind["problems"] == [] and blind["unchecked"][0]["count"] > 0


HARMLESS = {
    "an optional Secret": workload(NS, envFrom=[{"secretRef": {"name": "x", "optional": True}}]),
    "an optional volume": mounting({"secret": {"secretName": "x", "optional": True}}),
    "what every Namespace has": with_pod(
        mounting({"configMap": {"name": "kube-root-ca.crt"}}), serviceAccountName="default"
    ),
    "a priority of Kubernetes": workload(NS, {"priorityClassName": "system-node-critical"}),
    "a claim that wants no class": claim("c", NS, storageClassName=""),
    "cert-manager's Secret": ingress({"cert-manager.io/issuer": "ca"}, tls=[{"secretName": "x"}]),
    "an object whose kind may have no namespace": custom("a.test", "Thing", namespace="nowhere"),
    "an action of AWS": ingress(defaultBackend={"service": {"name": "x", "port": {"name": "use-annotation"}}}),
    "a custom resource that looks like a Pod": custom(
        "a.test", "Thing", template={"spec": {"serviceAccountName": "x"}}
    ),
}


@pytest.mark.parametrize("obj", HARMLESS.values(), ids=HARMLESS)
def test_these_need_nothing(obj):
    assert found(part("app", obj)) == []


OPERATOR = workload(NS, {"serviceAccountName": "op"}, name="operator"), account("op", NS)
EVERYWHERE = *OPERATOR, role("ClusterRole"), binding("x", "op", "ClusterRoleBinding", "ClusterRole")
MAKERS = {
    "a hook": ([part("app", READER, hooks=[hook(job("j", NS), "pre-install")])], WARNING),
    "the workload itself": ([part("app", READER, role(), binding("x"))], WARNING),
    "not with a right to read": ([part("app", READER, role(verbs=["get"]), binding("x"))], ERROR),
    "not with a right to another": ([part("app", READER, role(resourceNames=["y"]), binding("x"))], ERROR),
    "its own operator": ([part("app", READER, *EVERYWHERE)], WARNING),
    "not another's, which has no reason to": ([part("op", *EVERYWHERE), part("app", READER)], ERROR),
    "a custom resource beside it": ([part("db", custom("cnpg.io", "Cluster")), part("app", READER)], WARNING),
    "not one that comes after": ([part("app", READER), part("db", custom("cnpg.io", "Cluster"))], ERROR),
    "not a monitor": ([part("app", READER, custom("monitoring.coreos.com", "ServiceMonitor"))], ERROR),
    "one elsewhere that names it": ([part("app", READER, custom("a.io", "Copy", namespace=None, to="x"))], WARNING),
    "an Application": ([part("app", READER, custom("argoproj.io", "Application", namespace="default"))], WARNING),
    "earlier tasks": ([part("vault", after_ready="tasks.yml"), part("app", READER)], WARNING),
    "not its own tasks": ([part("app", READER, after_ready="tasks.yml")], ERROR),
    "a Certificate": ([part("app", READER, custom("cert-manager.io", "Certificate", secretName="x"))], None),
    "not another Certificate": ([part("app", READER, custom("cert-manager.io", "Certificate", secretName="y"))], ERROR),
    "an ExternalSecret": ([part("app", READER, custom("external-secrets.io", "ExternalSecret", "x"))], None),
    "whatever is awaited": ([part("app", READER, wait_for=[{"kind": "Secret", "name": "x", "namespace": NS}])], None),
}


@pytest.mark.parametrize(("parts", "severity"), MAKERS.values(), ids=MAKERS)
def test_what_may_make_a_secret(parts, severity):
    assert found(*parts) == ([("missing-reference", severity)] if severity else [])


@pytest.mark.parametrize(("resources", "severity"), [(["storageclasses"], WARNING), (["*"], ERROR)])
def test_only_an_operator_for_storage_may_make_a_class(resources, severity):
    rights = role("ClusterRole", resources=resources, apiGroups=["*"])
    operator = part("op", *OPERATOR, rights, EVERYWHERE[-1], custom("monitoring.coreos.com", "Prometheus"))
    assert found(operator, part("app", claim("c", NS, storageClassName="x"))) == [("missing-reference", severity)]


def test_what_is_not_known_yet_is_no_error_and_is_named():
    unnamed = workload(NS, {"serviceAccountName": f"{PLACEHOLDER}1234"}, name="other")
    result = checked(part("db"), part("app", READER, unnamed), unknown={"db"})
    assert [problem["severity"] for problem in result["problems"]] == [WARNING]
    assert [entry["subjects"] for entry in result["unchecked"]] == [["db"], ["Deployment shop/other"]]


def test_what_the_run_deletes_is_missing():
    [problem] = checked(part("app", READER), cluster=Holding(SECRET), leaving={key_of(SECRET)})["problems"]
    assert problem["message"] == "needs Secret shop/x, which this run deletes"


def test_a_claim_that_exists_needs_its_class_no_more():
    bound = claim("c", NS, storageClassName="x")
    assert found(part("app", bound), cluster=Holding(bound)) == []
    assert found(part("app", stateful(storageClassName="x")), cluster=Holding(claim("data-web-0", NS))) == []


@pytest.mark.parametrize(
    ("ours", "live", "severity"),
    [
        ([data("Secret", pasword="")], [], ERROR),
        ([], [data("Secret", pasword="")], ERROR),
        ([data("Secret")], [], WARNING),
        ([data("Secret", a="")], [data("Secret", a="")], ERROR),
        ([data("Secret", a="")], [data("Secret", password="")], None),
        ([data("Secret", password="")], [data("Secret", a="")], None),
        ([custom("cert-manager.io", "Certificate", secretName="x")], [], None),
    ],
)
def test_a_key_must_be_there(ours, live, severity):
    user = part("app", reading(NS, "secret", "x", "password"), *ours)
    assert found(user, cluster=Holding(*live)) == ([("missing-key", severity)] if severity else [])


@pytest.mark.parametrize("name", ["an account", "all variables", "a class", "a Namespace", "a kind"])
def test_a_missing_need_names_its_edge(name):
    user, target, _severity = REFERENCES[name]
    [problem] = checked(part("base", target), part("app", user, needs=[]), cluster=Holding(target))["problems"]
    assert (problem["rule"], problem["severity"]) == ("missing-need", WARNING)
    assert problem["message"].endswith("Add base to the `needs` of app")
    backwards = part("app", user), part("base", target)
    assert "base needs app" in checked(*backwards)["problems"][0]["message"]
    assert found(*backwards) == [("missing-need", WARNING if name == "a class" else ERROR)]
    assert found(*backwards, cluster=Holding(target)) == [("missing-need", WARNING)]


def test_these_need_no_edge():
    shared = namespace_object("x")
    assert found(part("a", shared), part("b", shared, config_map("c", "x"), needs=[])) == []
    assert found(part("a", role()), part("b", binding("x"), needs=[])) == []
    assert found(part("a", WIDGETS.crd()), part("off", enabled=False), part("b", WIDGETS.instance("w", NS))) == []


@pytest.mark.parametrize(
    ("events", "is_hook", "dormant", "live", "severity"),
    [
        ("pre-install", False, None, [], ERROR),
        ("pre-install", True, None, [], None),
        ("pre-install", False, [], [SECRET], None),
        ("post-install", False, [], [], None),
        ("pre-upgrade", False, [], [], ERROR),
        ("pre-upgrade", False, None, [], None),
        ("pre-upgrade", False, [key_of(job("j", NS))], [], None),
        ("post-install,pre-upgrade", False, [], [], None),
    ],
)
def test_a_hook_cannot_use_what_comes_after_it(events, is_hook, dormant, live, severity):
    user = hook(job("j", NS, env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "x", "key": "a"}}}]), events)
    app = part("app", hooks=[user, hook(SECRET, events)]) if is_hook else part("app", SECRET, hooks=[user])
    assert found(app, dormant=dormant, cluster=Holding(*live)) == ([("early-hook", severity)] if severity else [])


def test_one_cause_is_one_problem_and_errors_come_first():
    readers = [workload(NS, name=name, **FROM_X) for name in "abc"]
    first, second = checked(part("app", binding("gone"), *readers))["problems"]
    assert first == {
        "rule": "missing-reference",
        "severity": ERROR,
        "component": "app",
        "kind": "Deployment",
        "namespace": NS,
        "name": "a",
        "message": "needs Secret shop/x, which neither the cluster nor the platform has. "
        "The same goes for Deployment shop/b, Deployment shop/c",
    }
    assert second["severity"] == WARNING


@pytest.mark.parametrize(
    ("keys", "left"),
    [
        ({}, []),
        ({"kind": "deployment"}, []),
        ({"kind": "Secret", "name": "x"}, []),
        ({"name": "a"}, ["b"]),
        ({"kind": "Secret", "name": "a"}, ["a"]),
        ({"rule": "missing-need"}, ["a"]),
    ],
)
def test_ignore_problems(keys, left):
    readers = [workload(NS, name=name, **FROM_X) for name in "ab"]
    result = checked(part("app", *readers, ignore_problems=[{"rule": "missing-reference", **keys}]))
    assert [problem["name"] for problem in result["problems"]] == left
    assert bool(result["unchecked"]) == (left != ["a"])
    assert all(it.endswith(f", about Secret {NS}/x") for entry in result["unchecked"] for it in entry["subjects"])


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"rule": "missing-refrence"}, "did you mean 'missing-reference'"),
        ({"kind": "Secret"}, "`rule` is missing"),
        ({"rule": "missing-need", "nmae": "x"}, "did you mean 'name'"),
        ("missing-need", "expected a mapping"),
    ],
)
def test_a_wrong_entry_of_ignore_problems_is_refused(entry, words):
    with pytest.raises(InputError, match=rf"component app: ignore_problems\[0\].*{words}"):
        checked(part("app", ignore_problems=[entry]))


def test_objects_that_the_server_would_refuse_do_not_break_the_rules():
    chance, objects = random.Random(1), [*(entry[0] for entry in REFERENCES.values()), *EVERYWHERE, volume("v")]
    for _turn in range(1500):
        obj = copy.deepcopy(chance.choice(objects))
        places = [keys for keys, _value in fields.leaves(obj) if keys[0] not in ("apiVersion", "kind", "metadata")]
        if places:
            keys = chance.choice(places)
            odd = chance.choice([None, 3, "text", [], ["text"], [{}], {}, {"name": []}, True])
            obj = fields.with_value(obj, keys[: chance.randint(1, len(keys))], odd)
        pod_of(obj)
        assert "missing-reference" in {
            rule
            for rule, _severity in found(
                part("app", obj, workload(NS, {"priorityClassName": "p"}, name="z"), cron_job(NS, **FROM_X))
            )
        }
