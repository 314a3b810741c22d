"""A wait must not take a changed ApplicationSet for ready because its old Applications are."""

import threading

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._argocd import managed
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.rules import application_set as rule

from tests.support.argocd import API, SET_REFRESH, application_set, git_set, spec, workload
from tests.support.platforms import component, fails, install, platform, succeeds
from tests.support.tasks import run_task
from tests.support.waiting import eventually


@pytest.fixture
def wait(sandbox, api, argo, home):
    """Runs wait_ready on the set, as an account that only reads."""
    argo.commit({"one": [workload("one")], "two": [workload("two")]})
    argo.commit({"one": [workload("one", "2")], "two": []}, "v2")

    def run(resources=("applications", "applicationsets"), **options):
        rules = [{"apiGroups": ["argoproj.io"], "resources": list(resources), "verbs": ["get", "list", "watch"]}]
        target = {"api_version": API, "kind": "ApplicationSet", "namespace": home, "name": "set"}
        usual = {"children": True, "timeout": 30, "kubeconfig": api.service_account_kubeconfig(rules, home)}
        return run_task(sandbox, "wait_ready", **target, **usual | options)

    return run


@pytest.fixture
def change(api, home):
    return lambda given: api.patch(API, "ApplicationSet", "set", home, {"spec": given})


def test_a_reader_waits_for_a_new_element_and_a_new_template(api, argo, wait, change, live, home):
    api.create(application_set("set", home, ["one"]))
    succeeds(wait())
    with argo.paused():
        change(application_set("set", home, ["one", "two"])["spec"])
        fails(wait(timeout=0), "Application two has not been generated")
        fails(wait(["applicationsets"], children=False, timeout=0), "Application two has not been generated")
    assert not succeeds(wait())["warnings"]
    assert live("two", "ConfigMap")
    with argo.paused():
        change({"template": {"spec": {"source": {"targetRevision": "v2"}}}})
        fails(wait(timeout=0), "Application one differs from the template in spec.source.targetRevision")
    assert not succeeds(wait())["warnings"]
    assert live("one", "ConfigMap")["data"] == {"value": "2"}
    with argo.paused():
        change({"goTemplateOptions": ["missingkey=error"]})
        assert not succeeds(wait(timeout=0))["warnings"]


def test_a_reader_that_may_not_list_applications_passes_with_a_warning(api, argo, wait, change, home, monkeypatch):
    monkeypatch.setattr(rule, "PATIENCE_SECONDS", 3600)
    api.create(application_set("set", home, ["one"]))
    succeeds(wait())
    change({"goTemplateOptions": ["missingkey=error"]})
    (warning,) = succeeds(wait(["applicationsets"], children=False, timeout=0))["warnings"]
    assert "this account may not list Applications" in warning


def test_a_reader_says_so_where_nothing_shows_that_a_change_was_seen(api, argo, wait, change, home, monkeypatch):
    api.create(git_set("set", home, ["one"]))
    succeeds(wait())
    with argo.paused():
        change(git_set("set", home, ["one", "two"])["spec"])
        monkeypatch.setattr(rule, "PATIENCE_SECONDS", 3600)
        fails(wait(timeout=0), "the controller has written nothing since")
        monkeypatch.setattr(rule, "PATIENCE_SECONDS", 2)
        assert "the controller has written nothing since" in succeeds(wait())["warnings"][0]


def test_a_reader_believes_what_the_controller_wrote_after_the_change(api, argo, wait, change, live, home, monkeypatch):
    monkeypatch.setattr(rule, "QUIET_SECONDS", 1)
    api.create(git_set("set", home, ["one"]))
    succeeds(wait())

    def a_later_second():
        probe = api.create({**workload("probe"), "metadata": {"generateName": "probe-", "namespace": home}})
        return probe["metadata"]["creationTimestamp"] > max(it["time"] for it in changed["metadata"]["managedFields"])

    with argo.paused():
        changed = change({"template": {"spec": {"source": {"targetRevision": "v2"}}}})
        eventually(a_later_second)
    assert not succeeds(wait())["warnings"]
    assert live("one", "ConfigMap")["data"] == {"value": "2"}


