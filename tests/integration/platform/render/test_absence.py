"""A source that turns empty is refused, and a component that is switched off prunes nothing."""

import json

import pytest
import yaml

from tests.support.ansible import run_playbook
from tests.support.charts import Site, write_chart
from tests.support.objects import claim, config_map, is_there, kept_by_annotation, secret
from tests.support.platforms import component, fails, install, kept, platform, record_of, succeeds, teardown

BASE = component("base", config_map("base"))
A, B = (yaml.safe_dump(config_map(name)) for name in "ab")


@pytest.fixture
def run(sandbox, namespace, unique, tmp_path):
    (tmp_path / "a.yaml").write_text(A)
    (tmp_path / "b.yaml").write_text(B)
    return lambda *parts, **options: install(sandbox, platform(unique, namespace, BASE, *parts), tmp_path, **options)


@pytest.fixture
def there(api, namespace):
    return lambda name: is_there(api, config_map(name), namespace)


@pytest.mark.parametrize("nothing", [[], None, "", [""], [" "]])
def test_manifests_that_turn_blank_are_refused(run, there, nothing):
    succeeds(run(component("c", config_map("b"), manifests=["a.yaml"])))
    fails(run(component("c", config_map("b"), manifests=nothing)), "component c", "`manifests`", "remove it from")
    assert there("a")
    succeeds(run(component("c", config_map("b"))))
    assert not there("a")


@pytest.mark.parametrize("check", [True, False])
def test_a_secrets_value_that_turns_empty_is_warned_of(run, namespace, check):
    def login(**values):
        return component("c", secret("login", never_set="", **values))

    assert succeeds(run(login(password="first", user="me", old="x")))["warnings"] == []
    (warning,) = succeeds(run(login(password="", user="you"), check=check))["warnings"]
    assert f"Secret {namespace}/login gets an empty value for password." in warning


@pytest.mark.parametrize("text", ["", "\n# gone\n", "---\n", "null", "{apiVersion: v1, kind: List, items: []}"])
def test_one_of_two_files_that_turns_empty_is_refused(run, there, tmp_path, text):
    both = component("c", manifests=["a.yaml", "b.yaml"])
    succeeds(run(both))
    (tmp_path / "b.yaml").write_text(text)
    for options in ({}, {"prune": False}, {"check": True}):
        fails(run(both, **options), "component c: ", "b.yaml has turned empty", "`state: absent`")
    assert there("b")
    succeeds(run(component("c", manifests=["a.yaml"])))
    assert not there("b")


@pytest.mark.parametrize(("before", "after"), [([config_map("b")], []), ([config_map("b")], None), ([B], [""])])
def test_definitions_that_turn_blank_are_refused(run, there, before, after):
    succeeds(run({"name": "c", "manifests": ["a.yaml"], "definitions": before}))
    fails(run({"name": "c", "manifests": ["a.yaml"], "definitions": after}), "definitions", "has turned empty")
    assert there("b")


def test_a_file_that_was_always_empty_or_whose_objects_moved_is_fine(run, there, tmp_path):
    (tmp_path / "later.yaml").write_text("# nothing yet\n")
    files = ["a.yaml", "b.yaml", "later.yaml"]
    succeeds(run(component("c", config_map("old"), config_map("x"), manifests=files)))
    (tmp_path / "a.yaml").write_text(f"{A}---\n{B}")
    (tmp_path / "b.yaml").write_text("")
    succeeds(run(component("c", config_map("old"), config_map("x"), manifests=files)))
    succeeds(run(component("c", config_map("x"), manifests=files)))
    assert there("b") and not there("old")


def test_a_rename_does_not_hide_an_emptied_file(run, there, tmp_path):
    succeeds(run(component("old", manifests=["a.yaml", "b.yaml"])))
    (tmp_path / "b.yaml").write_text("")
    fails(run(component("new", manifests=["a.yaml", "b.yaml"])), "b.yaml has turned empty")


def test_a_record_that_does_not_know_its_sources_makes_us_careful(run, api, unique, tmp_path):
    succeeds(run(component("c", manifests=["a.yaml", "b.yaml"])))
    older = {key: value for key, value in record_of(api, unique).items() if key != "sources"}
    api.patch("v1", "ConfigMap", f"slipway.{unique}", "kube-system", {"data": {"record": json.dumps(older)}})
    (tmp_path / "b.yaml").write_text("")
    fails(run(component("c", manifests=["a.yaml", "b.yaml"])), "b.yaml has turned empty")


