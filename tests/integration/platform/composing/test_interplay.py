"""How outputs, generated values and patches bear on prunes, plans, pauses and one another."""

import json

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.rounds import call_until_rendered

from tests.support import platforms
from tests.support.charts import hook, write_chart
from tests.support.objects import claim, config_map, deployment, namespace_object, secret, service, volume
from tests.support.platforms import (
    component,
    content_of,
    fails,
    install_file,
    kept,
    packs_of,
    platform,
    rollback,
    succeeds,
    teardown,
)

ADDRESS = {"host": {"kind": "Service", "name": "db", "path": "spec.clusterIP"}}
WORD = {"word": {"kind": "ConfigMap", "name": "db", "path": "data.word"}}
PASSWORD = "{{ slipway_generated.password }}"


def using(expression, name="app", **keys):
    return component(name, config_map(name, data={"value": expression}), **keys)


def database(word="one", outputs=WORD):
    return component("db", config_map("db", data={"word": word, "other": "two"}), outputs=outputs)


def changed_in(result):
    return sorted(it["name"] for it in result["plan"]["changes"])


@pytest.fixture
def run(sandbox, tmp_path, unique, namespace):
    def run(*components, files=None, cluster=sandbox, keys=None, **options):
        definition = platform(unique, namespace, *components, **(keys or {}))
        return install_file(cluster, tmp_path, definition, files, **options)

    return run


@pytest.fixture
def value(api, namespace):
    return lambda name="app": api.get("v1", "ConfigMap", name, namespace)["data"]["value"]


@pytest.mark.parametrize("uses", ["text", PASSWORD])
def test_an_object_that_moves_to_a_disabled_component_stays(run, api, namespace, uses):
    keys, data, login = {"generated": {"password": {}}}, config_map("data"), secret("login", password=uses)
    succeeds(run(component("a", config_map("a"), data), component("b", login, enabled=False), keys=keys))
    succeeds(run(component("a", config_map("a")), component("b", login, data, enabled=False), keys=keys))
    assert api.get("v1", "ConfigMap", "data", namespace)


def test_a_retained_volume_of_the_platforms_own_namespace_keeps_the_values(run, sandbox, api, unique):
    home = component("home", namespace_object(f"{unique}-data"), wait=False)
    succeeds(run(home, using(PASSWORD), keys={"generated": {"password": {}}}))
    api.create(volume(unique, claimRef={"namespace": f"{unique}-data", "name": "gone"}))
    succeeds(teardown(sandbox, unique))
    assert api.get("v1", "Secret", f"slipway.{unique}.generated", "kube-system")


def test_a_teardown_plan_says_whether_the_values_go(run, sandbox, unique):
    succeeds(run(using(PASSWORD), component("data", claim("data"), wait=False), keys={"generated": {"password": {}}}))
    planned = succeeds(teardown(sandbox, unique, discard="*", check=True))
    done = succeeds(teardown(sandbox, unique, discard="*", approved_plan=planned["plan"]))
    assert kept(planned) == kept(done)


def test_a_component_variable_reaches_a_template_lookup(run, value):
    keys = {"vars": {"size": "small", "conf": "{{ lookup('template', 'conf.j2') }}"}}
    succeeds(run(using("{{ conf }}", vars={"size": "large"}), keys=keys, files={"conf.j2": "size={{ size }}"}))
    assert value() == "size=large"


def test_an_includes_variable_reaches_a_lookup_of_the_platform(run, value, tmp_path):
    keys = {"vars": {"user": "a", "pw": f"{{{{ lookup('file', '{tmp_path}/' ~ user) }}}}"}}
    files = {"a": "of-a", "b": "of-b", "in.yml": {"components": [using("{{ user }} {{ pw }}")]}}
    succeeds(run({"include": "in.yml", "vars": {"user": "b"}}, keys=keys, files=files))
    assert value() == "b of-b"


