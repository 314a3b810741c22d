"""Real playbooks with secrets in every place that takes one. Nothing that they print or leave may hold any."""

import base64
import importlib.util
import json
import os
import signal
import sys
import textwrap
from urllib.parse import quote

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.support.ansible import run_playbook, start_playbook
from tests.support.argocd import install_crds, project, spec
from tests.support.charts import Site, write_chart
from tests.support.objects import config_map, deployment, live, manifest, secret, service
from tests.support.platforms import record_of
from tests.support.ssh import SshHost
from tests.support.waiting import eventually

VAULT = VaultLib([("default", VaultSecret(b"sesame"))])
# Quoting leaves these letters alone, so they betray any quoted spelling and any large part of a secret.
CORE = "Zq8Xk7Vw9"
PLACES = ("inline", "extra", "played", "included", "grouped", "hosted", "as_json", "own")
# From ansible-core 2.22, Ansible itself hides every vaulted value in what it prints, even a plain setting.
ANSIBLE_MASKS = importlib.util.find_spec("ansible.module_utils.secrets") is not None


def awkward(place, version=1):
    return f"{CORE}{place}{version}&'\"< é%/+\\{CORE}"


def traces(text):
    """A value's letters as they stand in plain text, in hex, and in base64 at each alignment."""
    encoded = (base64.b64encode(b"x" * shift + text.encode()).decode()[4:-4] for shift in range(3))
    return [text, text.encode().hex(), *(part for part in encoded if len(part) >= 8)]


def assert_hidden(text, *values):
    for trace in (trace for value in (CORE, *(CORE + place for place in PLACES), *values) for trace in traces(value)):
        place = text.find(trace)
        assert place < 0, text[max(place - 600, 0) : place + 200]


def left_in(folder):
    return "\n".join(path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file())


def vaulted(path, content, dump=yaml.safe_dump):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(VAULT.encrypt(dump(content)))


def task(name, module="platform", /, **options):
    return {"name": name, f"slipway.k8s.{module}": options, "ignore_errors": True}


@pytest.fixture
def play(sandbox, tmp_path):
    """Runs tasks at -vvv with --diff. Each way to vault a variable gives one, named as in PLACES."""
    (tmp_path / "password").write_text("sesame")
    (tmp_path / "tmp").mkdir()
    (tmp_path / "hosts").write_text("localhost ansible_connection=local\n")

    def run(tasks, version=1, hosts="localhost", inventory="hosts"):
        value = {place: awkward(place, version) for place in PLACES}
        locked = textwrap.indent(VAULT.encrypt(value["inline"]).decode(), "  ")
        (tmp_path / "inline.yml").write_text(f"inline: !vault |\n{locked}")
        vaulted(tmp_path / "extra.yml", {"extra": value["extra"], "env": "production", "replicas": 3, "on": True})
        vaulted(tmp_path / "extra.json", {"as_json": value["as_json"]}, json.dumps)
        vaulted(tmp_path / "played.yml", {"played": value["played"], "state": "ready"})
        vaulted(tmp_path / "included.yml", {"included": value["included"], "pin": 73519046 + version})
        vaulted(tmp_path / "group_vars" / "all.yml", {"grouped": value["grouped"]})
        vaulted(tmp_path / "host_vars" / f"{hosts}.yml", {"hosted": value["hosted"]})
        # In ansible-core 2.15.12, include_vars itself prints what it has decrypted.
        tasks = [{"ansible.builtin.include_vars": "included.yml", "no_log": True}, *tasks]
        content = [{"hosts": hosts, "gather_facts": False, "vars_files": ["played.yml"], "tasks": tasks}]
        (tmp_path / "play.yml").write_text(yaml.safe_dump(content))
        arguments = ["-vvv", "--diff", "--vault-password-file=password", "-i", inventory]
        arguments += ["-e@inline.yml", "-e@extra.yml", "-e@extra.json"]
        environment = {"TMPDIR": tmp_path / "tmp", "ANSIBLE_DISPLAY_TRACEBACK": "error", "API_TOKEN": f"{CORE}env"}
        done = run_playbook(sandbox, tmp_path / "play.yml", args=arguments, cwd=tmp_path, env=environment)
        assert done.rc == 0, done.output[-4000:]
        return done

    return run


