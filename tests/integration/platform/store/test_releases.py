"""What one release has stored opens whole in another."""

import json

from tests.support.charts import hook, write_chart
from tests.support.objects import claim, config_map, deployment, is_there, secret, service
from tests.support.platforms import component, install, kept, platform, record_of, succeeds, teardown, writes
from tests.support.releases import install_with
from tests.support.tasks import run_task
from tests.support.widgets import Widgets


def test_a_platform_of_the_first_release_is_unchanged_pruned_and_torn_down(
    first_release, sandbox, proxy, api, unique, tmp_path, programs
):
    kind = Widgets(conditions=False)
    hooks = [hook(config_map("before"), "pre-install,pre-upgrade"), hook(config_map("farewell"), "pre-delete")]
    write_chart(tmp_path / "chart", {"all.yaml": [config_map("charted"), *hooks]})
    parts = [
        component("base", kind.crd(), secret("login", a="b"), claim("data"), create_namespace=True, wait=False),
        component("web", deployment("web", replicas=0), service("web"), kind.instance("w")),
        {"name": "chart", "helm": {"chart": "chart"}},
        component("extra", config_map("extra")),
    ]
    install_with(first_release, sandbox, platform(unique, unique, *parts), tmp_path)

    assert not succeeds(install(proxy, platform(unique, unique, *parts), tmp_path))["changed"]
    assert writes(proxy) == []
    pruned = succeeds(install(proxy, platform(unique, unique, *parts[:-1]), tmp_path))
    assert pruned["changes"] == [f"extra: delete ConfigMap {unique}/extra"]
    gone = succeeds(teardown(sandbox, unique))
    assert any("pre-delete hook" in line for line in gone["history"])
    assert set(kept(gone)) == {f"PersistentVolumeClaim {unique}/data", f"Namespace {unique}"}
    assert not any(is_there(api, obj, unique) for obj in (kind.crd(), service("web"), config_map("charted")))


def test_the_keys_of_a_later_release_are_kept(sandbox, api, namespace, unique):
    ready = [{"kind": "ConfigMap", "exists": True}]
    succeeds(install(sandbox, platform(unique, namespace, component("c", config_map("a"), ready=ready))))
    record = record_of(api, unique)
    [part] = record["components"]
    for place in (record, part, part["settings"], part["objects"][0], part["settings"]["ready"][0]):
        place["later"] = {"a": 1}
    api.patch("v1", "ConfigMap", f"slipway.{unique}", "kube-system", {"data": {"record": json.dumps(record)}})

    assert succeeds(run_task(sandbox, "platform_info", name=unique))["platforms"][0]["ready"]
    succeeds(install(sandbox, platform(unique, namespace, component("c", config_map("a", data={"b": "2"})))))
    record = record_of(api, unique)
    [part] = record["components"]
    assert [place["later"] for place in (record, part, part["settings"], part["objects"][0])] == [{"a": 1}] * 4
