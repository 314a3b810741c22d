"""The plan as a value, and a run that is held to it."""

import json
import time

import pytest

from tests.support.charts import hook, write_chart
from tests.support.objects import claim, config_map, deployment, job, live, secret, service
from tests.support.platforms import component, fails, install, platform, succeeds, teardown, writes
from tests.support.tasks import run_task

READER = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
KINDS = ["configmaps", "services", "deployments", "jobs", "namespaces", "persistentvolumeclaims"]
READER_WITHOUT_SECRETS = [{**READER[0], "resources": KINDS}]


@pytest.fixture
def shop(namespace, unique):
    def definition(version="1", password="first-password", **keys):
        settings = config_map("settings", data={"version": version, "mode": "a"})
        web = [deployment("web", replicas=0, image=f"web:{version}"), service("web"), config_map(f"only-in-{version}")]
        base = component("base", settings, secret("login", password=password), config_map("steady"))
        migrate = component("migrate", job("migrate", script=f"echo {version}", suspend=True), replace=True, wait=False)
        return platform(unique, namespace, base, migrate, component("web", *web, wait=False, **keys))

    return definition


def plan_of(cluster, definition, folder=None, **options):
    return succeeds(install(cluster, definition, folder, check=True, **options))["plan"]


def by_name(plan, *keys):
    return {f"{it['kind']} {it['name']}": tuple(it[key] for key in keys) for it in plan["changes"]}


def edit(api, namespace, name, **data):
    api.patch("v1", "ConfigMap", name, namespace, {"data": data})


def test_each_change_says_why_and_what_it_risks(sandbox, api, namespace, shop):
    succeeds(install(sandbox, shop()))
    edit(api, namespace, "settings", mode="edited")
    edit(api, namespace, "steady", key="edited")
    api.patch("v1", "Secret", "login", namespace, {"stringData": {"password": "edited"}})
    api.delete("v1", "Service", "web", namespace)
    plan = plan_of(sandbox, shop("2"))
    assert plan["format"] == 2 and by_name(plan, "action", "cause", "restarts", "irreversible") == {
        "ConfigMap settings": ("update", "both", False, ""),
        "ConfigMap steady": ("update", "drift", False, ""),
        "Secret login": ("update", "drift", False, ""),
        "Job migrate": ("replace", "definition", False, "a Job runs"),
        "Service web": ("create", "drift", False, ""),
        "Deployment web": ("update", "definition", True, ""),
        "ConfigMap only-in-2": ("create", "definition", False, ""),
        "ConfigMap only-in-1": ("delete", "definition", False, ""),
    }
    assert by_name(plan, "changed_by")["ConfigMap steady"][0].startswith("test at 20")
    assert "first-password" not in json.dumps(plan)


def test_status_shows_drift_without_the_files(sandbox, api, namespace, unique, shop):
    def drift():
        [found] = run_task(sandbox, "platform_info", name=unique)["platforms"]
        return {
            one["object"].replace(f"{namespace}/", ""): one["changed_by"][:7]
            for it in found["components"]
            for one in it["drift"]
        }

    succeeds(install(sandbox, shop(ignore_fields=[{"kind": "ConfigMap", "paths": "data.key"}])))
    edit(api, namespace, "only-in-1", key="ignored")
    edit(api, namespace, "settings", theirs="no drift")
    assert drift() == {}
    edit(api, namespace, "steady", key="edited")
    api.patch("v1", "Secret", "login", namespace, {"stringData": {"password": "edited"}})
    api.patch("apps/v1", "Deployment", "web", namespace, {"spec": {"replicas": 1}})
    api.delete("v1", "Service", "web", namespace)
    edited = dict.fromkeys(("ConfigMap steady", "Secret login", "Deployment web"), "test at")
    assert drift() == {**edited, "Service web": "unknown"}


