"""What cannot work fails a rehearsal with its cause. Each broken component stands beside the others in one run."""

import re

from tests.support.api import Api
from tests.support.charts import Helm, hook, write_chart
from tests.support.objects import claim, config_map, deployment, job, manifest, namespace_object, secret, stateful_set
from tests.support.platforms import component, install, platform, succeeds, write_files
from tests.support.rehearsing import assumed, problems, rehearse, steps
from tests.support.rendering import capture
from tests.support.widgets import Widgets

ADMISSION = "admissionregistration.k8s.io/v1"


def cpu(amount):
    return {"requests": {"cpu": amount}, "limits": {"cpu": amount}}


def with_pod(workload, **spec):
    workload["spec"]["template"]["spec"] |= spec
    return workload


def alone(name, *objects, **keys):
    """In a new Namespace of its own, where a plan can try nothing."""
    return component(name, *objects, **{"needs": [], "namespace": name, "create_namespace": True, **keys})


def node(name, **spec):
    room = {"cpu": "4", "memory": "8Gi", "pods": "100"}
    return manifest(
        "v1", "Node", name, labels={"disk": name}, spec=spec, status={"capacity": room, "allocatable": room}
    )


def test_a_captured_cluster_refuses_what_the_real_one_would(fresh_sandbox, tmp_path):
    api, widgets = Api(fresh_sandbox), Widgets()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    validation = {"expression": "object.metadata.name != 'banned'", "message": "that name is banned"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    for obj in (
        node("ssd"),
        node("gpu", taints=[{"key": "gpu", "effect": "NoSchedule"}]),
        namespace_object("strict", labels={"pod-security.kubernetes.io/enforce": "restricted"}),
        *map(namespace_object, ("tight", "limited", "others")),
        manifest("v1", "ResourceQuota", "small", "tight", spec={"hard": {"requests.cpu": "2"}}),
        manifest("v1", "LimitRange", "small", "limited", spec={"limits": [{"type": "Container", "max": {"cpu": "1"}}]}),
        deployment("neighbour", "tight", resources=cpu("1")),
        {**secret("login", "others", password="not-for-a-capture"), "type": "kubernetes.io/basic-auth"},
        {**secret("given", "others", password="x"), "type": "kubernetes.io/basic-auth"},
        manifest(ADMISSION, "ValidatingAdmissionPolicy", "names", spec=policy),
        manifest(
            ADMISSION,
            "ValidatingAdmissionPolicyBinding",
            "names",
            spec={"policyName": "names", "validationActions": ["Deny"]},
        ),
    ):
        api.create(obj)
    succeeds(install(fresh_sandbox, platform("shop", "default", component("before", config_map("installed")))))
    password = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}]
    existing = {"needs": [], "create_namespace": False}
    chart = write_chart(
        tmp_path / "chart",
        {"all.yaml": [config_map("late"), hook(with_pod(job("migrate"), serviceAccountName="nobody"), "pre-install")]},
    )
    broken = {
        "strict": (alone("strict", stateful_set("db"), **existing), r'pod-refused: .*violates PodSecurity "restricted'),
        "tight": (alone("tight", deployment("web", replicas=3, resources=cpu("400m")), **existing), "exceeded quota"),
        "limited": (
            alone(
                "limited",
                job("once")
                | {
                    "spec": {
                        "template": {
                            "spec": {
                                **deployment("a", resources=cpu("2"))["spec"]["template"]["spec"],
                                "restartPolicy": "Never",
                            }
                        }
                    }
                },
                **existing,
            ),
            "maximum cpu usage",
        ),
        "large": (alone("large", deployment("web", resources=cpu("3500m"))), "unschedulable: .*1 Insufficient cpu"),
        "tainted": (alone("tainted", with_pod(deployment("web"), nodeSelector={"disk": "gpu"})), "untolerated taint"),
        "policy": (alone("policy", config_map("banned")), "install-fails: ConfigMap banned: .*that name is banned"),
        "port": (alone("port", deployment("web", ports=[{"containerPort": 99999}])), "containerPort"),
        "typed": (
            alone("typed", widgets.typed_crd(size={"type": "integer"}), widgets.instance("w", spec={"size": "big"})),
            "spec.size",
        ),
        "secret": (
            alone("secret", deployment("web", envFrom=[{"secretRef": {"name": "nowhere"}}])),
            'secret "nowhere" not found',
        ),
        "key": (
            alone("key", secret("login", user="a"), deployment("web", env=password)),
            "missing-key: .*couldn't find key password",
        ),
        "own": (
            alone(
                "own",
                deployment("web", envFrom=[{"configMapRef": {"name": "installed"}}]),
                namespace="default",
                **existing,
            ),
            'configmap "installed" not found',
        ),
        "priority": (
            alone("priority", with_pod(deployment("web"), priorityClassName="nowhere")),
            "no PriorityClass with name nowhere",
        ),
        "class": (
            alone("class", stateful_set("db", volumeClaimTemplates=[claim("data", storageClassName="nowhere")])),
            'data-db-0 is not bound: .*"nowhere" not found',
        ),
        "claim": (alone("claim", claim("data")), "unbound-claim: .*no storage class is set"),
        "hook": (alone("hook", helm={"chart": str(chart)}), 'Job migrate: .*serviceaccount "nobody" not found'),
        "awaited": (
            alone("awaited", config_map("a"), wait_for=[{"kind": "Secret", "name": "never"}]),
            "Secret never: it is in `wait_for`",
        ),
        "output": (
            alone("output", config_map("a"), outputs={"x": {"kind": "ConfigMap", "name": "a", "path": "data.kye"}}),
            "nothing sets data.kye",
        ),
    }
    sound = [
        alone(
            "others",
            deployment("web", env=password),
            {**secret("given", password="y"), "type": "kubernetes.io/basic-auth"},
            **existing,
        ),
        alone("excused", deployment("web", resources=cpu("100")), ignore_problems=[{"rule": "unschedulable"}]),
        alone("after", config_map("a"), needs=["excused", "others"]),
    ]
    definition = platform("shop", "default", *(it for it, _cause in broken.values()), *sound, timeout="1h")

    result = rehearse(tmp_path, definition, capture=capture(fresh_sandbox.kubeconfig))

    found = problems(result)
    assert result["failed"] and found.keys() == broken.keys(), found
    assert {name: found[name] for name, (_it, cause) in broken.items() if not re.search(cause, found[name])} == {}
    assert steps(result) == {
        "plan": "failed",
        "install from nothing": "failed",
        "install again": "skipped",
        "tear down": "skipped",
    }
    assert any(line.endswith("after: ready: 2 created") for line in result["history"])
    assert assumed(result, "a capture has no values") == ["Secret others/login"]
    assert assumed(result, "test their update") == ["Secret others/given"]
    assert assumed(result, "`ignore_problems` hides") == ["unschedulable of Deployment excused/web"]
    report = (tmp_path / "report.md").read_text()
    assert "**It failed" in report and "exceeded quota" in report and "| tear down | skipped |" in report


