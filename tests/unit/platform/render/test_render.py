"""The role `render`, with the real helm and kustomize and no cluster."""

import base64
import json
import os
import re
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.built_in_apis import built_in_apis
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.capture import Capture, Captured, capture_text
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.captured_fields import KINDS
from ansible_collections.slipway.k8s.plugins.plugin_utils._control_plane.certificates import Authority

from tests.support.availability import skip_if_unavailable
from tests.support.charts import DERIVATIONS, hook, secret_values, write_chart
from tests.support.objects import config_map, deployment, job, manifest, secret
from tests.support.platforms import component, fails, platform, succeeds
from tests.support.real_charts import real_charts
from tests.support.rendering import PLACEHOLDER, contents, render, rendered
from tests.support.widgets import Widgets
from tests.support.workloads import reading
from tools.sandbox.programs import control_plane_programs, helm_3_programs

PASSWORD = "hunter2-but-longer"
WIDGETS = Widgets("example.test")


@pytest.fixture(autouse=True)
def programs(monkeypatch):
    with skip_if_unavailable():
        monkeypatch.setenv("PATH", f"{control_plane_programs()}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(params=["Helm 3", "Helm 4"])
def each_helm(request, programs, monkeypatch):
    if request.param == "Helm 3":
        monkeypatch.setenv("PATH", f"{helm_3_programs()}{os.pathsep}{os.environ['PATH']}")


def shop(*components, **keys):
    return platform("shop", "shop", *components, **keys)


def chart(folder, name, templates, values=None, **more):
    return {"name": name, "helm": {"chart": str(write_chart(folder / name, templates, **more)), "values": values or {}}}


def facts(name, **lines):
    """A template of a ConfigMap, with these keys."""
    data = "".join(f"  {key}: {text}\n" for key, text in lines.items())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n{data}"


def mistakes(result):
    return [(it["component"], it["message"]) for it in result["problems"] if it["rule"] == "invalid-input"]


def with_reference(name, secret_name):
    return deployment(name, envFrom=[{"secretRef": {"name": secret_name}}])


def test_whatever_a_chart_draws_or_hashes_is_a_placeholder(tmp_path, each_helm):
    drawn = facts(
        "drawn",
        plain="stays",
        text="{{ randAlphaNum 20 }}",
        digit="d{{ randNumeric 1 }}",
        minute="m{{ randInt 0 1 }}",
        year='y{{ now | date "2006" }}',
        short="h{{ .Values.password | cat `salt` | sha256sum | trunc 5 }}",
        summed="a{{ adler32sum .Values.password }}",
        given="{{ tpl .Values.given . }}",
        words='{{ print "right now too" }}',
        **{"key-{{ randAlpha 9 }}": "of a random key"},
    )
    templates = {
        "drawn.yaml": drawn,
        "secret.yaml": [secret("login", password="{{ .Values.password }}")],
        "job.yaml": [hook(job("migrate-{{ randAlphaNum 8 | lower }}"), "pre-install")],
        "port.yaml": "apiVersion: v1\nkind: Service\nmetadata: {name: s}\nspec: {ports: [port: {{ randInt 2 99 }}]}",
    }
    definition = shop(chart(tmp_path, "app", templates, {"password": PASSWORD}))
    (tmp_path / "app/values.yaml").write_text("given: 'g{{ .Values.password | upper | sha1sum | trunc 4 }}'")
    objects = rendered(succeeds(render(tmp_path, definition)))
    assert objects["ConfigMap", "drawn"]["data"] == {
        **dict.fromkeys(("text", "digit", "minute", "year", "short", "summed", "given", PLACEHOLDER), PLACEHOLDER),
        "plain": "stays",
        "words": "right now too",
    }
    assert objects["Secret", "login"]["data"] == {"password": PLACEHOLDER}
    assert objects["Service", "s"]["spec"]["ports"] == [{"port": 1}]
    assert objects["Job", f"migrate-{PLACEHOLDER}"]["metadata"]["annotations"] == {"helm.sh/hook": "pre-install"}
    assert not succeeds(render(tmp_path))["changed"]


@pytest.mark.parametrize(("refused", "is_written"), [("eq (len $sum) 128", True), ("ne (len $sum) 64", False)])
def test_a_chart_that_checks_its_own_checksum_never_has_that_written(tmp_path, refused, is_written):
    check = "{{ $sum := sha256sum (cat .Values.password `x`) }}{{ if " + refused + " }}{{ fail `no` }}{{ end }}"
    templates = {"a.yaml": check + facts("a", short="s{{ trunc 6 $sum }}")}
    result = succeeds(render(tmp_path, shop(chart(tmp_path, "app", templates, {"password": PASSWORD}))))
    assert [obj["data"] for obj in rendered(result).values()] == [{"short": PLACEHOLDER}] * is_written
    assert bool(result["not_fully_rendered"]) != is_written


def test_the_files_do_not_depend_on_any_secret(tmp_path):
    """Nothing of a secret can be learnt from files that are the same for another."""
    settings = config_map(
        "settings",
        data={
            "plain": "stays",
            "copy": "{{ db_password }}",
            "conf": "host=db password={{ db_password }} port=5432",
            "md5": "{{ db_password | hash('md5') }}",
            "start": "x-{{ (db_password | hash('sha256'))[:10] }}",
            "mixed": "{{ ('salt' ~ db_password) | hash('sha256') }}",
            "short": "web{{ ('salt' ~ db_password) | hash('sha256') | truncate(6, true, '') }}",
            "twice": "{{ (('a' ~ db_password) | b64encode | ansible.builtin.checksum | md5)[-7:] | upper }}",
            "id": "{{ ('b' ~ db_password) | to_uuid }}",
            "harmless": "{{ ('plain' | md5)[:8] }}",
            "made": "{{ slipway_generated.token | upper }}",
            "commit": "a" * 40,
        },
    )
    web = deployment("web", image=f"web@sha256:{'b' * 64}", envFrom=[{"secretRef": {"name": "login"}}])
    web["spec"]["template"]["metadata"]["annotations"] = {"roll": "{{ ('x' ~ db_password) | hash }}"}
    login = secret("login", password="{{ db_password }}", token="{{ slipway_generated.token }}")
    pull = {**secret("pull", **{".dockerconfigjson": "{}"}), "type": "kubernetes.io/dockerconfigjson"}
    crd = WIDGETS.typed_crd(motto={"type": "string", "default": "{{ db_password }}", "description": "password: any"})
    definition = shop(
        component("web", settings, login, pull, web, crd, restart_on_change=True),
        {"name": "built", "kustomize": "built", "restart_on_change": True},
        generated={"token": {"characters": "punctuation,ascii_letters"}},
    )
    seen = []
    for password in (PASSWORD, "another-one-entirely"):
        generator = [{"name": "made", "literals": [f"password={password}"]}]
        files = {
            "built/kustomization.yaml": {"resources": ["worker.yaml"], "secretGenerator": generator},
            "built/worker.yaml": with_reference("worker", "made"),
        }
        result = succeeds(render(tmp_path, definition, files, {"db_password": password}))
        seen.append(contents(tmp_path / "out"))
    assert seen[0] == seen[1]
    objects = rendered(result)
    assert objects["ConfigMap", "settings"]["data"] == {
        **dict.fromkeys(("copy", "md5", "mixed", "twice", "id", "made"), PLACEHOLDER),
        "short": PLACEHOLDER,
        "harmless": "ac7938d4",
        "conf": f"host=db password={PLACEHOLDER} port=5432",
        "plain": "stays",
        "start": PLACEHOLDER,
        "commit": "a" * 40,
    }
    pod = objects["Deployment", "web"]["spec"]["template"]
    assert pod["metadata"]["annotations"] == {"roll": PLACEHOLDER, "slipway.dev/config": f"Secret/login={PLACEHOLDER}"}
    assert pod["spec"]["containers"][0]["image"] == f"web@sha256:{'b' * 64}"
    assert json.loads(base64.b64decode(objects["Secret", "pull"]["data"][".dockerconfigjson"])) == {}
    assert ("Secret", f"made-{PLACEHOLDER}") in objects and b"password: any" in seen[0]["web.yaml"]


def test_what_a_chart_makes_of_a_secret_is_a_placeholder(tmp_path):
    made = facts(
        "made",
        loud="{{ upper .Values.password }}",
        cut='{{ splitList "-" .Values.password | first }}',
        both="{{ .Values.password }} {{ b32enc .Values.password }}",
        copy="host=db password={{ .Values.password }} port=5432",
        plain="{{ upper .Values.colour }}",
        number="{{ quote .Values.a.password }}",
        long="{{ quote .Values.b.password }}",
    )
    numbers = {"a": {"password": 12345670}, "b": {"password": 1234567890123456789}}
    values = {"password": PASSWORD, "colour": "blue", **numbers}
    result = render(tmp_path, shop(chart(tmp_path, "app", {"a.yaml": made}, values)))
    assert rendered(succeeds(result))["ConfigMap", "made"]["data"] == {
        **dict.fromkeys(("loud", "cut", "both", "number", "long"), PLACEHOLDER),
        "copy": f"host=db password={PLACEHOLDER} port=5432",
        "plain": "BLUE",
    }


def test_each_derivation_of_a_chart_is_a_placeholder(tmp_path):
    templates = {"a.yaml": facts("made", **DERIVATIONS, plain="{{ upper .Values.colour }}")}
    definition = shop(chart(tmp_path, "app", templates, {**secret_values(PASSWORD), "colour": "blue"}))
    result = succeeds(render(tmp_path, definition))
    assert rendered(result)["ConfigMap", "made"]["data"] == {**dict.fromkeys(DERIVATIONS, PLACEHOLDER), "plain": "BLUE"}


@pytest.mark.parametrize(
    ("check", "is_written"),
    [
        ("{{ if not (hasPrefix `hunter` .Values.password) }}{{ fail `no` }}{{ end }}", True),
        ("{{ $_ := .Values.login.token | b64dec | mustFromJson }}", True),
        ("{{ $_ := genSignedCert `a` nil nil 1 (buildCustomCert .Values.ca .Values.privateKey) }}", True),
        ("{{ $_ := regexFind `^hunter` .Values.password | required `no` }}", False),
    ],
)
def test_a_chart_that_refuses_stand_ins_never_has_a_part_of_a_secret_written(tmp_path, check, is_written):
    issued = Authority(tmp_path).issue("a")
    pems = {"ca": issued.cert_file, "privateKey": issued.key_file}
    values = {name: base64.b64encode(Path(pem).read_bytes()).decode() for name, pem in pems.items()}
    values |= {"password": PASSWORD, "login": {"token": base64.b64encode(b'{"user": "somebody"}').decode()}}
    definition = shop(
        chart(tmp_path, "app", {"a.yaml": check + facts("a", cut="{{ trunc 8 .Values.password }}")}, values)
    )
    schema = {"properties": {"password": {"pattern": "^hunter"}}}
    (tmp_path / "app/values.schema.json").write_text(json.dumps(schema))
    result = succeeds(render(tmp_path, definition))
    assert [obj["data"] for obj in rendered(result).values()] == [{"cut": PLACEHOLDER}] * is_written
    assert ["fails with stand-ins" in gap["reason"] for gap in result["not_fully_rendered"]] == [True] * (
        not is_written
    )


def test_what_a_template_of_ansible_draws_is_a_placeholder(tmp_path):
    files = {"c.yaml.j2": facts("c", plain="stays", drawn="d{{ 999999999 | random }}")}
    result = succeeds(render(tmp_path, shop({"name": "a", "manifests": "c.yaml.j2"}), files))
    assert rendered(result)["ConfigMap", "c"]["data"]["drawn"] == PLACEHOLDER
    assert rendered(result)["ConfigMap", "c"]["data"]["plain"] == "stays"


def test_outputs_are_placeholders_and_a_component_that_needs_them_is_named(tmp_path):
    outputs = {"address": {"kind": "ConfigMap", "name": "db", "path": "data.key"}}
    uses = {"url": "http://{{ slipway_outputs.address }}:80", "length": "n{{ slipway_outputs.address | length }}"}
    strict = {"a.yaml": "{{ if ne .Values.address `real` }}{{ fail `no such host` }}{{ end }}"}
    definition = shop(
        component("db", config_map("db"), outputs=outputs),
        component("web", config_map("web", data=uses)),
        chart(tmp_path, "strict", strict, {"address": "{{ slipway_outputs.address }}"}),
    )
    result = succeeds(render(tmp_path, definition))
    assert rendered(result)["ConfigMap", "web"]["data"] == {"url": f"http://{PLACEHOLDER}:80", "length": PLACEHOLDER}
    [gap] = result["not_fully_rendered"]
    assert gap["component"] == "strict" and "real value of address" in gap["reason"] and "no such host" in gap["reason"]
    assert "# Not fully rendered: it needs the real value of address." in (tmp_path / "out/strict.yaml").read_text()

    definition["components"][2] = {
        **chart(tmp_path, "strict", strict, {"address": "x"}),
        "definitions": [config_map("s", data=uses)],
    }
    fails(render(tmp_path, definition), "no such host")


def test_only_a_chart_that_makes_a_lookup_is_named_and_a_lookup_excuses_no_other_failure(tmp_path, each_helm):
    lookup = '(lookup "v1" "Secret" "shop" "db")'
    looking = facts("looking", found=f"n{{{{ len {lookup} }}}}")
    nested = f'{{{{ define "inner" }}}}n{{{{ len {lookup} }}}}{{{{ end }}}}'
    nested += '{{ define "outer" }}{{ include "inner" . }}{{ end }}\n'
    definition = shop(
        chart(tmp_path, "idle", {"a.yaml": f"{{{{ if .Values.keep }}}}{looking}{{{{ end }}}}"}),
        chart(tmp_path, "looks", {"a.yaml": looking}),
        chart(tmp_path, "nested", {"a.yaml": nested + facts("nested", found='{{ include "outer" . }}')}),
        chart(tmp_path, "needs", {"a.yaml": facts("needs", key=f"{{{{ required `no Secret` {lookup}.data }}}}")}),
    )
    result = succeeds(render(tmp_path, definition))
    reasons = {gap["component"]: gap["reason"] for gap in result["not_fully_rendered"]}
    assert reasons.keys() == {"looks", "nested", "needs"} and "looks objects up" in reasons["nested"]
    assert reasons["looks"].endswith("app/templates/a.yaml:6") and "no Secret" in reasons["needs"]

    templates = {"z.yaml": looking, "a.yaml": facts("a", key="{{ required `set a colour` .Values.colour }}")}
    [(name, message)] = mistakes(fails(render(tmp_path, shop(chart(tmp_path, "broken", templates)))))
    assert name == "broken" and "set a colour" in message and re.search(r"platform.yml:\d+: helm", message)


@pytest.mark.parametrize(("version", "policies"), [(1.3, "true"), ("v1.29.4-eks-1", "false")])
def test_a_chart_sees_the_versions_apis_and_the_kinds_of_what_it_needs(tmp_path, each_helm, version, policies):
    asked = {
        "removed": "policy/v1beta1",
        "built_in": "policy/v1/PodDisruptionBudget",
        "policies": "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy",
        "widgets": f"{WIDGETS.api_version}/Widget",
    }
    lines = {key: f"'{{{{ $.Capabilities.APIVersions.Has `{api}` }}}}'" for key, api in asked.items()}
    templates = {"a.yaml": facts("{{ .Release.Name }}", minor="'{{ .Capabilities.KubeVersion.Minor }}'", **lines)}
    definition = shop(
        chart(tmp_path, "early", templates), component("crds", WIDGETS.crd()), chart(tmp_path, "late", templates)
    )
    objects = rendered(succeeds(render(tmp_path, definition, kube_version=version)))
    common = {"removed": "false", "built_in": "true", "policies": policies, "minor": "30" if version == 1.3 else "29"}
    assert objects["ConfigMap", "early"]["data"] == {**common, "widgets": "false"}
    assert objects["ConfigMap", "late"]["data"] == {**common, "widgets": "true"}


PLATFORM_WITH_MISTAKES = """\
name: shop
histroy: 3
components:
  - name: keys
    neds: []
    timeout: soon
    definitions:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: fine}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: numbered, labels: {a: 1}}}
  - name: files
    manifests:
      - broken.yaml
      - absent.yaml
      - several.yaml
      - undefined.yaml.j2
  - name: values
    needs: [fils]
    helm:
      chart: nowhere
      values:
        colour: "{{ colour }}"
  - include: lost.yml
  - name: twice
    needs: [of-the-include]
    definitions: [{apiVersion: v1, kind: ConfigMap, metadata: {name: fine}}]
  - name: patched
    definitions: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]
    patches: [{patch: {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}}]
  - name: idle
    enabled: false
    manifests: [absent.yaml]
"""
SEVERAL = """\
{apiVersion: v1, kind: ConfigMap}
---
{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: old}}
---
{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: typo}}
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {password: hunter2-but-longer}}
"""


def test_every_mistake_is_reported_in_one_run_with_its_file_and_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"broken.yaml": "a: b\n c: [\n", "several.yaml": SEVERAL, "undefined.yaml.j2": facts("u", a="{{ nope }}")}
    result = fails(render(tmp_path, PLATFORM_WITH_MISTAKES, files), "16 errors")
    expected = [
        ("", "platform.yml:22: ", "lost.yml does not exist"),
        ("", "platform.yml:2: ", "did you mean 'history'"),
        ("keys", "platform.yml:5: ", "did you mean 'needs'"),
        ("keys", "platform.yml:6: ", "not a duration"),
        ("keys", "platform.yml:9: ", "must be text"),
        ("files", "broken.yaml:2: ", "YAML"),
        ("files", "platform.yml:13: ", "absent.yaml does not exist"),
        ("files", "several.yaml:1: ", "no metadata.name"),
        ("files", "undefined.yaml.j2:6: ", "'nope' is undefined"),
        ("files", "several.yaml:3: ", "it serves that kind in policy/v1"),
        ("files", "several.yaml:5: ", "did you mean 'Deployment'"),
        ("files", "several.yaml:7: ", "not base64"),
        ("values", "platform.yml:21: ", "'colour' is undefined"),
        ("values", "platform.yml:19: ", "nowhere does not exist"),
        ("twice", "platform.yml:25: ", "in two components"),
        ("patched", "platform.yml:28: ", "matches no object"),
    ]
    found = mistakes(result)
    lacking = [
        (name, start, words)
        for name, start, words in expected
        if not any(it == name and text.startswith(start) and words in text for it, text in found)
    ]
    assert (lacking, len(found)) == ([], len(expected)), "\n".join(result["report"])
    assert PASSWORD not in json.dumps(result) and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("definition", "options", "words"),
    [
        ("name: shop\ncomponents: [\n", {}, "platform.yml:3: broken YAML"),
        ("name: shop\ncomponents: []\n", {}, "has no components"),
        (shop(component("a", needs=["b"]), component("b")), {}, "cycle"),
        (shop(component("a")), {"only": "b*"}, "unknown component 'b*'"),
        (shop(component("a")), {"kube_version": "latest"}, "not a version of Kubernetes"),
        (shop(component("a")), {"capture": "absent.json"}, "the capture absent.json does not exist"),
        (shop(component("a")), {"capture": "platform.yml"}, "is not a capture"),
        (shop(component("a")), {"capture": "a.json", "kube_version": "1.30"}, "either"),
        (None, {}, "does not exist"),
        (None, {"definition_file": ""}, "no platform was given"),
    ],
)
def test_bad_input_is_refused(tmp_path, definition, options, words):
    fails(render(tmp_path, definition, **options), words)