@pytest.mark.parametrize("fact", ["token", "random_token"])
def test_a_fact_of_a_task_file_reaches_a_variable(run, value, fact):
    components = component("a", config_map("a"), after_ready="tasks.yml"), using("{{ it }}")
    given = {"keys": {"vars": {"it": f"{{{{ {fact} | default('unset') }}}}"}}, "files": {"tasks.yml": []}}
    paused = succeeds(run(*components, resume={}, **given))
    succeeds(run(*components, resume={"token": paused["token"]}, variables={fact: "from-the-task"}, **given))
    assert value() == "from-the-task"


def test_a_chart_that_refuses_the_old_output_gets_the_new_one(run, value, tmp_path, programs):
    chart = write_chart(tmp_path / "chart", {"all.yaml": [config_map("app", data={"value": "{{ .Values.it }}"})]})
    (chart / "values.schema.json").write_text(json.dumps({"properties": {"it": {"enum": ["right"]}}}))
    app = component("app", helm={"chart": "chart", "values": {"it": "{{ slipway_outputs.word }}"}})
    fails(run(database("wrong"), app))
    succeeds(run(database("right"), app))
    assert value() == "right"


def test_two_outputs_may_name_two_objects(run):
    db = database(outputs=WORD | {"other": {**WORD["word"], "path": "data.other"}})
    users = (component(it, config_map(f"for-{{{{ slipway_outputs.{it} }}}}")) for it in ("word", "other"))
    succeeds(run(db, *users))


HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\n"


@pytest.mark.parametrize(
    ("word", "template"),
    [
        ("one", "{% if slipway_outputs.word == 'one' %}{% set it = 'a' %}{% endif %}" + HEAD + "data: {a: {{ it }} }"),
        (HEAD, "{{ slipway_outputs.word }}"),
    ],
    ids=["a branch", "a whole manifest"],
)
def test_a_template_that_fails_only_with_the_placeholder_is_installed(run, word, template):
    succeeds(run(database(word)))
    succeeds(run(database(word), component("app", manifests=["app.yaml.j2"]), files={"app.yaml.j2": template}))


def test_a_values_file_may_be_one_output(run, tmp_path, programs):
    write_chart(tmp_path / "chart", {"all.yaml": [config_map("app", data={"value": "{{ .Values.word }}"})]})
    db = database(outputs={"all": {**WORD["word"], "path": "data"}})
    app = component("app", helm={"chart": "chart", "values_files": ["values.yaml.j2"]})
    succeeds(run(db, app, files={"values.yaml.j2": "{{ slipway_outputs.all | to_json }}"}))


def test_a_plan_follows_an_output_that_is_a_map(run):
    outputs, app = {"all": {**WORD["word"], "path": "data"}}, using("{{ slipway_outputs.all.word }}")
    succeeds(run(database("one", outputs), app))
    planned = succeeds(run(database("two", outputs), app, check=True))
    assert planned["notes"] == ["component app: its objects are known after db is ready"]


def test_a_plan_follows_an_output_of_another_components_object(run):
    rest = component("middle", config_map("middle"), outputs=WORD), using("{{ slipway_outputs.word }}")
    succeeds(run(database("one", {}), *rest))
    assert changed_in(succeeds(run(database("two", {}), *rest, check=True))) == ["app", "db"]


def test_a_plan_does_not_take_a_branch_on_a_placeholder_for_known(run, value):
    db = component("db", service("db"), outputs=ADDRESS)
    app = using("{{ 'IPv4' if '.' in slipway_outputs.host else 'IPv6' }}")
    planned = succeeds(run(db, app, check=True, diff=True))
    result = run(db, app, approved_plan=planned["plan"])
    assert ("value: IPv6" in planned["diff"][-1]["after"], result["failed"]) == (False, False), result["msg"]
    assert value() == "IPv4"


