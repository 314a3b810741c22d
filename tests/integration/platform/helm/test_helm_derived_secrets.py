"""No plan or diff shows what a chart's own templates have made of a secret value."""

import json

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.program import Helm

from tests.support.charts import DERIVATIONS, secret_values, write_chart
from tests.support.objects import config_map, live, secret
from tests.support.platforms import component, fails, install, platform, rollback, succeeds, teardown

pytestmark = pytest.mark.usefixtures("programs")

FIRST, SECOND = "hunter2-but-longer", "hunterX-and-quite-unlike"
PLAIN = {"zone": "{{ .Values.zone }}", "loud": "{{ upper .Values.zone }}"}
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
    planned = put({**lines, "drawn": "d{{ randAlpha 9 }}"}, first, PLAN)
    _before, after = sides(planned)
    assert set(after) > set(DERIVATIONS) and shown(after) == {**north, "drawn": after["drawn"]}
    assert FIRST[:8] not in json.dumps(planned)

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


def test_a_chart_that_refuses_stand_ins_shows_only_its_own_words(put):
    lines = {"start": "{{ regexFind `^hunter.` .Values.password | required `no` }}", **PLAIN}
    _before, after = sides(put(lines, {"password": FIRST, "zone": "north"}, PLAN))
    assert shown(after) == {"zone": "north"}


def test_a_lookup_shows_and_neither_hides_a_derivation_nor_gives_away_a_checksum(put, api, namespace):
    for obj in (config_map("site", namespace, data={"zone": "far-east"}), secret("theirs", namespace, password=SECOND)):
        api.create(obj)
    site = "(lookup `v1` `ConfigMap` .Release.Namespace `site`)"
    lines = {
        "zone": f"z{{{{ dig `data` `zone` `` {site} }}}}",
        "start": f"s{{{{ if {site} }}}}{{{{ trunc 8 .Values.password }}}}{{{{ end }}}}",
        "summed": "{{ (lookup `v1` `Secret` .Release.Namespace `theirs`).data | toJson | sha256sum | quote }}",
    }
    assert shown(sides(put(lines, {"password": FIRST}, PLAN))[1]) == {"zone": "zfar-east"}


def test_a_refusal_in_a_plan_does_not_quote_what_is_derived(sandbox, namespace, unique, tmp_path):
    refused = config_map("a")
    refused["metadata"]["labels"] = {"hint": "{{ trunc 8 .Values.password }}"}
    write_chart(tmp_path / "chart", {"a.yaml": [refused]})
    app = component("app", helm={"chart": "chart", "values": {"password": FIRST}})
    lines = []
    result = fails(install(sandbox, platform(unique, namespace, app), tmp_path, show=lines.append, **PLAN), "Invalid")
    assert FIRST[:8] not in json.dumps([result, lines])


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
