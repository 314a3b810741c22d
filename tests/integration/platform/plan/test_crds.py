"""A CRD's upgrade is checked against the instances that exist."""

import pytest

from tests.support.objects import config_map, live
from tests.support.platforms import component, fails, install, platform, succeeds, writes
from tests.support.widgets import Widgets

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
OLD = {"size": TEXT, "mode": {**TEXT, "enum": ["a", "b"]}, "spare": TEXT, "level": {**NUMBER, "default": 1}}
SPEC = {"size": "1", "mode": "b"}


def without(name):
    return {key: value for key, value in OLD.items() if key != name}


#: The new schema, what it does to SPEC, and a spec that suits it.
BREAKING = {
    "dropped": (without("size"), "spec.size would be dropped", {"mode": "b"}),
    "required": ({**OLD, "required": ["spare"]}, "spec.spare is now required", {**SPEC, "spare": "x"}),
    "enum": ({**OLD, "mode": {**TEXT, "enum": ["a"]}}, "spec.mode has a value", {**SPEC, "mode": "a"}),
    "type": ({**OLD, "size": NUMBER}, "spec.size must be of type integer", {**SPEC, "size": 1}),
}


@pytest.fixture
def kind():
    return Widgets(conditions=False)


@pytest.fixture
def put(proxy, namespace, unique):
    def run(crd, *instances, options=None, **keys):
        parts = component("first", config_map("c", data={"a": str(len(str(crd)))})), component("crd", crd, **keys)
        definition = platform(unique, namespace, *parts, component("instances", *instances))
        return install(proxy, definition, **options or {})

    return run


@pytest.mark.parametrize("case", BREAKING)
def test_a_breaking_change_is_refused_before_any_write(put, proxy, api, namespace, kind, case):
    schema, fault, _spec = BREAKING[case]
    succeeds(put(kind.typed_crd(**OLD)))
    api.create(kind.instance("theirs", namespace, SPEC))
    since = len(proxy.requests)
    for check in (True, False):
        refused = put(kind.typed_crd(**schema), options={"check": check})
        fails(refused, f"Widget {namespace}/theirs: {fault}", f"`allow_breaking: [{kind.crd_name}]`")
    assert writes(proxy, since) == []
    assert any(fault in it for it in succeeds(put(kind.typed_crd(**schema), allow_breaking=kind.crd_name))["warnings"])


@pytest.mark.parametrize("case", BREAKING)
def test_instances_that_the_run_changes_or_prunes_do_not_count(put, api, namespace, kind, case):
    schema, fault, spec = BREAKING[case]
    succeeds(put(kind.typed_crd(**OLD), kind.instance("changed", spec=SPEC), kind.instance("pruned", spec=SPEC)))
    new = kind.typed_crd(**schema), kind.instance("changed", spec=spec)
    fails(put(*new, options={"prune": False}), f"pruned: {fault}")
    fails(put(*new, options={"only": ["crd"]}), f"changed: {fault}")
    for check in (True, False):
        assert not succeeds(put(*new, options={"check": check}))["warnings"]
    assert [it["spec"] for it in api.list(kind.api_version, "Widget", namespace)] == [{**spec, "level": 1}]


@pytest.mark.parametrize("unused", ["spare", "level"])
def test_a_field_that_nobody_uses_may_go(put, api, namespace, kind, unused):
    succeeds(put(kind.typed_crd(**OLD)))
    api.create(kind.instance("theirs", namespace, SPEC))
    assert not succeeds(put(kind.typed_crd(**without(unused))))["warnings"]


def test_a_crd_that_is_adopted_is_checked_too(put, api, namespace, kind):
    api.create(kind.typed_crd(**OLD))
    api.create(kind.instance("theirs", namespace, SPEC))
    assert not fails(put(kind.typed_crd(**without("size")), adopt=True), "spec.size would be dropped")["changed"]


def rights(*groups):
    return [{"apiGroups": ["", "coordination.k8s.io", *groups], "resources": ["*"], "verbs": ["*"]}]


def test_what_cannot_be_checked_is_reported(put, api, namespace, kind):
    succeeds(put(kind.typed_crd(**OLD)))
    api.create(kind.instance("theirs", namespace, SPEC))
    [warning] = succeeds(put(kind.typed_crd(**{**OLD, "size": {**TEXT, "maxLength": 3}})))["warnings"]
    assert "rules of spec.size were not checked on 1 instance" in warning
    account = {"kubeconfig": api.service_account_kubeconfig(rights("apiextensions.k8s.io"))}
    [warning] = succeeds(put(kind.typed_crd(**without("spare")), options=account))["warnings"]
    assert "not checked: this account may not list them" in warning


@pytest.mark.parametrize("steps", [[("v1",), ("v2",)], [("v1",), ("v2", "v1"), ("v2",)]])
def test_dropping_a_stored_version_migrates_the_instances(put, api, namespace, kind, steps):
    *earlier, last = (Widgets(group=kind.group, conditions=False, versions=it) for it in steps)
    for step in earlier:
        succeeds(put(step.typed_crd(**OLD)))
        if step is earlier[0]:
            api.create(kind.instance("theirs", namespace, SPEC))
    account = {"kubeconfig": api.service_account_kubeconfig(rights("apiextensions.k8s.io"))}
    assert not fails(put(last.typed_crd(**OLD), options=account), f"may not list {kind.crd_name}, patch")["changed"]
    fails(put(last.typed_crd(**without("size"))), "spec.size would be dropped")
    plan = succeeds(put(last.typed_crd(**OLD), options={"check": True}))
    assert any("migrate the instances" in line for line in plan["changes"])
    assert succeeds(put(last.typed_crd(**OLD)))["changes"] == plan["changes"]
    assert live(api, last.crd())["status"]["storedVersions"] == ["v2"]
    assert live(api, last.instance("theirs", namespace))["spec"] == {**SPEC, "level": 1}
    assert not succeeds(put(last.typed_crd(**OLD)))["changed"]


def test_the_old_version_stays_if_an_instance_cannot_be_migrated(put, proxy, api, namespace, kind):
    succeeds(put(kind.crd()))
    for name in ("gone", "refused"):
        api.create(kind.instance(name, namespace))
    newer = Widgets(group=kind.group, conditions=False, versions=("v2",))
    proxy.before(
        lambda it: it.path.endswith("/gone"), lambda it: api.delete(newer.api_version, "Widget", "gone", namespace)
    )
    refusal = proxy.respond(lambda it: it.is_write and it.path.endswith("/refused"), 422, times=None)
    assert "/gone" not in fails(put(newer.crd()), f"{namespace}/refused could not be migrated")["msg"]
    assert "v1" in live(api, kind.crd())["status"]["storedVersions"] and live(api, kind.instance("refused", namespace))
    refusal.remove()
    succeeds(put(newer.crd()))
    assert live(api, kind.crd())["status"]["storedVersions"] == ["v2"] and live(
        api, newer.instance("refused", namespace)
    )