def test_an_upgrade_that_is_refused_and_an_order_that_needs_a_full_cluster(tmp_path):
    widgets, moved = Widgets(conditions=False), deployment("web")
    moved["spec"]["selector"]["matchLabels"] = moved["spec"]["template"]["metadata"]["labels"] = {"app": "other"}
    kinds, login = alone("kinds", widgets.crd()), alone("login", secret("login", a="b"), namespace="default")
    user = deployment("user", "default", envFrom=[{"secretRef": {"name": "login"}}])
    old = platform("shop", None, kinds, login, alone("web", deployment("web")))
    late = {"needs": ["instance", "user"]}
    new = platform(
        "shop",
        None,
        alone("instance", widgets.instance("w")),
        alone("user", user),
        kinds | late,
        login | {"needs": ["user"]},
        alone("web", moved),
    )

    result = rehearse(tmp_path, new, old)

    found = problems(result)
    assert found.keys() == {"web", "instance", "user"}, found
    assert re.match(r"immutable-field: Deployment web: .*spec\.selector", found["web"])
    assert f"Component kinds brings CustomResourceDefinition {widgets.crd_name} only later" in found["instance"]
    assert re.search(r'missing-need: .*secret "login" not found. Component login brings', found["user"])
    assert [name for name, outcome in steps(result).items() if outcome == "passed"] == ["install the old version"]


