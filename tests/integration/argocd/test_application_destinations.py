"""A destination that goes by a name, which a cluster Secret may give to this very cluster."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.tree import find_deployed, find_descendants

from tests.support.argocd import FINALIZER, HERE, TRACKING, application, cluster_secret, spec, status, workload
from tests.support.client import ample, connect
from tests.support.objects import claim
from tests.support.platforms import component, fails, install, platform, succeeds, teardown
from tests.support.waiting import eventually

REMOTE = "https://edge.example.com"
DATA = claim("data", resources={"requests": {"storage": "1Gi"}})


@pytest.fixture
def named(home):
    return spec(auto=True, destination={"name": "prod", "namespace": home})


def listing(given, *resources):
    entries = [dict(zip(("group", "kind", "namespace", "name"), it, strict=True)) for it in resources]
    return {"status": status(given, resources=entries)}


def test_a_platform_guards_data(api, sandbox, argo, home, named):
    api.create(cluster_secret("prod", home))
    argo.push("app", [DATA])
    root = component("root", application("root", home, named), cascade="foreground")
    succeeds(install(sandbox, platform(home, home, root)))
    refusal = fails(teardown(sandbox, home), f"PersistentVolumeClaim {home}/data: it holds data")
    assert "cluster-token" not in str(refusal)
    assert argo.names("deleted") == []


@pytest.mark.parametrize(
    ("server", "may_read", "children", "guarded"),
    [(HERE, True, ["marked", "namesake"], ["data"]), (REMOTE, True, [], []), (REMOTE, False, ["marked"], ["data"])],
)
def test_what_a_removal_finds(api, sandbox, confined, home, named, server, may_read, children, guarded):
    api.create(cluster_secret("prod", home, server))
    api.create(claim("data", home))
    api.create(application("marked", home, labels={"app.kubernetes.io/instance": "root"}))
    api.create(application("namesake", home))
    apps = [("argoproj.io", "Application", *it) for it in ((home, "marked"), (home, "namesake"), ("far", "away"))]
    root = api.create(
        application("root", home, named) | listing(named, *apps, ("", "PersistentVolumeClaim", home, "data"))
    )
    cluster = connect(sandbox.kubeconfig if may_read else confined)
    assert sorted(it["metadata"]["name"] for it in find_descendants(cluster, [root], ample())) == children
    assert [key.name for key in find_deployed(cluster, [root], ample()).here] == guarded


@pytest.mark.parametrize("may_read", [True, False])
def test_a_wait_follows_the_children(api, manage, argo, live, confined, home, named, may_read):
    api.create(cluster_secret("prod", home))
    argo.push("app", [application("leaf", home)])
    argo.push("leaf", [workload("web")])
    argo.health["leaf"] = "Degraded"
    succeeds(manage(spec=named, wait=True))
    eventually(lambda: "Degraded" in str(live("leaf")))
    account = {} if may_read else {"kubeconfig": confined}
    fails(manage(spec=named, wait=True, children=True, timeout=1, **account), "/leaf", "Degraded")


@pytest.mark.parametrize("may_read", [True, False])
def test_a_wait_does_not_expect_another_clusters_children(api, manage, confined, home, named, may_read):
    api.create(cluster_secret("prod", home, REMOTE))
    children = [("argoproj.io", "Application", namespace, "leaf") for namespace in (home, "far")]
    api.create(application("shop", home, named) | listing(named, *children))
    result = manage(spec=named, wait=True, children=True, **({} if may_read else {"kubeconfig": confined}))
    assert succeeds(result)["summary"]["ready"]
    assert REMOTE not in str(result)


@pytest.mark.parametrize(("tracker", "is_awaited"), [("shop", True), ("other", False)])
def test_a_wait_knows_a_child_at_another_address_of_this_cluster_by_its_mark(api, manage, home, tracker, is_awaited):
    aliased = spec(auto=True, destination={"server": REMOTE, "namespace": home})
    api.create(application("leaf", home, annotations={TRACKING: f"{tracker}:argoproj.io/Application:{home}/leaf"}))
    api.create(application("shop", home, aliased) | listing(aliased, ("argoproj.io", "Application", home, "leaf")))
    if is_awaited:
        fails(manage(spec=aliased, wait=True, children=True, timeout=1), "/leaf: ")
    else:
        assert succeeds(manage(spec=aliased, wait=True, children=True))["summary"]["ready"]


@pytest.mark.parametrize(
    ("server", "may_read", "refused"), [(HERE, True, True), (REMOTE, True, False), (REMOTE, False, True)]
)
def test_argo_cd_does_not_cascade_itself(api, manage, live, confined, home, named, server, may_read, refused):
    api.create(cluster_secret("prod", home, server))
    controller = ("apps", "StatefulSet", home, "argocd-application-controller")
    api.create(application("shop", home, named, finalizers=[FINALIZER]) | listing(named, controller))
    result = manage(state="absent", **({} if may_read else {"kubeconfig": confined}))
    assert ("deploys Argo CD itself" in result.get("msg", "")) == refused
    assert ("deletionTimestamp" in live("shop")["metadata"]) != refused
