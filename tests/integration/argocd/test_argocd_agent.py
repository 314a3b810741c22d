"""Applications on an argocd-agent hub. `home` stands for the agent's cluster, and `hub` is its namespace on the hub."""

import contextlib
import time

import pytest

from tests.support.argocd import API, FINALIZER, HERE, application, marked, spec, window, workload
from tests.support.argocd_agent import Agent
from tests.support.platforms import component, fails, install, platform, succeeds, teardown
from tests.support.tasks import run_task
from tests.support.waiting import eventually


@pytest.fixture
def hub(api):
    return api.create_namespace()


@pytest.fixture
def managed(api, argo, hub, home):
    argo.push("app", [workload("web")])
    with Agent(api, hub, home) as agent:
        yield agent


@pytest.fixture
def autonomous(api, argo, hub, home):
    argo.push("app", [workload("web")])
    with Agent(api, hub, home, autonomous=True) as agent:
        api.create(application("shop", home, spec(to=home), finalizers=[FINALIZER]))
        eventually(lambda: (api.get(API, "Application", "shop", hub) or {}).get("status"))
        yield agent


@pytest.fixture
def for_agent(hub, home):
    return lambda **more: spec(**{"destination": {"name": hub, "namespace": home}, **more})


@pytest.mark.parametrize(
    "cluster", [{"name": "edge"}, {"server": "https://proxy.example.com?agentName=edge"}, {"server": HERE}], ids=str
)
def test_a_managed_application_becomes_ready_and_goes(managed, manage, live, hub, home, cluster):
    given = spec(auto=True, destination={**cluster, "namespace": home})
    result = manage(namespace=hub, spec=given, cascade="foreground", wait=True, timeout=20)
    assert (result["failed"], result["summary"]["ready"]) == (False, True), result
    assert not manage(namespace=hub, spec=given, wait=True)["changed"]
    with managed.disconnected():
        moved = {"spec": {"destination": {"namespace": "other"}}}
        assert manage(namespace=hub, state="patched", patch=moved, wait=True, timeout=0.2)["failed"]
        assert not manage(namespace=hub, spec=given)["failed"]

    assert not manage(namespace=hub, state="absent", wait=True)["failed"]
    assert (live("shop"), live("web", "ConfigMap")) == (None, None)


def test_a_move_away_from_in_cluster_is_not_taken_for_an_agent(api, sandbox, manage, argo, home):
    argo.push("app", [])
    assert not manage(spec=spec(destination={"name": "in-cluster"}), wait=True)["failed"]
    with argo.paused():
        api.patch(API, "Application", "shop", home, {"spec": {"destination": {"name": "edge"}}})
        waited = run_task(sandbox, "wait_ready", api_version=API, kind="Application", namespace=home, timeout=0.2)
        [listed] = run_task(sandbox, "application_info", namespace=home)["applications"]
    assert "current destination" in waited["msg"]
    assert not listed["ready"]


def test_workloads_stay_although_the_agent_was_away(api, managed, manage, for_agent, live, hub):
    assert not manage(namespace=hub, spec=for_agent(auto=True), cascade="foreground", wait=True)["failed"]
    with managed.disconnected():
        for _attempt in range(2):
            assert "nothing was deleted" in manage(namespace=hub, state="absent", cascade="none", timeout=0.2)["msg"]

    assert not manage(namespace=hub, state="absent", cascade="none", wait=True)["failed"]
    eventually(lambda: not live("shop"))
    assert (api.get(API, "Application", "shop", hub), bool(live("web", "ConfigMap"))) == (None, True)


def test_an_approval_holds_for_the_agents_later_deletion(managed, manage, for_agent, argo, live, hub):
    argo.push("app", [workload("web", **marked("Delete=confirm"))])
    succeeds(manage(namespace=hub, spec=for_agent(auto=True), cascade="foreground", wait=True))
    with managed.disconnected():
        succeeds(manage(namespace=hub, state="absent", confirm_deletion=True))
        time.sleep(1)  # deletion times are in whole seconds
    eventually(lambda: not (live("shop") or live("web", "ConfigMap")))


def test_a_platform_leaves_the_hubs_namesake_of_a_spokes_child(api, sandbox, managed, argo, live, hub, home):
    elsewhere = api.create_namespace()
    argo.push("root", [application("namesake", elsewhere)])
    root = application("root", hub, spec("root", to=home, auto=True))
    succeeds(install(sandbox, platform(hub, hub, component("root", root))))
    api.patch(API, "Application", "namesake", elsewhere, {"metadata": {"annotations": None}})  # now the hub's own
    succeeds(teardown(sandbox, hub))
    eventually(lambda: not live("root"))
    assert api.get(API, "Application", "namesake", elsewhere)


