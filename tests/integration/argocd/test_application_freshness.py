"""A wait must not pass on what Argo CD saw before the latest commit, request or change."""

import threading

import pytest

from tests.support.argocd import (
    API,
    GENERATE_PATHS,
    REFRESH,
    REFRESHED_AT,
    REPOSITORY,
    application,
    application_set,
    spec,
    workload,
)
from tests.support.platforms import component, fails, install, platform, succeeds
from tests.support.tasks import run_task
from tests.support.waiting import eventually


def hydrated(home, **more):
    hydrator = {
        "drySource": {"repoURL": REPOSITORY, "path": "dry", "targetRevision": "main"},
        "syncSource": {"path": "app", "targetBranch": "live"},
    }
    given = spec(to=home, auto=True, sourceHydrator=hydrator | more)
    return {name: value for name, value in given.items() if name != "source"}


@pytest.mark.parametrize("caller", ["module", "gate"])
def test_children_on_the_roots_branch_must_reach_its_commit(sandbox, manage, argo, live, home, caller):
    pinned = application("pinned", home, spec("pinned", "stable", home, auto=True))
    argo.push("pinned", [], "stable")
    for value in ("old", "new"):
        paths = {"root": [application_set("set", home, ["leaf"]), pinned], "leaf": [workload("web", value)]}
        wanted = {"children": True, "revision": argo.commit(paths)[:7]}
        if caller == "module":
            succeeds(manage(name="root", spec=spec("root", to=home, auto=True), wait=True, **wanted))
        else:
            root = component("root", application("root", home), ready=[{"kind": "Application", **wanted}])
            succeeds(install(sandbox, platform(home, home, root)))
        assert live("web", "ConfigMap")["data"] == {"value": value}
        with argo.paused():
            argo.unpolled.add("leaf")


def test_a_child_that_calls_the_roots_branch_head_is_refreshed(manage, argo, live, home):
    argo.push("root", [application("leaf", home, spec("leaf", "HEAD", home, auto=True))])
    for value in ("old", "new"):
        with argo.paused():
            argo.push("leaf", [workload("web", value)], "HEAD")
            commit = argo.commit({"other": [workload(value)]})
        succeeds(manage(name="root", spec=spec("root", to=home, auto=True), wait=True, children=True, revision=commit))
        assert live("web", "ConfigMap")["data"] == {"value": value}
        with argo.paused():
            argo.unpolled.add("leaf")


def test_a_wait_that_only_reads_names_the_child_that_is_behind(sandbox, manage, argo, home):
    argo.commit({"root": [application("leaf", home)], "leaf": []})
    succeeds(manage(name="root", spec=spec("root", to=home, auto=True), wait=True, children=True))
    argo.unpolled.add("leaf")
    with argo.paused():
        commit = argo.commit({"leaf": [workload("web")]})
    succeeds(manage(name="root", spec=spec("root", to=home, auto=True), wait=True, revision=commit))
    root = {"api_version": API, "kind": "Application", "namespace": home, "name": "root"}
    fails(run_task(sandbox, "wait_ready", **root, children=True, revision=commit, timeout=1), "/leaf: ", commit)


def test_a_changed_set_is_not_judged_by_its_old_applications(sandbox, argo, live, home):
    def up(*names, **more):
        ready = [{"kind": "ApplicationSet", "children": True}]
        apps = component("apps", application_set("set", home, names), ready=ready, **more)
        return install(sandbox, platform(home, home, apps))

    argo.commit({"one": [workload("one")], "two": [workload("two")]})
    succeeds(up("one"))
    with argo.paused():
        fails(up("one", "two", timeout=1), "ApplicationSet", "refresh")
    succeeds(up("one", "two"))
    assert live("two", "ConfigMap")
    assert not up("one", "two")["changed"]


def test_nor_is_one_that_its_parent_has_changed(api, manage, argo, live, home):
    root = {"name": "root", "spec": spec("root", to=home, auto=True), "wait": True, "children": True}
    argo.commit({"root": [application_set("set", home, ["one"])], "one": [], "two": [workload("two")]})
    succeeds(manage(**root))
    with argo.paused():
        changed = application_set("set", home, ["one", "two"])
        argo.push("root", [changed])
        api.patch(API, "ApplicationSet", "set", home, {"spec": changed["spec"]})
        fails(manage(**root, timeout=1), "ApplicationSet")
    succeeds(manage(**root))
    assert live("two", "ConfigMap")


