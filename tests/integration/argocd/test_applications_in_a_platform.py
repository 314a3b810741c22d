"""Applications as a platform's objects: the gate, the comparison, prune and teardown."""

import pytest

from tests.support.argocd import API, FINALIZER, application, application_set, marked, project, spec, workload
from tests.support.objects import claim, owned_by
from tests.support.platforms import component, fails, install, kept, platform, succeeds, teardown
from tests.support.waiting import eventually

CHILDREN = {"ready": [{"kind": "Application", "children": True}]}
CASCADING = {**CHILDREN, "cascade": "foreground"}


@pytest.fixture
def up(sandbox, home):
    """Installs the component base, with a project, and then the roots that are given."""

    def run(root, keys=None, base=None, through=sandbox, **options):
        components = [base or component("base", project("team", home))]
        components += [component("root", root, **(keys or {}))] if root else []
        return install(through, platform(home, home, *components), **options)

    return run


@pytest.fixture
def down(sandbox, home):
    return lambda **options: teardown(sandbox, home, **options)


@pytest.fixture
def root(argo, home):
    """Builds a root with the child leaf, whose workload has the revision as its value."""

    def build(name="root", revision="v1", beside=(), also=(), **more):
        leaf = spec("leaf", revision, home, auto=True, project="team")
        argo.push("apps", [application("leaf", home, leaf, finalizers=[FINALIZER]), *beside], revision)
        argo.push("leaf", [workload("web", revision), *also], revision)
        given = spec("apps", revision, home, auto=True, project="team") | more
        return application(name, home, given, finalizers=[FINALIZER])

    return build


def test_the_gate_waits_for_the_new_revision_and_a_cascade_goes_in_order(up, down, root, argo, live):
    succeeds(up(root(), CASCADING))
    with argo.paused():
        fails(up(root(revision="v2"), {**CASCADING, "timeout": 1}), "/root", "last status: Synced, Healthy")
    succeeds(up(root(revision="v2"), CASCADING))
    assert live("web", "ConfigMap")["data"] == {"value": "v2"}

    succeeds(down())

    assert (live("root"), live("leaf"), live("web", "ConfigMap"), live("team", "AppProject")) == (None,) * 4
    assert argo.names("finalized") == ["leaf", "root"]


def test_the_gate_asks_argo_cd_to_look_for_the_commit_that_it_awaits(up, argo, live, home):
    app = application("shop", home)
    for value in ("old", "new"):
        commit = argo.push("shop", [workload("web", value)])
        succeeds(up(app, {"ready": [{"kind": "Application", "revision": commit[:7]}], "timeout": 30}))
        assert live("web", "ConfigMap")["data"] == {"value": value}


@pytest.mark.parametrize("form", ["source", "sources"])
def test_normalising_is_no_change_and_a_key_that_someone_added_is_removed(api, up, root, live, home, proxy, form):
    declared = root(syncPolicy={"automated": {"prune": False}, "syncOptions": []})
    source = declared["spec"].pop("source") | {"directory": {"recurse": True}, "helm": {"valueFiles": []}}
    declared["spec"][form] = source if form == "source" else [source]
    assert succeeds(up(declared))["changed"]
    assert "jsonnet" in str(live("root")["spec"])
    assert not succeeds(up(declared, check=True))["changed"]
    assert not succeeds(up(declared))["changed"]
    assert not succeeds(up(declared, through=proxy))["changed"]
    assert not [request for request in proxy.requests if request.is_write and "/applications" in request.path]

    api.patch(API, "Application", "root", home, {"spec": {"revisionHistoryLimit": 1}})
    for check in (True, False):
        assert "revisionHistoryLimit" in live("root")["spec"]
        (diff,) = succeeds(up(declared, check=check, diff=True))["diff"]
        assert set(diff["before"].splitlines()) ^ set(diff["after"].splitlines()) == {"  revisionHistoryLimit: 1"}
    assert "revisionHistoryLimit" not in live("root")["spec"]


def test_a_mistake_is_refused_before_anything_is_applied(up, root, live):
    fails(up(root(destination={})), "spec.destination needs server or name")
    assert live("team", "AppProject") is None


def test_a_password_in_a_url_appears_nowhere(up, argo, home):
    source = {"repoURL": "https://robot:s3cr3t@git.example.com/x.git", "path": "missing"}
    result = fails(up(application("shop", home, spec(source=source)), {"timeout": 1}, diff=True))
    assert "git.example.com" in str(result["diff"])
    assert "s3cr3t" not in str(result)


@pytest.mark.parametrize("cascade", ["none", "foreground"])
def test_a_renamed_root_keeps_its_tree(up, root, argo, live, cascade):
    keys = {**CHILDREN, "cascade": cascade}
    succeeds(up(root("old"), keys))
    leaf = live("leaf")

    succeeds(up(root("new"), keys))

    assert (live("old"), argo.names("deleted")) == (None, [])
    assert (live("leaf")["metadata"]["uid"], live("leaf")["spec"]) == (leaf["metadata"]["uid"], leaf["spec"])


