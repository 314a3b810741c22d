"""Plans and diffs show no secret, wherever it came from, and keep what a reviewer needs."""

import base64
import json

import pytest

from tests.support.charts import write_chart
from tests.support.objects import config_map, deployment, manifest, secret
from tests.support.platforms import component, fails, install, install_file, platform, succeeds, write_files

OLD, NEW = "Xk29fjw0qpl3", "Wm48dhs7ay1c"


def unwaited(name, namespace, *objects, **keys):
    return platform(name, namespace, component("app", *objects, wait=False), **keys)


@pytest.mark.parametrize("word", ["update", "definition", "Deployment", "postgres"])
def test_a_secret_that_is_an_ordinary_word_hides_nothing(sandbox, namespace, unique, word):
    def version(tag):
        return unwaited(unique, namespace, secret("login", word=word), deployment("db", image=f"postgres:{tag}"))

    succeeds(install(sandbox, version(16)))
    result = succeeds(install(sandbox, version(17), check=True, diff=True))
    [change] = result["plan"]["changes"]
    assert (change["action"], change["cause"], change["kind"]) == ("update", "definition", "Deployment")
    assert result["changes"] == [f"app: update Deployment {namespace}/db"]
    assert [it["image"] for it in result["plan"]["images"]] == ["postgres:17"]
    assert "postgres:16" in result["diff"][0]["before"] and "postgres:17" in result["diff"][0]["after"]


def test_a_password_that_nobody_declared_shows_on_neither_side(sandbox, namespace, unique):
    def version(password):
        web = deployment("web", env=[{"name": "DB_PASSWORD", "value": password}])
        return unwaited(unique, namespace, config_map("a", data={"login": f"app/{password}@db"}), web)

    results = [succeeds(install(sandbox, version(it), diff=True)) for it in (OLD, NEW)]
    assert json.dumps(results[1]["diff"]).count("******** (changed)") == 2
    assert OLD not in json.dumps(results) and NEW not in json.dumps(results)


LOOKUPS = {
    "by name": '(lookup "v1" "Secret" .Release.Namespace (printf "%s%s" "exter" "nal")).data.a | b64dec',
    "in a list": '(first (lookup "v1" "Secret" .Release.Namespace "").items).data.a | b64dec',
    "not decoded": '(lookup "v1" "Secret" .Release.Namespace "external").data.a',
}


@pytest.mark.parametrize("how", LOOKUPS)
def test_what_a_chart_takes_from_a_secret_is_masked(each_helm, sandbox, api, namespace, unique, tmp_path, how):
    def plan(template):
        write_chart(tmp_path / "chart", {"a.yaml": template})
        app = component("app", helm={"chart": "chart"})
        return install(sandbox, platform(unique, namespace, app), tmp_path, check=True, diff=True)

    api.create(secret("external", namespace, a=NEW))
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
    planned = succeeds(plan(f"{head}data: {{colour: green, taken: {{{{ {LOOKUPS[how]} }}}} }}"))
    assert "colour: green" in planned["diff"][0]["after"] and "taken: '********'" in planned["diff"][0]["after"]
    failed = fails(plan(f'{{{{ fail (printf "bad %s" ({LOOKUPS[how]})) }}}}'), "bad ********")
    assert "round_trippers" not in failed["msg"]
    assert not any(it in json.dumps([planned, failed]) for it in (NEW, base64.b64encode(NEW.encode()).decode()))


def test_helms_parser_quotes_no_value(each_helm, sandbox, namespace, unique, tmp_path):
    write_chart(tmp_path / "chart", {"a.yaml": "apiVersion: v1\nkind: Secret\nstringData:\n  a: {{ .Values.a }}\n"})
    app = component("app", helm={"chart": "chart", "values": {"a": f"*{NEW}"}})
    result = fails(install(sandbox, platform(unique, namespace, app), tmp_path), "templates/a.yaml", "unknown anchor")
    assert NEW not in json.dumps(result)


@pytest.mark.parametrize(
    ("kustomization", "cause"),
    [
        (f"secretGenerator: [{{name: s, literals: [a={NEW}, user]}}]", "not key=value"),
        (f"secretGenerator: [{{name: s, literals: [{NEW}]}}]", "not key=value"),
        ("secretGenerator: [{name: s, envs: [latin.env]}]", "[latin.env]: a line is not valid UTF-8"),
        ("resources: [alias.yaml]", "from 'alias.yaml'"),
        (f"patches: [{{patch: 'stringData: {{a: {NEW}}}'}}]", "unable to parse"),
        ("resourcs: []", 'unknown field "resourcs"'),
    ],
    ids=range(6),
)
def test_kustomize_quotes_no_value(programs, sandbox, namespace, unique, tmp_path, kustomization, cause):
    write_files(tmp_path, {"k/kustomization.yaml": kustomization, "k/alias.yaml": f"stringData:\n  a: *{NEW}\n"})
    (tmp_path / "k/latin.env").write_bytes(f"A={NEW}é\n".encode("latin-1"))
    result = fails(install(sandbox, platform(unique, namespace, {"name": "k", "kustomize": "k"}), tmp_path), cause)
    assert NEW not in result["msg"]


@pytest.mark.parametrize("start", ["!", "!!", "*", "!a!", "@", "!!int "])
def test_the_platform_files_parser_quotes_no_value(sandbox, tmp_path, start):
    result = fails(install_file(sandbox, tmp_path, f"name: a\nvars:\n  a: {start}{NEW}\n"), "platform.yml")
    assert NEW.lower() not in result["msg"].lower()


def test_a_name_cannot_steer_the_terminal(sandbox, namespace, unique):
    role = manifest("rbac.authorization.k8s.io/v1", "Role", "a\x1b[2Jb", rules=[])
    result = succeeds(install(sandbox, unwaited(unique, namespace, role), diff=True))
    assert result["diff"][0]["after_header"].endswith("a\\x1b[2Jb")
    assert "\\u001b" not in json.dumps([result[key] for key in ("diff", "changes", "history", "report")])


def test_a_secret_that_has_left_the_definition_stays_masked(sandbox, api, namespace, unique):
    """Nothing but the last revision knows that `blue` was a secret, and that the address was none."""

    def version(*objects, **data):
        return platform(unique, namespace, component("app", config_map("a", data=data), *objects))

    first = version(secret("s", word="blue", other=OLD), colour="blue", dropped=OLD, address="https://a.example/V1")
    succeeds(install(sandbox, first))
    [diff] = succeeds(install(sandbox, version(colour="red"), check=True, diff=True, prune=False))["diff"]
    assert "colour: '********'" in diff["before"] and "dropped: '********'" in diff["before"]
    assert "address: https://a.example/V1" in diff["before"]


def test_a_reader_without_secrets_masks_what_may_have_been_one(sandbox, api, namespace, unique):
    def version(**data):
        app = component("app", config_map("a", data={"level": "info", **data}))
        return platform(unique, namespace, app, record_namespace=namespace)

    sensitive = {"from": {"kind": "ConfigMap", "name": "a", "path": "data.motto", "sensitive": True}}
    first = version(motto=OLD, workers="3")
    first["components"][0]["outputs"] = sensitive
    succeeds(install(sandbox, first))
    kinds = {"apiGroups": ["", "coordination.k8s.io"], "resources": ["configmaps", "leases"]}
    reader = api.service_account_kubeconfig([{**kinds, "verbs": ["get", "list", "watch"]}], namespace)
    [diff] = succeeds(install(sandbox, version(), check=True, diff=True, kubeconfig=str(reader)))["diff"]
    assert "motto: '********'" in diff["before"] and "workers: '3'" in diff["before"]
