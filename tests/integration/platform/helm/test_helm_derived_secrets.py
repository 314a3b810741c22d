"""No plan or diff shows what a chart's own templates have made of a secret value."""

import json
import re
import string
import textwrap

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.program import Helm

from tests.support.charts import DERIVATIONS, hook, secret_values, write_chart
from tests.support.manual import blocks
from tests.support.objects import claim, config_map, live, secret
from tests.support.platforms import component, fails, install, platform, rollback, succeeds, teardown

pytestmark = pytest.mark.usefixtures("programs")

FIRST, SECOND = "hunter2-but-longer", "hunterX-and-quite-unlike"
PLAIN = {"zone": "{{ .Values.zone }}", "loud": "{{ upper .Values.zone }}"}
CUT = "{{ trunc 7 .Values.password }}"
PLAN = {"check": True, "diff": True}


def template(name, lines):
    data = "".join(f"  {key}: {text}\n" for key, text in lines.items())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n{data}"


def sides(result, name="made"):
    """The data of a ConfigMap, before and after."""
    [diff] = [it for it in succeeds(result)["diff"] if it.get("before_header", "").split(" (")[0].endswith(f"/{name}")]
    return [(yaml.safe_load(diff[side]) or {}).get("data", {}) for side in ("before", "after")]


def shown(data):
    return {key: value for key, value in data.items() if not value.startswith("********")}


@pytest.fixture
def put(sandbox, namespace, unique, tmp_path):
    def run(lines, values, options=None, **keys):
        write_chart(tmp_path / "chart", {"a.yaml": template("made", lines)})
        app = component("app", helm={"chart": "chart", "values": values, **keys})
        return install(sandbox, platform(unique, namespace, app), tmp_path, **(options or {}))

    return run


def test_what_a_chart_derives_is_masked_on_both_sides_and_the_rest_shows(put, sandbox, unique):
    lines, north = {**DERIVATIONS, **PLAIN}, {"zone": "north", "loud": "NORTH"}
    first, second = {**secret_values(FIRST), "zone": "north"}, {**secret_values(SECOND), "zone": "south"}
    planned = put(lines, first, PLAN)
    _before, after = sides(planned)
    assert set(after) > set(DERIVATIONS) and shown(after) == north
    assert FIRST[:8] not in json.dumps(planned)
    assert list(shown(sides(put({"cut": CUT, "drawn": "d{{ randAlpha 9 }}"}, first, PLAN))[1])) == ["drawn"]

    succeeds(put(lines, first))  # it shows no objects, so its revision does not know what is derived
    south = {"zone": "south", "loud": "SOUTH"}
    assert list(map(shown, sides(put(PLAIN, {"zone": "south"}, PLAN)))) == [north, south]
    approved = {"diff": True, "approved_plan": succeeds(put(lines, second, PLAN))["plan"]}
    assert list(map(shown, sides(put(lines, second, approved)))) == [north, south]
    assert list(map(shown, sides(rollback(sandbox, unique, **PLAN)))) == [south, north]
    assert sides(teardown(sandbox, unique, **PLAN)) == [{}, {}]


@pytest.mark.parametrize("lacks", ["a release", "the right to read Secrets"])
def test_where_the_former_chart_cannot_be_rendered_its_values_are_masked(put, api, lacks):
    keys, options = {"store_release": lacks != "a release"}, dict(PLAN)
    succeeds(put({**DERIVATIONS, **PLAIN}, {**secret_values(FIRST), "zone": "north"}, **keys))
    if lacks != "a release":
        rule = {"apiGroups": [""], "resources": ["configmaps", "namespaces"], "verbs": ["*"]}
        options["kubeconfig"] = api.service_account_kubeconfig([rule])
    before, after = sides(put({**PLAIN, "start": "plain"}, {"zone": "south"}, options, **keys))
    assert set(before) > set(DERIVATIONS) and not set(shown(before)) & set(DERIVATIONS)
    assert after == {"zone": "south", "loud": "SOUTH", "start": "plain"}