def test_teardown_keeps_the_workloads_by_default(up, down, root, argo, live, home):
    argo.push("generated", [workload("generated")])
    succeeds(up(root(beside=[application_set("set", home, ["generated"])]), CHILDREN))
    plan = succeeds(down(check=True))["changes"]
    assert sum("its workloads stay" in change for change in plan) == 4
    assert live("leaf")["metadata"]["finalizers"] == [FINALIZER]

    succeeds(down())

    assert (live("root"), live("leaf"), live("generated"), live("set", "ApplicationSet")) == (None,) * 4
    assert live("web", "ConfigMap")
    assert live("generated", "ConfigMap")


@pytest.mark.parametrize(("keys", "workload_stays"), [(CHILDREN, True), (CASCADING, False)])
def test_prune_follows_the_recorded_cascade(up, root, live, keys, workload_stays):
    succeeds(up(root(), keys))
    succeeds(up(None))
    assert (live("root"), live("leaf"), bool(live("web", "ConfigMap"))) == (None, None, workload_stays)


def test_a_cascade_does_not_reach_data_unasked(up, down, root, live):
    data = claim("data", resources={"requests": {"storage": "1Gi"}})
    succeeds(up(root(also=[data]), {**CHILDREN, "cascade": "background"}))
    fails(down(), "/data: it holds data")
    assert "automated" in live("root")["spec"]["syncPolicy"]
    succeeds(down(discard=["PersistentVolumeClaim"]))
    assert live("web", "ConfigMap") is None


def test_a_cascade_does_not_reach_what_stays_in_the_platform(up, down, root, live, home):
    base = component("base", project("team", home), workload("web", "v1"), handover=True, keep=True)
    succeeds(up(root(), CASCADING, base))
    for result in (up(None, base=base), down()):
        fails(result, "/web: it stays, with component base")
    assert live("web", "ConfigMap")


def test_an_application_that_never_got_a_status_holds_up_a_prune_but_no_teardown(up, down, root, live, home):
    ignored = application("other", home, annotations={"argocd.argoproj.io/skip-reconcile": "true"})
    base = component("base", project("team", home), ignored, wait=False)
    succeeds(up(root(), CHILDREN, base))
    fails(up(None, base=base), "has not yet reported what", "/other")
    succeeds(down())
    assert (live("root"), live("leaf"), live("other")) == (None,) * 3


def test_a_project_outlasts_the_application_beside_it(sandbox, down, root, argo, live, home):
    succeeds(install(sandbox, platform(home, home, component("all", root(), project("team", home), **CASCADING))))
    succeeds(down())
    assert (argo.names("finalized"), live("team", "AppProject")) == (["leaf", "root"], None)


def test_a_stuck_cascade_says_why_and_its_finalizer_is_stripped_only_on_request(api, up, down, argo, live, home):
    argo.push("shop", [workload("web")])
    app = application("shop", home, spec("shop", to=home, auto=True, project="team"))
    succeeds(up(app, {"cascade": "foreground"}))
    api.delete(API, "AppProject", "team", home)
    fails(down(timeout=2), "/shop", FINALIZER, 'appproject.argoproj.io "team" not found')
    argo.stop()

    succeeds(down(remove_finalizers=[FINALIZER], timeout=2))

    assert (live("shop"), bool(live("web", "ConfigMap"))) == (None, True)


def test_installing_argo_cd_over_a_pending_cascade_brings_a_warning(api, sandbox, home):
    api.create(application("shop", home, finalizers=[FINALIZER]))
    api.delete(API, "Application", "shop", home, "Background")
    pods = {"metadata": {"labels": {"app": "argo"}}, "spec": {"containers": [{"name": "main", "image": "argocd"}]}}
    controller = {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": "argocd-application-controller"},
        "spec": {"selector": {"matchLabels": {"app": "argo"}}, "template": pods},
    }
    result = succeeds(install(sandbox, platform(home, home, component("argo-cd", controller)), check=True))
    assert any("workloads included" in warning for warning in result["warnings"])
    api.patch(API, "Application", "shop", home, {"metadata": {"finalizers": None}})


def test_a_cascade_does_not_reach_what_a_deployed_object_owns(api, up, down, root, live, home):
    succeeds(up(root(), CASCADING))
    api.create(owned_by(live("web", "ConfigMap"), claim("data", home)))
    fails(down(), f"ConfigMap {home}/web: it owns PersistentVolumeClaim {home}/data")
    plan = "\n".join(succeeds(down(discard=["PersistentVolumeClaim"], check=True))["changes"])
    assert f"delete ConfigMap {home}/web" in plan and f"delete PersistentVolumeClaim {home}/data" in plan


def test_a_cascade_does_not_reach_what_is_annotated_to_be_kept(up, down, root, live):
    succeeds(up(root(also=[workload("precious", annotations={"slipway.dev/keep": "true"})]), CASCADING))
    fails(down(), "/precious: it is annotated `slipway.dev/keep`")
    assert live("precious", "ConfigMap")


