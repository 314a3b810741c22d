"""Going back: the order, the gates, what stays, and what is refused."""

import pytest

from tests.support.ansible import run_playbook
from tests.support.charts import hook, write_chart
from tests.support.objects import claim, config_map, deployment, is_there, job, live, manifest, secret, service
from tests.support.platforms import (
    component,
    content_of,
    fails,
    install,
    packs_of,
    platform,
    revisions,
    rollback,
    succeeds,
    teardown,
    writes,
)
from tests.support.releases import install_with
from tests.support.tasks import run_task
from tests.support.widgets import WidgetController, Widgets, set_ready


def step(name, version, *more, **keys):
    return component(name, config_map(name, data={"v": version}), *more, **keys)


def versions(api, namespace):
    found = api.list("v1", "ConfigMap", namespace, "slipway.dev/platform")
    return {it["metadata"]["name"]: it["data"].get("v") for it in found}


def names(proxy, since):
    return [line.rpartition("/")[2] for line in writes(proxy, since)]


def test_dependants_go_back_first_and_what_was_removed_before_them(proxy, api, namespace, unique):
    old = [step("db", "1"), step("cache", "1"), step("web", "1")]
    new = [step("queue", "2"), step("db", "2"), step("web", "2"), step("admin", "2")]
    for components in (old, new):
        succeeds(install(proxy, platform(unique, namespace, *components)))
    plan, since = succeeds(rollback(proxy, unique, check=True))["plan"], len(proxy.requests)
    succeeds(rollback(proxy, unique, approved_plan=plan))
    assert names(proxy, since) == [it["name"] for it in plan["changes"]] == ["cache", "admin", "web", "db", "queue"]
    assert versions(api, namespace) == {"db": "1", "cache": "1", "web": "1"}
    assert not succeeds(rollback(proxy, unique))["changed"]
    assert not succeeds(install(proxy, platform(unique, namespace, *old)))["changed"]
    assert revisions(proxy, unique, "action", "description")[2:] == [("rollback", "back to revision 1")]
    succeeds(rollback(proxy, unique, 2))
    assert versions(api, namespace) == dict.fromkeys(("queue", "db", "web", "admin"), "2")


@pytest.fixture
def gated(proxy, api, namespace, unique, widgets):
    """A platform of two Widgets, db and web, that was upgraded from size 1 to 2. No controller runs."""

    def definition(size, **keys):
        parts = (component(name, {**widgets.instance(name), "spec": {"size": size}}) for name in ("db", "web"))
        return platform(unique, namespace, *parts, timeout=3, **keys)

    with WidgetController(api, widgets):
        for size in (1, 2):
            succeeds(install(proxy, definition(size)))
    return definition


def size_of(api, widgets, namespace, name):
    return live(api, widgets.instance(name), namespace)["spec"]["size"]


def test_a_dependant_is_awaited_before_what_it_needs_goes_back(proxy, api, namespace, unique, widgets, gated):
    for _attempt in range(2):
        fails(rollback(proxy, unique), "component web")
        assert [size_of(api, widgets, namespace, it) for it in ("db", "web")] == [2, 1]
    with WidgetController(api, widgets):
        succeeds(rollback(proxy, unique))
    assert size_of(api, widgets, namespace, "db") == 1


def test_a_dependant_is_awaited_later_while_what_it_needs_is_failing(proxy, api, namespace, unique, widgets, gated):
    api.patch(widgets.api_version, widgets.kind, "db", namespace, {"status": {"conditions": []}}, "status")

    def repair(line):
        if f"{namespace}/db: updated" in line:
            set_ready(api, live(api, widgets.instance("db"), namespace))

    since = len(proxy.requests)
    result = fails(rollback(proxy, unique, show=repair), "component web")
    assert names(proxy, since) == ["web", "db"] and "ready: db" in result["msg"]


def test_a_webhook_that_came_later_and_is_down_goes_first(sandbox, api, namespace, unique):
    hook_of = {
        "name": "down.test.example",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": namespace, "name": "nowhere"}},
        "objectSelector": {"matchLabels": {"slipway.dev/platform": unique}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}],
    }
    webhook = manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", unique, webhooks=[hook_of])
    succeeds(install(sandbox, platform(unique, namespace, step("a", "1"), step("b", "1"))))
    succeeds(install(sandbox, platform(unique, namespace, step("a", "2"), step("b", "2", webhook))))
    succeeds(rollback(sandbox, unique))
    assert versions(api, namespace) == {"a": "1", "b": "1"} and live(api, webhook) is None