def test_the_manuals_example_is_masked_as_it_says(sandbox, namespace, unique, tmp_path):
    [text] = (block for block in blocks("docs/reference/secrets.md", "text") if ".Values" in block)
    made = template("made", {}) + textwrap.indent(text.replace("checksum/", "checksum-"), "  ")
    login = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: {{ .Values.password }} } }"
    write_chart(tmp_path / "chart", {"made.yaml": made, "secret.yaml": login})
    app = component("app", helm={"chart": "chart", "values": {"password": FIRST, "logLevel": "info"}})
    _before, after = sides(install(sandbox, platform(unique, namespace, app), tmp_path, **PLAN))
    assert len(after) == len(text.splitlines())
    assert list(shown(after)) == re.findall(r"^(\w+):.*# shown", text, re.MULTILINE) != []


def test_a_chart_that_refuses_stand_ins_shows_only_its_own_words(put):
    lines = {"start": "{{ regexFind `^hunter.` .Values.password | required `no` }}", **PLAIN}
    _before, after = sides(put(lines, {"password": FIRST, "zone": "north"}, PLAN))
    assert shown(after) == {"zone": "north"}


def test_a_lookup_shows_and_does_not_hide_a_derivation(put, api, namespace):
    api.create(config_map("site", namespace, data={"zone": "far-east"}))
    site = "(lookup `v1` `ConfigMap` .Release.Namespace `site`)"
    lines = {
        "zone": f"z{{{{ dig `data` `zone` `` {site} }}}}",
        "start": f"s{{{{ if {site} }}}}{{{{ trunc 8 .Values.password }}}}{{{{ end }}}}",
    }
    assert shown(sides(put(lines, {"password": FIRST}, PLAN))[1]) == {"zone": "zfar-east"}


@pytest.mark.parametrize("store_release", [True, False])
@pytest.mark.parametrize(
    "found", ["(lookup `v1` `Secret` $here `theirs`)", "(first (lookup `v1` `Secret` $here ``).items)"]
)
def test_what_a_chart_derives_from_a_secret_that_it_looks_up_is_masked(
    put, api, sandbox, namespace, unique, found, store_release
):
    api.create(config_map("site", namespace, data={"region": "faraway"}))
    api.create(secret("a-theirs" if "first" in found else "theirs", namespace, password=FIRST))
    password = f"({found}.data.password | b64dec)".replace("$here", ".Release.Namespace")
    made = {"cut": "trunc 7", "loud": "trunc 7 | upper", "coded": "trunc 9 | b64enc", "summed": "sha1sum"}
    lines = {f"made-{key}": f"{{{{ {password} | {function} | quote }}}}" for key, function in made.items()}
    site = "{{ (lookup `v1` `ConfigMap` .Release.Namespace `site`).data.region }}"
    north, south = {"zone": "north", "loud": "NORTH"}, {"zone": "south", "loud": "SOUTH"}

    def run(lines, zone, options=None):
        return put({**lines, **PLAIN}, {"zone": zone}, options, store_release=store_release)

    _before, after = sides(run({**lines, "site": site}, "north", PLAN))
    assert set(after) > set(lines) and shown(after) == {**north, "site": "faraway"}
    succeeds(run(lines, "north"))
    before, after = sides(run({}, "south", PLAN))
    assert set(before) > set(lines) and shown(before) == (north if store_release else {}) and after == south
    succeeds(run({}, "south"))
    back = rollback(sandbox, unique, **PLAN)
    assert set(sides(back)[1]) > set(lines) and shown(sides(back)[1]) == north
    assert json.dumps(back["diff"]).count("********") == len(lines)


def test_a_chart_does_not_show_a_part_of_its_own_secret(sandbox, api, namespace, unique, tmp_path):
    found = "(lookup `v1` `Secret` .Release.Namespace `own`)"
    password = f"(dig `data` `password` (b64enc `to-begin-with`) {found})"
    own = f"{{apiVersion: v1, kind: Secret, metadata: {{name: own}}, data: {{password: {{{{ {password} }}}} }} }}"
    lines = {"cut": f"{{{{ {password} | b64dec | trunc 7 }}}}"}
    write_chart(tmp_path / "chart", {"a.yaml": template("made", lines), "b.yaml": own})
    definition = platform(unique, namespace, component("app", helm={"chart": "chart"}))
    succeeds(install(sandbox, definition, tmp_path))
    api.apply(secret("own", namespace, password=FIRST))
    assert sides(install(sandbox, definition, tmp_path, **PLAN))[1] == {"cut": "******** (changed)"}


