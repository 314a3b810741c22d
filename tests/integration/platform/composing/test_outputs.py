"""Outputs that flow from one component into the templates of another."""

import base64
import json

import pytest

from tests.support.charts import write_chart
from tests.support.objects import config_map, deployment, secret, service
from tests.support.platforms import (
    component,
    content_of,
    fails,
    install_file,
    packs_of,
    platform,
    record_of,
    rollback,
    succeeds,
    verdicts,
    writes,
)

ADDRESS = {"host": {"kind": "Service", "name": "db", "path": "spec.clusterIP"}}
WORD = {"word": {"kind": "ConfigMap", "name": "db", "path": "data.word"}}
TOKEN = {"token": {"kind": "Secret", "name": "db", "path": 'data["the.token"]', "sensitive": True}}


def using(expression, name="app", **keys):
    return component(name, config_map(name, data={"value": expression, "fixed": "yes"}), **keys)


def database(word="one", token="a-token-of-the-database", **keys):
    objects = [service("db"), config_map("db", data={"word": word}), secret("db", **{"the.token": token})]
    return component("db", *objects, outputs=ADDRESS | WORD | TOKEN, **keys)


@pytest.fixture
def run(sandbox, tmp_path, unique, namespace):
    def run(*components, files=None, cluster=sandbox, **options):
        return install_file(cluster, tmp_path, platform(unique, namespace, *components), files, **options)

    return run


@pytest.fixture
def value(api, namespace):
    return lambda name="app": api.get("v1", "ConfigMap", name, namespace)["data"]["value"]


@pytest.fixture
def address(api, namespace):
    return lambda: api.get("v1", "Service", "db", namespace)["spec"]["clusterIP"]


def test_an_output_reaches_every_kind_of_source(run, value, address, tmp_path, proxy, programs):
    write_chart(
        tmp_path / "chart", {"all.yaml": [config_map("chart", data={"value": "{{ .Values.a }} {{ .Values.b }}"})]}
    )
    host = '{{ slipway_outputs.host | default("the default") }}'
    files = {"one.yaml.j2": config_map("file", data={"value": "{{ own }}"}), "values.yaml.j2": {"b": host}}
    app = using(
        host,
        vars={"own": host},
        manifests=["one.yaml.j2"],
        helm={"chart": "chart", "values": {"a": host}, "values_files": ["values.yaml.j2"]},
        patches=[{"target": {"name": "app"}, "patch": {"data": {"patched": host}}}],
    )
    components = database(), component("between", config_map("between")), app
    succeeds(run(*components, files=files, cluster=proxy))
    assert [value(), value("file"), value("chart")] == [address(), address(), f"{address()} {address()}"]
    assert not [it.path for it in proxy.requests if b"notknownyet" in (it.body or b"")]
    assert not succeeds(run(*components, files=files))["changed"]
    assert succeeds(run(*components, files=files, check=True))["plan"]["changes"] == []


@pytest.mark.parametrize(
    ("app", "message"),
    [
        (
            using("{{ slipway_outputs.hots | default('x') }}"),
            "no component has the output 'hots'; did you mean 'host'?",
        ),
        (using("{{ slipway_outputs.get('nope', 'x') }}"), "no component has the output 'nope'"),
        (using("{{ 'a' if slipway_outputs.host is defined else 'b' }}", needs=[]), "put db in its `needs`"),
        (using("{{ slipway_outputs.own }}", outputs={"own": WORD["word"]}), "'own' is its own"),
        (using("{{ slipway_generated.nope | default('x') }}"), "`generated` has no 'nope'"),
        (using("{{ slipway_outputs.host }} {{ forgotten }}"), "'forgotten' is undefined"),
        (using("{{ slipway_outputs.host.port }}", manifests=["missing.yaml"]), "missing.yaml does not exist"),
        (using("x", manifests=["broken.yaml.j2"]), "broken YAML"),
        (
            using("x", namespace="{{ slipway_outputs.word }}"),
            "namespace: outputs and generated values can be used only",
        ),
        (using("x", enabled="{{ slipway_outputs.word | default(true) }}"), "can be used only"),
        (component("app", config_map("db", data={"a": "{{ slipway_outputs.host }}"})), "is in two components"),
        (component("app", {**using("{{ slipway_outputs.host }}")["definitions"][0], "kind": "ConfigMop"}), "ConfigMop"),
    ],
)
def test_what_can_be_checked_is_refused_before_any_write(run, proxy, app, message):
    fails(run(database(), app, files={"broken.yaml.j2": "a: [{{ slipway_outputs.host }}"}, cluster=proxy), message)
    assert not [it.path for it in proxy.requests if it.is_write]


