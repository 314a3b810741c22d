"""A workload whose Pods need a host port or a claim that a pruned workload holds."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.errors import Invalid
from ansible_collections.slipway.k8s.plugins.module_utils._errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.node_demands import contested, demands_of

from tests.support.objects import claim, deployment, kept_by_annotation, manifest, stateful_set
from tests.support.planning import Scene, Script
from tests.support.platforms import component

READY = {
    "observedGeneration": 1,
    "conditions": [
        {"type": "Available", "status": "True"},
        {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
    ],
    **dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1),
}
PORT, CLAIM = ["host port 80"], ["the claim disk"]


def workload(name="old", namespace="shop", replicas=1, port=None, **pod):
    obj = deployment(name, namespace, replicas, ports=[{"containerPort": 80, **(port or {})}])
    obj["spec"]["template"]["spec"] |= pod
    return obj


def edge(name="old", pod=None, **port):
    return workload(name, port={"hostPort": 80, **port}, **pod or {})


def mounting(claim_name, name="old", **more):
    return workload(name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}], **more)


def starting_with(**container):
    return workload(initContainers=[{"name": "first", "ports": [{"hostPort": 80}], **container}])


@pytest.mark.parametrize(
    ("successor", "holder", "expected"),
    [
        (edge(), edge(), PORT),
        (edge(), edge(hostPort=81), []),
        (edge(), workload(), []),
        (edge(), workload(hostNetwork=True), PORT),
        (edge(), edge(protocol="TCP"), PORT),
        (edge(), edge(protocol="UDP"), []),
        (edge(), edge(hostIP="127.0.0.1"), PORT),
        (edge(hostIP="127.0.0.2"), edge(hostIP="127.0.0.1"), []),
        (edge(), edge(pod={"namespace": "other"}), PORT),
        (edge(), edge(pod={"replicas": 0}), []),
        (edge(), {**edge(), "kind": "DaemonSet"}, PORT),
        (edge(), manifest("v1", "Pod", "old", spec=edge()["spec"]["template"]["spec"]), PORT),
        (edge(), starting_with(), []),
        (edge(), starting_with(restartPolicy="Always"), PORT),
        (edge(pod={"nodeSelector": {"zone": "a"}}), edge(pod={"nodeSelector": {"zone": "b"}}), []),
        (edge(pod={"nodeSelector": {"zone": "a"}}), edge(pod={"nodeSelector": {"disk": "ssd"}}), PORT),
        (mounting("disk"), mounting("disk"), CLAIM),
        (mounting("disk"), mounting("other"), []),
        (mounting("disk"), mounting("disk", namespace="other"), []),
        (mounting("shared"), mounting("shared"), []),
        (
            mounting("data-db-1"),
            stateful_set("db", "shop", 2, volumeClaimTemplates=[{"metadata": {"name": "data"}}]),
            ["the claim data-db-1"],
        ),
    ],
)
def test_what_two_workloads_contest(successor, holder, expected):
    assert contested(successor, demands_of(successor), holder, lambda name: name == "shared") == expected


def upgrading(old, new, options=None, **keys):
    return Scene(**options or {}).installed(component("app", *old)).define(component("app", *new, **keys))


def writes_of(scene, **script):
    played = Script(scene, **script)
    played.play(scene.rollout().roll_out())
    return [line for line in played.lines if not line.startswith(("Await", "keep"))]


@pytest.mark.parametrize("is_forecast", [False, True])
def test_the_predecessor_goes_once_its_successors_are_accepted_and_before_the_wait(is_forecast):
    scene = upgrading([edge(), workload("other")], [edge("new"), edge("second")], replace=True)
    lines = writes_of(scene, is_forecast=is_forecast)
    assert lines == ["create Deployment new", "delete Deployment old", "create Deployment second"]
    assert {key.name for key in scene.record.entries} == {"new", "second", "other"} and not scene.warnings


def test_nothing_goes_for_a_successor_that_is_refused():
    scene = upgrading([edge()], [edge("new")], replace=True)
    with pytest.raises(SlipwayError, match="it is invalid"):
        writes_of(scene, errors={"create Deployment new": [Invalid("it is invalid", {"code": 422})]})
    assert scene.live("Deployment", "old")


@pytest.mark.parametrize(
    ("mode", "goes"), [("ReadWriteOnce", True), ("ReadWriteOncePod", True), ("ReadWriteMany", False)]
)
def test_a_claims_access_mode_decides(mode, goes):
    disk = claim("disk", accessModes=[mode])
    scene = upgrading([disk, mounting("disk")], [disk, mounting("disk", "new")], replace=True)
    assert ("delete Deployment old" in writes_of(scene)) == goes


@pytest.mark.parametrize(("status", "lines"), [({}, ["delete Deployment old"]), (READY, [])])
def test_a_successor_that_exists_needs_the_way_made_only_if_it_is_not_ready(status, lines):
    scene = upgrading([edge(), edge("new")], [edge("new")], replace=True)
    scene.live("Deployment", "new")["status"] = status
    assert writes_of(scene) == lines


@pytest.mark.parametrize(
    ("old", "options", "keys", "words"),
    [
        (edge(), {}, {}, "set `replace: true`"),
        (edge(), {"prune": False}, {"replace": True}, "this run does not prune it"),
        (kept_by_annotation(edge()), {}, {"replace": True}, "but it stays, because"),
    ],
)
def test_a_predecessor_that_may_not_go_is_named(old, options, keys, words):
    scene = upgrading([old], [edge("new")], options, **keys)
    assert writes_of(scene) == ["create Deployment new"]
    [warning] = scene.warnings
    assert "Deployment shop/new needs host port 80. Deployment shop/old holds that" in warning and words in warning
