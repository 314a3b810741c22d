"""Delete hooks, Delete=false and confirmations, in the modules and in a platform."""

import pytest

from tests.support.argocd import (
    API,
    APPROVED,
    FINALIZER,
    application,
    application_set,
    delete_hooks,
    marked,
    spec,
    workload,
)
from tests.support.objects import claim
from tests.support.platforms import component, fails, install, platform, succeeds, teardown, writes
from tests.support.waiting import eventually

HELD = {"finalizers": [FINALIZER]}
DATA = claim("data", resources={"requests": {"storage": "1Gi"}})


@pytest.fixture
def up(sandbox, argo, home):
    """Installs a platform whose root deploys these manifests."""

    def run(manifests, cascade, options=()):
        argo.push("root", manifests)
        root = application("root", home)
        root["spec"]["syncPolicy"]["syncOptions"] = list(options)
        keys = {"cascade": cascade, "ready": [{"kind": "Application", "children": True}]}
        succeeds(
            install(sandbox, platform(home, home, component("base", workload("base")), component("root", root, **keys)))
        )

    return run


@pytest.fixture
def prune(sandbox, home):
    return lambda **options: install(sandbox, platform(home, home, component("base", workload("base"))), **options)


@pytest.fixture
def shop(manage, argo, home):
    def deploy(*manifests, auto=True):
        argo.push("app", list(manifests))
        succeeds(manage(spec=spec(to=home, auto=auto), cascade="foreground", wait=auto, children=auto))

    return deploy


@pytest.fixture
def leaf(argo, home):
    def build(*manifests, **metadata):
        argo.push("leaf", list(manifests) or [workload("web")])
        return application("leaf", home, **HELD, **metadata)

    return build


@pytest.mark.parametrize(
    ("cascade", "skip", "hooks"), [("none", False, 0), ("foreground", True, 0), ("foreground", False, 4)]
)
def test_a_teardown_runs_hooks_only_if_the_workloads_go(up, leaf, sandbox, argo, live, home, cascade, skip, hooks):
    up([leaf(workload("web"), *delete_hooks("leaf")), *delete_hooks("root")], cascade)
    succeeds(teardown(sandbox, home, skip_delete_hooks=skip))
    assert (live("root"), live("leaf"), len(set(argo.names("hook")))) == (None, None, hooks)
    assert bool(live("web", "ConfigMap")) == (cascade == "none")


def test_a_prune_frees_a_terminating_child_from_its_hooks(api, up, leaf, prune, argo, live, home):
    up([leaf(workload("web"), *delete_hooks("leaf"))], "none")
    argo.stop()
    api.delete(API, "Application", "leaf", home)
    succeeds(prune())
    assert (live("root"), live("leaf"), bool(live("web", "ConfigMap"))) == (None, None, True)


@pytest.mark.parametrize(("skip", "hooks"), [(False, {"shop-predelete", "shop-postdelete"}), (True, set())])
def test_the_module_runs_hooks_unless_told_not_to(shop, manage, argo, live, skip, hooks):
    shop(workload("web"), *delete_hooks("shop"))
    succeeds(manage(state="absent", cascade="none", skip_delete_hooks=skip, wait=True))
    assert (live("shop"), set(argo.names("hook"))) == (None, hooks)


def test_hooks_without_a_controller_are_named_and_can_be_skipped_later(shop, manage, argo, live):
    shop(workload("web"), *delete_hooks("shop"))
    argo.stop()
    fails(manage(state="absent", cascade="none", wait=True, timeout=0.3), "skip_delete_hooks")
    assert succeeds(manage(state="absent", skip_delete_hooks=True, check=True))["changed"]
    assert live("shop")
    succeeds(manage(state="absent", skip_delete_hooks=True, wait=True))
    assert live("shop") is None


@pytest.mark.parametrize("cascade", ["none", "foreground"])
def test_a_parents_delete_false_keeps_children_and_data(api, up, leaf, sandbox, argo, live, home, cascade):
    up([leaf(), DATA], cascade, ["Delete=false"])
    succeeds(teardown(sandbox, home))
    assert (live("root"), argo.names("deleted")) == (None, [])
    assert live("leaf")["spec"] == application("leaf", home)["spec"]
    assert api.get("v1", "PersistentVolumeClaim", "data", home)


def test_a_resources_own_option_outranks_its_parents(up, sandbox, argo, home):
    up([workload("scratch", **marked("Delete=true")), DATA], "foreground", ["Delete=false"])
    succeeds(teardown(sandbox, home))
    assert argo.names("deleted") == ["scratch"]


