"""Removing root Applications with their descendants, as a platform does."""

from unittest.mock import ANY

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._argocd import managed
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.removal import remove_applications
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.tree import find_deployed, find_descendants
from ansible_collections.slipway.k8s.plugins.module_utils._client.client_config import resolve
from ansible_collections.slipway.k8s.plugins.module_utils._client.cluster import Cluster
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._errors import SlipwayError

from tests.support.argocd import (
    API,
    FINALIZER,
    REFRESH,
    REFRESHED_AT,
    application,
    application_set,
    project,
    spec,
    status,
    workload,
)
from tests.support.waiting import eventually

KEPT = {"argocd.argoproj.io/sync-options": "Delete=false"}
OUR_KEEP = {"slipway.dev/keep": "true"}


class Killed(Exception):
    pass


def connect(kubeconfig):
    return Cluster(resolve({"kubeconfig": str(kubeconfig)}, {}))


@pytest.fixture
def cluster(sandbox):
    return connect(sandbox.kubeconfig)


@pytest.fixture
def plant(api, argo, manage, live, home):
    """root heals itself, a project, team (which deploys leaf) and perhaps a set. Each but root has a workload."""

    def grow(generated=(), finalizers=(FINALIZER,), **set_options):
        held = {"finalizers": list(finalizers)} if finalizers else {}
        team = application("team", home, spec("team", to=home, auto=True, project="team"), **held)
        sets = [application_set("set", home, generated, **set_options)] if generated else []
        argo.push("root", [application("root", home, **held), project("team", home), team, *sets])
        argo.push("team", [workload("team"), application("leaf", home, **held)])
        for name in ("leaf", *generated):
            argo.push(name, [workload(name)])
        assert not manage(name=None, definition=application("root", home, **held), wait=True, children=True)["failed"]
        eventually(lambda: all(live(name, "ConfigMap") for name in generated))
        return live("root")

    return grow


@pytest.fixture
def remaining(api, home):
    def names(*kinds):
        listed = (api.list("v1" if kind == "ConfigMap" else API, kind, home) for kind in kinds)
        return sorted({obj["metadata"]["name"] for objects in listed for obj in objects} - {"kube-root-ca.crt"})

    return names


def remove(cluster, root, cascade, seconds=120, **options):
    lines = []
    remove_applications(cluster, [root], cascade, Deadline(seconds), lines.append, **options)
    return "\n".join(lines)


def names_of(objects):
    return sorted(obj["metadata"]["name"] for obj in objects)


def test_none_detaches_the_whole_tree_before_anything_is_deleted(plant, proxy, argo, remaining):
    root = plant(["one", "two"])
    cluster = connect(proxy.kubeconfig)
    assert names_of(find_descendants(cluster, [root], Deadline(60))) == ["leaf", "one", "set", "team", "two"]
    assert not any(request.is_write for request in proxy.requests)

    remove(cluster, root, "none")

    eventually(lambda: not remaining("Application", "ApplicationSet"))
    assert (remaining("ConfigMap"), argo.names("deleted")) == (["leaf", "one", "team", "two"], [])
    writes = [(request.method, request.path.rpartition("/")[2]) for request in proxy.requests if request.is_write]
    assert (writes[0], writes[-1]) == (("PATCH", "root"), ("DELETE", "root"))
    first_delete = [method for method, _ in writes].index("DELETE")
    assert {name for _, name in writes[:first_delete]} == {"root", "leaf", "one", "set", "team", "two"}


def test_a_cascade_takes_children_before_the_project_that_they_need(plant, cluster, argo, remaining):
    root = plant(finalizers=())
    deployed = find_deployed(cluster, [root], Deadline(60)).here
    assert sorted((key.kind, key.name) for key in deployed) == [
        ("AppProject", "team"),
        ("ConfigMap", "leaf"),
        ("ConfigMap", "team"),
    ]

    remove(cluster, root, "background")

    eventually(lambda: not remaining("Application"))
    assert argo.names("finalized")[:2] == ["leaf", "team"]
    assert (remaining("ConfigMap"), remaining("AppProject")) == ([], ["default"])


@pytest.mark.parametrize(("cascade", "generated"), [("none", ["one"]), ("foreground", [])])
def test_a_run_that_is_killed_after_every_write_still_gets_there(plant, sandbox, live, remaining, cascade, generated):
    root, kills = plant(generated), 0
    while live("root") and "deletionTimestamp" not in live("root")["metadata"]:
        cluster, allowed = connect(sandbox.kubeconfig), [True]

        def one_write_only(deadline, allowed=allowed):
            if not allowed:
                raise Killed
            allowed.clear()

        cluster.before_write = one_write_only
        try:
            remove(cluster, root, cascade)
        except Killed:
            kills += 1
        assert kills < 100
    eventually(lambda: not remaining("Application", "ApplicationSet"))
    assert kills >= 4
    assert remaining("ConfigMap") == (["leaf", "one", "team"] if cascade == "none" else [])


def test_a_running_sync_is_ended_before_the_children_are_detached(api, plant, cluster, argo, live, remaining, home):
    root = plant()
    argo.hanging.add("root")
    api.patch(API, "Application", "root", home, {"operation": {"sync": {}}})
    eventually(lambda: live("root")["status"]["operationState"]["phase"] == "Running")
    assert "not confirmed" not in remove(cluster, root, "none")
    assert (remaining("Application"), remaining("ConfigMap")) == ([], ["leaf", "team"])


