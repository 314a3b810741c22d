"""Charts on which Helm's behaviour is not what one would guess. tests/differential/ looks for more of them."""

import base64
import json
import subprocess

import pytest
import yaml

from tests.support.charts import Helm, hook, release_in, write_chart
from tests.support.forward_proxy import forward_proxy
from tests.support.objects import config_map, job, live, manifest, pod_spec
from tests.support.platforms import component, fails, install, platform, succeeds
from tests.support.widgets import Widgets
from tools.sandbox import Authority

pytestmark = pytest.mark.usefixtures("programs")

MAIN = config_map("main", data={"fresh": "{{ .Release.IsInstall }}.", "size": "{{ .Values.size }}."})
FIRST_HOOKS = [hook(config_map("seed"), "pre-install"), hook(config_map("migrate"), "pre-upgrade")]


@pytest.fixture
def chart(tmp_path):
    return write_chart(tmp_path / "chart", {"main.yaml": [MAIN]})


@pytest.fixture
def helm(sandbox, namespace):
    return Helm(sandbox, namespace)


@pytest.fixture
def define(namespace, unique, chart):
    def definition(values=None, files=(), **keys):
        source = {"chart": str(chart), "values": values or {}, **({"values_files": files} if files else {})}
        return platform(unique, namespace, component("app", helm=source, **keys))

    return definition


def names_in(api, namespace):
    return {it["metadata"]["name"] for it in api.list("v1", "ConfigMap", namespace)} - {"kube-root-ca.crt"}


def write_subchart(folder, name, templates=None, crds=()):
    write_chart(folder, templates or {}, crds)
    (folder / "Chart.yaml").write_text(f"{{apiVersion: v2, name: {name}, version: 1.0.0}}")


def labelled(crd, edition):
    return {**crd, "metadata": {**crd["metadata"], "labels": {"edition": edition}}}


def test_a_templated_crd_waits_for_the_pre_upgrade_hook(sandbox, api, namespace, chart, define):
    crd = Widgets(conditions=False).crd()
    write_chart(chart, {"crd.yaml": [labelled(crd, "one")], "check.yaml": [hook(job("may-upgrade"), "pre-upgrade")]})
    succeeds(install(sandbox, define()))
    write_chart(chart, {"crd.yaml": [labelled(crd, "two")]})
    fails(install(sandbox, define(timeout=8)), "pre-upgrade hook")  # no Pod runs here
    assert live(api, job("may-upgrade"), namespace) and live(api, crd)["metadata"]["labels"]["edition"] == "one"


def test_a_hook_may_use_a_kind_that_a_templated_crd_brings(sandbox, api, namespace, chart, define):
    kind = Widgets(conditions=False)
    write_chart(chart, {"a.yaml": [kind.crd(), hook(kind.instance("early"), "pre-install")]})
    succeeds(install(sandbox, define()))
    assert live(api, kind.instance("early"), namespace)


@pytest.mark.parametrize("flags", [[], ["--keep-history"]])
def test_after_helm_uninstall_comes_an_install(sandbox, api, namespace, chart, helm, define, flags):
    only_new = '{{ if .Release.IsUpgrade }}{{ fail "it has no password to upgrade from" }}{{ end }}'
    kept = config_map("kept", annotations={"helm.sh/resource-policy": "keep"})
    write_chart(
        chart, {"hooks.yaml": [*FIRST_HOOKS, kept], "guard.yaml": "{{ if .Values.strict }}" + only_new + "{{ end }}"}
    )
    succeeds(install(sandbox, define({"size": 1})))
    succeeds(install(sandbox, define({"size": 2})))
    helm("uninstall", *flags)
    for name in ("seed", "migrate"):
        api.delete("v1", "ConfigMap", name, namespace)
    plan = succeeds(install(sandbox, define({"strict": True}), check=True))["plan"]
    succeeds(install(sandbox, define({"strict": True}), approved_plan=plan))
    assert names_in(api, namespace) == {"main", "kept", "seed"}
    assert live(api, MAIN, namespace)["data"]["fresh"] == "true."
    assert not succeeds(install(sandbox, define({"strict": True})))["changed"]