def test_a_secret_shows_nowhere(play, sandbox, api, namespace, unique, tmp_path):
    def write(name, *components, version=1):
        own = {"own": awkward("own", version)}
        content = {"name": unique, "namespace": namespace, "timeout": 2, "vars": own, "components": list(components)}
        vaulted(tmp_path / f"{name}.yml", content)
        return task(name, definition_file=f"{name}.yml")

    filters = ("string", "urlencode", "to_json", "quote", "b64encode", "e")
    data = {f"{place}.{it}": f"?a={{{{ {place} | string | {it} }}}}" for place in PLACES for it in filters}
    data |= {"login": "{{ ('me:' ~ extra) | b64encode }}", "number": "n={{ pin }}", "env": "{{ env }}"}
    web = deployment("web", args=["{{ played }}"], env=[{"name": "A", "value": "{{ hosted }}"}])
    objects = [config_map("all", data=data), secret("s", a="{{ grouped }}"), web]
    app = {"name": "app", "wait": False, "definitions": objects}
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("chart", data={"a": "{{ .Values.a | b64enc }}"})]})
    write_chart(tmp_path / "broken", {"a.yaml": '{{ fail (printf "%q" .Values.a) }}'})
    chart = {"name": "chart", "helm": {"chart": "chart", "values": {"a": "{{ included }}"}}}
    runs = [play([write("first", app, chart)])]
    assert not runs[0].tasks["first"]["failed"], runs[0].output[-4000:]
    assert ANSIBLE_MASKS or "+  env: production" in runs[0].output
    assert live(api, config_map("all"), namespace)["data"]["own.string"] == f"?a={awkward('own')}"

    web["spec"]["template"]["spec"]["containers"][0] |= {
        "args": ["-v", "{{ played }}"],
        "env": [{"name": "B", "value": "{{ hosted }}"}],
    }
    with Site(sandbox) as site:
        failures = {
            "lookup": (
                {"definitions": [config_map("a", data={"a": "{{ lookup('file', inline | string) }}"})]},
                "lookup",
            ),
            "filter": ({"definitions": [config_map("a", data={"a": "{{ own | to_datetime }}"})]}, "time data"),
            "path": ({"manifests": ["{{ extra }}.yaml"]}, "does not exist"),
            "option": ({"timeout": "{{ played }}"}, "not a duration"),
            "download": ({"manifests": [site.url + "/{{ hosted | urlencode }}"]}, "cannot fetch"),
            "kustomize": (
                {"kustomize": site.url + "/a.yaml?token={{ inline | string | urlencode }}"},
                "kustomize failed",
            ),
            "render": ({"helm": {"chart": "broken", "values": {"a": "{{ included }}"}}}, "helm template failed"),
            "refusal": ({"definitions": [service("a", type="{{ as_json }}")]}, "Unsupported value"),
            "label": ({"definitions": [config_map("a", labels={"a": "x {{ grouped }}"})]}, '"********"'),
            "bug": ({"manifests": [{"url": "https://[{{ extra | urlencode }}]/"}]}, "unexpected ValueError"),
        }
        tasks = [write(name, {"name": "bad", **keys}, version=2) for name, (keys, _text) in failures.items()]
        field = {"path": "data.a", "equals": "{{ extra }}"}
        waiting = {"api_version": "v1", "kind": "ConfigMap", "name": "chart", "namespace": namespace, "timeout": 0}
        tasks += [task("wait", "wait_ready", **waiting, field=field), task("choice", state="{{ extra }}")]
        tasks += [task("status", "platform_info", name=unique)]
        runs += [play([write("rotate", app, chart, version=2), *tasks], version=2)]

    results = runs[1].tasks
    assert not results["rotate"]["failed"] and "+  own.urlencode: '******** (changed)'" in runs[1].output
    for name, (_keys, text) in {**failures, "wait": (0, "data.a"), "choice": (0, "state must be")}.items():
        assert results[name]["failed"] and text in results[name]["msg"], results[name]["msg"]
    shown = [json.dumps(record_of(api, unique)), left_in(tmp_path / "tmp"), *(run.output for run in runs)]
    assert_hidden("\n".join([*shown, json.dumps(results)]), sandbox.token, "73519047", "73519048")


