"""platform_info."""

import json

from tests.support.charts import write_chart
from tests.support.objects import claim, config_map, secret
from tests.support.platforms import component, fails, install, platform, record_of, rollback, succeeds
from tests.support.tasks import run_task


def test_a_gate_that_has_not_been_passed_is_not_ready(sandbox, api, namespace, unique):
    def states():
        [found] = run_task(sandbox, "platform_info", name=unique)["platforms"]
        return found["ready"], {it["name"]: it["problems"] for it in found["components"]}

    api.create(config_map("theirs", namespace))
    awaited = {"kind": "Secret", "name": "ca", "field": {"path": "data.a", "equals": "c2VzYW1l"}}
    first = component("first", config_map("a"), wait_for=[awaited], timeout=1)
    fails(install(sandbox, platform(unique, namespace, first, component("second", config_map("theirs")))), "Secret")
    never = [f"ConfigMap {namespace}/theirs: it has not been applied yet"]
    assert states() == (False, {"first": [f"Secret {namespace}/ca: the object does not exist yet"], "second": never})
    api.create(secret("ca", namespace, a="sesame"))
    assert states() == (False, {"first": [], "second": never})
    assert "c2VzYW1l" not in str(record_of(api, unique))


def test_the_status_has_the_chart_that_was_last_applied(sandbox, api, namespace, unique, tmp_path, programs):
    def run(version, *more, **first):
        write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data={"of": version}), *more]}, version=version)
        parts = (
            component("first", config_map("first"), **first),
            {"name": "app", "helm": {"chart": "chart"}, "timeout": 3},
        )
        return install(sandbox, platform(unique, namespace, *parts), tmp_path)

    def shown():
        result = run_task(sandbox, "platform_info", name=unique)
        [row] = [line.split(None, 4) for line in result["report"] if line.startswith("  app  ")]
        return [it["chart"] for it in result["platforms"][0]["components"]], row[4:]

    succeeds(run("1.0.0"))
    fails(run("2.0.0", wait_for=[{"kind": "Secret", "name": "never"}], timeout=1))
    assert shown() == (["", "app-1.0.0"], ["app-1.0.0"])
    fails(run("2.0.0", claim("unbound")))
    assert shown() == (["", "app-2.0.0"], ["app-2.0.0 (unfinished)"])
    succeeds(rollback(sandbox, unique))
    assert shown() == (["", "app-1.0.0"], ["app-1.0.0"])

    older = record_of(api, unique)
    del older["components"][1]["chart"]["version"]
    api.patch("v1", "ConfigMap", f"slipway.{unique}", "kube-system", {"data": {"record": json.dumps(older)}})
    assert shown() == (["", "app-1.0.0"], ["app-1.0.0"])

    succeeds(
        install(
            sandbox,
            platform(unique, namespace, component("first", config_map("first")), component("app", config_map("a"))),
        )
    )
    charts, cell = shown()
    assert (set(charts), cell) == ({""}, [])