def test_the_output_of_a_disabled_component_is_refused(run):
    fails(run(database(enabled=False), using("{{ slipway_outputs.host | default('x') }}")), "that is disabled")


def test_a_first_plan_says_what_is_not_known_and_can_be_approved(run, value, address, proxy):
    components = (
        database(),
        using("{{ slipway_outputs.host | b64encode }}"),
        using("{{ slipway_outputs.word }}", "stated"),
        using("{{ slipway_outputs.host | int }} of them", "number"),
    )
    planned = succeeds(run(*components, check=True, diff=True, cluster=proxy))
    after = {it["after_header"].split()[3].partition("/")[2]: it["after"] for it in planned["diff"]}
    assert all("value: (known after db is ready)" in after[it] for it in ("app", "number"))
    assert "value: one" in after["stated"]
    assert not [it.path for it in proxy.requests if b"notknownyet" in (it.body or b"")]
    succeeds(run(*components, approved_plan=planned["plan"]))
    assert base64.b64decode(value()).decode() == address()


def test_an_approval_binds_the_rest_of_an_object(run, api, namespace):
    plan = succeeds(run(database(), using("{{ slipway_outputs.host }}"), check=True))["plan"]
    other = component("app", config_map("app", data={"value": "{{ slipway_outputs.host }}", "fixed": "no"}))
    fails(run(database(), other, approved_plan=plan), "its manifest is not the one that was planned")
    assert api.get("v1", "Service", "db", namespace) is None


def test_objects_that_cannot_be_guessed_wait_for_the_output(run, api, namespace, unique):
    ports = {"ports": {"kind": "Service", "name": "db", "path": "spec.ports"}}
    db = component("db", service("db"), outputs=ports | ADDRESS)
    shaped = using("port {{ slipway_outputs.ports[0].protocol }}")
    named = component("named", config_map("at-{{ slipway_outputs.host }}"))
    plan = succeeds(run(db, shaped, named, check=True))["plan"]
    assert [it["kind"] for it in plan["changes"]] == ["Service"]
    assert plan["notes"] == [f"component {it}: its objects are known after db is ready" for it in ("app", "named")]
    fails(run(db, shaped, named, approved_plan=plan), "the plan does not list it")
    succeeds(run(db, shaped, named, approved_plan=succeeds(run(db, shaped, named, check=True))["plan"]))
    assert api.get("v1", "ConfigMap", "app", namespace)["data"]["value"] == "port TCP"
    assert "notknownyet" not in json.dumps(record_of(api, unique))


def test_a_changed_output_is_planned_applied_and_taken_back(run, value, sandbox, unique):
    app = using("{{ slipway_outputs.word }}")
    succeeds(run(database("one"), app))
    planned = succeeds(run(database("two"), app, check=True, diff=True))
    assert "value: two" in planned["diff"][1]["after"]
    succeeds(run(database("two"), app, approved_plan=planned["plan"]))
    assert value() == "two"
    succeeds(rollback(sandbox, unique))
    assert value() == "one"


def test_a_failed_need_leaves_no_placeholder_anywhere(run, api, unique):
    stuck = component("db", service("db"), deployment("db"), outputs=ADDRESS, timeout=1)
    result = fails(run(stuck, component("app", config_map("at-{{ slipway_outputs.host }}"))))
    assert verdicts(result) == {"db": "failed", "app": "not_started"}
    assert "notknownyet" not in json.dumps([record_of(api, unique), list(map(content_of, packs_of(api, unique)))])


def test_only_reads_the_outputs_that_it_needs(run, value, address, proxy):
    middle = using(
        "{{ slipway_outputs.host }}",
        "middle",
        outputs={"passed": {**WORD["word"], "name": "middle", "path": "data.value"}},
    )
    succeeds(run(database(), middle))
    succeeds(
        run(
            database("two"),
            middle,
            using("{{ slipway_outputs.passed }} {{ slipway_outputs.word }}"),
            only="app",
            cluster=proxy,
        )
    )
    assert value() == f"{address()} one" and writes(proxy) == ["PATCH configmaps/app"]