def test_an_output_keeps_its_secret_and_nothing_prints_it(play, namespace, unique):
    source = {"kind": "ConfigMap", "name": "a"}
    app = {
        "name": "app",
        "definitions": [config_map("a", data={"word": "{{ extra }}", "env": "{{ env }}"})],
        "outputs": {name: {**source, "path": f"data.{name}"} for name in ("word", "env")},
    }
    install = task("install", definition={"name": unique, "namespace": namespace, "components": [app]})
    expected = ["it.outputs == {'word': extra, 'env': env}", "it.summary.outputs == {'word': '********', 'env': env}"]
    run = play([{**install, "register": "it"}, {"ansible.builtin.assert": {"that": expected}}])
    assert_hidden(run.output + json.dumps(run.results))
    assert "+  word: '********'" in run.output
    assert ANSIBLE_MASKS or "app: ready" in run.output  # although a vaulted variable is "ready"


def test_what_a_template_derives_shows_neither_when_it_comes_nor_when_it_goes(play, api, namespace, unique, tmp_path):
    def shop(name, **data):
        app = {"name": "app", "definitions": [config_map(name, data={"plain": "{{ env | upper }}", **data})]}
        return {"name": f"{unique}-{name}", "namespace": namespace, "components": [app]}

    derived = {"cut": "{{ extra[1:7] }}", "short": "{{ played[2:5] }}", "hosts": "{{ hostvars.localhost.hosted[3:8] }}"}
    (tmp_path / "with.yml").write_text(yaml.safe_dump(shop("file", **derived)))
    (tmp_path / "without.yml").write_text(yaml.safe_dump(shop("file")))
    tasks = [task("option", definition=shop("option", **derived))]
    run = play([*tasks, *(task(name, definition_file=f"{name}.yml") for name in ("with", "without"))])
    assert live(api, config_map("option"), namespace)["data"]["short"] == CORE[2:5]
    for key in derived:
        assert (run.output.count(f"+  {key}: '********'"), run.output.count(f"-  {key}: '********'")) == (2, 1)
    assert "+  plain: PRODUCTION" in run.output
    assert_hidden(run.output + json.dumps(run.results), CORE[1:7], CORE[3:8])


def test_the_record_holds_no_awaited_secret(play, api, namespace, unique):
    ready = [{"kind": "ConfigMap", "field": {"path": "data.word", "equals": "{{ extra }}"}}]
    app = {"name": "app", "definitions": [config_map("a", data={"word": "{{ extra }}"})], "ready": ready}
    run = play([task("install", definition={"name": unique, "namespace": namespace, "components": [app]})])
    assert not run.tasks["install"]["failed"]
    assert_hidden(run.output + json.dumps(record_of(api, unique)))


def test_an_application_shows_neither_the_old_value_nor_the_new(play, api, namespace):
    install_crds(api)
    api.create(project("default", namespace))
    helm = {"parameters": [{"name": "db", "value": "{{ extra }}"}], "values": "a: {{ inline | string | to_json }}"}
    wanted = spec()
    wanted["source"] = {**wanted["source"], "helm": helm}
    tasks = [task("write", "application", name="shop", namespace=namespace, spec=wanted)]
    runs = [play(tasks, version) for version in (1, 2)]
    assert runs[1].tasks["write"]["diff"]["after"]["spec"]["source"]["helm"]["values"] == "******** (changed)"
    assert_hidden("".join(run.output for run in runs))


