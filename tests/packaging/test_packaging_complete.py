"""examples/complete as it ships: from the installed tarball, through ansible-runner, on real Pods."""

import json
import shutil

import pytest

from tests.support.runner import bearer_token_credential, launch
from tools.operator_image import load_operator_image
from tools.sandbox import BUSYBOX_IMAGE

HOME = "library"


@pytest.fixture
def play(node, node_api, galaxy, tarball, tmp_path):
    """Runs a playbook of the installed collection, on a cluster that has the operator."""
    galaxy("install", "--offline", "--collections-path", tmp_path, tarball)
    example = shutil.copytree(tmp_path / "ansible_collections/slipway/k8s/examples/complete", tmp_path / "project")
    env = {**bearer_token_credential(node), "ANSIBLE_COLLECTIONS_PATH": tmp_path}
    # A Namespace that is not the operator's own saves the wait for its deletion.
    operator = {"operator_namespace": node_api.create_namespace(), "operator_replicas": 1}

    def run(playbook, **answers):
        return launch(node, example, f"slipway.k8s.{playbook}", answers, env=env).succeeded()

    node.tag_image(BUSYBOX_IMAGE, "docker.io/library/busybox:1.37")
    try:
        run("operator", operator_image=load_operator_image(node), **operator)
        yield run
    finally:
        if node_api.get("v1", "Namespace", HOME):  # the test failed, and others share the node
            run("teardown", platform_file="platform.yml", library_notes=str(tmp_path))
        run("operator", operator_state="absent", operator_discard_trials=True, **operator)


def test_it_installs_reruns_unchanged_and_tears_down(play, node, node_api, tmp_path):
    answers = {"platform_file": "platform.yml", "library_notes": str(tmp_path)}

    def what_must_last():
        hook, key = node_api.get("batch/v1", "Job", "migrate", HOME), node_api.get("v1", "Secret", "web", HOME)
        return hook["metadata"]["uid"], key["data"], {it["metadata"]["uid"] for it in web_pods()}

    def web_pods():
        return node_api.list("v1", "Pod", HOME, "app=web")

    first = play("install", **answers)
    summary = first.artifacts["slipway"]["localhost"]
    address = node_api.get("v1", "Service", "database", HOME)["spec"]["clusterIP"]
    assert summary["components"] == dict.fromkeys(("database", "cache", "web", "smoke-test"), "ready")
    assert summary["outputs"] == {"database_address": address, "failed_requests": "0"}
    assert (tmp_path / "database.address").read_text() == f"{address}\n"
    assert in_order(first.output, "database: ready", "Register the database's address", "web: ", "smoke-test: ")
    assert node.kubectl("logs", "-n", HOME, "job/migrate").stdout == "3 books"
    migrated = node_api.get("batch/v1", "Job", "migrate", HOME)["status"]["completionTime"]
    assert migrated <= node_api.get("apps/v1", "Deployment", "web", HOME)["metadata"]["creationTimestamp"]
    assert node_api.get("apps/v1", "Deployment", "cache", HOME)["status"]["availableReplicas"] == 1
    before = what_must_last()
    assert before[1]["session-key"] not in json.dumps(first.events)

    second = play("install", **answers)
    assert second.stats["changed"] == {}, second.output
    assert second.artifacts["slipway"]["localhost"]["outputs"] == summary["outputs"]
    assert what_must_last() == before

    removal = play("teardown", **answers)
    assert in_order(removal.output, "smoke-test: gone", "web: gone", "Save the records", "database: gone")
    assert json.loads((tmp_path / "database.backup.json").read_text()) == {"index.html": "3 books"}
    assert node_api.get("v1", "Namespace", HOME) is None, removal.output
    assert node_api.get("v1", "ConfigMap", "slipway.library", "kube-system") is None


def in_order(output, *texts):
    places = [output.find(text) for text in texts]
    assert min(places) >= 0 and places == sorted(places), output
    return True
