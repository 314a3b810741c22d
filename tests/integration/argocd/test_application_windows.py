"""Closed sync windows."""

from datetime import datetime, timedelta, timezone

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.waits import behaviour
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.waits.windows import SyncWindows

from tests.support.argocd import API, application, spec, window, workload
from tests.support.client import connect
from tests.support.platforms import component, fails, install, platform, succeeds, teardown, writes
from tests.support.waiting import eventually

NAMED = "sync window deny '* * * * *' for 1h"


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(behaviour, "WINDOW_GRACE_SECONDS", 0.2)


@pytest.fixture
def windows(api, home):
    return lambda *given: api.patch(API, "AppProject", "default", home, {"spec": {"syncWindows": list(given)}})


@pytest.fixture
def shop(manage, argo, sync, home):
    argo.push("app", [workload("web")])
    succeeds(manage(spec=spec(to=home), cascade="foreground"))
    succeeds(sync(operation="refresh"))


@pytest.fixture
def blocked(api, shop, windows, live, home):
    """Someone else's sync, which the controller has reported as blocked."""
    windows(window())
    api.patch(API, "Application", "shop", home, {"operation": {"sync": {}, "initiatedBy": {"automated": True}}})
    eventually(lambda: "blocked" in str(live("shop")["status"].get("operationState")))


@pytest.mark.parametrize("options", [{}, {"wait": False}, {"check": True}])
@pytest.mark.parametrize("kind", ["deny", "allow"])
def test_a_sync_is_refused_before_any_change(shop, windows, sync, proxy, home, kind, options):
    windows(window(kind))
    result = fails(sync(proxy, **options), f"sync window {kind} '", f"AppProject {home}/default")
    assert (result["changed"], writes(proxy)) == (False, [])


@pytest.mark.parametrize("harmless", [window(manualSync=True), window(applications=["other"])])
def test_a_window_that_lets_the_sync_through(shop, windows, sync, live, harmless):
    windows(harmless)
    succeeds(sync(wait_ready=True))
    assert live("web", "ConfigMap")


@pytest.mark.parametrize("wait", [True, False])
def test_an_account_that_cannot_see_the_window_withdraws_its_sync(shop, windows, sync, confined, argo, live, wait):
    windows(window())
    fails(sync(kubeconfig=confined, wait=wait), "a sync window of AppProject", "withdrawn")
    assert ("operation" in live("shop"), "operationState" in live("shop")["status"]) == (False, False)
    windows()
    succeeds(sync(operation="refresh"))
    assert argo.names("synced") == []


def test_a_window_that_closes_on_our_running_sync(shop, windows, sync, argo, live):
    argo.hanging.add("shop")

    def close(line):
        if "running" in line:
            windows(window())
            argo.poke("shop")

    fails(sync(show=close), "sync window", "withdrawn")
    assert "operation" not in live("shop")


def test_someone_elses_sync_is_left_alone(blocked, windows, sync, manage, proxy, live, home):
    windows(window(manualSync=True))
    fails(sync(proxy), "another sync comes first", NAMED)
    assert writes(proxy) == []
    fails(manage(spec=spec(to=home), wait=True), "/shop failed", NAMED)
    assert live("shop")["status"]["operationState"]["phase"] == "Running"


@pytest.mark.parametrize("wait", [True, False])
def test_terminate_ends_a_blocked_sync(blocked, sync, confined, live, wait):
    assert succeeds(sync(operation="terminate", kubeconfig=confined, wait=wait))["changed"]
    assert ("operation" in live("shop"), live("shop")["status"]["operationState"]["phase"]) == (False, "Failed")


def test_running_hooks_are_left_to_the_controller(api, blocked, windows, sync, manage, argo, live, home):
    hook = {"group": "", "version": "v1", "kind": "Pod", "namespace": home, "name": "migrate"}
    result = {"revision": "v1", "resources": [{**hook, "hookType": "PreSync", "hookPhase": "Running"}]}
    api.patch(API, "Application", "shop", home, {"status": {"operationState": {"syncResult": result}}})
    assert not fails(manage(state="absent"), NAMED, "hooks have started")["changed"]
    fails(sync(operation="terminate"), NAMED, "marked for termination")
    windows()
    argo.poke("shop")
    eventually(lambda: "operation" not in live("shop"))
    assert argo.names("synced") == []


def test_a_window_that_opens_in_time_is_worth_waiting_for(sandbox, windows, home):
    later = datetime.now(timezone.utc) + timedelta(hours=2)
    windows(window("allow", schedule=f"{later.minute} {later.hour} * * *"))
    known, app = SyncWindows(connect(sandbox.kubeconfig)), application("shop", home)
    assert (known.opens_within(app, 3600), known.opens_within(app, 4 * 3600)) == (False, True)


def test_a_deletion_does_not_hang_on_a_blocked_sync(blocked, manage, live):
    succeeds(manage(state="absent", wait=True))
    assert live("shop") is None


def test_a_gate_names_a_childs_window_and_a_teardown_goes_through(api, sandbox, windows, argo, live, home):
    windows(window(applications=["leaf"]))
    argo.push("root", [application("leaf", home)])
    argo.push("leaf", [workload("web")])
    keys = {"cascade": "foreground", "ready": [{"kind": "Application", "children": True}]}
    root = component("root", application("root", home), **keys)
    fails(install(sandbox, platform(home, home, root)), "/leaf failed", NAMED)
    api.patch(API, "Application", "leaf", home, {"operation": {"sync": {}}})
    succeeds(teardown(sandbox, home))
    assert (live("root"), live("leaf"), live("web", "ConfigMap")) == (None, None, None)


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_an_old_sync_error_does_not_hold_a_wait(api, shop, windows, sync, manage, live, home, phase):
    succeeds(sync(wait_ready=True))
    windows(window())
    old = {"conditions": [{"type": "SyncError", "message": "long ago"}]}
    old["operationState"] = {"phase": phase, "syncResult": {"revision": "older"}}
    api.patch(API, "Application", "shop", home, {"status": old})
    succeeds(manage(spec=spec(to=home), wait=True))
    assert "long ago" in str(live("shop")["status"]["conditions"])
