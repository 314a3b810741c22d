"""One platform file for several environments: `enabled` on an include, `optional` files, and globs in `only`."""

import json
import shutil

import pytest

from tests.support.charts import write_chart
from tests.support.objects import config_map
from tests.support.platforms import (
    component,
    fails,
    install_file,
    platform,
    rollback,
    succeeds,
    teardown,
    verdicts,
    write_files,
)

BASE = component("base", config_map("base"))


@pytest.fixture
def run(sandbox, tmp_path, unique, namespace):
    def run(*components, **options):
        return install_file(sandbox, tmp_path / "site", platform(unique, namespace, BASE, *components), **options)

    return run


@pytest.fixture
def maps(api, namespace):
    """The test's own ConfigMaps, each with its data."""

    def maps():
        found = {it["metadata"]["name"]: it.get("data") for it in api.list("v1", "ConfigMap", namespace)}
        return {name: data for name, data in found.items() if name not in ("base", "kube-root-ca.crt")}

    return maps


def test_an_include_that_is_switched_off_is_neither_applied_nor_pruned(run, maps, tmp_path):
    inner = {"components": [component("deep", config_map("deep", data={"a": "{{ word }}"}), enabled=True)]}
    outer = {"components": [component("top", config_map("top", data={"a": "{{ word }}"})), {"include": "inner.yml"}]}
    write_files(tmp_path, {"site/inner.yml": inner, "site/outer.yml": outer})
    entries = {"include": "outer.yml", "prefix": "m-", "enabled": "{{ wanted }}"}, component("last", config_map("last"))

    result = succeeds(run(*entries, variables={"wanted": False}))  # `word` is not defined here
    assert verdicts(result) == {"base": "ready", "m-top": "skipped", "m-deep": "skipped", "last": "ready"}
    assert maps().keys() == {"last"}
    succeeds(run(*entries, variables={"wanted": True, "word": "one"}))
    succeeds(run(*entries, variables={"wanted": "no", "word": "two"}))
    assert maps()["top"] == maps()["deep"] == {"a": "one"}
    fails(run(*entries, variables={"wanted": "maybe"}), "enabled: 'maybe' is neither true nor false")


@pytest.mark.parametrize("path", ["prod/extra.yaml", "prod", "prod/*.yaml"])
@pytest.mark.parametrize("was_optional", [True, False])
def test_an_optional_manifest_may_be_absent_but_may_not_vanish(run, maps, tmp_path, path, was_optional):
    def part(optional=True):
        return component("c", config_map("always"), manifests=[{"path": path, "optional": optional}])

    fails(run(part(optional=False)), path)
    succeeds(run(part()))
    write_files(tmp_path, {"site/prod/extra.yaml": config_map("extra")})
    succeeds(run(part(was_optional)))
    (tmp_path / "site/prod/extra.yaml").unlink()
    fails(run(part()), f"the optional {path} is gone", "would be pruned")
    shutil.rmtree(tmp_path / "site/prod")
    fails(run(part()), f"the optional {path} is gone")
    assert "extra" in maps()

    write_files(tmp_path, {"site/prod/extra.yaml": "\ufeff---\r\n{}  # no longer needed\r\n"})
    succeeds(run(part()))
    shutil.rmtree(tmp_path / "site/prod")
    assert not succeeds(run(part()))["changed"] and maps().keys() == {"always"}


def test_optional_values_are_told_from_a_file_of_the_same_name(run, maps, tmp_path, programs):
    write_chart(tmp_path / "site/chart", {"a.yaml": json.dumps(config_map("a", data={"size": "{{ .Values.size }}"}))})
    write_files(tmp_path, {"site/values.yaml": "size: small"})
    files = ["values.yaml", {"path": "../prod/values.yaml", "optional": True}]
    part = component("c", helm={"chart": "chart", "values_files": files})
    succeeds(run(part))
    assert not succeeds(run(part))["changed"]
    write_files(tmp_path, {"prod/values.yaml": "size: large"})
    succeeds(run(part))
    shutil.rmtree(tmp_path / "prod")
    fails(run(part), "prod/values.yaml is gone", "its defaults")
    (tmp_path / "prod").symlink_to(tmp_path / "unmounted")
    fails(run(part), "prod is a link to something that does not exist")
    assert maps()["a"] == {"size": "large"}


def test_only_takes_globs(run, maps, sandbox, unique):
    def parts(value):
        return [component(name, config_map(name, data={"a": value}), needs=[]) for name in ("mon-a", "mon-b", "web")]

    def values():
        return {name: data["a"] for name, data in maps().items()}

    succeeds(run(*parts("1")))
    succeeds(run(*parts("2"), only="mon-*"))
    assert values() == {"mon-a": "2", "mon-b": "2", "web": "1"}
    fails(run(*parts("3"), only="nom-*"), "only: unknown component 'nom-*'")
    succeeds(rollback(sandbox, unique, 1, only="*-b"))
    assert values() == {"mon-a": "2", "mon-b": "1", "web": "1"}
    for _ in range(2):
        succeeds(teardown(sandbox, unique, only="mon-?"))
    assert values() == {"web": "1"}