def test_the_loss_of_the_release_alone_runs_no_install_hook(sandbox, api, namespace, chart, define):
    write_chart(chart, {"hooks.yaml": [*FIRST_HOOKS, config_map("lost")]})
    succeeds(install(sandbox, define()))
    for kind, name in (("Secret", "sh.helm.release.v1.app.v1"), ("ConfigMap", "seed"), ("ConfigMap", "lost")):
        api.delete("v1", kind, name, namespace)
    succeeds(install(sandbox, define()))
    assert names_in(api, namespace) == {"main", "lost", "migrate"}


def test_hooks_of_equal_weight_run_by_name(sandbox, api, namespace, chart, define):
    pod = manifest("v1", "Pod", "b-migrate", spec={**pod_spec(), "restartPolicy": "Never"})
    write_chart(chart, {"hooks.yaml": [hook(pod, "pre-install"), hook(job("a-backup"), "pre-install")]})
    fails(install(sandbox, define(timeout=8)), "a-backup")  # no Pod runs here, so only the first hook is made
    assert live(api, job("a-backup"), namespace) and not live(api, pod, namespace)


def test_the_labels_of_a_release_survive(sandbox, api, namespace, chart, helm, define):
    helm("install", chart, "--labels=team=shop")
    for size in (2, 3):
        succeeds(install(sandbox, define({"size": size}, adopt=True)))
    [deployed] = api.list("v1", "Secret", namespace, "owner=helm,status=deployed,team=shop")
    assert deployed["metadata"]["labels"]["version"] == "3"


def test_a_chart_is_rendered_through_a_proxy_with_headers(sandbox, api, namespace, chart, define):
    def basic(login):
        return f"Basic {base64.b64encode(login.encode()).decode()}"

    seen = '{{ (lookup "v1" "Namespace" "" "default").metadata.name }}'
    write_chart(chart, {"seen.yaml": [config_map("seen", data={"name": seen})]})
    headers = {"proxy_basic_auth": "ann:pw/7731", "basic_auth": "gate:pw-2", "user_agent": "deployer"}
    with forward_proxy(sandbox.port, basic("ann:pw/7731")) as tunnel:
        succeeds(install(sandbox, define(), proxy=tunnel.url, proxy_headers=headers))
    sent = [{name.lower(): value for name, value in found.items()} for _target, found in tunnel.tunnels]
    assert {(it["authorization"], it["user-agent"]) for it in sent} == {(basic("gate:pw-2"), "deployer")}
    assert live(api, config_map("seen"), namespace)["data"] == {"name": "default"}


def test_helm_trusts_the_proxy_that_we_trust(sandbox, api, namespace, define, tmp_path, monkeypatch):
    authority = Authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.ca_file))
    with forward_proxy(sandbox.port, certificate=authority.issue("proxy", hosts=["127.0.0.1"])) as tunnel:
        succeeds(install(sandbox, define(), proxy=tunnel.url))
    assert live(api, MAIN, namespace)


def test_of_two_subcharts_with_one_crd_the_first_counts(each_helm, sandbox, api, chart, define):
    kind = Widgets(conditions=False)
    write_subchart(chart / "charts/one", "one", crds=[labelled(kind.crd(), "one")])
    write_subchart(chart / "charts/two", "two", crds=[labelled(kind.typed_crd(), "two")])
    [warning] = succeeds(install(sandbox, define()))["warnings"]
    assert "charts/two/crds/crds.yaml:1 have different" in warning
    assert live(api, kind.crd())["metadata"]["labels"]["edition"] == "one"
    assert not succeeds(install(sandbox, define()))["changed"]


def test_helm_says_which_files_of_crds_count_and_all_of_them_precede_the_hooks(sandbox, api, namespace, chart, define):
    write_chart(chart, {"check.yaml": [hook(job("check"), "pre-install")]})
    for path in ("crds/taken.YML", "crds/below/nested.json", "crds/notes.txt", "CRDs/capitals.yaml"):
        (chart / path).parent.mkdir(parents=True, exist_ok=True)
        (chart / path).write_text(json.dumps(config_map((chart / path).stem)))
    fails(install(sandbox, define(timeout=8)), "pre-install hook")
    assert names_in(api, namespace) == {"taken", "nested"}