def test_a_module_that_may_not_patch_the_set_waits_for_it_too(api, argo, manage, change, home):
    rules = [
        {"apiGroups": ["argoproj.io"], "resources": ["applications"], "verbs": ["*"]},
        {"apiGroups": ["argoproj.io"], "resources": ["applicationsets"], "verbs": ["get", "list", "watch"]},
    ]
    root = {"name": "root", "spec": spec("root", to=home, auto=True), "wait": True, "children": True}
    root["kubeconfig"] = str(api.service_account_kubeconfig(rules, home))
    argo.commit({"root": [application_set("set", home, ["one"])], "one": [], "two": []})
    succeeds(manage(**root))
    with argo.paused():
        changed = application_set("set", home, ["one", "two"])
        argo.push("root", [changed])
        change(changed["spec"])
        fails(manage(**root, timeout=1), "Application two has not been generated")
    succeeds(manage(**root))


def test_a_parent_that_undoes_the_controllers_rewrite_does_not_keep_a_wait_going(argo, manage, live, home):
    root = {"name": "root", "spec": spec("root", to=home, auto=True), "wait": True, "children": True}
    for directories in (["one"], ["one", "two"]):
        commit = argo.commit({"root": [git_set("set", home, directories)], "one": [], "two": []})
        assert not succeeds(manage(**root, revision=commit))["warnings"]
        assert live(directories[-1])


def test_a_gate_does_not_take_the_answer_of_a_pass_that_began_before_the_change(sandbox, argo, live, home):
    def up(*directories, **options):
        apps = component("apps", git_set("set", home, directories), timeout=60)
        return succeeds(install(sandbox, platform(home, home, apps), **options))

    argo.commit({"one": [], "two": []})
    up("one")
    began, asked_again = threading.Event(), threading.Event()

    def is_asked():
        return SET_REFRESH in live("set", "ApplicationSet")["metadata"].get("annotations", {})

    def dawdle():
        """The old pass lasts until the change, and the next until the gate shows that it waits for that one."""
        if not began.is_set():
            began.set()
            eventually(is_asked)
        elif not asked_again.is_set():
            eventually(lambda: is_asked() or asked_again.is_set())
            asked_again.set()

    argo.after_generating = dawdle
    argo.poke("set", "ApplicationSet")
    eventually(began.is_set)
    result = up("one", "two")
    generated = live("two")
    asked_again.set()
    assert generated
    assert not result["warnings"]
    assert not up("one", "two")["changed"]
    (shown,) = succeeds(run_task(sandbox, "platform_info", name=home))["platforms"]
    assert shown["components"][0]["drift"] == []


def test_a_set_that_was_installed_as_written_is_unchanged(sandbox, argo, home, monkeypatch):
    argo.commit({"one": []})
    definition = platform(home, home, component("apps", git_set("set", home, ["one"]), timeout=60))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(managed, "as_rewritten", lambda given: given)
        succeeds(install(sandbox, definition))
    again = succeeds(install(sandbox, definition))
    assert not (again["changed"] or again["warnings"])


def test_applications_that_the_status_has_no_room_for_are_children_too(api, argo, wait, home):
    api.create(application_set("set", home, ["one", "two"]))
    succeeds(wait())
    with argo.paused():
        api.patch(API, "Application", "two", home, {"status": {"health": {"status": "Degraded"}}})
        listed = api.get(API, "ApplicationSet", "set", home)["status"]["resources"]
        api.patch(
            API, "ApplicationSet", "set", home, {"status": {"resources": listed[:1], "resourcesCount": 2}}, "status"
        )
        fails(wait(timeout=1), "/two: ", "Degraded")
