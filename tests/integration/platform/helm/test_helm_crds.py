"""A chart's crds/, beside whoever else installs the same CRDs."""

import pytest

from tests.support.charts import Helm, write_chart
from tests.support.objects import config_map, live
from tests.support.platforms import install, platform, rollback, succeeds, teardown
from tests.support.tasks import run_task
from tests.support.widgets import Widgets

pytestmark = pytest.mark.usefixtures("programs")


@pytest.fixture
def kind():
    return Widgets(conditions=False)


def crd_with(kind, *fields):
    return kind.typed_crd(**{name: {"type": "string"} for name in fields})


def fields_of(api, kind):
    [version] = live(api, kind.crd())["spec"]["versions"]
    return sorted(version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"])


@pytest.fixture
def put(sandbox, namespace, unique, tmp_path, kind):
    def run(*fields, crds="include", options=None, version="1", **keys):
        write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data={"v": version})]}, [crd_with(kind, *fields)])
        app = {"name": "app", "helm": {"chart": "chart", "crds": crds}, **keys}
        return succeeds(install(sandbox, platform(unique, namespace, app), tmp_path, **options or {}))

    return run


def is_left(result, kind):
    return any(f"{kind.crd_name} stays as it is" in it and "spec.timeout" in it for it in result["warnings"])


def test_adopting_a_release_leaves_a_newer_crd_until_it_is_named(put, sandbox, api, namespace, tmp_path, kind):
    api.create(crd_with(kind, "host", "timeout"))
    older = write_chart(tmp_path / "chart", {"a.yaml": [config_map("a")]}, [crd_with(kind, "host")])
    Helm(sandbox, namespace)("install", older, "--skip-crds")
    plan = put("host", adopt=True, options={"check": True})
    assert is_left(plan, kind) and kind.crd_name not in str(plan["changes"])
    assert is_left(put("host", adopt=True, options={"approved_plan": plan["plan"]}), kind)
    assert not put("host", adopt=True)["changed"] and fields_of(api, kind) == ["host", "timeout"]
    assert not is_left(put("host", adopt=True, allow_breaking=[kind.crd_name]), kind)
    assert fields_of(api, kind) == ["host"]


def test_a_crd_that_was_left_outlives_the_teardown(put, sandbox, api, unique, kind):
    api.apply(crd_with(kind, "host", "timeout"))
    assert is_left(put("host", adopt=True, options={"force_conflicts": True}), kind)
    succeeds(teardown(sandbox, unique))
    assert fields_of(api, kind) == ["host", "timeout"]


def test_somebody_elses_crd_may_be_widened(put, api, kind):
    api.create(crd_with(kind, "host"))
    put("host", "timeout", adopt=True)
    assert fields_of(api, kind) == ["host", "timeout"]


def test_our_crd_follows_the_chart_until_somebody_upgrades_it(put, api, kind):
    put("host", "spare")
    put("host")
    assert fields_of(api, kind) == ["host"]
    api.apply(crd_with(kind, "host", "timeout"))
    assert is_left(put("host"), kind) and fields_of(api, kind) == ["host", "timeout"]


def test_create_makes_a_crd_and_never_changes_it(put, sandbox, api, namespace, unique, kind):
    put("host", crds="create")
    api.create(kind.instance("theirs", namespace, {"host": "a"}))
    assert kind.crd_name not in str(put("other", crds="create")["changes"]) and fields_of(api, kind) == ["host"]
    api.apply(crd_with(kind, "host", "timeout"))
    [status] = run_task(sandbox, "platform_info", name=unique)["platforms"]
    assert not status["components"][0]["drift"]
    assert not put("host", crds="create", allow_breaking=[kind.crd_name])["warnings"]
    succeeds(rollback(sandbox, unique, 1))
    assert fields_of(api, kind) == ["host", "timeout"]


@pytest.mark.parametrize(
    ("theirs", "fields", "differs"),
    [
        (None, ["host", "host"], False),
        (None, ["host", "other", "other"], False),
        ("host", ["host", "host"], False),
        ("newer", ["host", "host"], False),
        ("newer", ["host", "newer"], True),
    ],
)
def test_a_rollback_speaks_only_of_a_crd_that_differs(put, sandbox, api, unique, kind, theirs, fields, differs):
    if theirs:
        api.create(crd_with(kind, theirs))
    for version, field in enumerate(fields):
        put(field, crds="create", version=str(version))
    assert (f"{kind.crd_name} is not taken back" in str(succeeds(rollback(sandbox, unique)))) == differs