def test_a_plan_does_not_prune_for_a_placeholder(run, api, namespace):
    db = component("db", service("db"), outputs=ADDRESS)
    template = "{% if '.' in slipway_outputs.host %}" + json.dumps(config_map("data")) + "{% endif %}"
    app, files = using("x", manifests=["app.yaml.j2"]), {"app.yaml.j2": template}
    succeeds(run(db, app, files=files))
    api.delete("v1", "Service", "db", namespace)
    assert "data" not in changed_in(succeeds(run(db, app, files=files, check=True)))


def test_a_sensitive_output_that_is_no_longer_used_stays_masked(run, api, namespace):
    api.create(secret("made", namespace, it="an-operator-made-this"))
    token = {"token": {"kind": "Secret", "name": "made", "path": "data.it", "sensitive": True}}
    succeeds(run(database(outputs=token), using("{{ slipway_outputs.token }}")))
    assert "an-operator-made-this" not in json.dumps(run(database(outputs=token), using("x"), check=True, diff=True))


def test_a_generated_value_stays_masked_once_its_entry_has_gone(run, value):
    succeeds(run(using(PASSWORD), keys={"generated": {"password": {}}}))
    assert value() not in json.dumps(run(using("x"), check=True, diff=True))


def test_a_generated_value_is_masked_in_a_teardown(run, value, sandbox, unique):
    succeeds(run(using(PASSWORD), keys={"generated": {"password": {}}}))
    password = value()
    assert password not in json.dumps([teardown(sandbox, unique, check=it, diff=True) for it in (True, False)])


def test_a_sensitive_output_is_masked_in_a_snapshot(run, api, unique, namespace):
    api.create(secret("made", namespace, it="an-operator-made-this"))
    token = {"token": {"kind": "Secret", "name": "made", "path": "data.it", "sensitive": True}}
    succeeds(run(database(outputs=token), using("{{ slipway_outputs.token }}"), keys={"history": 0}))
    succeeds(run(database("two", outputs=token), using("x")))
    public = [content_of(it) for it in packs_of(api, unique) if it["kind"] == "ConfigMap"]
    assert "an-operator-made-this" not in json.dumps(public)


def test_a_limited_account_may_take_a_namespace_from_an_output(run, api, namespace, proxy):
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    app = component("app", config_map("app", "{{ slipway_outputs.word }}"))
    account = api.service_account_kubeconfig(rules, namespace)
    succeeds(run(database(namespace), app, kubeconfig=account, record_namespace=namespace))


def test_a_patch_for_an_upgrade_hook_does_not_block_the_first_install(run, tmp_path, programs):
    migration = "{{ if .Release.IsUpgrade }}\n" + json.dumps(hook(config_map("migrate"), "pre-upgrade")) + "\n{{ end }}"
    write_chart(tmp_path / "chart", {"all.yaml": [config_map("app")], "hook.yaml": migration})
    patches = [{"target": {"name": "migrate"}, "patch": {"data": {"a": "b"}}}]
    succeeds(run(component("app", helm={"chart": "chart"}, patches=patches)))


@pytest.mark.parametrize("text", ["yes 1:30 = 0o14 1_000 1e3 2020-01-01 0x1F ~ <<", "a\u2028 b", "😀"])
def test_a_patch_leaves_other_values_as_they_are(run, api, namespace, programs, text):
    data = {f"k{number}": it for number, it in enumerate([text, *text.split(" ")])}
    patches = [{"target": {"name": "app"}, "patch": {"data": {"a": "b"}}}]
    succeeds(run(component("app", config_map("app", data=data), patches=patches)))
    assert api.get("v1", "ConfigMap", "app", namespace)["data"] == {**data, "a": "b"}


@pytest.mark.parametrize("text", ["a\x85b", "a\x7fb"])
def test_a_value_that_kustomize_would_damage_is_refused(run, programs, text):
    patches = [{"target": {"name": "app"}, "patch": {"data": {"a": "b"}}}]
    fails(run(using(text, patches=patches)), "holds a control character")


