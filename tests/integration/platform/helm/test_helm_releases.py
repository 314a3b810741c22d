"""A chart is a release that Helm itself accepts, and either of the two can go on from the other."""

import base64
import json
import random

import pytest

from tests.support.charts import Helm, hook, write_chart
from tests.support.objects import claim, config_map, deployment, live, manifest, secret
from tests.support.platforms import component, fails, install, platform, rollback, succeeds, teardown
from tests.support.releases import install_with

pytestmark = pytest.mark.usefixtures("programs")

SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {{ toJson .Values.data }}
"""
EXTRA = "{{ if .Values.extra }}" + json.dumps(config_map("extra")) + "{{ end }}"
NUMBER = config_map("number", data={"revision": "r{{ .Release.Revision }}"})


@pytest.fixture
def helm(sandbox, namespace):
    return Helm(sandbox, namespace)


@pytest.fixture
def chart(tmp_path):
    hooks = [hook(config_map("before"), "pre-install,pre-upgrade"), hook(config_map("probe"), "test")]
    return write_chart(
        tmp_path / "chart", {"a.yaml": SETTINGS, "b.yaml": EXTRA, "c.yaml": [deployment("web", replicas=0), *hooks]}
    )


@pytest.fixture
def define(namespace, unique, chart):
    def definition(value="1", helm=None, protect=False, **keys):
        source = {"chart": str(chart), "values": {"data": {"v": value}}, **(helm or {})}
        return platform(unique, namespace, component("app", helm=source, **keys), protect=protect)

    return definition


def data_of(api, namespace, name="settings"):
    return live(api, config_map(name), namespace)["data"]


def releases(api, namespace):
    return api.list("v1", "Secret", namespace, "owner=helm")


def test_helm_reads_and_removes_our_release(each_helm, sandbox, api, namespace, unique, helm, chart, define):
    notes = 'The password is {{ "first-password" }}.\nVisit us.'
    write_chart(chart, {"d.yaml": [NUMBER, claim("data"), secret("s", a="first-password")], "NOTES.txt": notes})
    runs = [succeeds(install(sandbox, define(value, wait=False))) for value in "1122"]
    assert [(it["changed"], "notes: Visit us." in str(it["history"])) for it in runs] == [
        (True, True),
        (False, False),
    ] * 2
    assert "first-password" not in str(runs) and runs[0]["warnings"] == []
    assert helm.statuses() == ["superseded", "deployed"] and data_of(api, namespace, "number") == {"revision": "r2"}
    assert json.loads(helm("get values", "--output=json")) == {"data": {"v": "2"}}
    assert "name: settings" in helm("get manifest") and "Succeeded" in helm("test")
    assert not succeeds(install(sandbox, define("2", wait=False)))["changed"]

    succeeds(rollback(sandbox, unique))
    assert helm.statuses()[1:] == ["superseded", "deployed"] and "Rollback to 1" in helm("history")
    assert json.loads(helm("get values", "--output=json")) == {"data": {"v": "1"}}
    assert not succeeds(rollback(sandbox, unique))["changed"]
    assert not succeeds(install(sandbox, define("1", wait=False)))["changed"]
    helm("uninstall")
    assert live(api, config_map("settings"), namespace) is None and live(api, claim("data"), namespace)
    succeeds(install(sandbox, define("1", wait=False)))
    assert helm.statuses() == ["deployed"]


def test_an_install_goes_on_from_what_helm_did(each_helm, sandbox, api, namespace, unique, helm, chart, define):
    succeeds(install(sandbox, define()))
    helm("upgrade", chart, "--set-string", "data.v=hotfix,data.added=x", "--set", "extra=true")
    plan = succeeds(install(sandbox, define(), check=True))["plan"]
    changes = {it["name"]: it for it in plan["changes"]}
    assert (changes["settings"]["cause"], changes["settings"]["changed_by"][:7]) == ("drift", "helm at")
    assert changes["extra"]["action"] == "delete" and "helm has made revision 2" in changes[""]["note"]
    succeeds(install(sandbox, define(), approved_plan=plan))
    assert data_of(api, namespace) == {"v": "1"} and live(api, config_map("extra"), namespace) is None
    assert helm.statuses() == ["superseded", "superseded", "deployed"]
    assert not succeeds(install(sandbox, define()))["changed"]
    helm("rollback", 2)
    assert data_of(api, namespace)["v"] == "hotfix"
    succeeds(install(sandbox, define()))
    succeeds(teardown(sandbox, unique))
    assert releases(api, namespace) == [] and live(api, config_map("extra"), namespace) is None


def test_a_release_comes_and_goes_without_a_restart(each_helm, sandbox, api, namespace, unique, helm, chart, define):
    web = deployment("drawn", replicas=0)
    web["spec"]["template"]["metadata"]["annotations"] = {"token": "{{ randAlpha 9 }}", "n": "r{{ .Release.Revision }}"}
    write_chart(chart, {"d.yaml": [web]})
    helm("install", chart, "--set-string", "data.v=1")
    template = live(api, web, namespace)["spec"]["template"]
    succeeds(install(sandbox, define(adopt=True)))
    assert not succeeds(install(sandbox, define()))["changed"]
    assert live(api, web, namespace)["spec"]["template"] == template and helm.statuses() == ["superseded", "deployed"]
    succeeds(install(sandbox, define(keep=True)))
    succeeds(teardown(sandbox, unique))
    for value in "23":
        helm("upgrade", chart, "--set-string", f"data.v={value}")
    assert data_of(api, namespace) == {"v": "3"}
    fails(install(sandbox, define()), "`adopt: true`")


def test_a_failure_is_a_failed_revision_which_the_next_try_takes_over(sandbox, api, namespace, helm, define):
    late = {"wait_for": [{"kind": "ConfigMap", "name": "late"}], "timeout": 2}
    succeeds(install(sandbox, define()))
    for _attempt in range(2):
        fails(install(sandbox, define("2", **late)))
        assert helm.statuses() == ["deployed", "failed"]
    api.create(config_map("late", namespace))
    succeeds(install(sandbox, define("2", **late)))
    assert helm.statuses() == ["superseded", "deployed"]


def test_a_value_that_changes_no_object_is_stored_without_hooks(sandbox, helm, define):
    succeeds(install(sandbox, define()))
    result = succeeds(install(sandbox, define(helm={"values": {"data": {"v": "1"}, "unused": 1}})))
    assert result["changes"] == ["app: store the Helm release app"] and "unused" in helm("get values")


@pytest.mark.parametrize("keys", [{"protect": True}, {"handover": True}, {"helm": {"store_release": False}}], ids=str)
def test_no_release_is_left_where_helm_would_go_around_a_guard(sandbox, api, namespace, unique, define, keys):
    succeeds(install(sandbox, define(**keys)))
    assert releases(api, namespace) == [] and "Helm" not in str(live(api, config_map("settings"), namespace))
    succeeds(teardown(sandbox, unique, confirm=unique))
    succeeds(install(sandbox, define()))
    succeeds(install(sandbox, define(**keys)))
    assert releases(api, namespace) == [] and not succeeds(install(sandbox, define(**keys)))["changed"]
    succeeds(teardown(sandbox, unique, confirm=unique))
    assert api.list("v1", "Secret", namespace) == []


def test_an_approved_run_stores_the_release_that_its_plan_asked_for(sandbox, api, namespace, define):
    succeeds(install(sandbox, define(handover=True)))
    asking = define(handover=True, helm={"store_release": True})
    plan = succeeds(install(sandbox, asking, check=True))["plan"]
    succeeds(install(sandbox, asking, approved_plan=plan))
    assert len(releases(api, namespace)) == 1


def test_a_chart_of_the_first_release_gets_its_release_at_its_next_change(
    sandbox, api, namespace, helm, chart, define, first_release, tmp_path
):
    write_chart(chart, {"d.yaml": [NUMBER]})
    for value in "12":
        install_with(first_release, sandbox, define(value), tmp_path)
    assert not succeeds(install(sandbox, define("2")))["changed"] and releases(api, namespace) == []
    succeeds(install(sandbox, define("3")))
    assert helm.statuses() == ["deployed"] and not succeeds(install(sandbox, define("3")))["changed"]


def test_somebody_elses_release_of_that_name_is_left_alone(sandbox, api, namespace, unique, helm, define, tmp_path):
    succeeds(install(sandbox, define(helm={"store_release": False})))
    helm("install", write_chart(tmp_path / "other", {"a.yaml": [config_map("theirs")]}))
    assert "there is another release of that name" in succeeds(install(sandbox, define("2")))["warnings"][0]
    succeeds(teardown(sandbox, unique))
    assert helm.statuses() == ["deployed"] and live(api, config_map("theirs"), namespace)


def test_an_account_that_may_not_write_secrets_installs_and_is_told_what_is_not_stored(sandbox, api, namespace, define):
    kinds = ["configmaps", "deployments", "leases", "namespaces", "persistentvolumeclaims"]
    rights = {"apiGroups": ["*"], "resources": kinds, "verbs": ["*"]}
    account = api.service_account_kubeconfig([rights])
    runs = [succeeds(install(sandbox, define(value), kubeconfig=account)) for value in "112"]
    for words in ("Helm will not list it", "revision was not stored"):
        assert [sum(words in warning for warning in run["warnings"]) for run in runs] == [1, 0, 1]


def test_a_release_that_is_too_large_installs_with_a_warning(sandbox, api, namespace, chart, define):
    succeeds(install(sandbox, define()))
    noise = base64.b64encode(random.Random(0).randbytes(500_000)).decode()
    write_chart(chart, {"large.yaml": [manifest("v1", "ConfigMap", "large", binaryData={"b": noise})]})
    [warning] = succeeds(install(sandbox, define("2")))["warnings"]
    assert "Helm will not list it: it takes" in warning and releases(api, namespace) == []
    assert data_of(api, namespace) == {"v": "2"} and not succeeds(install(sandbox, define("2")))["changed"]


@pytest.mark.parametrize("stores", [True, False])
def test_hashes_and_checksums_stay_until_the_input_changes(sandbox, api, namespace, unique, chart, define, stores):
    keys = secret("keys", ca="{{ randAlpha 20 }}", login="{{ htpasswd `user` .Values.data.v }}")
    web = deployment("drawn", replicas=0)
    web["spec"]["template"]["metadata"]["annotations"] = {
        "checksum": "{{ include `app/templates/keys.yaml` . | sha256sum }}"
    }
    write_chart(chart, {"keys.yaml": [keys], "d.yaml": [web]})

    def after(value):
        result = succeeds(install(sandbox, define(value, helm={"store_release": stores})))
        return result, live(api, keys, namespace)["data"], live(api, web, namespace)["spec"]["template"]

    _first, *drawn = after("1")
    api.patch("v1", "ConfigMap", "settings", namespace, {"data": {"v": "drifted"}})
    for is_changed in (True, False):
        result, *now = after("1")
        assert (result["changed"], now) == (is_changed, drawn)
    result, data, template = after("2")
    assert data["ca"] == drawn[0]["ca"] and data["login"] != drawn[0]["login"] and template != drawn[1]
    assert "draws new random values" in result["notes"][0]
    succeeds(rollback(sandbox, unique))
    result, *now = after("1")
    assert not result["changed"] and now == drawn


@pytest.mark.parametrize("stores", [True, False])
def test_a_change_that_was_cut_short_still_reaches_the_checksum(proxy, api, namespace, chart, define, stores):
    web = deployment("drawn", replicas=0)
    web["spec"]["template"]["metadata"]["annotations"] = {"checksum": "{{ .Values.data.v }}-{{ randAlpha 9 }}"}
    write_chart(chart, {"d.yaml": [web]})
    succeeds(install(proxy, define("1", helm={"store_release": stores})))
    proxy.respond(lambda it: it.is_write and it.path.endswith("deployments/drawn"), 400)
    fails(install(proxy, second := define("2", helm={"store_release": stores})))
    assert [succeeds(install(proxy, second))["changed"] for _run in range(2)] == [True, False]
    assert live(api, web, namespace)["spec"]["template"]["metadata"]["annotations"]["checksum"].startswith("2-")


def test_protection_hides_the_release_and_draws_nothing_anew(sandbox, api, namespace, unique, helm, chart, define):
    drawn = secret("drawn", key="{{ randAlpha 20 }}", at="{{ now }}")
    write_chart(chart, {"d.yaml": [drawn]})
    succeeds(install(sandbox, define()))
    data, stated = live(api, drawn, namespace)["data"], {"store_release": True}
    for definition in (define(protect=True), define(protect=True), define(protect=True, helm=stated)):
        succeeds(install(sandbox, definition))
        assert live(api, drawn, namespace)["data"] == data
    succeeds(install(sandbox, define("2", protect=True, helm=stated)))
    succeeds(rollback(sandbox, unique))
    assert helm.statuses() == ["superseded", "superseded", "deployed"]


def test_the_release_has_the_live_value_of_an_ignored_field(sandbox, api, namespace, helm, chart, define):
    write_chart(chart, {"d.yaml": [drawn := secret("drawn", key="{{ randAlpha 20 }}")]})
    for value in "12":
        succeeds(install(sandbox, define(value, ignore_fields=[{"kind": "Secret", "paths": "data.key"}])))
    assert base64.b64decode(live(api, drawn, namespace)["data"]["key"]).decode() in helm("get manifest")


def test_an_account_that_may_not_read_secrets_plans_a_chart(sandbox, api, helm, define):
    kinds = ["configmaps", "deployments", "namespaces", "persistentvolumeclaims"]
    reader = api.service_account_kubeconfig([{"apiGroups": ["*"], "resources": kinds, "verbs": ["get", "list"]}])
    for value in "12":
        plan = succeeds(install(sandbox, define(value), check=True, kubeconfig=reader))["plan"]
        succeeds(install(sandbox, define(value), approved_plan=plan))
    assert helm.statuses() == ["superseded", "deployed"]


def test_a_release_that_flux_has_taken_over_is_not_pruned(sandbox, api, namespace, unique, helm, define):
    succeeds(install(sandbox, define()))
    api.patch(
        "v1", "ConfigMap", "settings", namespace, {"metadata": {"labels": {"helm.toolkit.fluxcd.io/name": "app"}}}
    )
    succeeds(install(sandbox, platform(unique, namespace, component("other", config_map("other")))))
    assert helm.statuses() == ["deployed"]