def test_an_approved_plan_runs_whatever_others_do_beside_it(sandbox, api, namespace, unique, shop):
    succeeds(install(sandbox, shop(), approved_plan=plan_of(sandbox, shop())))
    plan = plan_of(sandbox, new := shop("2", "second-password"))
    edit(api, namespace, "settings", theirs="added")
    api.patch("apps/v1", "Deployment", "web", namespace, {"status": {"replicas": 3}}, "status")
    assert succeeds(install(sandbox, new, approved_plan=plan))["changed"]
    assert not succeeds(install(sandbox, new, approved_plan=json.dumps(plan)))["changed"]
    plan = succeeds(teardown(sandbox, unique, check=True))["plan"]
    assert succeeds(teardown(sandbox, unique, approved_plan=plan))["summary"]["counts"]["deleted"] == 7
    assert api.list("v1", "Secret", "kube-system", f"slipway.dev/record-part={unique}") == []


def recreate(api, namespace, name):
    old = api.get("v1", "ConfigMap", name, namespace)
    api.delete("v1", "ConfigMap", name, namespace)
    api.create({**old, "metadata": {**old["metadata"], "resourceVersion": "", "uid": ""}})


MOVES = {
    "a planned field is edited": (lambda api, ns: edit(api, ns, "settings", version="3"), "by test at", "data.version"),
    "another of our fields is edited": (lambda api, ns: edit(api, ns, "settings", mode="b"), "data.mode"),
    "an unplanned object drifts": (lambda api, ns: edit(api, ns, "steady", key="b"), "does not list it", "test at"),
    "an object is deleted": (lambda api, ns: api.delete("apps/v1", "Deployment", "web", ns), "deleted since the plan"),
    "an object is re-created": (lambda api, ns: recreate(api, ns, "settings"), "another UID"),
    "what is pruned is re-created": (lambda api, ns: recreate(api, ns, "only-in-1"), "another UID"),
    "a new name is taken": (lambda api, ns: api.create(config_map("only-in-2", ns)), "somebody has created it"),
}


@pytest.mark.parametrize("move", MOVES)
def test_a_cluster_that_has_moved_is_refused_before_the_first_write(proxy, api, namespace, shop, move):
    succeeds(install(proxy, shop()))
    plan, (meddle, *words) = plan_of(proxy, shop("2")), MOVES[move]
    meddle(api, namespace)
    since = len(proxy.requests)
    fails(install(proxy, shop("2"), approved_plan=plan), "nothing was changed", *words)
    assert writes(proxy, since) == []


@pytest.mark.parametrize(
    ("other", "options", "words"),
    [
        ({"version": "3"}, {}, "its manifest is not the one that was planned"),
        ({"password": "third-password"}, {}, "Secret"),
        ({"discard": "*"}, {}, "of component web"),
        ({}, {"force_conflicts": True}, "`install_force_conflicts`"),
    ],
)
def test_another_definition_is_refused(proxy, shop, other, options, words):
    succeeds(install(proxy, shop()))
    planned = {"version": "2", "password": "second-password"}
    plan, since = plan_of(proxy, shop(**planned)), len(proxy.requests)
    assert plan["unbound"] == []
    fails(install(proxy, shop(**planned | other), approved_plan=plan, **options), words)
    assert writes(proxy, since) == []


def test_each_component_is_checked_again_as_it_starts(proxy, api, namespace, shop):
    succeeds(install(proxy, shop()))
    plan = plan_of(proxy, shop("2"))

    def meddle(line):
        if "migrate: applied" in line:
            api.patch("apps/v1", "Deployment", "web", namespace, {"spec": {"replicas": 2}})

    fails(install(proxy, shop("2"), approved_plan=plan, show=meddle), "component web", "spec.replicas")
    assert live(api, config_map("only-in-2"), namespace) is None