@pytest.mark.parametrize("entry", ["tree", "tree/*/*.yaml"])
def test_a_folder_that_empties_or_cannot_be_reached_is_refused(run, there, tmp_path, entry):
    for name, text in (("one", A), ("two", B)):
        (tmp_path / "tree" / name).mkdir(parents=True)
        (tmp_path / "tree" / name / "it.yaml").write_text(text)
    succeeds(run(component("c", manifests=[entry])))
    (tmp_path / "tree/two/it.yaml").unlink()
    if entry == "tree":
        fails(run(component("c", manifests=[entry])), "the folder", "tree/two has turned empty")
    (tmp_path / "tree/two").rmdir()
    (tmp_path / "tree/two").symlink_to(tmp_path / "unmounted")
    fails(run(component("c", manifests=[entry])), "tree/two is a link to something that does not exist")
    assert there("b")


def test_a_url_that_turns_empty_is_refused(run, sandbox, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(sandbox.ca_file))
    with Site(sandbox) as site:
        site.pages |= {"/v1.yaml": B, "/v2.yaml": ""}
        succeeds(run(component("c", manifests=["a.yaml", f"{site.url}/v1.yaml"])))
        fails(run(component("c", manifests=["a.yaml", f"{site.url}/v2.yaml"])), "/v2.yaml has turned empty")


def test_a_chart_or_kustomization_that_turns_null_or_empty_is_refused(run, there, tmp_path, programs):
    optional = "{{ if .Values.%s }}" + json.dumps(config_map("%s")) + "{{ end }}"
    write_chart(tmp_path / "chart", {f"{name}.yaml": optional % (name, name) for name in ("one", "two")})
    (tmp_path / "kustomization.yaml").write_text("resources: [b.yaml]")
    (tmp_path / "values.yaml").write_text("two: true")
    helm = {"chart": "chart", "values_files": ["values.yaml"], "values": {"one": True}}
    whole = component("c", manifests=["a.yaml"], helm=helm, kustomize=".")
    succeeds(run(whole))
    fails(run({**whole, "helm": None}), "`helm` has turned empty")
    fails(run({**whole, "kustomize": ""}), "`kustomize` has turned empty")
    fails(run({**whole, "helm": {**helm, "values": None}}), "`helm.values` has turned empty", "its defaults")
    fails(run({**whole, "helm": {**helm, "values_files": []}}), "`helm.values_files` has turned empty")
    fails(run({**whole, "helm": {"chart": "chart"}}), "what its chart renders has turned empty")
    (tmp_path / "values.yaml").write_text("")
    fails(run(whole), "values.yaml has turned empty")
    succeeds(run({**whole, "helm": {"chart": "chart", "values": {"one": True}}}))
    assert there("one") and there("b") and not there("two")


def test_templates_in_a_real_playbook(sandbox, there, namespace, unique, tmp_path):
    """A fileglob that matches nothing and a blank template are refused. A template may render nothing."""
    (tmp_path / "extra").mkdir()
    (tmp_path / "extra/a.yaml").write_text(A)
    (tmp_path / "b.yaml.j2").write_text("{% if wanted %}" + B + "{% endif %}")
    found = "{{ query('fileglob', '" + str(tmp_path) + "/extra/*.yaml') }}"
    parts = (
        component(name, config_map(f"{name}-x"), manifests=files) for name, files in (("a", found), ("b", "b.yaml.j2"))
    )
    (tmp_path / "platform.yml").write_text(yaml.safe_dump(platform(unique, namespace, *parts)))

    def play(wanted):
        return run_playbook(sandbox, "install", {"platform_file": tmp_path / "platform.yml", "wanted": wanted})

    assert play(True).rc == 0
    (tmp_path / "extra/a.yaml").rename(tmp_path / "a.yaml")
    assert "component a: `manifests` has turned empty" in play(True).output
    (tmp_path / "a.yaml").rename(tmp_path / "extra/a.yaml")
    template = (tmp_path / "b.yaml.j2").read_text()
    (tmp_path / "b.yaml.j2").write_text("\n")
    assert "component b: b.yaml.j2 has turned empty" in play(True).output and there("a") and there("b")
    (tmp_path / "b.yaml.j2").write_text(template)
    assert play(False).rc == 0 and there("a") and not there("b")


@pytest.mark.parametrize(
    ("keys", "options"),
    [({"enabled": False}, {}), ({}, {"only": ["base"]}), ({"state": "absent"}, {"prune": False})],
)
def test_keep_reaches_the_record_although_nothing_is_applied(run, sandbox, api, namespace, unique, keys, options):
    succeeds(run(component("c", secret("s", key="value"))))
    assert succeeds(run(component("c", secret("s", key="value"), keep=True, **keys), **options))["changed"]
    assert list(kept(succeeds(teardown(sandbox, unique)))) == [f"Secret {namespace}/s"]
    assert is_there(api, secret("s"), namespace)