def test_a_sync_outlasts_a_status_that_was_on_its_way(api, managed, manage, sync, for_agent, live, hub):
    manage(namespace=hub, spec=for_agent())
    eventually(lambda: api.get(API, "Application", "shop", hub).get("status"))
    crossed = []

    def cross(line):
        if (
            "a sync is requested" in line
            and not crossed
            and (operation := api.get(API, "Application", "shop", hub).get("operation"))
        ):
            crossed.append(operation)
            api.patch(API, "Application", "shop", hub, {"operation": None})
            api.patch(API, "Application", "shop", hub, {"operation": operation})
            away.close()

    with contextlib.ExitStack() as away:
        away.enter_context(managed.disconnected())
        result = sync(namespace=hub, wait_ready=True, show=cross)
    assert (result["failed"], len(crossed), bool(live("web", "ConfigMap"))) == (False, 1, True), result


def test_a_blocked_sync_is_terminated_since_no_withdrawal_reaches_the_agent(
    api, managed, manage, sync, for_agent, argo, live, hub, home
):
    manage(namespace=hub, spec=for_agent())
    eventually(lambda: api.get(API, "Application", "shop", hub).get("status"))
    api.patch(API, "AppProject", "default", home, {"spec": {"syncWindows": [window()]}})
    rules = [{"apiGroups": ["argoproj.io"], "resources": ["applications"], "verbs": ["*"]}]

    result = sync(namespace=hub, kubeconfig=str(api.service_account_kubeconfig(rules, hub)))

    assert "marked for termination" in result["msg"]
    eventually(lambda: live("shop")["status"]["operationState"]["phase"] == "Terminating")
    api.patch(API, "AppProject", "default", home, {"spec": {"syncWindows": None}})
    argo.poke("shop")
    eventually(lambda: "operation" not in live("shop"))
    assert argo.names("synced") == []


def test_an_autonomous_application_is_synced_and_refreshed_from_the_hub(autonomous, sync, argo, live, hub):
    assert sync(namespace=hub, wait_ready=True)["applications"][0]["ready"]
    assert live("web", "ConfigMap")
    commit = argo.push("app", [workload("web", "2")])
    assert sync(namespace=hub, operation="refresh")["applications"][0]["revision"] == commit


def test_the_hub_may_not_change_an_autonomous_agents_applications(autonomous, manage, for_agent, proxy, hub):
    for options in (
        {"spec": for_agent(revision="v2")},
        {"state": "patched", "labels": {"team": "shop"}},
        {"state": "absent", "cascade": "none"},
        {"name": "new", "spec": for_agent()},
    ):
        assert f"the autonomous agent {hub}" in manage(proxy, namespace=hub, wait=True, **options)["msg"]
    assert not any(request.is_write for request in proxy.requests)


def test_nor_can_it_confirm_their_pruning(autonomous, sync, argo, hub):
    for manifests, operation in (([workload("web", **marked("Prune=confirm"))], "sync"), ([], "refresh")):
        argo.push("app", manifests)
        succeeds(sync(namespace=hub, operation=operation))
    fails(sync(namespace=hub, prune=True, confirm_deletion=True), "/web", "only on its own cluster")
    assert argo.names("synced") == ["shop"]


def test_nor_may_a_platform(api, sandbox, autonomous, for_agent, hub):
    for name in ("shop", "new"):
        wanted = component("apps", application(name, hub, for_agent(revision="v2")), adopt=True)
        fails(install(sandbox, platform(hub, hub, wanted)), f"the autonomous agent {hub}")
    assert [it["spec"]["source"]["targetRevision"] for it in api.list(API, "Application", hub)] == ["v1"]


def test_an_autonomous_agents_children_are_awaited_on_the_hub(api, sandbox, autonomous, argo, hub, home):
    argo.push("root", [application("leaf", home)])
    argo.push("leaf", [])
    argo.health["leaf"] = "Progressing"
    api.create(application("root", home))

    def heal(line):
        if f"{hub}/leaf: Synced, Progressing" in line:
            argo.health.clear()
            argo.poke("leaf")

    root = {"api_version": API, "kind": "Application", "namespace": hub, "name": "root"}
    assert not run_task(sandbox, "wait_ready", **root, children=True, timeout=60, show=heal)["failed"]
    assert not argo.health


def test_an_agents_refusal_fails_a_wait_and_a_sync_at_once(managed, manage, sync, for_agent, hub):
    managed.refused.add("shop")
    for result in (manage(namespace=hub, spec=for_agent(), wait=True), sync(namespace=hub)):
        fails(result, "its agent has refused it", "it may not adopt")
        assert "after 1m" not in result["msg"]


def test_an_agents_refusal_ends_a_sync_that_waits(api, managed, manage, sync, for_agent, hub):
    manage(namespace=hub, spec=for_agent())
    eventually(lambda: api.get(API, "Application", "shop", hub).get("status"))
    with contextlib.ExitStack() as away:
        away.enter_context(managed.disconnected())
        managed.refused.add("shop")
        result = sync(namespace=hub, show=lambda line: "a sync is requested" in line and away.close())
    fails(result, "its agent has refused it", "it may not adopt")
    assert "after 1m" not in result["msg"]