@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_a_chart_does_not_show_a_part_of_a_password_that_it_draws(sandbox, api, namespace, unique, tmp_path, kind):
    entry = "stringData" if kind == "Secret" else "data"
    own = f"{{apiVersion: v1, kind: {kind}, metadata: {{name: own}}, {entry}: {{password: {{{{ $drawn }}}} }} }}"
    lines, told = {"cut": "{{ trunc 12 $drawn }}", "loud-drawn": "{{ upper $drawn }}"}, []

    def run(lines, zone, **options):
        text = f"{{{{ $drawn := randAlpha 20 }}}}\n{own}\n---\n{template('made', {**lines, **PLAIN})}"
        write_chart(tmp_path / "chart", {"a.yaml": text})
        app = component("app", helm={"chart": "chart", "values": {"zone": zone}})
        told.append(install(sandbox, platform(unique, namespace, app), tmp_path, diff=True, **options))
        return list(map(shown, sides(told[-1])))

    north, south = {"zone": "north", "loud": "NORTH"}, {"zone": "south", "loud": "SOUTH"}
    assert run(lines, "north") == [{}, north]
    made = live(api, config_map("made"), namespace)["data"]
    assert run(lines, "south", check=True) == run({}, "south") == [north, south]
    assert list(map(shown, sides(rollback(sandbox, unique, **PLAN)))) == [south, north]
    assert not any(made[key] in json.dumps(told) for key in lines)


def test_a_short_part_of_a_drawn_password_is_masked_by_its_place(put):
    """Its letters are words of the chart too, so only its place tells."""
    letters = " ".join(string.ascii_letters)
    lines = {"password": "{{ $drawn := randAlpha 20 }}{{ $drawn }}", "letters": letters}
    lines["cut"] = "{{ trunc 6 $drawn | splitList `` | join `-` }}"
    assert shown(sides(put(lines, {}, {"diff": True}))[1]) == {"letters": letters}
    assert list(map(shown, sides(put({"letters": letters}, {}, PLAN)))) == [{"letters": letters}] * 2


def test_a_password_that_a_chart_keeps_by_a_lookup_stays_a_secret(put, api, namespace):
    found = "(lookup `v1` `ConfigMap` .Release.Namespace `made`)"
    password = f"{{{{ $kept := dig `data` `password` (randAlpha 20) {found} }}}}{{{{ $kept }}}}"
    lines = {"password": password, "cut": "{{ trunc 7 $kept }}", **PLAIN}
    results = [succeeds(put(lines, {"zone": zone}, {"diff": True})) for zone in ("north", "south", "east", "west")]
    assert live(api, config_map("made"), namespace)["data"]["cut"] not in json.dumps(results)


def test_the_annotation_of_a_secret_does_not_show_what_is_derived(sandbox, namespace, unique, tmp_path):
    own = secret("own", password="{{ .Values.password }}")
    own["metadata"]["annotations"] = {"hint": CUT, **PLAIN}
    write_chart(tmp_path / "chart", {"a.yaml": [own]})
    app = component("app", helm={"chart": "chart", "values": {"password": FIRST, "zone": "north"}})
    diff = json.dumps(succeeds(install(sandbox, platform(unique, namespace, app), tmp_path, **PLAN))["diff"])
    assert FIRST[:7] not in diff and "loud: NORTH" in diff


def test_an_adopted_object_does_not_show_a_part_of_its_password(sandbox, api, namespace, unique, tmp_path):
    api.create(config_map("made", namespace, data={"password": FIRST, "cut": FIRST[:6], "zone": "north"}))
    lines = {"password": "{{ $drawn := randAlpha 20 }}{{ $drawn }}", "zone": "north", "cut": "{{ trunc 6 $drawn }}"}
    write_chart(tmp_path / "chart", {"a.yaml": template("made", lines)})
    app = component("app", helm={"chart": "chart"}, adopt=True)
    before, _after = sides(install(sandbox, platform(unique, namespace, app), tmp_path, **PLAN))
    assert "cut" in before and shown(before) == {"zone": "north"}