@pytest.mark.parametrize("finalizers", [[FINALIZER], []])
def test_the_cascade_of_an_application_in_our_namespace_is_guarded(
    sandbox, api, argocd_crds, namespace, unique, finalizers
):
    succeeds(install(sandbox, platform(unique, unique, component("a", workload("a"), create_namespace=True))))
    api.create(claim("data", namespace))
    resources = [{"version": "v1", "kind": "PersistentVolumeClaim", "namespace": namespace, "name": "data"}]
    api.create({**application("shop", unique, finalizers=finalizers), "status": {"resources": resources}})
    result = succeeds(teardown(sandbox, unique, discard=["Application"], check=True))
    assert (f"PersistentVolumeClaim {namespace}/data" in kept(result).get(f"Namespace {unique}", "")) == bool(
        finalizers
    )


def test_the_gate_approves_a_sync_that_prunes_only_when_told_to(up, argo, live, home):
    def deploy(revision, *workloads, **options):
        argo.push("shop", list(workloads), revision)
        given = spec("shop", revision, home, project="team", syncPolicy={"automated": {"prune": True}})
        return up(application("shop", home, given), {"timeout": options.pop("seconds", 60)}, **options)

    succeeds(deploy("v1", workload("web"), workload("old", **marked("Prune=confirm"))))
    eventually(lambda: "confirm_deletion" in fails(deploy("v2", workload("web"), seconds=3))["msg"])
    assert succeeds(deploy("v2", workload("web"), confirm_deletion=True))["changed"]
    assert live("old", "ConfigMap") is None


def in_reverse(home, names):
    steps = [{"matchExpressions": [{"key": "step", "operator": "In", "values": [name]}]} for name in names]
    strategy = {"type": "RollingSync", "deletionOrder": "Reverse", "rollingSync": {"steps": steps}}
    owner = application_set("set", home, names, strategy=strategy)
    owner["spec"]["template"]["metadata"]["labels"] = {"step": "{{name}}"}
    return owner


def test_a_set_that_is_deleted_in_reverse_keeps_its_order(api, up, down, argo, live, home):
    argo.commit({"first": [workload("first")], "last": [workload("last", finalizers=["example.com/slow"])]})
    keys = {"cascade": "foreground", "ready": [{"kind": "ApplicationSet", "children": True}]}
    succeeds(up(in_reverse(home, ["first", "last"]), keys))

    fails(down(timeout=3), "/last")
    assert "deletionTimestamp" not in live("first")["metadata"]

    api.patch("v1", "ConfigMap", "last", home, {"metadata": {"finalizers": None}})
    succeeds(down())
    assert (argo.names("deleted"), live("set", "ApplicationSet")) == (["last", "first"], None)


def test_such_a_set_goes_without_its_controller_if_the_workloads_stay(up, down, argo, live, home):
    argo.commit({"first": [workload("first")]})
    succeeds(up(in_reverse(home, ["first"]), {"ready": [{"kind": "ApplicationSet", "children": True}]}))
    argo.stop()
    succeeds(down(timeout=8))
    assert (live("set", "ApplicationSet"), live("first"), bool(live("first", "ConfigMap"))) == (None, None, True)


@pytest.mark.parametrize("listed", [("PersistentVolumeClaim", "shop", "orders"), ("Namespace", "", "shop")])
def test_a_cascade_does_not_reach_data_on_another_cluster_unasked(api, up, down, argo, live, home, listed):
    remote = application("edge", home, spec(destination={"server": "https://edge.invalid", "namespace": "shop"}))
    with argo.paused():
        succeeds(up(remote, {"cascade": "foreground", "wait": False}))
        compared = {key: live("edge")["spec"][key] for key in ("source", "destination")}
        resources = [dict(zip(("kind", "namespace", "name"), listed, strict=True), version="v1")]
        status = {
            "resources": resources,
            "health": {"status": "Healthy"},
            "sync": {"status": "Synced", "comparedTo": compared},
        }
        api.patch(
            API,
            "Application",
            "edge",
            home,
            {"metadata": {"annotations": {"argocd.argoproj.io/refresh": None}}, "status": status},
        )
        fails(down(), "on another cluster: it holds data", "teardown_discard: [PersistentVolumeClaim]")
        plan = succeeds(down(discard=["PersistentVolumeClaim"], check=True))["plan"]
    assert [it["kind"] for it in plan["changes"] if it["irreversible"]] == ["PersistentVolumeClaim"]


def test_an_approved_run_removes_only_the_added_keys_that_its_plan_saw(api, up, root, live, home):
    succeeds(up(root()))
    plan = succeeds(up(root(), check=True))["plan"]
    api.patch(API, "Application", "root", home, {"spec": {"revisionHistoryLimit": 3}})
    fails(up(root(), approved_plan=plan), "the keys that others added")
    assert live("root")["spec"]["revisionHistoryLimit"] == 3
    succeeds(up(root(), approved_plan=succeeds(up(root(), check=True))["plan"]))
    assert "revisionHistoryLimit" not in live("root")["spec"]