def test_a_mirror_leaves_istios_auto(run, api, namespace):
    gateway = component("app", deployment("app", replicas=0, image="auto"))
    succeeds(run(gateway, keys={"image_mirrors": {"docker.io": "mirror.example.com/hub"}}))
    assert (
        api.get("apps/v1", "Deployment", "app", namespace)["spec"]["template"]["spec"]["containers"][0]["image"]
        == "auto"
    )


def test_an_extra_component_waits_for_all_of_an_include(run):
    stuck = component("slow", deployment("slow"), needs=[], timeout=1)
    files = {"in.yml": {"components": [stuck, component("quick", config_map("quick"), needs=[])]}}
    result = fails(run({"include": "in.yml"}, files=files, extra_components=[using("x")]))
    assert {it["name"]: it["verdict"] for it in result["components"]}["app"] == "not_started"


def test_an_unquoted_output_can_be_planned(run):
    files = {"app.yaml.j2": HEAD.replace("ConfigMap", "Secret") + "stringData:\n  host: {{ slipway_outputs.host }}\n"}
    components = component("db", service("db"), outputs=ADDRESS), component("app", manifests=["app.yaml.j2"])
    assert changed_in(succeeds(run(*components, files=files, check=True))) == ["app", "db"]


def test_a_run_with_only_restarts_nothing(run):
    login = {**secret("login"), "data": {"it": "YWJjZGVm\nZ2hpamts\n"}}
    login.pop("stringData")
    app = component(
        "app", deployment("app", replicas=0, envFrom=[{"secretRef": {"name": "login"}}]), restart_on_change=True
    )
    succeeds(run(component("db", login), app))
    assert not succeeds(run(component("db", login), app, only="app"))["changed"]


@pytest.fixture
def remote(monkeypatch):
    """As on another host: the module returns for each rendering. Each function in the list is called between rounds."""
    real, between = platforms.run_task, []

    def run_task(sandbox, module, prepared=None, **options):
        def call(options, payload):
            for it in between:
                it()
            return real(
                sandbox, module, prepared={k: v for k, v in payload["prepared"].items() if k != "render"}, **options
            )

        return call_until_rendered(options, {"prepared": prepared}, call)

    monkeypatch.setattr(platforms, "run_task", run_task)
    return between


@pytest.mark.parametrize("uses", ["text", "{{ slipway_outputs.word }}"])
def test_a_renamed_component_with_before_delete_tasks_is_forgotten(run, uses):
    succeeds(run(database(outputs={}), using("text", before_delete="tasks.yml"), files={"tasks.yml": []}))
    db = component(
        "db", config_map("db"), config_map("new", data={"word": "a"}), outputs={"word": {**WORD["word"], "name": "new"}}
    )
    result = succeeds(run(db, {**using(uses), "name": "renamed"}, resume={}))
    assert not result["warnings"] and not result["kept"]


@pytest.mark.parametrize("where", ["here", "remote"])
def test_a_chart_with_random_values_settles(run, tmp_path, programs, request, sandbox, unique, where):
    if where == "remote":
        request.getfixturevalue("remote")
    reader = deployment("app", replicas=0, envFrom=[{"secretRef": {"name": "login"}}])
    login = secret("login", drawn="{{ randAlphaNum 16 }}", host="{{ .Values.host }}", password="{{ .Values.password }}")
    write_chart(tmp_path / "chart", {"all.yaml": [login, reader], "NOTES.txt": "use {{ .Values.password }}"})
    values = {"host": "{{ slipway_outputs.host }}", "password": PASSWORD}
    patches = [{"target": {"name": "login"}, "patch": {"stringData": {"a": "b"}}}]
    app = component("app", helm={"chart": "chart", "values": values}, restart_on_change=True, patches=patches)
    other = component(
        "other",
        {**reader, "metadata": {"name": "other"}},
        using("{{ slipway_outputs.host }}")["definitions"][0],
        restart_on_change=True,
    )
    given = (component("db", service("db"), outputs=ADDRESS), app, other), {"generated": {"password": {}}}
    plan = succeeds(run(*given[0], keys=given[1], check=True))["plan"]
    succeeds(run(*given[0], keys=given[1], approved_plan=plan))
    assert changed_in(succeeds(run(*given[0], keys=given[1], check=True))) == []
    assert not succeeds(run(*given[0], keys=given[1]))["changed"]