@pytest.mark.parametrize(
    ("cascade", "on_root", "on_child", "on_workload", "named"),
    [
        ("foreground", [], "Delete=confirm", "", "/leaf, of"),
        ("none", [], "Prune=confirm", "", "/leaf, of"),
        ("background", ["Delete=confirm"], "", "", "/leaf, of"),
        ("foreground", [], "", "Delete=confirm", "/web, of"),
    ],
)
def test_a_teardown_needs_the_confirmation(up, leaf, proxy, live, home, cascade, on_root, on_child, on_workload, named):
    up([leaf(workload("web", **marked(on_workload)), **marked(on_child))], cascade, on_root)
    for check in (True, False):
        fails(teardown(proxy, home, check=check), named, "teardown_confirm_deletion")
    succeeds(teardown(proxy, home, check=True, confirm_deletion=True))
    assert writes(proxy) == []

    succeeds(teardown(proxy, home, confirm_deletion=True))

    assert (live("root"), live("leaf"), bool(live("web", "ConfigMap"))) == (None, None, cascade == "none")


def test_a_prune_needs_the_confirmation(up, prune, live):
    up([workload("web", **marked("Delete=confirm"))], "foreground")
    fails(prune(), "/web", "install_confirm_deletion")
    succeeds(prune(confirm_deletion=True))
    assert (live("root"), live("web", "ConfigMap")) == (None, None)


def test_workloads_that_stay_need_no_confirmation(up, prune, live):
    up([workload("web", **marked("Delete=confirm"))], "none")
    succeeds(prune())
    assert (live("root"), bool(live("web", "ConfigMap"))) == (None, True)


@pytest.mark.parametrize("situation", ["own", "a child's", "terminating"])
def test_the_module_needs_the_confirmation(api, shop, leaf, manage, proxy, live, home, situation):
    web = workload("web", **marked("Delete=confirm"))
    shop(leaf(web) if situation == "a child's" else web)
    api.patch(API, "Application", "shop", home, {"metadata": {"annotations": {APPROVED: "2020-01-01T00:00:00Z"}}})
    if situation == "terminating":
        api.delete(API, "Application", "shop", home)
    fails(manage(proxy, state="absent"), f"ConfigMap {home}/web", "`confirm_deletion: true`")
    assert writes(proxy) == []

    assert succeeds(manage(state="absent", confirm_deletion=True))["changed"]

    eventually(lambda: not (live("shop") or live("web", "ConfigMap")))


@pytest.fixture
def outdated(shop, sync, argo):
    """The Application shop, with a ConfigMap that has left its source and is marked Prune=confirm."""
    shop(workload("web"), workload("old", **marked("Prune=confirm")), auto=False)
    succeeds(sync(wait_ready=True))
    argo.push("app", [workload("web")])
    succeeds(sync(operation="refresh"))


@pytest.mark.parametrize("wait", [True, False])
def test_a_sync_approves_its_own_pruning(outdated, sync, live, wait):
    succeeds(sync(prune=True, confirm_deletion=True, wait=wait))
    eventually(lambda: not live("old", "ConfigMap"))


def test_a_sync_that_awaits_the_confirmation_says_so_and_the_next_one_gives_it(outdated, sync, live, home):
    succeeds(sync(prune=True, wait=False))
    eventually(lambda: "confirmation" in str(live("shop")["status"].get("operationState")))
    fails(sync(confirm_deletion=True, timeout=0.5), f"pruning ConfigMap {home}/old needs", "confirm_deletion")
    assert live("old", "ConfigMap")
    succeeds(sync(prune=True, confirm_deletion=True))
    assert live("old", "ConfigMap") is None


def test_a_wait_approves_an_automatic_sync(shop, manage, argo, live, home):
    shop(workload("old", **marked("Prune=confirm")))
    argo.push("app", [workload("web")], "v2")
    succeeds(manage(spec=spec(revision="v2", to=home, auto=True), wait=True, confirm_deletion=True))
    assert live("old", "ConfigMap") is None


# These need the garbage collector, which takes up to 40 s to notice a new CRD. So they come last.
def test_generated_applications_lose_their_hooks_too(up, sandbox, argo, live, home):
    argo.push("one", [workload("web"), *delete_hooks("one")])
    up([application_set("set", home, ["one"])], "none")
    succeeds(teardown(sandbox, home, timeout=120))
    assert (live("one"), argo.names("hook"), bool(live("web", "ConfigMap"))) == (None, [], True)


def test_a_generated_application_is_confirmed_while_its_sibling_is_detached(up, sandbox, argo, live, home):
    argo.push("one", [workload("web", **marked("Delete=confirm"))])
    argo.push("two", [workload("argocd-cm")])
    up([application_set("set", home, ["one", "two"])], "foreground")
    fails(teardown(sandbox, home), "/web, of", "/one")
    succeeds(teardown(sandbox, home, confirm_deletion=True, timeout=120))
    assert (live("one"), live("two"), argo.names("deleted")) == (None, None, ["web"])