def test_pods_that_no_install_waits_for_are_tried_too(tmp_path):
    strict = namespace_object("strict", labels={"pod-security.kubernetes.io/enforce": "restricted"})
    nightly = manifest(
        "batch/v1",
        "CronJob",
        "nightly",
        "strict",
        spec={"schedule": "@daily", "jobTemplate": {"spec": job("a")["spec"]}},
    )
    paused = deployment("paused", resources=cpu("9999"))
    paused["spec"]["paused"] = True
    definition = platform(
        "shop",
        "default",
        alone("hasty", deployment("web", resources=cpu("9999")), deployment("sound"), paused, wait=False),
        component("nightly", strict, nightly),
    )

    result = rehearse(tmp_path, definition)

    assert [(it["rule"], it["name"]) for it in result["problems"] if it["severity"] == "error"] == [
        ("pod-refused", "nightly"),
        ("unschedulable", "web"),
    ]
    assert list(steps(result).values()) == ["passed", "failed", "passed", "passed"]


def test_a_change_may_mend_the_old_version_but_must_come_to_rest(tmp_path):
    clock = "{apiVersion: v1, kind: ConfigMap, metadata: {name: clock}, data: {at: '{{ now().isoformat() }}'}}"
    write_files(tmp_path, {"clock.yaml.j2": clock})
    old = platform("shop", "default", component("web", deployment("web", resources=cpu("9999"))))
    new = platform(
        "shop", "default", component("web", deployment("web")), component("clock", manifests=["clock.yaml.j2"])
    )

    result = rehearse(tmp_path, new, old)

    assert problems(result) == {"clock": "never-unchanged: ConfigMap clock: every install would update it, for data.at"}
    assert re.match("old-version-fails: Deployment web: .*Insufficient cpu", problems(result, "warning")["web"])
    assert list(steps(result).values()) == ["failed", "passed", "passed", "failed", "skipped", "passed", "passed"]
    assert "an upgrade from the whole of the old version" in assumed(result, "not rehearsed")


def test_what_earlier_installs_have_left_serves_the_upgrade_alone(fresh_sandbox, tmp_path, monkeypatch):
    """Helm has left a hook, and a StatefulSet a claim of the class that was the default at that time."""
    monkeypatch.setenv("PATH", fresh_sandbox.env()["PATH"])
    api = Api(fresh_sandbox)
    api.create_namespace("apps")
    api.create(manifest("storage.k8s.io/v1", "StorageClass", "disks", provisioner="disks.example.com"))
    api.create(claim("data-db-0", "apps", storageClassName="disks"))
    database = stateful_set("db", volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}])
    settings = config_map("settings", data={"v": "v{{ .Values.v }}"})
    chart = write_chart(tmp_path / "chart", {"a.yaml": [settings, hook(config_map("left"), "pre-install,pre-upgrade")]})
    Helm(fresh_sandbox, "apps", "app")("install", chart, "--set", "v=1")

    def version(number, **keys):
        app = component("app", helm={"chart": str(chart), "values": {"v": number}}, **keys)
        return platform("shop", "apps", app, component("db", database, wait="adopt" not in keys))

    succeeds(install(fresh_sandbox, version(1, adopt=True)))
    result = rehearse(tmp_path, version(2), version(1), capture(fresh_sandbox.kubeconfig))
    assert [name for name, outcome in steps(result).items() if outcome == "failed"] == ["install from nothing"]
    assert list(problems(result)) == ["db"] and "unbound-claim" in str(problems(result)["db"])