@pytest.mark.parametrize("first_changes", [True, False])
def test_an_object_that_appears_before_its_component_starts_stops_all_of_that(
    sandbox, api, namespace, unique, first_changes
):
    def definition(version, *added):
        first = component("first", config_map("first", data={"version": version if first_changes else "1"}))
        return platform(unique, namespace, first, component("second", config_map("kept"), *added))

    def meddle(line):
        if "first: ready" in line:
            api.create(service("late", namespace))
            time.sleep(0 if first_changes else 1.1)  # as if it had taken a while to be ready

    succeeds(install(sandbox, definition("1")))
    new = definition("2", config_map("early"), service("late"))
    fails(install(sandbox, new, approved_plan=plan_of(sandbox, new), show=meddle), "somebody has created it")
    assert live(api, config_map("early"), namespace) is None


@pytest.mark.parametrize("failing", ["jobs/migrate", "deployments/web"])
@pytest.mark.parametrize("is_saved", [True, False])
def test_a_run_that_was_cut_short_finishes_under_the_same_plan(proxy, api, namespace, unique, shop, failing, is_saved):
    succeeds(install(proxy, shop()))
    plan, record = (
        plan_of(proxy, new := shop("2", "second-password")),
        ("v1", "ConfigMap", f"slipway.{unique}", "kube-system"),
    )
    saved, deleted = [], failing.startswith("jobs")
    proxy.before(lambda it: it.method == "PATCH" and it.is_write, lambda it: saved.append(api.get(*record)["data"]))
    proxy.respond(
        lambda it: (
            it.method == "PATCH"
            and it.path.endswith(failing)
            and not (deleted and live(api, job("migrate"), namespace))
        ),
        400,
        times=9,
    )
    fails(install(proxy, new, approved_plan=plan))
    proxy.clear()
    if not is_saved:  # as after a kill
        api.patch(*record, {"data": saved[0]})
    succeeds(install(proxy, new, approved_plan=plan))
    assert plan_of(proxy, new)["changes"] == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda plan: {**plan, "format": 3}, "upgrade the collection"),
        (lambda plan: {**plan, "changes": plan["changes"][1:]}, "damaged, or was edited"),
        (lambda plan: {**plan, "approval": {**plan["approval"], "writes": "AAAA"}}, "damaged, or was edited"),
        (lambda plan: json.dumps(plan)[:-9], "is damaged"),
        (lambda plan: {"format_version": "1.2"}, "is not a plan"),
        (lambda plan: {}, "is not a plan"),
        (lambda plan: "nowhere.json", "does not exist"),
    ],
)
def test_a_damaged_or_newer_plan_is_refused(proxy, shop, change, words):
    plan = plan_of(proxy, shop())
    fails(install(proxy, shop(), approved_plan=change(plan)), words, "Nothing was changed")
    assert not any(it.is_write for it in proxy.requests)


def test_a_foreign_plan_is_refused(sandbox, fresh_sandbox, unique, shop):
    plan = plan_of(sandbox, shop())
    fails(install(fresh_sandbox, shop(), approved_plan=plan), "another cluster")
    fails(install(sandbox, {**shop(), "name": "other"}, approved_plan=plan), f"install of platform {unique}")
    fails(teardown(sandbox, unique, approved_plan=plan), "this is the teardown")


def test_a_teardown_takes_no_data_that_its_plan_did_not_list(sandbox, api, unique):
    succeeds(install(sandbox, platform(unique, unique, component("c", config_map("c"), create_namespace=True))))
    plan = succeeds(teardown(sandbox, unique, discard="*", check=True))["plan"]
    assert by_name(plan, "irreversible")[f"Namespace {unique}"] == ("what it holds is deleted",)
    api.create(claim("new", unique))
    fails(teardown(sandbox, unique, discard="*", approved_plan=plan), f"delete PersistentVolumeClaim {unique}/new")
    assert live(api, config_map("c"), unique)