def test_a_capture_decides_what_exists(tmp_path):
    objects = [Captured(manifest("v1", "Secret", name, "shop"), owner) for name, owner in (("db", ""), ("old", "shop"))]
    objects.append(Captured(manifest("v1", "Namespace", "shop")))
    text = capture_text(Capture("v1.31.2", built_in_apis("v1.31.2"), objects, frozenset(KINDS)))
    workloads = [with_reference(name, name) for name in ("db", "old", "typo")]
    without = succeeds(render(tmp_path, shop(component("web", *workloads)), {"prod.json": text}))
    assert "Secret shop/typo" in without["unchecked"][0]["subjects"]

    result = fails(render(tmp_path, capture="prod.json"), "2 errors")
    assert [(it["rule"], it["name"]) for it in result["problems"]] == [
        ("missing-reference", it) for it in ("old", "typo")
    ]
    assert result["kube_version"] == "v1.31.2" and result["files"]

    foreign = shop(component("web", WIDGETS.instance("w")))
    assert "Widget in example.test/v1" in json.dumps(succeeds(render(tmp_path, foreign))["unchecked"])
    fails(render(tmp_path, capture="prod.json"), "the captured cluster does not serve the kind Widget")


def test_a_key_that_our_own_secret_lacks_is_an_error_once_no_other_party_can_have_added_it(tmp_path):
    def captured(*objects):
        listed = [Captured(obj) for obj in (manifest("v1", "Namespace", "shop"), *objects)]
        return capture_text(Capture("v1.31.2", built_in_apis("v1.31.2"), listed, frozenset(KINDS)))

    files = {"new.json": captured(), "used.json": captured(manifest("v1", "Secret", "db", "shop"))}
    web = component("web", secret("db", password=PASSWORD), reading(None, "secret", "db", "pasword"))
    for capture, severity in ((None, "warning"), ("used.json", "warning"), ("new.json", "error")):
        [problem] = render(tmp_path, shop(web), files, capture=capture)["problems"]
        assert (problem["rule"], problem["severity"]) == ("missing-key", severity)
        assert "did you mean 'password'" in problem["message"]
        assert ("may have added it" in problem["message"]) == (severity == "warning")