def test_a_chart_that_lists_the_keys_of_a_map_is_unchanged(each_helm, sandbox, api, namespace, chart, helm, define):
    text = "{apiVersion: v1, kind: Secret, metadata: {name: users}, stringData: {all: '{{ keys .Values | join `,` }}'}}"
    write_chart(chart, {"users.yaml": text})
    users = [f"user{number}" for number in range(10, 50)]
    for listed in (users[1:], users):
        plan = succeeds(install(sandbox, define(dict.fromkeys(listed, "x")), check=True))["plan"]
        succeeds(install(sandbox, define(dict.fromkeys(listed, "x")), approved_plan=plan))
    assert not succeeds(install(sandbox, define(dict.fromkeys(users, "x"))))["changed"]
    assert base64.b64decode(api.get("v1", "Secret", "users", namespace)["data"]["all"]).decode() == ",".join(users)
    stored = release_in(api.get("v1", "Secret", "sh.helm.release.v1.app.v2", namespace))["chart"]["templates"]
    assert text.encode() in [base64.b64decode(it["data"]) for it in stored]


def test_another_helm_driver_is_refused_before_any_hook(sandbox, api, namespace, chart, helm, define, monkeypatch):
    write_chart(chart, {"hooks.yaml": FIRST_HOOKS})
    monkeypatch.setenv("HELM_DRIVER", "configmap")
    helm("install", chart)
    api.delete("v1", "ConfigMap", "seed", namespace)
    fails(install(sandbox, define(adopt=True)), "HELM_DRIVER is configmap")
    monkeypatch.setenv("HELM_DRIVER", "secret")
    succeeds(install(sandbox, define(adopt=True)))
    assert "seed" not in names_in(api, namespace)


@pytest.mark.parametrize("lacks_one", [False, True])
def test_a_subchart_is_known_by_its_description(each_helm, sandbox, api, namespace, chart, define, lacks_one):
    """`data` is missing, although the name of the folder `database-1` begins with it."""
    write_subchart(chart / "charts/database-1", "postgres", {"a.yaml": [config_map("postgres")]})
    write_subchart(chart.with_name("data"), "data", {"a.yaml": [config_map("data")]})
    needed = [{"name": "postgres"}, {"name": "data", "repository": "file://../data"}][: 1 + lacks_one]
    with (chart / "Chart.yaml").open("a") as description:
        description.write(yaml.safe_dump({"dependencies": [{**it, "version": "1.0.0"} for it in needed]}))
    succeeds(install(sandbox, define()))
    assert names_in(api, namespace) == {"main", *(it["name"] for it in needed)}


def test_values_reach_the_chart_exactly(each_helm, sandbox, api, namespace, chart, define, tmp_path):
    write_chart(chart, {"all.yaml": [config_map("all", data={"json": "{{ toJson .Values | b64enc }}"})]})
    (tmp_path / "a.yaml").write_text("a: 1\nb: {c: 1}\na: 2\n---\n---\nb: {d: 2}\n")
    (tmp_path / "b.json").write_text('{"e": 1, "e": 2}')
    odd = {"odd": "a\x85b \u2028 c\u2029\x7f\x9f\x00\ufeff\uffff \U0001f600", "<<": {"f": "null"}}
    succeeds(install(sandbox, define(odd, files=["a.yaml", "b.json"]), tmp_path))
    found = json.loads(base64.b64decode(live(api, config_map("all"), namespace)["data"]["json"]))
    assert found == {"a": 2, "b": {"c": 1, "d": 2}, "e": 2, **odd}


def test_the_plan_of_an_adoption_names_the_version_of_helm_if_objects_differ(each_helm, sandbox, chart, helm, define):
    version = subprocess.run(["helm", "version", "--template={{.Version}}"], capture_output=True, text=True).stdout
    write_chart(chart, {"main.yaml": [config_map("main", data={"size": "{{ .Values.size }}."})]})
    helm("install", chart, "--set=size=1")
    same, other = (succeeds(install(sandbox, define({"size": it}, adopt=True), check=True))["plan"] for it in (1, 2))
    assert f"rendered by helm {version}" in str(other["notes"]) and "rendered by" not in str(same["notes"])
