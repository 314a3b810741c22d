"""An object may change its apiVersion."""

import pytest

from tests.support.objects import live
from tests.support.platforms import component, fails, install, platform, rollback, succeeds
from tests.support.widgets import Widgets

OLD, NEW = {"port": "web", "legacy": "yes"}, {"port": "web", "policy": "deny"}


@pytest.fixture(scope="module")
def doors(api):
    """Each version has a field that the other lacks. The stored one has both."""
    kind = Widgets(kind="Door", conditions=False, versions=("v1", "v1beta1", "v1beta2"))
    crd = kind.crd()
    for version, names in zip(crd["spec"]["versions"], ({**OLD, **NEW}, OLD, NEW), strict=True):
        spec = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
        version["schema"] = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    api.create(crd)
    return kind


@pytest.fixture
def put(sandbox, namespace, unique, doors):
    def run(version, spec, adopt=False, **options):
        door = component("a", doors.instance("d", namespace, spec, version), wait=False, adopt=adopt)
        return install(sandbox, platform(unique, namespace, door, timeout=20), **options)

    return run


@pytest.fixture
def stored(api, doors, namespace):
    return lambda: live(api, doors.instance("d", namespace))["spec"]


def test_forwards_and_backwards(put, stored, sandbox, unique):
    succeeds(put("v1beta1", OLD))
    for version, spec in (("v1beta2", NEW), ("v1beta1", OLD), ("v1", {**OLD, **NEW}), ("v1beta2", NEW)):
        plan = succeeds(put(version, spec, check=True))["plan"]
        assert plan["counts"]["drift"] == 0
        succeeds(put(version, spec, approved_plan=plan))
        assert stored() == spec and not succeeds(put(version, spec))["changed"]
    succeeds(rollback(sandbox, unique))
    assert stored() == {**OLD, **NEW}


@pytest.mark.parametrize("manager", ["kubectl", "kustomize-controller", "a-controller"])
def test_at_adoption(put, stored, api, doors, namespace, manager):
    api.apply(doors.instance("d", namespace, {"port": "web"}, "v1beta1"), manager)
    succeeds(put("v1beta2", NEW, adopt=True, check=True))
    succeeds(put("v1beta2", NEW, adopt=True))
    assert stored() == NEW


@pytest.mark.parametrize("check", [True, False])
def test_a_conflict_and_a_misspelt_field_are_still_refused(put, api, doors, namespace, check):
    succeeds(put("v1beta1", {"port": "web"}))
    api.apply(doors.instance("d", namespace, {"port": "web"}, "v1beta1"), "rival")
    fails(put("v1beta2", {**NEW, "port": "other"}, check=check), "port is managed by rival")
    fails(put("v1beta2", {**NEW, "polcy": "x"}, check=check), "polcy")
