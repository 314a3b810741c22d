"""A run that takes a chart's rendering from an earlier run does what one with a fresh rendering does."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.program import Helm

from tests.model.invariants.renderings import rendered_afresh
from tests.support.charts import hook, release_in, write_chart
from tests.support.objects import config_map, live
from tests.support.platforms import component, install, platform, succeeds
from tests.support.widgets import Widgets

pytestmark = pytest.mark.usefixtures("programs")

PASSWORD = "correct-horse-battery"
LOGIN = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
LOGIN["stringData"] = {"password": "{{ .Values.password }}"}


@pytest.fixture
def run(sandbox, namespace, unique, tmp_path, monkeypatch):
    """Installs the chart in tmp_path, and returns whether that changed anything and whether helm rendered it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    calls, run_helm = [], Helm.run
    monkeypatch.setattr(Helm, "run", lambda helm, words, *more: calls.append(words[0]) or run_helm(helm, words, *more))

    def once(**values):
        calls.clear()
        app = component("app", helm={"chart": "chart", "values": {"password": PASSWORD, **values}})
        result = succeeds(install(sandbox, platform(unique, namespace, app), tmp_path))
        return result["changed"], "upgrade" in calls

    return once


def test_drift_is_mended_without_rendering(run, api, namespace, tmp_path, monkeypatch):
    sized, after = config_map("a", data={"size": "n{{ .Values.size }}"}), hook(config_map("after"), "post-upgrade")
    write_chart(tmp_path / "chart", {"a.yaml": [sized, LOGIN, after]})
    assert [run(size=1), run(size=2), run(size=2)] == [(True, True), (True, True), (False, False)]
    [kept] = (tmp_path / "cache/slipway/renderings").iterdir()
    assert PASSWORD.encode() not in kept.read_bytes()

    for name in ("a", "after"):
        api.delete("v1", "ConfigMap", name, namespace)
    assert run(size=2) == (True, False)
    assert live(api, sized, namespace)["data"] == {"size": "n2"}
    assert live(api, after, namespace)

    api.delete("v1", "Secret", "sh.helm.release.v1.app.v3", namespace)
    assert run(size=2) == (True, False)
    [deployed] = api.list("v1", "Secret", namespace, "owner=helm,status=deployed")
    assert release_in(deployed)["config"] == {"password": PASSWORD, "size": 2}

    with rendered_afresh(compared := []):
        run(size=2)
    assert [kept == fresh for _release, kept, fresh in compared] == [True]
    monkeypatch.setattr(Helm, "version", "v99.0.0")
    assert run(size=2) == (False, True)


def test_a_lookup_that_no_text_shows_is_made_again(run, api, namespace, tmp_path):
    hidden = "{{ tpl (print `{{ len (look` `up .Values.v .Values.k .Release.Namespace .Values.name) | min 1 }}`) . }}"
    objects = [config_map("a", data={"seen": f"n{hidden}"}), LOGIN]
    write_chart(tmp_path / "chart", {"a.yaml": objects}, values={"v": "v1", "k": "ConfigMap", "name": "other"})
    assert [run(), run()] == [(True, True), (False, True)]
    api.create(config_map("other", namespace))
    assert run() == (True, True)
    assert live(api, objects[0], namespace)["data"] == {"seen": "n1"}


def test_a_chart_sees_a_kind_that_has_come(run, api, namespace, unique, tmp_path):
    widgets = Widgets(group=f"{unique}.test")
    seen = config_map("a", data={"seen": f'n{{{{ .Capabilities.APIVersions.Has "{widgets.api_version}" }}}}'})
    write_chart(tmp_path / "chart", {"a.yaml": [seen, LOGIN]})
    assert [run(), run(), run()] == [(True, True), (False, True), (False, False)]
    api.apply(widgets.crd())
    api.apply(widgets.instance("served", namespace))
    assert run() == (True, True)
    assert live(api, seen, namespace)["data"] == {"seen": "ntrue"}
