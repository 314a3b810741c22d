"""A renamed workload whose Pods need the host port that the old one holds."""

import threading
from contextlib import suppress

import pytest

from tests.support.api import ApiError
from tests.support.charts import Helm, hook, write_chart
from tests.support.objects import config_map, deployment
from tests.support.platforms import component, fails, install, platform, rollback, succeeds

RUNNING = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def edge(name):
    return deployment(name, ports=[{"containerPort": 80, "hostPort": 80}])


def workloads(api, namespace):
    return sorted(it["metadata"]["name"] for it in api.list("apps/v1", "Deployment", namespace))


@pytest.fixture(autouse=True)
def _one_node(api, namespace):
    """Plays a node on which only one Pod at a time gets the port."""
    stop = threading.Event()

    def play():
        while not stop.wait(0.1):
            pods = api.list("v1", "Pod", namespace)
            if pods and not any(it["status"]["phase"] == "Running" for it in pods):
                with suppress(ApiError):
                    api.patch("v1", "Pod", pods[0]["metadata"]["name"], namespace, RUNNING, "status")

    thread = threading.Thread(target=play)
    thread.start()
    yield
    stop.set()
    thread.join()


def test_the_failure_names_the_old_workload_and_replace_mends_it(sandbox, api, namespace, unique):
    def put(name, **keys):
        return install(sandbox, platform(unique, namespace, component("app", edge(name), **keys)))

    succeeds(put("first"))
    fails(put("second", timeout=3), f"needs host port 80. Deployment {namespace}/first holds that", "`replace: true`")
    assert workloads(api, namespace) == ["first", "second"]
    succeeds(put("second", replace=True))
    assert workloads(api, namespace) == ["second"]


@pytest.mark.usefixtures("programs")
def test_a_chart_goes_forth_and_back_as_its_plans_say(sandbox, api, namespace, unique, tmp_path):
    def put(name, **options):
        write_chart(tmp_path / "chart", {"a.yaml": [edge(name), hook(config_map("after"), "post-upgrade")]})
        app = {"name": "app", "helm": {"chart": "chart"}, "replace": name == "second"}
        return succeeds(install(sandbox, platform(unique, namespace, app), tmp_path, **options))

    def deleted(result):
        changes = result["plan"]["changes"]
        return [it["name"] for it in changes if (it["action"], it["kind"]) == ("delete", "Deployment")]

    put("first")
    plan = put("second", check=True)
    assert deleted(plan) == ["first"] and "to make way for" in str(plan["changes"])
    assert workloads(api, namespace) == ["first"]
    put("second", approved_plan=plan["plan"])
    assert workloads(api, namespace) == ["second"]
    plan = succeeds(rollback(sandbox, unique, check=True))
    assert deleted(plan) == ["second"]
    succeeds(rollback(sandbox, unique, approved_plan=plan["plan"]))
    assert workloads(api, namespace) == ["first"]


@pytest.mark.usefixtures("programs")
def test_a_workload_of_helms_goes_only_once_its_release_is_adopted(sandbox, api, namespace, unique, tmp_path):
    def put(name, **keys):
        write_chart(tmp_path / "chart", {"a.yaml": [edge(name)]})
        app = {"name": "app", "helm": {"chart": "chart"}, "adopt": True, "replace": True, **keys}
        return install(sandbox, platform(unique, namespace, app), tmp_path)

    Helm(sandbox, namespace)("install", write_chart(tmp_path / "chart", {"a.yaml": [edge("first")]}), "--wait")
    fails(put("second", timeout=5), f"{namespace}/first holds that", "Adopt the installed version first")
    succeeds(put("first"))
    assert workloads(api, namespace) == ["first"]
    succeeds(put("second"))
    assert workloads(api, namespace) == ["second"]


def test_the_component_may_be_renamed_too(sandbox, api, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, component("old", edge("first")))))
    succeeds(install(sandbox, platform(unique, namespace, component("new", edge("second"), replace=True))))
    assert workloads(api, namespace) == ["second"]
    succeeds(rollback(sandbox, unique))
    assert workloads(api, namespace) == ["first"]
