"""The module application_sync."""

import pytest

from tests.support.argocd import API, REFRESH, REPOSITORY, application, spec, workload
from tests.support.tasks import run_task
from tests.support.waiting import eventually


@pytest.fixture
def shop(api, argo, home):
    argo.push("app", [workload("web"), workload("cart")])
    api.create(application("shop", home, spec(to=home)))


def phase(app):
    return app.get("status", {}).get("operationState", {}).get("phase")


def test_a_full_sync_after_a_partial_one_is_full(shop, sync, live):
    assert sync(resources=[{"kind": "ConfigMap", "name": "web"}])["changed"]
    assert (bool(live("web", "ConfigMap")), live("cart", "ConfigMap")) == (True, None)

    [entry] = sync(wait_ready=True)["applications"]

    assert live("cart", "ConfigMap")
    assert (entry["operation"]["phase"], entry["sync"], entry["ready"]) == ("Succeeded", "Synced", True)


def test_a_resource_is_found_without_its_group_and_a_misspelt_one_fails(api, argo, sync, home):
    argo.push("app", [{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "web"}}])
    api.create(application("shop", home, spec(to=home)))
    sync(operation="refresh")
    result = sync(resources=[{"kind": "Role", "name": "web"}, {"kind": "Role", "name": "wbe"}])
    assert (result["failed"], result["msg"].endswith("but the Application has no Role wbe")) == (True, True)
    assert api.get("rbac.authorization.k8s.io/v1", "Role", "web", home)


def test_the_request_carries_the_specs_options_retry_and_revisions(api, sync, live, home):
    sources = [{"repoURL": REPOSITORY, "ref": "values"}, {"repoURL": REPOSITORY, "chart": "c", "targetRevision": "1.2"}]
    policy = {"syncOptions": ["CreateNamespace=true", "Validate=true"], "retry": {"limit": 2}}
    api.create(application("shop", home, spec(sources=sources, syncPolicy=policy)))
    assert "it has 2 source(s)" in sync(revision="v2")["msg"]

    assert sync(wait=False, prune=True, sync_options=["Validate=false"])["changed"]

    operation = live("shop")["operation"]
    options = ["CreateNamespace=true", "Validate=false"]
    assert operation["sync"] == {"revisions": ["HEAD", "1.2"], "prune": True, "syncOptions": options}
    assert operation["retry"] == {"limit": 2}


def test_a_revision_is_synced_unless_auto_sync_would_undo_it(api, shop, sync, argo, live, home):
    argo.push("app", [workload("web", "2")], "v2")
    assert not sync(revision="v2")["failed"]
    assert live("web", "ConfigMap")["data"] == {"value": "2"}
    api.patch(API, "Application", "shop", home, {"spec": {"syncPolicy": {"automated": {}}}})
    result = sync(revision="v2")
    assert (result["changed"], "auto-sync is on" in result["msg"]) == (False, True)


def test_pruning_needs_to_be_asked_for(shop, sync, argo, live):
    sync()
    argo.push("app", [workload("web")])
    result = sync()
    assert [item["name"] for item in result["applications"][0]["operation"]["needs_pruning"]] == ["cart"]
    assert "prune: true" in result["warnings"][0]
    assert not sync(prune=True, dry_run=True)["failed"]
    assert live("cart", "ConfigMap")
    assert not sync(prune=True)["warnings"]
    assert live("cart", "ConfigMap") is None


def test_many_share_a_watch_and_one_failure_stops_no_other(api, sync, argo, live, home, proxy):
    for name in "abcdef":
        argo.push(name, [workload("Not_A_Name" if name == "c" else name)])
        api.create(application(name, home, spec(name, to=home), labels={"wave": "2" if name == "f" else "1"}))

    result = sync(proxy, name=None, label_selectors=["wave=1"])

    assert (result["failed"], result["changed"]) == (True, True)
    assert result["msg"].startswith("sync failed for 1 of 5 Applications")
    assert f"ConfigMap {home}/Not_A_Name" in result["msg"]
    assert [entry["operation"]["succeeded"] for entry in result["applications"]] == [True, True, False, True, True]
    assert result["applications"][2]["operation"]["failed_resources"][0]["name"] == "Not_A_Name"
    assert [name for name in "abcdef" if live(name, "ConfigMap")] == list("abde")
    assert sum(request.is_watch for request in proxy.requests) == 1