def test_a_sensitive_output_is_decoded_and_shown_nowhere(run, value, api, unique, sandbox):
    app, results = using("{{ slipway_outputs.token }}"), []
    for token in ("the-first-token-value", "the-second-token-value"):
        results += [succeeds(run(database(token=token), app, check=it, diff=True)) for it in (True, False)]
        assert value() == token
    results += [succeeds(rollback(sandbox, unique, diff=True))]
    assert value() == "the-first-token-value" and set(results[1]["outputs"]) == {"host", "word"}
    public = [content_of(it) for it in packs_of(api, unique) if it["kind"] == "ConfigMap"]
    assert "token-value" not in json.dumps([results, record_of(api, unique), public])


def test_text_from_the_cluster_is_never_templated(run, value, api, namespace):
    api.create(config_map("db", namespace, {"word": "{{ 6 * 7 }}"}))
    files = {"app.yaml.j2": config_map("app", data={"value": "{{ own }}"})}
    app = component("app", manifests=["app.yaml.j2"], vars={"own": "{{ slipway_outputs.word }}"})
    succeeds(run(component("db", config_map("other"), outputs=WORD), app, files=files))
    assert value() == "{{ 6 * 7 }}"


def test_an_object_whose_name_follows_an_output_is_pruned(run, api, namespace, sandbox, tmp_path, unique):
    app = component("app", config_map("for-{{ slipway_outputs.word }}"))
    for word in ("one", "two"):
        succeeds(run(database(word), app))
    assert [bool(api.get("v1", "ConfigMap", f"for-{it}", namespace)) for it in ("one", "two")] == [False, True]
    succeeds(run(database("two"), app, state="absent"))
    assert record_of(api, unique) is None


def test_a_file_that_turns_empty_is_refused_although_it_is_read_late(run, api, namespace):
    app = using("{{ slipway_outputs.host }}", manifests=["data.yaml"])
    succeeds(run(database(), app, files={"data.yaml": config_map("data")}))
    for _again in range(2):
        api.delete("v1", "Service", "db", namespace)
        fails(run(database(), app, files={"data.yaml": ""}), "data.yaml has turned empty")
    assert api.get("v1", "ConfigMap", "data", namespace)


def test_a_chart_with_unknown_values_is_planned_and_approved(run, value, address, tmp_path, programs):
    data = {"value": "{{ .Values.host }}", "sum": "{{ .Values.host | sha256sum }}"}
    write_chart(tmp_path / "chart", {"all.yaml": [config_map("app", data=data)]})
    app = component("app", helm={"chart": "chart", "values": {"host": "{{ slipway_outputs.host }}"}})
    succeeds(run(database(), app, approved_plan=succeeds(run(database(), app, check=True))["plan"]))
    assert value() == address()


def test_a_chart_that_refuses_the_placeholder_waits(run, value, tmp_path, programs):
    chart = write_chart(tmp_path / "chart", {"all.yaml": [config_map("app", data={"value": "{{ .Values.host }}"})]})
    (chart / "values.schema.json").write_text(json.dumps({"properties": {"host": {"pattern": "^[0-9]+[.]"}}}))
    app = component("app", helm={"chart": "chart", "values": {"host": "{{ slipway_outputs.host }}"}})
    assert "its objects are known after db is ready" in succeeds(run(database(), app, check=True))["notes"][0]
    succeeds(run(database(), app))
    assert value().count(".") == 3


def test_a_prune_waits_for_the_component_that_an_object_may_have_moved_to(run, api, namespace):
    def uids():
        return {it["metadata"]["name"]: it["metadata"]["uid"] for it in api.list("v1", "ConfigMap", namespace)}

    succeeds(run(component("old", config_map("at-one"), config_map("dropped"))))
    before = uids()
    new = database(), component("named", config_map("at-{{ slipway_outputs.word }}-{{ slipway_outputs.host }}"))
    new[1]["definitions"].append(config_map("at-{{ slipway_outputs.word }}"))
    planned = succeeds(run(*new, check=True))
    assert "the prune must wait until named can be rendered" in str(planned["warnings"])
    assert not [line for line in planned["changes"] if "delete" in line]
    fails(run(*new, approved_plan=planned["plan"]), "the plan does not list it")
    assert before.items() <= uids().items()
    succeeds(run(*new))
    assert uids()["at-one"] == before["at-one"] and "dropped" not in uids()
