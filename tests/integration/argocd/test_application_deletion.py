"""The module `application`: absent."""

import json

import pytest

from tests.support.argocd import API, FINALIZER, application, project, spec, status, workload
from tests.support.tasks import run_task
from tests.support.waiting import eventually


@pytest.fixture
def deployed(manage, argo, home):
    def deploy(cascade, **more):
        argo.push("app", [workload("web")])
        result = manage(spec=spec(to=home, auto=True, **more), cascade=cascade, wait=True)
        assert not result["failed"], result

    return deploy


@pytest.mark.parametrize(
    ("had", "asked", "workload_stays"),
    [
        ("none", "foreground", False),
        ("none", "background", False),
        ("foreground", "none", True),
        ("foreground", None, False),
        ("none", None, True),
    ],
)
def test_cascade_decides_about_the_workloads(deployed, manage, live, had, asked, workload_stays):
    deployed(had)
    result = manage(state="absent", cascade=asked, wait=True)
    assert (result["failed"], result["changed"], live("shop")) == (False, True, None), result
    assert bool(live("web", "ConfigMap")) == workload_stays
    assert not manage(state="absent", cascade=asked, wait=True)["changed"]


@pytest.mark.parametrize(("given", "sent"), [({}, "Foreground"), ({"propagation_policy": "Orphan"}, "Orphan")])
def test_the_propagation_policy_is_sent_with_the_uid(api, home, proxy, given, sent):
    uid = api.create(application("shop", home))["metadata"]["uid"]
    assert run_task(proxy, "application", name="shop", namespace=home, state="absent", **given)["changed"]
    [body] = [json.loads(request.body) for request in proxy.requests if request.method == "DELETE"]
    assert (body["propagationPolicy"], body["preconditions"]["uid"]) == (sent, uid)


def test_a_finalizer_that_comes_back_before_the_delete_is_removed_again(api, deployed, manage, live, home, proxy):
    deployed("foreground")
    restore = {"metadata": {"finalizers": [FINALIZER]}}
    proxy.before(lambda it: it.method == "DELETE", lambda _: api.patch(API, "Application", "shop", home, restore))
    assert not manage(proxy, state="absent", cascade="none", wait=True)["failed"]
    assert (live("shop"), bool(live("web", "ConfigMap"))) == (None, True)


def test_a_finalizer_in_the_definition_does_not_turn_a_deletion_into_a_cascade(deployed, manage, live, home):
    deployed("none")
    assert manage(state="absent", definition=application("shop", home, finalizers=[FINALIZER]), wait=True)["changed"]
    assert live("web", "ConfigMap")


def test_a_hanging_sync_is_terminated_first(deployed, manage, argo, live, sandbox, home):
    deployed("foreground")
    argo.hanging.add("shop")
    run_task(sandbox, "application_sync", name="shop", namespace=home, wait=False)
    eventually(lambda: live("shop")["status"].get("operationState", {}).get("phase") == "Running")
    assert not manage(state="absent", wait=True)["failed"]
    assert live("web", "ConfigMap") is None


def test_without_a_controller_the_finalizer_is_named_and_stripped_only_on_request(deployed, manage, argo, live):
    deployed("foreground")
    argo.stop()
    result = manage(state="absent", wait=True, timeout=0.3)
    assert (result["failed"], result["changed"]) == (True, True)
    assert all(words in result["msg"] for words in ("/shop", FINALIZER, "cascade: none"))
    assert live("shop")["metadata"]["finalizers"] == [FINALIZER]
    assert "is being deleted" in manage(spec=spec())["msg"]

    assert manage(state="absent", cascade="none", wait=True)["changed"]
    assert (live("shop"), bool(live("web", "ConfigMap"))) == (None, True)


def test_a_missing_project_is_quoted(api, deployed, manage, live, home):
    api.create(project("team", home))
    deployed("foreground", project="team")
    api.delete(API, "AppProject", "team", home)
    manage(state="absent")
    eventually(lambda: "DeletionError" in str(live("shop")["status"]))
    assert (
        'DeletionError: appproject.argoproj.io "team" not found'
        in manage(state="absent", wait=True, timeout=0.3)["msg"]
    )


def test_a_cascade_that_is_asked_for_too_late(api, manage, live, home):
    api.create(application("shop", home, finalizers=["example.com/hold"]))
    api.delete(API, "Application", "shop", home)

    def let_go(line):
        if "example.com/hold" in line and live("shop"):
            assert live("shop")["metadata"]["finalizers"] == ["example.com/hold"]
            api.patch(API, "Application", "shop", home, {"metadata": {"finalizers": None}})

    result = manage(state="absent", cascade="foreground", wait=True, show=let_go)

    assert (result["failed"], result["changed"], live("shop")) == (False, False, None)
    assert "cannot be enabled any more" in result["warnings"][0]


def test_an_application_that_deploys_argo_cd_never_cascades(api, manage, live, home):
    controller = {"group": "apps", "kind": "StatefulSet", "namespace": home, "name": "argocd-application-controller"}
    api.create({**application("shop", home, finalizers=[FINALIZER]), "status": status(spec(), resources=[controller])})
    assert "deploys Argo CD itself" in manage(state="absent")["msg"]
    assert "deletionTimestamp" not in live("shop")["metadata"]
    assert manage(state="absent", cascade="none")["changed"]
    assert live("shop") is None


def test_a_workload_that_is_to_be_kept_stops_a_cascade(api, deployed, manage, live, home):
    deployed("foreground")
    api.patch("v1", "ConfigMap", "web", home, {"metadata": {"annotations": {"slipway.dev/keep": "true"}}})
    result = manage(state="absent")
    assert result["failed"] and "slipway.dev/keep" in result["msg"]
    assert "deletionTimestamp" not in live("shop")["metadata"]