def test_it_queues_behind_another_operation_and_reports_its_own(api, shop, sync, argo, live, home):
    argo.hanging.add("shop")
    api.patch(API, "Application", "shop", home, {"operation": {"sync": {"revision": "missing"}}})
    assert "another operation comes first" in sync(wait=False)["msg"]

    result = sync(show=lambda line: "another operation" in line and argo.release("shop"))

    assert result["applications"][0]["operation"]["phase"] == "Succeeded"
    assert live("web", "ConfigMap")


def test_a_result_that_is_overwritten_at_once_is_still_reported(api, sync, live, home):
    api.create(application("shop", home, spec()))

    def answer_then_start_another(line):
        if "requested" in line and "info" in (ours := live("shop")["operation"]):
            state = {"phase": "Succeeded", "operation": ours, "startedAt": "2026-01-01T10:00:00Z"}
            api.patch(API, "Application", "shop", home, {"operation": None, "status": {"operationState": state}})
            api.patch(API, "Application", "shop", home, {"operation": {"sync": {}}, "status": None})

    assert sync(show=answer_then_start_another)["applications"][0]["operation"]["phase"] == "Succeeded"


def test_a_lost_answer_does_not_sync_twice(shop, sync, argo, live, proxy):
    eventually(lambda: live("shop").get("status"))
    proxy.drop(lambda request: request.is_write, after=True)
    result = sync(proxy)
    assert (result["failed"], result["changed"], argo.names("synced")) == (False, True, ["shop"])


def test_a_new_list_in_the_middle_of_the_wait_loses_nothing(shop, sync, proxy):
    proxy.before(lambda request: request.is_write, lambda _: eventually(proxy.mute_watches))
    result = sync(proxy, show=lambda line: "shop" in line and proxy.expire_watches())
    assert result["applications"][0]["operation"]["phase"] == "Succeeded"


@pytest.mark.parametrize("started", [True, False])
def test_terminate(shop, sync, argo, live, started):
    assert not sync(operation="terminate")["changed"]
    argo.hanging.add("shop")
    if started:
        assert "a sync is" in sync(timeout=0.3)["msg"]
        eventually(lambda: phase(live("shop")) == "Running")
        assert sync(operation="terminate")["applications"][0]["operation"]["message"] == "Operation terminated"
    else:
        with argo.paused():
            sync(wait=False)
            assert sync(operation="terminate", wait=False)["changed"]
    eventually(lambda: phase(live("shop")) == "Failed")
    assert ("operation" in live("shop"), argo.names("synced")) == (False, [])


def test_a_refresh_finds_a_new_commit_and_reports_a_failed_comparison(api, shop, sync, argo, live, home):
    commit = argo.push("app", [workload("other")])
    assert sync(operation="refresh")["applications"][0]["revision"] == commit
    with argo.paused():
        assert "has answered the refresh" in sync(operation="hard_refresh", timeout=0.2)["msg"]
        assert sync(operation="refresh", wait=False)["changed"]
        assert live("shop")["metadata"]["annotations"][REFRESH] == "hard"
        api.patch(API, "Application", "shop", home, {"spec": spec(revision="gone")})
    assert "ComparisonError: unable to resolve 'gone'" in sync(operation="refresh")["msg"]


def test_nothing_is_synced_by_accident(api, sync, live, home, proxy):
    api.create(application("shop", home, spec()))
    assert "one of the following is required" in run_task(proxy, "application_sync")["msg"]
    for empty in ([], ""):
        assert sync(proxy, name=empty)["applications"] == []
    assert sync(proxy, name=None, health=["Degraded"])["applications"] == []
    assert f"no Application shpo in {home}" in sync(proxy, name=["shop", "shpo"])["msg"]
    assert "is for operation: sync" in sync(proxy, operation="refresh", prune=True)["msg"]
    assert sync(proxy, check=True, diff=True)["diff"] == {"prepared": f"sync Application {home}/shop"}
    assert not any(request.is_write for request in proxy.requests)
    assert "operation" not in live("shop")


def test_a_timeout_says_that_no_controller_is_there(api, sync, home):
    api.create(application("shop", home, spec()))
    assert "is Argo CD's application controller running" in sync(timeout=0.2)["msg"]
