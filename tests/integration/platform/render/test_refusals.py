"""A bad platform is refused before any write, naming the place."""

import pytest

from tests.support.objects import config_map, manifest, secret
from tests.support.platforms import component, fails, install, platform, succeeds, teardown
from tests.support.widgets import Widgets

A, KIND = config_map("a"), Widgets(group="refused.test")
FILES = {
    "broken.yaml": "kind: ConfigMap\n\ndata: [1,\n",
    "kindless.yaml": "apiVersion: v1\nmetadata: {name: a}\n",
    "nameless.yaml": "---\n---\napiVersion: v1\nkind: ConfigMap\n",
    "twice.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {}\ndata: {a: b}\n",
}


@pytest.mark.parametrize(
    ("parts", "error"),
    [
        ([component("a", needs=["c"]), component("b"), component("c")], "cycle: a needs c needs b needs a"),
        ([component("alpha"), component("b", needs=["alpah"])], "unknown component 'alpah'; did you mean 'alpha'"),
        ([component("a", manifest=[])], "component a: unknown key 'manifest'; did you mean 'manifests'"),
        ([component("a", values={})], "component a: unknown key 'values'; it belongs under `helm`"),
        ([component("a"), component("a")], "duplicate component 'a'"),
        ([component("a", A, config_map("a", data={"b": "c"}))], "differently: at definitions[0] and at definitions[1]"),
        ([component("a", A), component("b", A)], "ConfigMap default/a is in two components: a"),
        ([component("a", manifests=["missing.yaml"])], "component a: missing.yaml does not exist"),
        ([component("a", manifests=["*.json"])], "the pattern *.json matches nothing"),
        ([component("a", config_map("feature/x"))], "definitions[0]: metadata.name cannot be 'feature/x'"),
        ([component("a", manifests=["broken.yaml"])], "broken.yaml:3"),
        ([component("a", manifests=["kindless.yaml"])], "kindless.yaml:1: the object has no kind"),
        ([component("a", manifests=["nameless.yaml"])], "nameless.yaml:3: the object has no metadata.name"),
        ([component("a", manifests=["twice.yaml"])], "twice.yaml:5: duplicate key"),
        ([component("a", manifests=["http://127.0.0.1/a.yaml"])], "only https URLs"),
        ([component("a", manifest("v1", "ConfigMpa", "a"))], "ConfigMpa in v1; did you mean 'ConfigMap'"),
        ([component("a", KIND.crd(), manifest(KIND.api_version, "Widgte", "a"))], "did you mean 'Widget'"),
        ([component("a", KIND.crd(), KIND.instance("a", version="v2"))], f"only in {KIND.api_version}"),
        ([component("a", KIND.instance("a"))], "no CRD of the platform defines it"),
        ([component("a", secret("s", pin=123456))], "the value of 'pin' must be text"),
        ([component("a", A, create_namespace=True)], "`create_namespace` needs a `namespace`"),
        ([component("a", A, timeout="soon")], "component a: timeout: 'soon' is not a duration"),
        ([component("a", A, ready=[{"kind": "Pod"}])], "ready[0]: give a `condition`"),
        ([component("a", A, outputs={"x": {"kind": "Secret", "name": "s", "path": "data"}})], "from a Secret"),
        ([component("a", A, state="absent"), component("b", needs=["a"])], "whose state is absent"),
        ([component("a", A, after_ready="broken.yaml")], "only the install and teardown roles can run"),
        ([], "has no objects"),
    ],
)
def test_it_is_refused(proxy, tmp_path, unique, parts, error):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    assert not fails(install(proxy, platform(unique, None, *parts), tmp_path), error)["changed"]
    assert not any(request.is_write for request in proxy.requests)


def test_identical_objects_are_merged(sandbox, namespace, unique):
    result = succeeds(install(sandbox, platform(unique, namespace, component("a", A, A, config_map("a", namespace)))))
    assert result["components"][0]["counts"]["created"] == 1


def test_a_misspelt_field_is_named(sandbox, namespace, unique):
    fails(install(sandbox, platform(unique, namespace, component("a", {**A, "dta": {}}))), "definitions[0]", ".dta")


def test_another_cluster_is_refused(proxy, api, namespace, unique):
    def on(cluster):
        return platform(unique, namespace, component("a", A), cluster=cluster)

    for run in (install, teardown):
        fails(run(proxy, on("https://prod.example.test")), "belongs on the cluster https://prod.example.test")
        fails(run(proxy, on("0000-1111")), "whose kube-system has the UID")
    assert not any(request.is_write for request in proxy.requests)
    succeeds(install(proxy, on(f"{proxy.server}/")))
    succeeds(install(proxy, on(api.get("v1", "Namespace", "kube-system")["metadata"]["uid"])))


def test_a_protected_platform_needs_its_name(sandbox, api, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, component("a", A), protect=True)))
    for confirm in ({}, {"confirm": "yes"}):
        fails(teardown(sandbox, unique, **confirm), f"`teardown_confirm: {unique}`")
    assert api.get("v1", "ConfigMap", "a", namespace)
    assert succeeds(teardown(sandbox, unique, confirm=unique))["changed"]


def test_an_old_server_is_refused(proxy, namespace, unique):
    proxy.rewrite(lambda request: request.path == "/version", lambda body: body.update(gitVersion="v1.24.9-eks"))
    fails(install(proxy, platform(unique, namespace, component("a", A))), "v1.24.9-eks", "1.27 or newer")
