"""Which chart values do nothing. The real helm renders."""

import json
import subprocess

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.chart import Chart, pack
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.manifest import bodies_of, parse_template
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.unused_values import check_values

from tests.support.availability import skip_if_unavailable
from tests.support.charts import write_chart
from tools.sandbox.programs import control_plane_programs

DEFAULTS = {
    "replicaCount": 1,
    "labels": {},
    "config": {"level": "info"},
    "server": {"port": 80, "image": {"tag": "1"}},
    "ingress": {"enabled": False, "annotations": {}, "hosts": {"a": "b"}},
    "note": "",
    "tokens": {"a": "b"},
}
MAIN = """
apiVersion: v1
kind: ConfigMap
metadata: {name: main, labels: {{ toJson .Values.labels }}}
data:
  replicas: "{{ .Values.replicaCount }} of {{ .Values.size | default 1 }}"
  config: {{ toYaml .Values.config | quote }}
  note: {{ tpl .Values.note . | quote }}
  checksum: {{ omit .Values.config "level" | toJson | sha256sum }}
  {{- with .Values.server }}
  server: "{{ .port }} {{ .image.tag }} {{ .workers | default 4 }} {{ eq (.mode | default "") "fast" }}"
  {{- end }}
  {{- if .Values.ingress.enabled }}
  ingress: {{ merge .Values.ingress.annotations .Values.ingress.hosts | toJson | quote }}
  {{- end }}
"""
RANDOM = """
apiVersion: v1
kind: Secret
metadata: {name: drawn}
data:
  {{- with .Values.server }}
  password: {{ randAlphaNum (.length | default 20 | int) | b64enc }}
  {{- end }}
  all: {{ print (randAlphaNum 20) (values .Values.tokens) | b64enc }}
"""
SUBCHART = (
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: db}\ndata: {a: "{{ .Values.disk }}{{ .Values.global.zone }}"}'
)


@pytest.fixture
def check(tmp_path):
    with skip_if_unavailable():
        helm = control_plane_programs() / "helm"

    def run(values, **templates):
        folder = write_chart(tmp_path / "app", {"main.yaml": MAIN, **templates}, values=DEFAULTS)
        write_chart(folder / "charts" / "db", {"db.yaml": SUBCHART}, values={"disk": 1})
        (folder / "charts/db/Chart.yaml").write_text("{apiVersion: v2, name: db, version: 1.0.0}")
        with (folder / "Chart.yaml").open("a") as file:
            file.write("dependencies: [{name: db, version: 1.0.0, alias: store, condition: store.wanted}]")
        files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        renderings = []

        def render(values):
            renderings.append(values)
            arguments, nowhere = [helm, "template", folder, "--values=-"], {"KUBECONFIG": str(tmp_path / "none")}
            done = subprocess.run(
                arguments, input=json.dumps(values), capture_output=True, text=True, env=nowhere, check=False
            )
            if done.returncode:
                raise InputError(done.stderr)
            return bodies_of(parse_template(done.stdout, {}))

        findings = check_values("app", Chart(pack(files)), values, render(values), render)
        return {problem.name: problem.message for problem in findings.problems}, len(renderings) - 1

    return run


def test_ordinary_values_need_no_rendering(check):
    values = {
        "replicaCount": 1,
        "size": 1,
        "labels": {"team": "a"},
        "config": {"a.b/timeout": "30s", "nested": {"list": ["x", True]}},
        "ingress": {"annotations": {"a": "b"}, "hosts": {"c": "d"}},
        "note": "{{ .Values.mine }}",
        "mine": "x",
        "store": {"disk": 2, "wanted": True},
        "global": {"zone": "a"},
        "x-anchors": {"a": 1},
        "removed": None,
    }
    assert check(values) == ({}, 0)


def test_one_rendering_proves_every_misspelling(check):
    values = {"szie": 3, "replicas": 1, "server": {"image": {"tga": "2"}}, "ingress": {"enabeld": True}}
    problems, renderings = check({**values, "store": {"dsik": 2}, "db": {"disk": 2}})
    assert list(problems) == ["szie", "replicas", "server.image.tga", "ingress.enabeld", "store.dsik", "db"]
    assert renderings == 1
    assert problems["store.dsik"].endswith("without the value store.dsik. Did you mean store.disk?")


def test_a_value_in_the_wrong_place_is_found_beside_those_that_only_a_rendering_can_clear(check):
    problems, _renderings = check({"port": 80, "server": {"workers": 4, "mode": "fast"}})
    assert problems == {"port": "app-1.0.0 renders the same without the value port. Did you mean server.port?"}


def test_a_key_with_dots_is_shown_as_the_nested_keys_that_were_meant(check):
    problems, _renderings = check({"ingress.enabled": True})
    assert problems["ingress.enabled"].endswith("Did you mean ingress: {enabled: ...}?")
    problems, _renderings = check({"server": {"image.tag": "3"}})
    assert problems["server.image.tag"].endswith("Did you mean server.image: {tag: ...}?")


def test_defaults_that_only_helm_can_read_are_named():
    chart = Chart(pack({"Chart.yaml": b"name: app", "values.yaml": b"a: 1\n---\nb: 2\n"}))
    findings = check_values("app", chart, {"b": 3}, [], lambda values: [])
    assert findings.problems == [] and list(findings.unchecked.values()) == [["app"]]


def test_a_chart_that_draws_random_values(check):
    values = {"szie": 3, "server": {"length": 30}, "tokens": {"salt": "pepper"}}
    assert list(check(values, **{"drawn.yaml": RANDOM})[0]) == ["szie"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("NOTES.txt", "{{ with .Values.server }}{{ .extra }}{{ end }}"),
        ("a.yaml", "{{ with .Values.server }}{{ if and $.Release.IsUpgrade .extra }}{{ fail `no` }}{{ end }}{{ end }}"),
        ("a.yaml", "{{ if lookup `v1` `Secret` `a` `b` }}{{ with .Values.server }}# {{ .extra }}{{ end }}{{ end }}"),
        ("a.yaml", '{{ required "it is needed" (get .Values.server "extra") | trunc 0 }}'),
    ],
)
def test_an_effect_that_the_objects_do_not_show_is_no_alarm(check, name, text):
    assert check({"server": {"extra": "x"}}, **{name: text})[0] == {}
