"""A chart that is renamed, moved, handed on or given new values. Its hooks must run exactly when they are due."""

import base64

import pytest

from tests.support.charts import hook, write_chart
from tests.support.objects import config_map, deployment, live, secret
from tests.support.platforms import component, fails, install, platform, record_of, succeeds, teardown

pytestmark = pytest.mark.usefixtures("programs")

SETTINGS = config_map("settings-{{ .Release.Name }}")
HOOKS = [hook(config_map("hello"), "pre-install"), hook(config_map("goodbye"), "pre-delete")]


def chart(name, release="r", values=None, **keys):
    return component(name, helm={"chart": "chart", "release": release, "values": values or {}}, **keys)


def hooks_of(result):
    """As "event object"."""
    return [f"{line.split()[3]} {line.split()[-1]}" for line in succeeds(result)["changes"] if " hook " in line]


@pytest.fixture
def run(sandbox, namespace, unique, tmp_path):
    write_chart(tmp_path / "chart", {"a.yaml": [SETTINGS, *HOOKS]})
    base = component("base", config_map("base"))
    return lambda *components: install(sandbox, platform(unique, namespace, base, *components), tmp_path)


@pytest.mark.parametrize("enabled", [True, False])
def test_renaming_the_component_changes_nothing(run, sandbox, api, namespace, unique, enabled):
    succeeds(run(chart("old")))
    assert succeeds(run(chart("new", enabled=enabled)))["changes"] == []
    assert [it["name"] for it in record_of(api, unique)["components"]] == ["base", "new"]
    assert hooks_of(teardown(sandbox, unique)) == [f"pre-delete {namespace}/goodbye"]


def test_another_namespace_is_another_release(run, api, namespace):
    other = api.create_namespace()
    succeeds(run(chart("app")))
    moved = run(chart("app", namespace=other))
    assert hooks_of(moved) == [f"pre-install {other}/hello", f"pre-delete {namespace}/goodbye"]
    assert [it["metadata"]["name"] for it in api.list("v1", "ConfigMap", namespace, "slipway.dev/platform")] == ["base"]
    assert not succeeds(run(chart("app", namespace=other)))["changed"]


@pytest.mark.parametrize("heir", ["app", "other", "Argo CD"])
def test_no_uninstaller_runs_on_what_lives_on(run, sandbox, api, namespace, unique, heir):
    succeeds(run(chart("app")))
    if heir == "Argo CD":
        tracked = {"metadata": {"labels": {"argocd.argoproj.io/instance": "app"}}}
        api.patch("v1", "ConfigMap", "settings-r", namespace, tracked)
    result = run() if heir == "Argo CD" else run(component(heir, config_map("settings-r")))
    assert hooks_of(result) == [] and "delete hooks" in str(result["warnings"] + result["history"])
    assert live(api, config_map("settings-r"), namespace) and hooks_of(teardown(sandbox, unique)) == []


def test_two_releases_may_share_a_hooks_name(run, sandbox, api, namespace, unique):
    succeeds(run(chart("one", "a"), chart("two", "b")))
    assert hooks_of(teardown(sandbox, unique)) == [f"pre-delete {namespace}/goodbye"] * 2
    assert api.list("v1", "ConfigMap", namespace, "slipway.dev/platform") == [] and record_of(api, unique) is None


def test_a_chart_that_never_became_ready_has_its_delete_hooks(run, sandbox, namespace, unique, tmp_path):
    write_chart(tmp_path / "chart", {"b.yaml": [deployment("web")]})
    fails(run(chart("app", timeout=2)), "Deployment")
    assert hooks_of(teardown(sandbox, unique, timeout=60)) == [f"pre-delete {namespace}/goodbye"]


def test_a_new_value_in_a_hooks_secret_is_a_change_but_a_random_one_is_not(run, api, namespace, tmp_path):
    values = secret("db", password="{{ .Values.password }}", salt="{{ randAlpha 20 }}")
    write_chart(tmp_path / "chart", {"b.yaml": [hook(values, "pre-install,pre-upgrade")]})
    runs = [succeeds(run(chart("app", values={"password": word}))) for word in ("first", "first", "second")]
    assert [result["changed"] for result in runs] == [True, False, True]
    assert base64.b64decode(live(api, values, namespace)["data"]["password"]) == b"second"


def test_a_former_release_is_not_pruned_without_its_backup_or_against_keep(run, api, namespace, tmp_path):
    (tmp_path / "backup.yml").touch()
    succeeds(run(chart("db", "one", before_delete="backup.yml")))
    renamed = chart("db", "two", before_delete="backup.yml", keep=True)
    fails(run(renamed), "component db.former has before_delete tasks")
    succeeds(run(renamed, component("db.former", state="absent", before_delete="")))
    assert live(api, config_map("settings-one"), namespace) and live(api, config_map("settings-two"), namespace)