def test_what_is_not_taken_back_is_named(sandbox, api, namespace, unique, tmp_path):
    kind, tasks = Widgets(), tmp_path / "tasks.yml"
    tasks.touch()

    def definition(version, *more):
        crd = kind.crd()
        crd["metadata"]["labels"] = {"v": version}
        data = claim("data") | {"metadata": {"name": "data", "labels": {"v": version}}}
        jobs = [job("migrate", script=f"echo {version}", suspend=True), job(f"seed-{version}", suspend=True)]
        ignored = [{"kind": "Secret", "paths": "data.token"}] if version == "2" else []
        parts = [crd, data, *jobs, secret("s", token=f"token-{version}")]
        app = step("app", version, *parts, wait=False, replace=version == "2", ignore_fields=ignored)
        return {"install_platform": platform(unique, namespace, app | {"after_ready": str(tasks)}, *more)}

    added = [step("storage", "2", needs=[]), step("backup", "2", before_delete=str(tasks))]
    for variables in (definition("1"), definition("2", *added)):
        assert run_playbook(sandbox, "install", variables).rc == 0
    migration = live(api, job("migrate"), namespace)
    run = run_playbook(sandbox, "rollback", {"platform_name": unique})
    assert run.rc == 0, run.output
    for text in (
        *(f"{kind.crd()['metadata']['name']} is not taken back", "/data is not taken back, because a claim cannot"),
        *("/migrate is not taken back, because a Job", "/seed-1 is not taken back", "/s keeps its data.token"),
        *("backup stays, because it has before_delete", "storage stays, because it is needed", "tasks.yml) are not"),
    ):
        assert text in run.output, run.output
    assert versions(api, namespace) == {"app": "1", "storage": "2", "backup": "2"}
    assert api.list("batch/v1", "Job", namespace) == [migration]
    assert live(api, kind.crd())["metadata"]["labels"]["v"] == "2"
    assert not succeeds(rollback(sandbox, unique))["changed"]


def test_only_some_components_go_back(sandbox, api, namespace, unique):
    moved = config_map("moved", data={"v": "moved"})
    succeeds(install(sandbox, platform(unique, namespace, step("a", "1", moved), step("b", "1"))))
    succeeds(install(sandbox, platform(unique, namespace, step("a", "2"), step("b", "2", moved), step("c", "2"))))
    fails(rollback(sandbox, unique, only="bb"), "'bb'", "Nothing was changed")
    succeeds(rollback(sandbox, unique, only="b"))
    assert versions(api, namespace) == {"a": "2", "b": "1", "c": "2", "moved": "moved"}
    succeeds(install(sandbox, platform(unique, namespace, step("a", "3", moved), step("b", "3")), only="b"))
    succeeds(rollback(sandbox, unique))
    assert versions(api, namespace) == {"a": "2", "b": "1", "c": "2", "moved": "moved"}


@pytest.mark.parametrize("fault", ["missing", "damaged", "unknown", "version", "immutable"])
def test_a_rollback_that_cannot_work_is_refused_before_any_write(proxy, api, namespace, unique, fault):
    kind = Widgets()
    crd, instance = kind.crd(), kind.instance("w")
    old = step("a", "1", crd, instance, secret("s", a="some-value"), deployment("d", replicas=0), wait=False)
    succeeds(install(proxy, platform(unique, namespace, old, step("b", "1"))))
    if fault == "version":
        [first] = crd["spec"]["versions"]
        crd["spec"]["versions"] = [{**first, "served": False, "storage": False}, {**first, "name": "v2"}]
        instance["apiVersion"] = f"{kind.group}/v2"
    succeeds(install(proxy, platform(unique, namespace, old, step("b", "2"))))
    [pack] = (it["metadata"]["name"] for it in packs_of(api, unique) if ".r1-" in it["metadata"]["name"])
    if fault == "missing":
        api.delete("v1", "Secret", pack, "kube-system")
    if fault == "damaged":
        api.patch("v1", "Secret", pack, "kube-system", {"data": {"pack": "AAAA"}})
    if fault == "immutable":
        api.patch("v1", "ConfigMap", "b", namespace, {"immutable": True})
    words = {"unknown": "no revision 7", "version": "API version that is gone", "immutable": "cannot be changed"}
    since = len(proxy.requests)
    result = fails(rollback(proxy, unique, 7 if fault == "unknown" else 1), words.get(fault, f"is {fault}"))
    assert not result["changed"] and not any(it.is_write for it in proxy.requests[since:])