def test_a_disabled_component_withdraws_discard_and_gains_a_backup(run, sandbox, namespace, unique):
    succeeds(run(component("c", claim("data"), wait=False, discard="*")))
    succeeds(run(component("c", enabled=False, before_delete="backup.yml")))
    fails(teardown(sandbox, unique), "has before_delete tasks")
    succeeds(run(component("c", enabled=False)))
    assert list(kept(succeeds(teardown(sandbox, unique)))) == [f"PersistentVolumeClaim {namespace}/data"]


@pytest.mark.parametrize("keys", [{"handover": True}, {"enabled": False}])
def test_a_keep_annotation_counts_although_it_is_never_applied(run, sandbox, api, namespace, unique, keys):
    succeeds(run(component("c", config_map("a"), config_map("b"), handover="handover" in keys)))
    succeeds(run(component("c", kept_by_annotation(config_map("a")), config_map("b"), **keys)))
    assert list(kept(succeeds(teardown(sandbox, unique)))) == [f"ConfigMap {namespace}/a"]
    assert api.get("v1", "ConfigMap", "a", namespace)["metadata"]["annotations"]["slipway.dev/keep"] == "true"


UNREADABLE = [{"manifests": ["missing.yaml.j2"]}, {"kustomize": "."}, {"manifests": ["https://example.test/a.yaml"]}]


@pytest.mark.parametrize("source", UNREADABLE)
def test_what_a_renamed_disabled_component_may_hold_is_not_pruned(run, api, there, namespace, source):
    succeeds(run(component("old", manifests=["a.yaml", "b.yaml"])))
    uid = api.get("v1", "ConfigMap", "a", namespace)["metadata"]["uid"]
    for _ in range(2):
        reasons = kept(succeeds(run(component("new", enabled=False, **source))))
        assert "the disabled component new may hold it" in reasons[f"ConfigMap {namespace}/a"] and there("b")
    succeeds(run(component("new", manifests=["a.yaml"])))
    assert api.get("v1", "ConfigMap", "a", namespace)["metadata"]["uid"] == uid and not there("b")


def test_a_hold_ends_on_request_and_a_disabled_component_holds_nothing_later(run, there):
    off = component("off", enabled=False, kustomize="nowhere")
    succeeds(run(component("one", config_map("a")), component("two", config_map("b"))))
    succeeds(run(off, component("two", config_map("b"))))
    assert there("a")
    succeeds(run(off, component("one", state="absent")))
    assert not there("a") and not there("b")


def test_an_object_may_have_moved_into_a_disabled_component_whose_files_changed(run, sandbox, there, unique, tmp_path):
    (tmp_path / "overlay").mkdir()
    off = component("off", enabled=False, kustomize="overlay", keep=True)
    succeeds(run(component("c", manifests=["a.yaml", "b.yaml"]), off))
    (tmp_path / "b.yaml").rename(tmp_path / "overlay/b.yaml")
    succeeds(run(component("c", manifests=["a.yaml"]), off))
    succeeds(teardown(sandbox, unique))
    assert there("b") and not there("a")


@pytest.mark.parametrize("path", ["prune", "absent", "teardown"])
def test_adopt_does_not_reach_what_was_never_adopted(run, sandbox, api, there, namespace, unique, path):
    for name in "ab":
        api.create(config_map(name, namespace))
    succeeds(run(component("c", config_map("a"), config_map("b"))))
    adopting = component("c", config_map("a"), adopt=True)
    if path == "teardown":
        result = teardown(sandbox, platform(unique, namespace, BASE, adopting))
    else:
        result = run(adopting)
        result = run({**adopting, "state": "absent"}) if path == "absent" else result
    assert "_adopted: true`" in kept(succeeds(result))[f"ConfigMap {namespace}/b"] and there("b")


@pytest.mark.parametrize("nothing", [[], None])
def test_a_list_of_components_that_turns_blank_is_refused(sandbox, namespace, unique, there, nothing):
    def run(**keys):
        return install(sandbox, {"name": unique, "namespace": namespace, **keys}, extra_components=[BASE])

    succeeds(run(components=[component("c", config_map("a"))]))
    fails(run(components=nothing), "`components` has turned empty, and c would be pruned")
    assert there("a")
    succeeds(run())
    assert not there("a") and not succeeds(run(components=nothing))["changed"]