@pytest.mark.parametrize("options", [PLAN, {}], ids=["plan", "install"])
def test_a_refusal_does_not_quote_what_is_derived(sandbox, api, namespace, unique, tmp_path, options):
    refused = config_map("a")
    refused["metadata"]["labels"] = {"hint": "{{ trunc 8 .Values.password }}", "zone": "{{ .Values.zone }}-"}
    refused["metadata"]["labels"]["size"] = "x{{ .Values.size }}"
    service = (
        "{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: {{ add1 .Values.password }} }]}}"
    )
    values = {"password": FIRST, "zone": "north", "size": 10485760}
    write_chart(tmp_path / "chart", {"a.yaml": [refused]})
    write_chart(tmp_path / "other", {"a.yaml": service})
    app = component("app", helm={"chart": "chart", "values": values})
    other = component("other", helm={"chart": "other", "values": {"password": "987653"}}, needs=[])
    lines = []
    result = install(sandbox, platform(unique, namespace, app, other), tmp_path, show=lines.append, **options)
    assert all(told in fails(result)["msg"] for told in ('"north-"', '"x1.048576e+07"', "port: Invalid value"))
    assert not any(derived in json.dumps([result, lines]) for derived in (FIRST[:7], "987654"))


def test_notes_do_not_show_what_is_derived(sandbox, namespace, unique, tmp_path):
    notes = "In {{ upper .Values.zone }}, the password starts with {{ trunc 7 .Values.password }}."
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a")], "NOTES.txt": notes})
    app = component("app", helm={"chart": "chart", "values": {"password": FIRST, "zone": "north"}})
    lines = []
    succeeds(install(sandbox, platform(unique, namespace, app), tmp_path, show=lines.append))
    assert any(line.endswith("notes: In NORTH, the password starts with ********.") for line in lines)


def test_a_chart_that_fails_does_not_tell_what_it_has_derived(put):
    for text, told in (
        ("{{ fail (print `too weak: ` (trunc 7 .Values.password)) }}", "too weak: ********"),
        ("{{ mustToDate `2006` (trunc 7 .Values.password) }}", 'error calling mustToDate: parsing time "********"'),
    ):
        assert FIRST[:7] not in fails(put({"a": text}, {"password": FIRST}), told)["msg"]


def test_helms_own_words_in_a_failure_are_not_masked(put):
    inner, outer = (
        "{{ define `inner` }}{{ .Values.no.such }}{{ end }}",
        "{{ define `outer` }}{{ include `inner` . }}{{ end }}",
    )
    result = fails(put({"a": inner + outer + "{{ include `outer` . }}"}, {"password": FIRST}), "nil pointer")
    assert "********" not in result["msg"]


@pytest.mark.parametrize("store_release", [True, False])
def test_a_delete_hook_does_not_show_what_is_derived(sandbox, namespace, unique, tmp_path, store_release):
    refused = hook(config_map("made", data={"cut": CUT, "zone": "{{ .Values.zone }}"}), "pre-delete")
    refused["metadata"]["labels"] = {"hint": f"{CUT}-"}
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a"), refused]})
    helm = {"chart": "chart", "values": {"password": FIRST, "zone": "north"}, "store_release": store_release}
    succeeds(install(sandbox, platform(unique, namespace, component("app", helm=helm)), tmp_path))
    lines = []
    results = [teardown(sandbox, unique, show=lines.append, **options) for options in (PLAN, {})]
    assert "Invalid value" in results[1]["msg"]
    assert ("zone: north" in json.dumps(results[0]["diff"])) == store_release
    assert FIRST[:7] not in json.dumps([results, lines])


def test_an_output_does_not_show_what_is_derived(sandbox, namespace, unique, tmp_path):
    write_chart(tmp_path / "chart", {"a.yaml": template("made", {"cut": CUT, **PLAIN})})
    outputs = {key: {"kind": "ConfigMap", "name": "made", "path": f"data.{key}"} for key in ("cut", "zone")}
    app = component("app", helm={"chart": "chart", "values": {"password": FIRST, "zone": "north"}}, outputs=outputs)
    result = succeeds(install(sandbox, platform(unique, namespace, app), tmp_path))
    assert result["summary"]["outputs"] == {"cut": "********", "zone": "north"}

    (tmp_path / "user.yaml.j2").write_text(
        template("user", {key: f"{{{{ slipway_outputs.{key} }}}}" for key in outputs})
    )
    user = component("user", manifests=["user.yaml.j2"], needs=["app"])
    _before, after = sides(install(sandbox, platform(unique, namespace, app, user), tmp_path, **PLAN), "user")
    assert after == {"cut": "********", "zone": "north"}