def test_a_failed_install_takes_back_what_it_changed(sandbox, api, namespace, unique):
    def definition(version, *more):
        parts = [step("a", version), step("steady", "1"), step("b", version, *more), step("c", version)]
        return platform(unique, namespace, *parts, *[step("new", "2")] * (version == "2"), on_failure="rollback")

    broken = config_map("broken", data={"not a key": "x"})
    assert "rollback" not in fails(install(sandbox, definition("1", broken)), "no good revision to go back to")
    succeeds(install(sandbox, definition("1")))
    result = fails(install(sandbox, definition("2", broken, config_map("added"))), "Rolled back to revision 2: a, b")
    assert result["msg"].startswith("component b: ConfigMap") and result["summary"]["rollback"] == "succeeded"
    assert versions(api, namespace) == dict.fromkeys(("a", "steady", "b", "c"), "1")
    [status] = run_task(sandbox, "platform_info", name=unique)["platforms"]
    assert status["ready"] and not status["locked_by"]
    assert [it["result"] for it in status["revisions"]] == ["failed", "succeeded", "failed", "succeeded"]
    assert not succeeds(install(sandbox, definition("1")))["changed"]


def test_both_failures_are_reported(proxy, gated):
    result = fails(install(proxy, gated(3, on_failure="rollback")), "The rollback to revision 2 failed too")
    assert result["msg"].startswith("component db") and result["rollback"]["result"] == "failed"


def test_a_failed_task_file_is_rolled_back_too(sandbox, api, namespace, unique, tmp_path):
    (tmp_path / "check.yml").write_text("- {name: Smoke test, fail: {}, when: version == '2'}")
    for version in "12":
        parts = step("a", version, after_ready=str(tmp_path / "check.yml")), step("b", version)
        definition = platform(unique, namespace, *parts, on_failure="rollback")
        run = run_playbook(sandbox, "install", {"install_platform": definition, "version": version})
    assert run.rc and "'Smoke test' failed" in run.output and "Rolled back to revision 1: a" in run.output
    assert versions(api, namespace) == {"a": "1", "b": "1"}


def test_a_chart_goes_back_without_its_files_and_runs_its_rollback_hooks(
    proxy, api, namespace, unique, tmp_path, programs
):
    def chart(version):
        hooks = [
            hook(config_map(it, data={"v": version}), it) for it in ("pre-rollback", "post-rollback", "pre-delete")
        ]
        own = config_map("own", data={"v": version, "upgrade": "{{ .Release.IsUpgrade }}x"})
        write_chart(tmp_path / "chart", {"all.yaml": [own, *hooks]}, version=f"{version}.0.0")
        return platform(unique, namespace, {"name": "app", "helm": {"chart": "chart"}})

    for version in "12":
        succeeds(install(proxy, chart(version), tmp_path))
    since = len(proxy.requests)
    succeeds(rollback(proxy, unique))
    assert [it for it in names(proxy, since) if "." not in it and it != "secrets"] == [
        "pre-rollback",
        "own",
        "post-rollback",
    ]
    assert versions(api, namespace) == dict.fromkeys(("own", "pre-rollback", "post-rollback"), "1")
    assert [it["app"] for (it,) in revisions(proxy, unique, "charts")] == ["app-1.0.0", "app-2.0.0", "app-1.0.0"]
    assert not succeeds(rollback(proxy, unique))["changed"]
    assert not succeeds(install(proxy, chart("1"), tmp_path))["changed"]
    succeeds(teardown(proxy, unique))
    assert versions(api, namespace) == {}


def test_the_first_upgrade_after_the_first_release_can_be_rolled_back(
    sandbox, api, namespace, unique, first_release, tmp_path
):
    def definition(version):
        web = [deployment("web", replicas=0, image=f"web:{version}"), service("web"), config_map(f"only-{version}")]
        return platform(unique, namespace, step("a", version, secret("s", a=f"value-{version}")), step("b", "1", *web))

    install_with(first_release, sandbox, definition("1"), tmp_path)
    api.patch("v1", "ConfigMap", "b", namespace, {"data": {"theirs": "stays"}})
    assert not succeeds(install(sandbox, definition("1")))["changed"] and revisions(sandbox, unique) == []
    before = state_of(api, namespace)
    succeeds(install(sandbox, definition("2")))
    assert revisions(sandbox, unique, "action") == [("snapshot",), ("install",)]
    succeeds(rollback(sandbox, unique))
    assert state_of(api, namespace) == before
    assert not succeeds(install(sandbox, definition("1")))["changed"]


