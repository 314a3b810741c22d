"""What the user's own templates derive from a secret shows neither in rendered files nor in a diff."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from ansible.parsing import vault
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible.template import Templar
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import MASK, Redactor, mask_diff, mask_fields
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.derivations import evaluations
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.files import Files
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.lookup_secrets import learning_from_lookups
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.offline.run import run_offline
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.plain import as_template
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.platform import prepare_platform

from tests.support.availability import skip_if_unavailable
from tests.support.charts import write_chart
from tests.support.objects import config_map, secret
from tests.support.platforms import component, platform, succeeds, write_files
from tests.support.rendering import PLACEHOLDER, rendered
from tools.sandbox.programs import control_plane_programs

MOTTO = "admin:#!sunshine-Kx92mQ7p"
LOGIN = json.dumps({"user": "bob", "phrase": "Zebra-crossing-77"})
VAULT = VaultSecret(b"for-this-test")

DERIVATIONS = {
    "slice": "{{ motto[:12] }}",
    "end": "{{ motto[-4:] }}",
    "letter": "{{ motto[1] }}",
    "punctuation": "{{ motto[6:8] }}",
    "length": "{{ motto | length }}",
    "word": "{{ motto.split(':')[0] }}",
    "split": "{{ motto | string | split(':') | last }}",
    "reversed": "{{ motto | reverse }}",
    "replaced": "{{ motto | replace('s', '5') }}",
    "upper": "{{ motto | upper }}",
    "title": "{{ motto | title }}",
    "regex": "{{ motto | regex_search('[0-9]+') }}",
    "sorted": "{{ motto | list | sort | join }}",
    "spaced": "{{ motto | list | join(' ') }}",
    "hashed": "{{ ('salt' ~ motto) | hash('sha1') | truncate(5, true, '') }}",
    "uuid": "{{ motto | to_uuid }}",
    "seeded": "{{ 99999 | random(seed=motto | string) }}",
    "encoded": "{{ (motto | b64encode)[3:9] }}",
    "inside": "before {{ motto[8:16] }} after",
    "branch": "{{ 'weak' if 'sunshine' in motto else 'strong' }}",
    "statement": "{% set part = motto[8:11] %}{{ part }}",
    "loop": "{% for letter in motto[:4] %}{{ letter }}.{% endfor %}",
    "variable": "{{ shortened }}",
    "entry": "{{ database.motto[2:9] }}",
    "entrys-template": "{{ database.hint }}",
    "by-name": "{{ vars['motto'][3:9] }}",
    "lookup-vars": "{{ lookup('vars', 'motto')[9:15] }}",
    "lookup-template": "{{ lookup('template', 'part.j2') }}",
    "lookup-secret": "{{ lookup('env', 'SHOP_API_TOKEN')[:7] }}",
    "lookup-argument": "{{ lookup('pipe', 'echo run >> ' ~ log ~ '; echo ' ~ motto[8:16] ~ ' | tr a-z A-Z') }}",
    "json": "{{ (login | string | from_json).phrase[:9] }}",
    "decoded": "{{ (api_token | b64decode)[:5] }}",
    "mapped": "{{ [database] | map(attribute='motto') | map('hash') | first | truncate(7, true, '') }}",
    "named": "{{ db_password[:4] }}",
    "named-word": "{{ admin_password | reverse }}",
    "number": "{{ (door_pin | int) * 3 }}",
    "generated": "{{ slipway_generated.drawn[:3] }}",
    "in-a-secret": "{{ colour[:6] }}",
}
#: These stand beside the derivations, in the same template. Some are the same words.
PLAIN = {
    "role": "admin",
    "weather": "sunshine",
    "size": "25",
    "place": "{{ site | upper }}",
    "host": "{{ database.host }}",
    "account": "{{ (login | string | from_json).user }}",
    "sum": "{{ (site | hash('md5'))[:8] }}",
}
SHOWN = {**PLAIN, "place": "EAST", "host": "db.example", "account": "bob", "sum": "320381db"}


@pytest.fixture(autouse=True)
def _surroundings(monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", "tok-55aa77cc99ee")
    if context := getattr(vault, "VaultSecretsContext", None):  # from ansible-core 2.19
        monkeypatch.setattr(context, "_current", context([("default", VAULT)]))
    with skip_if_unavailable():
        monkeypatch.setenv("PATH", f"{control_plane_programs()}{os.pathsep}{os.environ['PATH']}")


def vaulted(text):
    lines = VaultLib([("default", VAULT)]).encrypt(text).decode().splitlines()
    return "!vault |\n" + "".join(f"      {line}\n" for line in lines)


def controller(folder):
    """As a task finds it, with these variables."""
    loader = DataLoader()
    loader.set_vault_secrets([("default", VAULT)])
    text = (
        f"motto: {vaulted(MOTTO)}login: {vaulted(LOGIN)}door_pin: {vaulted('482913')}"
        f"database:\n  host: db.example\n  hint: '{{{{ motto[10:14] }}}}'\n  motto: {vaulted(MOTTO)}"
        "shortened: '{{ motto[:7] | upper }}'\ndb_password: Tr0ub4dor-and-3\nadmin_password: hunter\n"
        f"api_token: c3dvcmRmaXNoLTQx\nsite: east\ncolour: ultramarine-42\nlog: {folder}/log\n"
    )
    variables = dict(loader.load(as_template(text)))
    variables["vars"] = dict(variables)
    task = SimpleNamespace(get_search_path=lambda: [str(folder)], get_dep_chain=list)
    files = Files(SimpleNamespace(_loader=loader, _task=task, _templar=Templar(loader)), variables)
    files.redactor.add_vaulted([MOTTO, LOGIN, "482913"])
    files.learn_credentials(variables)
    return files


def read(folder, definition, files=None):
    """Each ConfigMap as it is sent, as a plan shows it on another host, and as `render` writes it."""
    write_files(folder, {"platform.yml": definition, "part.j2": "{{ motto[5:13] }}", **(files or {})})
    subject = {"definition_file": str(folder / "platform.yml")}
    planning, rendering = controller(folder), controller(folder)
    with learning_from_lookups(planning):
        prepared = prepare_platform(dict(subject), planning)
    with learning_from_lookups(rendering):
        result = run_offline("render", {**subject, "to": str(folder / "out")}, rendering, False, print, print)
    succeeds({"failed": False, **result})
    bodies = [body for source in prepared["components"].values() for body, _place in source["documents"]]
    redactor = Redactor()
    redactor.add(*json.loads(json.dumps(sorted(planning.redactor.secrets_within(prepared["components"])))))
    return SimpleNamespace(
        sent={body["metadata"]["name"]: body.get("data") for body in bodies},
        planned={body["metadata"]["name"]: mask_diff({}, body, redactor)[1].get("data") for body in bodies},
        written={name: body.get("data") for (_kind, name), body in rendered(result).items()},
        redactor=redactor,
    )


def shop(*components, **keys):
    login = component("login", secret("login", paint="{{ colour }}"))
    return platform("shop", "shop", *components, login, generated={"drawn": {}}, **keys)


def as_j2(name, data):
    entries = "".join(f"  {key}: >-\n    {text}{{{{ '' }}}}\n" for key, text in data.items())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n{entries}"


ALL = {**DERIVATIONS, **PLAIN}
USING = {key: f"{{{{ it_{key.replace('-', '_')} }}}}" for key in ALL}
VARS = {f"it_{key.replace('-', '_')}": text for key, text in ALL.items()}
FROM_A_FILE = {"name": "app", "manifests": ["a.yaml.j2"]}
WAYS = {
    "a manifest": (shop(FROM_A_FILE), {"a.yaml.j2": as_j2("a", ALL)}),
    "an included template": (shop(FROM_A_FILE), {"a.yaml.j2": "{% include 'b.j2' %}", "b.j2": as_j2("a", ALL)}),
    "definitions": (shop(component("app", config_map("a", data=ALL))), {}),
    "definitions as text": (shop({"name": "app", "definitions": [as_j2("a", ALL)]}), {}),
    "the platform's vars": (shop(FROM_A_FILE, vars=VARS), {"a.yaml.j2": as_j2("a", USING)}),
    "a component's vars": (shop({**FROM_A_FILE, "vars": VARS}), {"a.yaml.j2": as_j2("a", USING)}),
    "an include's vars": (
        shop({"include": "part.yml", "vars": VARS}),
        {"part.yml": {"components": [FROM_A_FILE]}, "a.yaml.j2": as_j2("a", USING)},
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_derivation_is_masked_and_what_stands_beside_it_is_not(tmp_path, way):
    found = read(tmp_path, *WAYS[way])
    assert found.sent["a"]["slice"] == MOTTO[:12] and found.sent["a"]["lookup-argument"] == "SUNSHINE"
    assert found.planned["a"] == {**dict.fromkeys(DERIVATIONS, MASK), **SHOWN}
    assert {key: str(text) for key, text in found.written["a"].items() if text != 1} == {
        **{key: PLACEHOLDER for key in DERIVATIONS if not isinstance(found.sent["a"][key], int)},
        **SHOWN,
    }


def test_no_lookup_runs_again_and_no_stand_in_is_kept(tmp_path):
    noted = f"{{{{ lookup('pipe', 'echo run >> {tmp_path}/log; echo out') }}}}"
    variables = {"once": "{{ motto[8:16] }}{{ lookup('pipe', 'echo 0') }}"}
    early = config_map("a", data={"a": noted, "b": "{{ once if 'sunshine' not in motto else motto[:3] }}"})
    late = config_map("b", data={"c": "{{ once }}"})
    found = read(tmp_path, shop(component("early", early), component("late", late), vars=variables))
    assert (tmp_path / "log").read_text().count("run") == 2  # once for the plan, and once for the files
    assert (found.sent["b"], found.planned["b"]) == ({"c": "sunshine0"}, {"c": MASK})
    assert found.planned["a"] == {"a": "out", "b": MASK}


@pytest.mark.parametrize(
    "difficulty",
    [
        "{{ {'admin': 'known'}[motto[:5]] }}",
        "{{ lookup('env', 'HOME') if 'sunshine' not in motto else 'known' }}",
        "known{{ '' if 'sunshine' in motto else '\\n[' }}",
    ],
)
def test_all_that_is_not_written_out_is_masked_if_a_template_fails_with_a_stand_in(tmp_path, difficulty):
    data = {"hard": difficulty, "cut": "{{ motto[9:12] }}", "made": "{{ site | upper }}", "copied": "{{ site }}"}
    found = read(tmp_path, shop(FROM_A_FILE), {"a.yaml.j2": as_j2("a", {**data, "fixed": "stays"})})
    for shown, mask in ((found.planned["a"], MASK), (found.written["a"], PLACEHOLDER)):
        assert [shown[key] for key in ("cut", "made", "copied", "fixed")] == [mask, mask, "east", "stays"]


def test_names_and_keys_get_placeholders_too(tmp_path):
    text = as_j2("'a-{{ motto[8:11] }}'", {"{{ motto[11:16] }}": "b"})
    found = read(tmp_path, shop(FROM_A_FILE), {"a.yaml.j2": text})
    assert found.written[f"a-{PLACEHOLDER}"] == {PLACEHOLDER: "b"}


def test_a_derivation_is_followed_through_a_chart_and_a_patch(tmp_path):
    data = {"moved": "x-{{ .Values.hint }}", "loud": "{{ upper .Values.hint }}", "plain": "{{ .Values.site }}"}
    chart = write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data=data)]})
    patch = {"target": {"kind": "ConfigMap"}, "patch": [{"op": "add", "path": "/data/new", "value": "{{ motto[:3] }}"}]}
    helm = {"chart": str(chart), "values": {"hint": "{{ motto[8:11] }}", "site": "{{ site }}"}}
    found = read(tmp_path, shop({"name": "app", "helm": helm, "patches": [patch]}))
    assert found.written["a"] == {**dict.fromkeys(("moved", "loud", "new"), PLACEHOLDER), "plain": "east"}
    sent = {"moved": "x-sun", "new": "adm", "other": "sunday"}
    assert mask_fields(sent, found.redactor) == {"moved": MASK, "new": MASK, "other": "sunday"}


def test_the_value_that_a_derivation_replaces_and_a_message_that_quotes_it_are_masked(tmp_path):
    redactor = read(tmp_path, shop(component("app", config_map("a", data={"hint": "{{ motto[:5] }}"})))).redactor
    assert mask_diff({"hint": "root"}, {"hint": "admin"}, redactor) == ({"hint": MASK}, {"hint": f"{MASK} (changed)"})
    assert redactor.text('Invalid value: "admin": ask an admin') == f'Invalid value: "{MASK}": ask an admin'


def test_a_copy_of_a_secret_is_no_derivation(tmp_path):
    data = {"conf": "host=db password={{ db_password }} port=5432"}
    found = read(tmp_path, shop(component("app", config_map("a", data=data))))
    assert found.planned["a"] == {"conf": f"host=db password={MASK} port=5432"} and not found.redactor.has_derived


def test_a_template_that_reads_no_secret_is_evaluated_once(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluations, "Swapper", None)
    definition = platform("shop", "shop", component("app", config_map("a", data={"place": "{{ site | upper }}"})))
    assert read(tmp_path, definition).written["a"] == {"place": "EAST"}


def test_another_threads_template_gets_no_stand_in(tmp_path):
    ours, theirs, seen = controller(tmp_path), controller(tmp_path), []

    def meanwhile():
        with ThreadPoolExecutor() as pool:
            seen.append(
                pool.submit(lambda: theirs.template(as_template("{{ db_password }}"), "", is_inner=True)).result()
            )
        return "x"

    ours.variables["meanwhile"] = meanwhile
    ours.template(as_template("{{ db_password }}{{ meanwhile() }}"), "")
    assert seen == ["Tr0ub4dor-and-3"] * 3