@pytest.mark.parametrize("cascade", ["none", "foreground"])
def test_a_renamed_root_inherits_before_argo_cd_has_seen_it(argo, manage, cluster, live, remaining, home, cascade):
    argo.push("apps", [workload("shared"), application("leaf", home, finalizers=[FINALIZER])])
    argo.push("leaf", [workload("leaf")])
    given = spec("apps", to=home, auto=True)
    assert not manage(name="old", spec=given, cascade="foreground", wait=True, children=True)["failed"]
    ignored = {"argocd.argoproj.io/skip-reconcile": "true"}
    assert not manage(name="new", spec=given, annotations=ignored)["failed"]
    staying = {"staying": [live("new")]}
    assert find_descendants(cluster, [live("old")], Deadline(60), **staying) == []
    assert find_deployed(cluster, [live("old")], Deadline(60), **staying).here == []

    remove(cluster, live("old"), cascade, **staying)

    assert (remaining("Application"), remaining("ConfigMap")) == (["leaf", "new"], ["leaf", "shared"])
    assert (live("leaf")["metadata"]["finalizers"], live("leaf")["spec"]) == (
        [FINALIZER],
        application("leaf", home)["spec"],
    )


def test_without_a_controller_a_cascade_names_what_is_stuck_and_none_goes_through(plant, cluster, argo, remaining):
    root = plant()
    argo.stop()
    with pytest.raises(SlipwayError, match=f"(?s)/leaf.*{FINALIZER}"):
        remove(cluster, root, "foreground", seconds=2)
    installs = [{"kind": "StatefulSet", "metadata": {"name": "argocd-application-controller"}}]
    assert "workloads included" in managed.pending_deletions(cluster, installs, Deadline(60))
    assert managed.pending_deletions(cluster, [workload("other")], Deadline(60)) == ""

    remove(cluster, root, "none")

    assert (remaining("Application"), remaining("ConfigMap")) == ([], ["leaf", "team"])


def test_what_argo_cd_would_never_delete_is_left_alone(api, argo, manage, cluster, live, remaining, home):
    secrets = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "annotations": notes}}
        for name, notes in (("kept", KEPT), ("lost", {}))
    ]
    argo.push("app", [application("pinned", home, annotations=KEPT), *secrets])
    argo.push("pinned", [workload("pinned")])
    assert not manage(spec=spec(to=home, auto=True), wait=True, children=True)["failed"]
    assert [key.name for key in find_deployed(cluster, [live("shop")], Deadline(60)).here] == ["lost"]
    remove(cluster, live("shop"), "foreground")
    eventually(lambda: remaining("Application") == ["pinned"])
    assert live("pinned")["spec"] == application("pinned", home)["spec"]


def test_a_cascade_spares_a_child_whose_mark_argo_cd_does_not_know(argo, manage, cluster, live, remaining, home):
    argo.push("app", [application("pinned", home, annotations=OUR_KEEP, finalizers=[FINALIZER])])
    argo.push("pinned", [workload("pinned")])
    assert not manage(spec=spec(to=home, auto=True), wait=True, children=True)["failed"]
    assert "/pinned, which stays" in remove(cluster, live("shop"), "foreground")
    assert (remaining("Application"), remaining("ConfigMap")) == (["pinned"], ["pinned"])


@pytest.mark.parametrize(("allowed", "generated"), [("applications", []), ("*", ["two"])])
def test_an_account_that_is_confined_to_one_namespace(api, plant, remaining, home, allowed, generated):
    root = plant(generated)
    rules = [{"apiGroups": ["argoproj.io"], "resources": [allowed], "verbs": ["*"]}]
    remove(connect(api.service_account_kubeconfig(rules, home)), root, "none")
    assert (remaining("Application", "ApplicationSet"), remaining("ConfigMap")) == ([], ["leaf", "team", *generated])


def test_settling_removes_foreign_keys_and_asks_for_a_refresh_only_when_needed(api, cluster, home):
    desired = managed.prepare(application("shop", home, spec()), "test")
    reported = api.create({**desired, "status": status(spec())})
    assert managed.settle(cluster, desired, reported, Deadline(60), changed=False) == reported

    drifted = api.patch(API, "Application", "shop", home, {"spec": {"syncPolicy": {"automated": {}}}})
    settled = managed.settle(cluster, desired, drifted, Deadline(60), changed=False)

    assert (settled["spec"], settled["metadata"]["annotations"]) == (spec(), {REFRESH: "normal", REFRESHED_AT: ANY})


# These need the garbage collector, which takes up to 40 s to notice a new CRD. So they come last.
def test_a_cascade_reaches_what_a_set_generates(plant, cluster, remaining):
    remove(cluster, plant(["one"], syncPolicy={"preserveResourcesOnDeletion": True}), "foreground")
    eventually(lambda: not remaining("Application", "ApplicationSet", "ConfigMap"))


def test_none_holds_against_a_template_patch_that_adds_the_finalizer(plant, cluster, remaining):
    remove(cluster, plant(["one"], templatePatch=f'{{"metadata": {{"finalizers": ["{FINALIZER}"]}}}}'), "none")
    eventually(lambda: not remaining("Application", "ApplicationSet"))
    assert remaining("ConfigMap") == ["leaf", "one", "team"]


@pytest.mark.parametrize(("cascade", "workloads"), [("none", ["leaf", "one", "team", "two"]), ("foreground", ["one"])])
def test_a_kept_application_outlives_its_set(api, plant, cluster, live, remaining, home, cascade, workloads):
    root = plant(["one", "two"])
    api.patch(API, "Application", "one", home, {"metadata": {"annotations": OUR_KEEP}})
    remove(cluster, root, cascade)
    eventually(lambda: remaining("Application", "ApplicationSet") == ["one"])
    assert ("ownerReferences" in live("one")["metadata"], remaining("ConfigMap")) == (False, workloads)