def state_of(api, namespace):
    kinds = [("v1", "ConfigMap"), ("v1", "Secret"), ("apps/v1", "Deployment")]
    found = (obj for kind in kinds for obj in api.list(*kind, namespace, "slipway.dev/platform"))
    return {
        (it["kind"], it["metadata"]["name"]): (it.get("data"), it.get("spec"), it["metadata"]["labels"]) for it in found
    }


def test_a_rerun_that_finishes_a_failed_task_stores_its_own_objects(sandbox, api, namespace, unique, tmp_path):
    (tmp_path / "tasks.yml").touch()

    def run(version, **end):
        login = step("db", version, secret("login", a=f"password-{version}"), after_ready="tasks.yml")
        definition = platform(unique, namespace, login, step("web", f"password-{version}"))
        paused = succeeds(install(sandbox, definition, tmp_path, resume={}))
        return install(sandbox, definition, tmp_path, resume={"token": paused["token"], **end})

    succeeds(run("1"))
    succeeds(run("2"))
    assert not any("password-" in content_of(it) for it in packs_of(api, unique) if it["kind"] == "ConfigMap")
    edited = platform(unique, namespace, step("db", "3", after_ready="tasks.yml"))
    for end in ({"failed": "a task"}, {}):
        paused = succeeds(install(sandbox, edited, tmp_path, resume={}, prune=False))
        install(sandbox, edited, tmp_path, resume={"token": paused["token"], **end}, prune=False)
    assert revisions(sandbox, unique, "number", "result")[2:] == [(3, "succeeded")]
    succeeds(rollback(sandbox, unique, 3))
    assert versions(api, namespace)["db"] == "3"


def test_what_a_failed_run_adopted_or_did_not_prune_stays(sandbox, api, namespace, unique):
    def run(*components, **options):
        return install(sandbox, platform(unique, namespace, *components, on_failure="rollback"), **options)

    theirs = [api.create(config_map(name, namespace, {"v": "theirs"})) for name in ("one", "other")]
    broken = config_map("broken", data={"not a key": "x"})
    succeeds(run(step("a", "1", config_map("dropped"))))
    succeeds(run(step("a", "2"), prune=False))
    fails(run(step("a", "3"), component("last", broken), prune=False), "Rolled back")
    assert live(api, config_map("dropped"), namespace)
    parts = step("a", "3", config_map("one"), adopt=True), component("new", config_map("other"), adopt=True)
    notes = str(fails(run(*parts, component("last", broken)), "Rolled back")["rollback"]["notes"])
    assert all(is_there(api, it) for it in theirs) and "/one stays" in notes and "component new stays" in notes


def test_a_renamed_component_goes_back_under_its_old_name(proxy, api, namespace, unique, widgets, gated, tmp_path):
    (tmp_path / "backup.yml").touch()
    renamed = gated(3)
    renamed["components"][0] |= {"name": "database", "before_delete": "backup.yml"}
    with WidgetController(api, widgets):
        succeeds(install(proxy, renamed, tmp_path))
    api.patch(widgets.api_version, widgets.kind, "db", namespace, {"status": {"conditions": []}}, "status")
    fails(rollback(proxy, unique, only="database"), "objects of database belong to db")
    fails(rollback(proxy, unique))
    assert size_of(api, widgets, namespace, "db") == 2
    with WidgetController(api, widgets):
        succeeds(rollback(proxy, unique))
        lifted = succeeds(install(proxy, gated(2)))
    assert (lifted["changes"], lifted["notes"]) == ([], ["component db: `before_delete` becomes false"])


@pytest.mark.parametrize("check", [True, False])
def test_a_platform_that_is_not_installed_is_refused_with_the_nearest_name(proxy, namespace, unique, check):
    succeeds(install(proxy, platform(unique, namespace, step("db", "1"))))
    since = len(proxy.requests)
    fails(rollback(proxy, f"{unique}x", check=check), "there is nothing to roll back", f"did you mean '{unique}'")
    assert not any(request.is_write and "review" not in request.path for request in proxy.requests[since:])
