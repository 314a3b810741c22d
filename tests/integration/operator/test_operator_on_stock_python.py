"""The operator with no image build, from a package index on the node; and examples/load-test, which it runs."""

import shutil

import pytest

from tests.support.ansible import ROOT, run_playbook
from tests.support.managers import workload
from tests.support.names import unique_name
from tests.support.operator_trials import Trials, observed
from tests.support.platforms import teardown
from tests.support.tasks import run_task
from tests.support.waiting import eventually
from tools.sandbox import BUSYBOX_IMAGE
from tools.stock_python import INDEX_IMAGE, INDEX_PORT, PYTHON_IMAGE, load_stock_images

HOME, NAME = "slipway-stock", "slipway-operator"
PASSWORD = "index-password-of-the-test"


class Stock:
    def __init__(self, node, api, address):
        self.node, self.api, self.address = node, api, address

    def run(self, *arguments, playbook="operator", port=INDEX_PORT, **variables):
        index = f"http://ci:{PASSWORD}@{self.address}:{port}/simple"
        given = {"operator_namespace": HOME, "operator_replicas": 1, "operator_pip_index": index, **variables}
        return run_playbook(self.node, playbook, given, arguments, timeout=600)

    def succeeds(self, *arguments, **options):
        run = self.run(*arguments, **options)
        assert run.rc == 0, run.output
        return run

    def pods(self):
        pods = self.api.list("v1", "Pod", HOME)
        return {it["metadata"]["name"] for it in pods if "deletionTimestamp" not in it["metadata"]}

    def code(self):
        return {
            it["metadata"]["name"] for it in self.api.list("v1", "ConfigMap", HOME, f"app.kubernetes.io/name={NAME}")
        }


@pytest.fixture(scope="module")
def stock(node, node_api):
    load_stock_images(node)
    node.tag_image(PYTHON_IMAGE, "docker.io/library/python:3.13-slim")
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    node_api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME, "labels": labels}})
    namespace = node_api.create_namespace()
    index = workload("index", namespace)
    container = {"name": "index", "image": INDEX_IMAGE, "readinessProbe": {"tcpSocket": {"port": INDEX_PORT}}}
    container["readinessProbe"]["periodSeconds"] = 1
    index["spec"]["template"]["spec"] = {"containers": [container], "terminationGracePeriodSeconds": 1}
    node_api.create(index)
    node.kubectl("rollout", "status", "-n", namespace, "deployment/index", "--timeout=180s")
    made = Stock(node, node_api, node_api.list("v1", "Pod", namespace)[0]["status"]["podIP"])
    made.first_run = made.succeeds("--diff", "-v")
    yield made
    made.succeeds(operator_state="absent", operator_discard_trials=True)
    node_api.delete("v1", "Namespace", namespace)


def test_it_admits_and_runs_trials_and_shows_no_password(stock, node_api, node_namespace):
    trials = Trials(node_api, node_namespace)
    eventually(lambda: "successCondition" in trials.create(unique_name())["spec"])
    trials.create("t", "echo loss=0.25")
    assert observed(trials.reach("t", "Succeeded")) == {"loss": ("0.25",) * 3}
    assert PASSWORD not in stock.first_run.output + str(node_api.get("apps/v1", "Deployment", NAME, HOME))
    assert "changed=0" in stock.succeeds().output


@pytest.mark.slow
def test_a_load_test_decides_whether_an_upgrade_stays(stock, node, node_api, node_namespace):
    def install(**variables):
        given = {"platform_file": "platform.yml", "image": BUSYBOX_IMAGE, "shop_namespace": node_namespace}
        # The budget is wide enough for a busy machine.
        given |= {"latency_budget": 3000, **variables}
        run = run_playbook(node, "install", given, cwd=ROOT / "examples/load-test", timeout=600)
        web = node_api.get("apps/v1", "Deployment", "web", node_namespace)
        [status] = run_task(node, "platform_info", name="shop")["platforms"]
        assert status["ready"], run.output
        return run, web["spec"]["template"]["metadata"]["labels"]["version"]

    try:
        for version in ("1", "2"):
            run, running = install(version=version)
            assert (run.rc, running) == (0, version), run.output
        run, running = install(version="3", slowdown=3.1)
        assert (run.rc, running) == (2, "2"), run.output
        for words in ("the max latency_ms is", "must be at most 3000", "| errors=0", "Rolled back to revision 2"):
            assert words in run.output
    finally:
        teardown(node, "shop")


def test_an_index_that_cannot_be_reached_is_named_and_the_old_pod_serves_on(stock):
    before = stock.pods()
    closed = INDEX_PORT + 1

    assert stock.run(port=closed, operator_timeout=1).rc != 0
    eventually(lambda: "cannot be reached" in str([it["status"] for it in stock.api.list("v1", "Pod", HOME)]), 180)
    run = stock.run(port=closed, operator_timeout=1)
    assert run.rc != 0 and PASSWORD not in run.output
    cause = f"the package index at {stock.address}:{closed} cannot be reached"
    assert f"pip-install ended with: The operator cannot start, because {cause}" in run.output, run.output
    assert before < stock.pods()


def test_a_new_version_of_the_collection_rolls_it(stock, tmp_path):
    newer = tmp_path / "collections/ansible_collections/slipway/k8s"
    for name in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(ROOT / name, newer / name)
    shutil.copy(ROOT / "requirements-operator.txt", newer)
    (newer / "galaxy.yml").write_text("namespace: slipway\nname: k8s\nversion: 99.0.0\n")
    # Collections beside a playbook come first.
    (playbook := tmp_path / "newer.yml").write_text((ROOT / "playbooks/operator.yml").read_text())
    pods, code = stock.pods(), stock.code()
    stock.succeeds(playbook=playbook)
    assert stock.pods().isdisjoint(pods)
    assert len(stock.code()) == 1 and stock.code() != code