@pytest.mark.parametrize(
    ("knows_timestamps", "earlier"),
    [(True, {REFRESHED_AT: "earlier"}), (True, {}), (False, {})],
    ids=["after the client", "after kubectl", "old Argo CD"],
)
def test_a_refresh_is_not_swallowed_by_one_that_is_under_way(api, manage, sync, argo, home, knows_timestamps, earlier):
    argo.knows_timestamps = knows_timestamps
    argo.push("app", [])
    succeeds(manage(spec=spec(), wait=True))
    reading, asked = threading.Event(), threading.Event()

    def dawdle():
        reading.set()
        asked.wait(60)

    argo.after_reading_git = dawdle
    api.patch(API, "Application", "shop", home, {"metadata": {"annotations": {REFRESH: "normal", **earlier}}})
    eventually(reading.is_set)
    commit = argo.push("app", [workload("web")])

    result = sync(operation="refresh", show=lambda line: "has answered" in line and asked.set())

    assert result["applications"][0]["revision"] == commit
    assert not manage(spec=spec())["changed"]


def test_a_stamp_that_an_old_argo_cd_leaves_is_no_change(sandbox, argo, live, home):
    argo.knows_timestamps = False
    for revision in ("v1", "v2"):
        argo.push("app", [], revision)
        shop = platform(home, home, component("shop", application("shop", home, spec(revision=revision))))
        succeeds(install(sandbox, shop))
    assert REFRESHED_AT in live("shop")["metadata"]["annotations"]
    assert [succeeds(install(sandbox, shop, check=check))["changed"] for check in (True, False)] == [False, False]


def test_a_dry_commit_is_hydrated_on_request(manage, sync, argo, live, home):
    argo.push("app", [], "live")
    argo.hydrates = False
    manage(spec=hydrated(home))
    eventually(lambda: live("shop").get("status"))
    fails(manage(spec=hydrated(home), wait=True, timeout=1), "never been hydrated")
    argo.hydrates = True
    argo.poke("shop")
    for value in ("old", "new"):
        commit = argo.push("dry", [workload("web", value)], "main")
        succeeds(manage(spec=hydrated(home), wait=True, revision=commit))
        assert live("web", "ConfigMap")["data"] == {"value": value}
    commit = argo.push("dry", [], "main")
    succeeds(sync(operation="refresh"))
    assert live("shop")["status"]["sourceHydrator"]["currentOperation"]["drySHA"] == commit


def test_a_dry_commit_that_needs_no_hydration_counts(manage, argo, live, home):
    shop = {"spec": hydrated(home), "annotations": {GENERATE_PATHS: "."}, "wait": True}
    first = argo.commit({"dry": [workload("web")]}, "main")
    succeeds(manage(**shop, revision=first))
    succeeds(manage(**shop, revision=argo.commit({"docs": []}, "main")))
    assert live("shop")["status"]["sourceHydrator"]["lastSuccessfulOperation"]["drySHA"] == first


def test_a_staged_commit_must_be_promoted(manage, argo, live, home):
    argo.push("app", [], "live")
    commit = argo.push("dry", [workload("web")], "main")
    shop = {"spec": hydrated(home, hydrateTo={"targetBranch": "next"}), "wait": True, "revision": commit}

    def promote(line):
        if "staged on next" in line:
            argo.push("app", argo.checkout("app", "next")[0], "live")
            argo.poke("shop")

    succeeds(manage(**shop, show=promote))
    assert live("web", "ConfigMap")


@pytest.mark.parametrize("number", [2**53 + 1, 2**64 + 1])
def test_a_large_number_in_a_charts_values_settles(manage, argo, number):
    def with_value(value):
        return spec(source={**spec()["source"], "helm": {"valuesObject": {"id": value}}})

    argo.push("app", [])
    succeeds(manage(spec=with_value(number), wait=True, timeout=20))
    assert not manage(spec=with_value(number))["changed"]
    assert manage(spec=with_value(number - 1))["changed"] == (number < 2**63)  # beyond that the server rounds too