@pytest.mark.parametrize("condition", [".Release.IsUpgrade", "gt .Release.Revision 1", "ne (int $.Release.Revision) 1"])
def test_a_patch_may_be_for_an_object_that_only_an_upgrade_has(tmp_path, condition):
    later = f"{{{{ if {condition} }}}}\n{facts('later', a='b')}{{{{ end }}}}"
    app = chart(tmp_path, "app", {"always.yaml": facts("always", a="b"), "later.yaml": later})

    def patched(name):
        patch = {"target": {"kind": "ConfigMap", "name": name}, "patch": [{"op": "remove", "path": "/data/a"}]}
        return render(tmp_path, shop({**app, "patches": [patch]}))

    assert list(rendered(succeeds(patched("later")))) == [("ConfigMap", "always")]
    fails(patched("never"), "matches no object")


def test_what_a_disabled_component_has_installed_stays_in_a_capture(tmp_path):
    objects = [Captured(manifest("v1", "Secret", name, "shop"), "shop") for name in ("idle", "old")]
    objects.append(Captured(manifest("v1", "Namespace", "shop")))
    files = {"prod.json": capture_text(Capture("v1.31.2", built_in_apis("v1.31.2"), objects, frozenset(KINDS)))}
    web = component("web", *(with_reference(name, name) for name in ("idle", "old", "typo")))
    result = render(tmp_path, shop(component("off", secret("idle"), enabled=False), web), files, capture="prod.json")
    assert [it["name"] for it in result["problems"]] == ["old", "typo"] and not result["unchecked"]

    result = render(tmp_path, shop({"name": "off", "helm": {"chart": "a"}, "enabled": False}, web), capture="prod.json")
    assert [it["name"] for it in result["problems"]] == ["typo"]
    assert result["unchecked"][0]["subjects"] == ["Secret shop/idle", "Secret shop/old"]