def test_a_module_on_another_host_masks_too(play, sandbox, api, namespace, unique):
    data = {"a": "{{ extra | urlencode }}", "b": "{{ inline | string | b64encode }}"}
    good = {"name": "app", "definitions": [config_map("a", data=data)]}
    bad = {"name": "bad", "definitions": [service("a", type="{{ hosted }}")]}
    # The other host is not told this secret, since nothing that it is sent holds it.
    api.create(manifest("v1", "ConfigMap", "theirs", namespace, data={"a": quote(awkward("played"))}))
    waiting = {"api_version": "v1", "kind": "ConfigMap", "name": "theirs", "namespace": namespace, "timeout": 0}
    access = {"kubeconfig": f"{{{{ lookup('file', '{sandbox.kubeconfig}') | from_yaml }}}}"}
    tasks = [
        task("install", definition={"name": unique, "namespace": namespace, "components": [good, bad]}, **access),
        task("wait", "wait_ready", **waiting, field={"path": "data.a", "equals": "{{ grouped }}"}, **access),
        task("choice", state="{{ extra }}", **access),
    ]
    with SshHost() as host:
        run = play(tasks, hosts="remote", inventory=host.inventory)
    assert "Unsupported value" in run.tasks["install"]["msg"] and "data.a" in run.tasks["wait"]["msg"]
    assert "state must be" in run.tasks["choice"]["msg"] and live(api, config_map("a"), namespace)
    assert_hidden(run.output + json.dumps(run.results), sandbox.token)