@pytest.mark.parametrize("rights", [READER, READER_WITHOUT_SECRETS], ids=["with Secrets", "without"])
def test_a_read_only_account_plans_what_the_install_does(sandbox, api, namespace, unique, shop, rights):
    reader = api.service_account_kubeconfig(rights)
    succeeds(install(sandbox, shop(), approved_plan=plan_of(sandbox, shop(), kubeconfig=reader)))
    assert plan_of(sandbox, shop(), kubeconfig=reader)["changes"] == []
    edit(api, namespace, "steady", key="edited")
    new = shop("2", "second-password")
    plan, full = plan_of(sandbox, new, kubeconfig=reader), plan_of(sandbox, new)
    expected = by_name(full, "action", "cause", "restarts")
    if rights is READER_WITHOUT_SECRETS:
        del expected["Secret login"]
        assert any(
            "may not read" in it["reason"] and f"Secret {namespace}/login" in it["subjects"] for it in plan["unbound"]
        )
    assert by_name(plan, "action", "cause", "restarts") == expected
    assert all("not validated by the server" in it["note"] for it in plan["changes"] if it["action"] != "delete")
    succeeds(install(sandbox, new, approved_plan=plan))
    plan = succeeds(teardown(sandbox, unique, check=True, kubeconfig=reader))["plan"]
    succeeds(teardown(sandbox, unique, approved_plan=plan))


def test_without_a_key_a_secrets_keys_are_bound_but_not_its_values(sandbox, namespace, unique):
    def definition(**data):
        return platform(
            unique, namespace, component("c", secret("s", **data), config_map("c", data={"copy": data["a"]}))
        )

    plan = plan_of(sandbox, definition(a="first-password"))
    assert plan["approval"] == plan_of(sandbox, definition(a="other-password"))["approval"]
    assert [it["count"] for it in plan["unbound"]] == [2]
    fails(install(sandbox, definition(a="first-password", b="more"), approved_plan=plan), "its manifest is not")
    succeeds(install(sandbox, definition(a="other-password"), approved_plan=plan))


def test_a_charts_hooks_are_approved_and_its_random_values_are_marked(sandbox, namespace, unique, tmp_path, programs):
    def chart(version, *more):
        drawn = config_map("drawn", data={"token": "{{ randAlphaNum 20 }}", "version": version})
        hooks = [
            hook(config_map("before"), "pre-install,pre-upgrade"),
            hook(config_map("farewell"), "pre-delete"),
            *more,
        ]
        write_chart(tmp_path / "chart", {"all.yaml": [drawn, *hooks]})
        return platform(unique, namespace, {"name": "app", "helm": {"chart": "chart"}})

    for version in "12":
        plan = plan_of(sandbox, chart(version), tmp_path)
        assert (f"ConfigMap {namespace}/drawn: data.token" in str(plan["unbound"])) == (version == "1")
        assert by_name(plan, "action", "irreversible")["ConfigMap before"] == ("run", "a hook runs")
        fails(install(sandbox, chart("3"), tmp_path, approved_plan=plan), "its manifest is not")
        extra = hook(config_map("extra"), "post-install,post-upgrade")
        assert not fails(install(sandbox, chart(version, extra), tmp_path, approved_plan=plan), "extra")["changed"]
        succeeds(install(sandbox, chart(version), tmp_path, approved_plan=plan))
    succeeds(teardown(sandbox, unique, approved_plan=teardown(sandbox, unique, check=True)["plan"]))


def test_an_approval_holds_across_pauses_for_tasks(sandbox, api, namespace, unique, tmp_path):
    (tmp_path / "tasks.yml").touch()

    def definition(value):
        parts = (
            component("a", config_map("a"), after_ready="tasks.yml"),
            component("b", config_map("b", data={"v": value})),
        )
        return platform(unique, namespace, *parts)

    plan = plan_of(sandbox, definition("1"), tmp_path)
    assert plan["unbound"][0]["subjects"] == ["after_ready of a"]
    paused = succeeds(install(sandbox, definition("1"), tmp_path, approved_plan=plan, resume={}))
    resumed = install(sandbox, definition("2"), tmp_path, approved_plan=plan, resume={"token": paused["token"]})
    assert fails(resumed, "its manifest is not") and live(api, config_map("b"), namespace) is None