def test_only_what_render_wrote_is_replaced_or_removed(tmp_path):
    def named(*names, key="value"):
        return shop(*(component(name, config_map(name, data={"key": key})) for name in names))

    out = tmp_path / "out"
    assert succeeds(render(tmp_path, named("a", "b-1", "b-2", "c"), check=True))["changed"] and not out.exists()
    succeeds(render(tmp_path))
    succeeds(render(tmp_path, {**named("neighbour"), "name": "other"}))
    (out / "copy.yaml").write_bytes((out / "c.yaml").read_bytes())
    (out / "mine.yaml").write_text("mine")
    (out / "a.yaml").write_bytes((out / "a.yaml").read_bytes().replace(b"\n", b"\r\n"))
    before = contents(out)
    assert not succeeds(render(tmp_path, named("a", "b-1", "b-2", "c")))["changed"]

    for name, words in (("mine", "did not write it"), ("neighbour", "of platform other"), ("copy", "of component c")):
        fails(render(tmp_path, named("a", name, key="new")), f"{name}.yaml is in the way", words)
    assert contents(out) == before

    succeeds(render(tmp_path, named("a", "b-1", key="new"), only="b-*"))
    assert {name for name in before if contents(out).get(name) != before[name]} == {"b-1.yaml", "b-2.yaml"}
    assert succeeds(render(tmp_path))["removed"] == [str(out / "c.yaml")]
    assert sorted(contents(out)) == ["a.yaml", "b-1.yaml", "copy.yaml", "mine.yaml", "neighbour.yaml"]

    fails(render(tmp_path, shop({"name": "again", "manifests": "out/a.yaml"})), "out/a.yaml:1: `render` has written")


def test_a_charts_error_shows_no_secret(tmp_path):
    templates = {"a.yaml": "{{ fail (print `bad password ` .Values.password) }}"}
    result = fails(render(tmp_path, shop(chart(tmp_path, "app", templates, {"password": PASSWORD}))), "bad password")
    assert PASSWORD not in json.dumps(result)


def test_no_published_chart_has_its_objects_left_out(tmp_path, shared_data):
    result = render(tmp_path, real_charts(shared_data, "new", ["harbor", "kube-prometheus-stack"]))
    assert not any("left out" in gap["reason"] for gap in result["not_fully_rendered"])
    assert {("Deployment", "harbor-core"), ("Deployment", "kube-prometheus-stack-grafana")} <= rendered(result).keys()