@pytest.mark.parametrize("store_release", [True, False])
@pytest.mark.parametrize("source", ["values", "lookups"])
def test_a_record_that_does_not_tell_of_secrets_has_its_old_values_masked(
    put, api, namespace, unique, source, store_release
):
    api.create(secret("theirs", namespace, password=FIRST))
    found = "(lookup `v1` `Secret` .Release.Namespace `theirs`).data.password"
    cut, values = (CUT, {"password": FIRST}) if source == "values" else (f"{{{{ {found} | b64dec | trunc 7 }}}}", {})
    succeeds(put({"cut": cut, **PLAIN}, {**values, "zone": "north"}, store_release=store_release))
    stored = live(api, config_map(f"slipway.{unique}"), "kube-system")
    older = stored["data"]["record"].replace(f',"secrets":["{source}"]', "")
    assert older != stored["data"]["record"]
    api.patch("v1", "ConfigMap", f"slipway.{unique}", "kube-system", {"data": {"record": older}})
    before, _after = sides(put(PLAIN, {"zone": "south"}, PLAN, store_release=store_release))
    assert "cut" in before and shown(before) == ({"zone": "north", "loud": "NORTH"} if store_release else {})


def test_helm_runs_again_only_for_a_change_that_shows_and_has_secrets(put, api, namespace, monkeypatch):
    calls, run = [], Helm.run
    monkeypatch.setattr(Helm, "run", lambda helm, words, *more: calls.append(words[0]) or run(helm, words, *more))

    def comparisons(values, options):
        calls.clear()
        result = succeeds(put({"start": "s{{ trunc 8 (.Values.password | default ``) }}", **PLAIN}, values, options))
        return calls.count("template"), result

    assert comparisons({"zone": "east"}, {"diff": True})[0] == 0
    assert comparisons({"zone": "west"}, {"diff": True})[0] == 0
    values = {"password": FIRST, "zone": "north"}
    assert comparisons(values, PLAN)[0] == 2
    assert comparisons(values, {})[0] == 0
    assert comparisons(values, PLAN)[0] == 0
    assert live(api, config_map("made"), namespace)["data"]["start"] == f"s{FIRST[:8]}"


def test_an_object_that_is_pruned_later_does_not_show_what_was_derived(sandbox, api, namespace, unique, tmp_path):
    def run(templates, **options):
        write_chart(tmp_path / "chart", {"a.yaml": [config_map("stays")], "b.yaml": "", **templates})
        definition = platform(unique, namespace, component("app", helm={"chart": "chart"}))
        return succeeds(install(sandbox, definition, tmp_path, **options))

    lines = {"password": "{{ $drawn := randAlpha 20 }}{{ $drawn }}", "cut": "{{ trunc 7 $drawn }}"}
    run({"b.yaml": template("made", lines)})
    run({}, prune=False)
    cut = live(api, config_map("made"), namespace)["data"]["cut"]
    results = [run({}, **PLAN), run({}, diff=True)]
    assert not live(api, config_map("made"), namespace)
    assert cut not in json.dumps(results)


@pytest.mark.parametrize("store_release", [True, False])
def test_what_outlives_its_chart_does_not_show_what_was_derived(sandbox, namespace, unique, tmp_path, store_release):
    write_chart(tmp_path / "chart", {"a.yaml": [claim("derived") | {"metadata": {"name": "a", "labels": {"a": CUT}}}]})
    helm = {"chart": "chart", "values": {"password": FIRST}, "store_release": store_release}
    plain = claim("plain") | {"metadata": {"name": "plain", "labels": {"zone": "north"}}}
    parts = component("app", helm=helm, wait=False), component("plain", plain, wait=False)
    succeeds(install(sandbox, platform(unique, namespace, *parts), tmp_path))
    succeeds(teardown(sandbox, unique))
    heir = component("heir", claim("a"), claim("plain"), wait=False)
    result = json.dumps(succeeds(install(sandbox, platform(unique, namespace, heir), **PLAN)))
    assert "a: '****" in result and "zone: north" in result and FIRST[:7] not in result
