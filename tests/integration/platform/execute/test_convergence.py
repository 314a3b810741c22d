"""Installing A, editing it by hand and installing B gives what installing B alone gives."""

import random
import re
from contextlib import suppress

import pytest
import yaml

from tests.support.api import ApiError
from tests.support.objects import live, manifest
from tests.support.platforms import component, install, platform, succeeds
from tests.support.widgets import Widgets

ALLOCATED = ("clusterIP", "clusterIPs", "nodePort", "controller-uid", "batch.kubernetes.io/controller-uid")
TEXT = {"type": "string"}


class Chance(random.Random):
    def some(self, **choices):
        """For each field one of its values, or nothing."""
        return {name: self.choice(values) for name, values in choices.items() if self.random() < 0.5}

    def template(self, **more):
        reference = {"valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}}
        container = self.some(
            env=[[{"name": "A", "value": "1"}], [{"name": "A", **reference}, {"name": "B", "value": "2"}]],
            ports=[[{"name": "http", "containerPort": port}] for port in (80, 81)],
            livenessProbe=[{"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}, "periodSeconds": 10}],
            resources=[{}, {"limits": {"cpu": 0.5}}, {"requests": {"memory": "1024Mi"}}],
            imagePullPolicy=["Always", "IfNotPresent"],
        )
        pod = self.some(
            serviceAccountName=["a", "b"],
            dnsPolicy=["Default", "ClusterFirst"],
            nodeSelector=[{"a": "1"}, {"b": "2"}],
            securityContext=[{}, {"runAsUser": 1}],
            volumes=[[{"name": "v", **source}] for source in ({}, {"secret": {"secretName": "s"}}, {"emptyDir": {}})],
        )
        containers = [{"name": "main", "image": self.choice(["a:1", "a:2", "a:latest"]), **container}]
        return {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": containers, **pod, **more}}

    def objects(self, kind):
        def workload(**choices):
            usual = {"replicas": 0, "selector": {"matchLabels": {"app": "x"}}, "template": self.template()}
            return {**usual, **self.some(minReadySeconds=[0, 5], **choices)}

        surge = {"rollingUpdate": {"maxSurge": 2}}
        ports = [[{"name": "http", "port": 80}], [{"name": "http", "port": 81, "targetPort": 80}], [{"port": 82}]]
        exposure = [
            {},
            {"type": "NodePort"},
            {"clusterIP": "None"},
            {"type": "NodePort", "externalTrafficPolicy": "Local"},
        ]
        service = {
            "ports": self.choice(ports),
            **self.choice(exposure),
            **self.some(sessionAffinity=["ClientIP", "None"]),
        }
        job = {"suspend": True, "template": self.template(restartPolicy="Never"), **self.some(backoffLimit=[1, 6])}
        strategies = [{"type": "OnDelete"}, {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}]
        stateful = workload(updateStrategy=strategies, podManagementPolicy=["Parallel", "OrderedReady"])
        custom = self.some(mounts=[None, [], ["a"]], limits=[None, {}, {"cpu": "1"}], mode=["x", "usual"])
        return [
            manifest("apps/v1", "Deployment", "d", spec=workload(strategy=[{"type": "Recreate"}, surge, {}])),
            manifest("apps/v1", "StatefulSet", "t", spec={**stateful, "serviceName": "s"}),
            manifest("v1", "Service", "s", spec=service),
            manifest("batch/v1", "Job", "j", spec=job),
            kind.instance("w", spec={"name": "w", **custom, **self.choice([{"file": "f"}, {"url": "u"}])}),
        ]

    def edits(self, obj):
        """Each changes a field that B sets, or adds one that rules such a field out."""
        main = "/spec/template/spec/containers/0"
        steps = {
            "Service": [[("replace", "/spec/ports/0/port", 99)]],
            "Widget": [[("remove", "/spec/file", None), ("add", "/spec/url", "edited")], [("add", "/spec/name", "x")]],
        }.get(obj["kind"], [[("replace", f"{main}/image", "edited:1")], [("add", "/spec/replicas", 1)]])
        return [{"op": op, "path": path, "value": value} for op, path, value in self.choice(steps)]


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(inner) for key, inner in value.items() if key not in ALLOCATED or inner == "None"}
    return list(map(comparable, value)) if isinstance(value, list) else value


@pytest.fixture(scope="module")
def kind(api):
    kind, limits = Widgets(conditions=False), {"type": "object", "properties": {"cpu": TEXT}}
    fields = {"mounts": {"type": "array", "items": TEXT}, "limits": limits, "mode": {**TEXT, "default": "usual"}}
    crd = kind.typed_crd(**fields, **dict.fromkeys(("name", "file", "url"), TEXT))
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["oneOf"] = [{"required": ["file"]}, {"required": ["url"]}]
    api.create(crd)
    return kind


@pytest.mark.parametrize("seed", range(12))
def test_a_then_b_is_b(sandbox, api, unique, kind, seed):
    chance, used, fresh = Chance(seed), api.create_namespace(), api.create_namespace()
    first, second = chance.objects(kind), chance.objects(kind)

    def put(namespace, objects, **keys):
        parts = (component(obj["kind"], obj, wait=False, needs=[], **keys) for obj in objects)
        return install(sandbox, platform(namespace, namespace, *parts))

    succeeds(put(used, first))
    for obj in first:
        with suppress(ApiError):  # not every edit suits every object
            api.patch(obj["apiVersion"], obj["kind"], obj["metadata"]["name"], used, chance.edits(obj))
    for report in (it for it in put(used, second)["components"] if it["verdict"] == "failed"):
        assert re.search(r"spec\S* cannot be changed.*`replace: true`", report["message"]), report["message"]
    succeeds(put(used, second, replace=True))
    assert not succeeds(put(used, second, replace=True))["changed"]
    succeeds(put(fresh, second))
    for obj in second:
        found, expected = (comparable(live(api, obj, namespace)["spec"]) for namespace in (used, fresh))
        if obj["kind"] == "Service":  # an edited port that rules nothing out is another party's
            found["ports"] = [port for port in found["ports"] if port["port"] != 99]
        assert yaml.safe_dump(found) == yaml.safe_dump(expected)