@pytest.mark.parametrize(
    ("number", "as_module"), [(signal.SIGTERM, False), (signal.SIGINT, False), (signal.SIGKILL, True)]
)
def test_a_kill_during_a_render_leaves_no_credential(sandbox, namespace, unique, tmp_path, number, as_module):
    for folder in ("tmp", "bin"):
        (tmp_path / folder).mkdir()
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a")]})
    # This helm shows what it was given, and then stays until the test lets it go.
    (tmp_path / "bin" / "helm").write_text(
        f'#!/bin/sh\n[ "$1" = upgrade ] || exec {sandbox.bin_dir}/helm "$@"\n'
        f'cat "$KUBECONFIG" >{tmp_path}/given; touch {tmp_path}/started\n'
        f"while [ -e {tmp_path}/started ]; do sleep 0.1; done; exit 1\n"
    )
    (tmp_path / "bin" / "helm").chmod(0o755)
    (tmp_path / "bin" / "python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (tmp_path / "bin" / "python").chmod(0o755)
    app = {"name": "app", "helm": {"chart": str(tmp_path / "chart")}}
    tasks = [task("install", definition={"name": unique, "namespace": namespace, "components": [app]})]
    environment = {
        **dict.fromkeys(("TMPDIR", "ANSIBLE_REMOTE_TMP", "ANSIBLE_LOCAL_TEMP"), tmp_path / "tmp"),
        "PATH": f"{tmp_path / 'bin'}{os.pathsep}{sandbox.env()['PATH']}",
    }
    variables = {"ansible_python_interpreter": tmp_path / "bin" / "python"} if as_module else {}
    try:
        with start_playbook(sandbox, tasks, variables, env=environment) as process:
            eventually(lambda: (tmp_path / "started").exists() or process.poll() is not None, timeout=60)
            assert process.poll() is None, process.finish().output
            if number == signal.SIGKILL:
                process.kill()
            else:
                process.send_signal(number)
            left = [path for path in (tmp_path / "tmp").rglob("*") if path.is_file()]
    finally:
        (tmp_path / "started").unlink(missing_ok=True)
    assert "current-context" in (tmp_path / "given").read_text()
    # Ansible's own copies of our code hold no credentials.
    assert [path for path in left if path.suffix != ".zip" and "ansiballz_cache" not in path.parts] == [
        path for path in left if path.name.startswith("slipway-progress-")
    ]


@pytest.mark.parametrize("form", ["file", "inline"])
def test_what_lookups_and_named_variables_give_is_masked(play, sandbox, api, namespace, unique, tmp_path, form):
    (tmp_path / "licence").write_bytes(VAULT.encrypt(f"{CORE}licence\n"))
    vaulted(tmp_path / "settings.yml", {"motto": f"{CORE}motto", "level": "info"})
    (tmp_path / "stored").write_text(f"{CORE}stored\n")
    data = {
        "a": "{{ lookup('file', 'licence') }}",
        "b": "{{ (lookup('unvault', 'settings.yml') | from_yaml).motto }}",
        "c": "{{ lookup('password', playbook_dir ~ '/stored') }}",
        "d": "{{ lookup('env', 'API_TOKEN') }}",
        "e": "{{ db_password }}",
        "f": "{{ api_key }}",
        "level": "{{ (lookup('file', 'settings.yml') | from_yaml).level }}",
    }
    app = {"name": "app", "definitions": [config_map("a", data=data)]}
    definition = {"name": unique, "namespace": namespace, "components": [app]}
    (tmp_path / "platform.yml").write_text(yaml.safe_dump(definition))
    options = {"definition_file": "platform.yml"} if form == "file" else {"definition": definition}
    (tmp_path / "piped").write_text(f"{CORE}piped")
    variables = {"db_password": f"{CORE}variable", "api_key": "{{ lookup('pipe', 'cat piped') }}"}
    run = play([{**task("install", **options), "vars": variables}])
    assert all(CORE in live(api, config_map("a"), namespace)["data"][key] for key in "abcdef")
    assert_hidden(run.output + json.dumps(run.results))
    assert ANSIBLE_MASKS or "+  level: info" in run.output


def test_the_settings_of_vaulted_values_and_manifests_show(play, namespace, unique, tmp_path):
    values = {"tag": "1.27.3-alpine", "pullPolicy": "IfNotPresent", "level": "info", "memory": "512Mi"}
    vaulted(tmp_path / "values.yml", {**values, "motto": f"{CORE}values"})
    data = {name: f"{{{{ .Values.{name} }}}}" for name in [*values, "motto"]}
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("chart", data=data)]})
    vaulted(tmp_path / "web.yml", deployment("web", imagePullPolicy="IfNotPresent", args=[f"{CORE}manifest"]))
    app = {"name": "app", "wait": False, "manifests": ["web.yml"]}
    app["helm"] = {"chart": "chart", "values_files": ["values.yml"]}
    run = play([task("install", definition={"name": unique, "namespace": namespace, "components": [app]})])
    assert_hidden(run.output)
    assert all(f"{name}: {value}\n" in run.output for name, value in values.items())
    assert "imagePullPolicy: IfNotPresent\n" in run.output


def test_a_wait_registers_an_object_with_a_secret_and_nothing_prints_it(play, api, namespace):
    api.create(config_map("a", namespace, {"word": awkward("extra")}))
    api.create(config_map("b", namespace, {"word": "plain"}))
    waiting = {"api_version": "v1", "kind": "ConfigMap", "namespace": namespace}
    tasks = [
        {**task("one", "wait_ready", **waiting, name="a"), "register": "one"},
        {**task("each", "wait_ready", **waiting, name="{{ item }}"), "register": "each", "loop": ["a", "b"]},
        {"ansible.builtin.assert": {"that": "one.resource.data.word == each.results[0].resource.data.word == extra"}},
        task("plain", "wait_ready", **waiting, name="b"),
    ]
    run = play(tasks)
    assert_hidden(run.output + json.dumps(run.results))
    assert run.tasks["plain"]["resource"]["data"] == {"word": "plain"}