@pytest.mark.parametrize("where", ["here", "remote"])
def test_a_failure_after_a_late_rendering_is_rolled_back(run, value, request, api, namespace, where):
    if where == "remote":
        request.getfixturevalue("remote")
    keys, named = {"on_failure": "rollback"}, component("named", config_map("for-{{ slipway_outputs.word }}"))
    succeeds(run(database("one"), using("{{ slipway_outputs.word }}"), named, keys=keys))
    stuck = component("stuck", deployment("stuck"), timeout=1)
    fails(run(database("two"), using("{{ slipway_outputs.word }}"), named, stuck, keys=keys), "Rolled back")
    assert (value(), api.get("v1", "ConfigMap", "db", namespace)["data"]["word"]) == ("one", "one")
    assert [bool(api.get("v1", "ConfigMap", f"for-{it}", namespace)) for it in ("one", "two")] == [True, False]


@pytest.mark.parametrize("where", ["here", "remote"])
def test_many_late_components_side_by_side(run, value, request, sandbox, unique, api, namespace, where):
    if where == "remote":
        request.getfixturevalue("remote")
    name = "{{ slipway_outputs.word }}"
    users = [
        component(f"c{it}", config_map(f"c{it}-{name}"), config_map(f"c{it}", data={"value": name}), needs=["db"])
        for it in range(16)
    ]
    for word in ("one", "two", "three"):
        succeeds(run(database(word), *users))
        assert not succeeds(run(database(word), *users))["changed"]
    succeeds(rollback(sandbox, unique))
    found = [it["metadata"]["name"] for it in api.list("v1", "ConfigMap", namespace)]
    assert sum(it.endswith("-two") for it in found) == 16 and not any(it.endswith(("-one", "-three")) for it in found)


def test_an_output_that_keeps_changing_does_not_loop_on_another_host(run, remote, api, namespace):
    api.create(config_map("clock", namespace))
    rounds = []

    def tick():
        rounds.append(1)
        assert len(rounds) < 15
        api.patch("v1", "ConfigMap", "clock", namespace, {"data": {"key": str(len(rounds))}})

    remote.append(tick)
    unused = {"time": {"kind": "ConfigMap", "name": "clock", "path": "data.key"}}
    succeeds(run(database(outputs=WORD | unused), using("{{ slipway_outputs.word }}")))


def test_a_late_chart_takes_over_an_object_of_another(run, api, namespace, tmp_path, programs):
    write_chart(tmp_path / "a", {"all.yaml": [config_map("a"), config_map("data")]})
    a = component("a", helm={"chart": "a"})
    succeeds(run(a))
    uid = api.get("v1", "ConfigMap", "data", namespace)["metadata"]["uid"]
    write_chart(tmp_path / "a", {"all.yaml": [config_map("a")]})
    b = component("b", config_map("data", data={"a": "{{ slipway_outputs.all.word }}"}))
    succeeds(run(a, database(outputs={"all": {**WORD["word"], "path": "data"}}), b))
    assert api.get("v1", "ConfigMap", "data", namespace)["metadata"]["uid"] == uid


def test_a_generated_value_in_an_output_is_kept_from_being_printed(run, value):
    outputs = {"url": {"kind": "ConfigMap", "name": "app", "path": "data.value"}}
    result = succeeds(run(using(PASSWORD, outputs=outputs), keys={"generated": {"password": {}}}))
    assert result.pop("outputs") == {"url": value()} and result["holds_secrets"]
    assert value() not in json.dumps(result)
