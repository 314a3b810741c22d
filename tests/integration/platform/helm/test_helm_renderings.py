"""A chart is rendered again only where the run may have changed what it sees."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.program import Helm

from tests.support.charts import hook, write_chart
from tests.support.objects import config_map, live
from tests.support.platforms import component, fails, install, platform, rollback, succeeds
from tests.support.widgets import Widgets

pytestmark = pytest.mark.usefixtures("programs")

SEEN = "{{ len (lookup `v1` `ConfigMap` .Release.Namespace `first`) | min 1 }}"


def app(values=None, **keys):
    return component("app", helm={"chart": "chart", "values": values or {}}, **keys)


@pytest.fixture
def calls(monkeypatch):
    """The arguments of each run of helm."""
    made, run = [], Helm.run
    monkeypatch.setattr(Helm, "run", lambda helm, words, *more: made.append(words) or run(helm, words, *more))
    return made


def test_a_plain_chart_is_rendered_once_in_each_run(sandbox, namespace, unique, tmp_path, calls):
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data={"size": "n{{ .Values.size }}"})]})
    for size, is_changed in ((1, True), (1, False), (2, True)):
        calls.clear()
        first = component("first", config_map("first", data={"size": str(size)}))
        result = succeeds(install(sandbox, platform(unique, namespace, first, app({"size": size})), tmp_path))
        assert (result["changed"], [words[0] for words in calls].count("upgrade")) == (is_changed, 1)


@pytest.mark.parametrize("through", ["a template", "a value", "a file"])
def test_a_chart_looks_up_what_an_earlier_component_has_just_made(sandbox, api, namespace, unique, tmp_path, through):
    calls = {"a template": SEEN, "a value": "{{ tpl .Values.a . }}", "a file": "{{ tpl (.Files.Get `a.txt`) . }}"}
    values = {"a": SEEN} if through == "a value" else {}
    folder = write_chart(
        tmp_path / "chart", {"a.yaml": [config_map("a", data={"seen": f"n{calls[through]}"})]}, values=values
    )
    (folder / "a.txt").write_text(SEEN if through == "a file" else "")
    succeeds(install(sandbox, platform(unique, namespace, component("first", config_map("first")), app()), tmp_path))
    assert live(api, config_map("a"), namespace)["data"] == {"seen": "n1"}


@pytest.mark.parametrize("others", [0, 1])
def test_as_with_helm_a_chart_is_rendered_before_its_namespace_is_made(sandbox, api, unique, tmp_path, others):
    uid = "{{ dig `metadata` `uid` `none` (lookup `v1` `Namespace` `` .Release.Namespace) }}"
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data={"uid": uid})]})
    beside = [component("beside", config_map(unique, "default"), needs=[])] * others
    succeeds(install(sandbox, platform(unique, unique, app(create_namespace=True, needs=[]), *beside), tmp_path))
    assert live(api, config_map("a"), unique)["data"] == {"uid": "none"}


def test_an_object_that_a_hook_deletes_is_put_back(proxy, api, namespace, unique, tmp_path):
    before = hook(config_map("before", data={"size": "n{{ .Values.size }}"}), "pre-upgrade")
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a"), before]})
    succeeds(install(proxy, platform(unique, namespace, app({"size": 1})), tmp_path))
    proxy.before(
        lambda request: request.is_write and request.path.endswith("/before"),
        lambda request: api.delete("v1", "ConfigMap", "a", namespace),
    )
    result = succeeds(install(proxy, platform(unique, namespace, app({"size": 2})), tmp_path))
    assert result["summary"]["counts"]["created"] >= 1 and live(api, config_map("a"), namespace)


@pytest.mark.parametrize("stores", [True, False])
def test_a_failed_lookup_waits_only_for_a_chart_that_may_change(sandbox, api, namespace, unique, tmp_path, stores):
    write_chart(tmp_path / "base", {"a.yaml": [config_map("{{ .Values.name }}")]})
    found = "{{ (lookup `v1` `ConfigMap` .Release.Namespace `wanted`).data | required `it is absent` | len }}"
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data={"keys": f"n{found}"})]})

    def put(name, *more):
        base = component("base", helm={"chart": "base", "values": {"name": name}, "store_release": stores})
        return install(sandbox, platform(unique, namespace, base, *more), tmp_path)

    succeeds(put("other"))
    refused = fails(put("other", component("early", config_map("early")), app(needs=["base"])), "it is absent")
    assert refused["changed"] != stores  # only a release can tell beforehand that its chart brings nothing new
    succeeds(put("wanted", app()))
    assert live(api, config_map("a"), namespace)["data"] == {"keys": "n1"}


def renderings_in(calls):
    return [words[0] for words in calls if words[0] in ("upgrade", "template")]


@pytest.mark.parametrize("brings_the_kind", [False, True])
def test_a_chart_is_rendered_again_only_if_a_kind_that_it_asks_for_has_come(
    sandbox, api, namespace, unique, tmp_path, calls, brings_the_kind
):
    widgets = Widgets(group=f"{unique}.test")
    # The rendering of a chart that may read the clock is never kept, so helm runs for each one.
    may_vary = "{{ if false }}{{ ago 1 }}{{ end }}"
    data = {"seen": f'n{{{{ .Capabilities.APIVersions.Has "{widgets.api_version}" }}}}{may_vary}'}
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data=data)]})
    first = component("first", widgets.crd() if brings_the_kind else config_map("first"))
    succeeds(install(sandbox, platform(unique, namespace, first, app()), tmp_path))
    assert live(api, config_map("a"), namespace)["data"] == {"seen": f"n{brings_the_kind}".lower()}
    assert renderings_in(calls) == ["upgrade"] * (1 + brings_the_kind)


def test_a_lookup_that_is_never_reached_costs_no_rendering(sandbox, namespace, unique, tmp_path, calls):
    write_chart(
        tmp_path / "chart", {"a.yaml": [config_map("a", data={"a": f"x{{{{ if false }}}}{SEEN}{{{{ end }}}}"})]}
    )
    succeeds(install(sandbox, platform(unique, namespace, app()), tmp_path))
    assert renderings_in(calls) == ["upgrade"]


def test_one_rendering_makes_an_upgrade_and_finds_what_has_just_come(sandbox, api, namespace, unique, tmp_path, calls):
    data = {"seen": f"n{SEEN}", "size": "n{{ .Values.size }}", "upgrade": "n{{ .Release.IsUpgrade }}"}
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data=data)]})
    for size, name in ((1, "other"), (2, "first")):
        calls.clear()
        first = component("first", config_map(name))
        succeeds(install(sandbox, platform(unique, namespace, first, app({"size": size})), tmp_path))
    assert live(api, config_map("a"), namespace)["data"] == {"seen": "n1", "size": "n2", "upgrade": "ntrue"}
    assert renderings_in(calls).count("upgrade") == 2


def test_a_time_that_a_chart_prints_is_found_and_kept(sandbox, namespace, unique, tmp_path):
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data={"at": "n{{ now | unixEpoch }}"})]})
    definition = platform(unique, namespace, app())
    assert [succeeds(install(sandbox, definition, tmp_path))["changed"] for _turn in range(2)] == [True, False]


@pytest.mark.parametrize("stores", [True, False])
def test_no_hook_runs_if_an_earlier_component_puts_back_what_the_chart_looks_up(
    sandbox, api, namespace, unique, tmp_path, stores
):
    data = {"seen": f"n{SEEN}", "upgrade": "same{{ if .Release.IsUpgrade }}{{ end }}"}
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data=data), hook(config_map("hook"), "pre-upgrade")]})
    chart = component("app", helm={"chart": "chart", "store_release": stores})
    definition = platform(unique, namespace, component("first", config_map("first")), chart)
    succeeds(install(sandbox, definition, tmp_path))
    api.delete("v1", "ConfigMap", "first", namespace)
    succeeds(install(sandbox, definition, tmp_path))
    assert live(api, config_map("a"), namespace)["data"]["seen"] == "n1"
    assert not live(api, config_map("hook"), namespace)


@pytest.mark.usefixtures("each_helm")
def test_a_rollback_keeps_what_a_chart_looks_up_only_in_an_upgrade(sandbox, api, namespace, unique, tmp_path):
    found = "{{ if .Release.IsUpgrade }}{{ (lookup `v1` `ConfigMap` .Release.Namespace `theirs`).data | default dict"
    data = {"word": found + " | dig `key` `absent` }}{{ else }}none{{ end }}", "size": "n{{ .Values.size }}"}
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data=data)]})
    for size, word in enumerate(("unread", "former", "present")):
        api.apply(config_map("theirs", namespace, {"key": word}))
        succeeds(install(sandbox, platform(unique, namespace, app({"size": size})), tmp_path))
    succeeds(rollback(sandbox, unique))
    assert live(api, config_map("a"), namespace)["data"] == {"word": "present", "size": "n1"}
