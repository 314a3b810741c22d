"""`patches`, `exclude` and `image_mirrors`."""

import os

import pytest
import yaml

from tests.support.charts import Helm, hook, write_chart
from tests.support.objects import config_map, deployment, live, manifest, secret
from tests.support.platforms import component, fails, install, platform, rollback, succeeds, write_files

pytestmark = pytest.mark.usefixtures("programs")
WEB = deployment("web", replicas=0, image="nginx:1.27", env=[{"name": "A", "value": "on"}])
ENV = {"spec": {"template": {"spec": {"containers": [{"name": "main", "env": [{"name": "B", "value": "010"}]}]}}}}
OWN = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, **ENV}
ADD = [{"op": "add", "path": "/spec/template/spec/containers/0/env/0", "value": {"name": "B", "value": "010"}}]


@pytest.fixture
def run(sandbox, tmp_path, unique, namespace):
    def run(*objects, cluster=sandbox, options=None, mirrors=None, **keys):
        definition = platform(unique, namespace, component("app", *objects, wait=False, **keys), image_mirrors=mirrors)
        return install(cluster, definition, tmp_path, **(options or {}))

    return run


def container(api, namespace):
    return live(api, WEB, namespace)["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize(
    "patch",
    [
        {"target": {"kind": "Deployment"}, "patch": ENV},
        {"target": {"name": "w.*", "group": "apps"}, "patch": ADD},
        {"target": {"kind": "Deployment"}, "patch": yaml.safe_dump(ADD)},
        {"patch": OWN},
        {"path": "patch.yaml"},
    ],
)
def test_each_form_of_patch_means_what_it_does_in_kustomize(run, api, namespace, tmp_path, patch):
    write_files(tmp_path, {"patch.yaml": OWN})
    succeeds(run(WEB, config_map("web"), patches=[patch]))
    assert container(api, namespace)["env"] == [{"name": "B", "value": "010"}, {"name": "A", "value": "on"}]
    assert not succeeds(run(WEB, config_map("web"), patches=[patch]))["changed"]


def test_a_patch_may_delete_rename_and_follow_another(run, api, namespace):
    patches = [
        {"target": {"name": "gone", "namespace": namespace}, "patch": {"$patch": "delete"}},
        {"target": {"name": "old"}, "patch": [{"op": "replace", "path": "/metadata/name", "value": "new"}]},
        {"target": {"name": "plain"}, "patch": {"metadata": {"labels": {"tier": "a"}}}},
        {"target": {"labelSelector": "tier=a"}, "patch": {"data": {"key": None, "more": "ü\n☃ 😀"}}},
    ]
    succeeds(run(*map(config_map, ("gone", "old", "plain")), patches=patches))
    found = {
        it["metadata"]["name"]: it["data"] for it in api.list("v1", "ConfigMap", namespace, "slipway.dev/platform")
    }
    assert found == {"new": {"key": "value"}, "plain": {"more": "ü\n☃ 😀"}}


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"target": {"kind": "StatefulSet"}, "patch": ENV}, "patches[1] matches no object (kind StatefulSet)"),
        ({"patch": {**OWN, "metadata": {"name": "we"}}}, "patches[1] matches no object"),
        (
            {"target": {"kind": "Deployment"}, "patch": [{"op": "remove", "path": "/nope"}]},
            "patches[1]: kustomize failed",
        ),
        ({"target": {"name": "("}, "patch": ENV}, "patches[1]: kustomize failed"),
        ({"patch": ADD}, "give a `target`"),
        ({"target": {"knd": "Deployment"}, "patch": ENV}, "did you mean 'kind'?"),
        ({"target": {"kind": "Deployment"}}, "either a `patch` or a `path`"),
        ({"target": {"kind": "Deployment"}, "patch": ""}, "not empty"),
        ({"path": "missing.yaml"}, "missing.yaml does not exist"),
    ],
)
def test_a_bad_patch_is_refused_before_any_write(run, proxy, patch, message):
    fails(run(WEB, cluster=proxy, patches=[{"patch": OWN}, patch]), "component app", message)
    assert not [it.path for it in proxy.requests if it.is_write]


def test_a_failed_patch_shows_no_secret(run):
    test = [{"op": "test", "path": "/stringData/password", "value": "other"}]
    result = fails(run(secret("login", password="a-secret-value"), patches=[{"target": {}, "patch": test}]))
    assert "a-secret-value" not in str(result)


def test_kubectl_serves_where_kustomize_is_missing(run, api, namespace, sandbox, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    fails(run(WEB, patches=[{"patch": OWN}]), "neither the program kustomize nor kubectl")
    succeeds(run(WEB, mirrors={"nginx": "mirror.test/nginx"}, exclude=[{"kind": "Job"}]))
    os.symlink(sandbox.bin_dir / "kubectl", tmp_path / "bin" / "kubectl")
    succeeds(run(WEB, patches=[{"patch": OWN}]))
    assert len(container(api, namespace)["env"]) == 2


def test_a_chart_is_changed_with_its_hooks_and_its_release(run, api, namespace, sandbox, tmp_path, unique):
    note = hook(config_map("note"), "pre-install,pre-upgrade")
    drawn = [secret(it, password="{{ randAlphaNum 20 }}") for it in ("login", "unwanted")]
    write_chart(tmp_path / "chart", {"all.yaml": [WEB, note, hook(config_map("noise"), "pre-install"), *drawn]})
    keys = {
        "helm": {"chart": "chart"},
        "exclude": [{"kind": "Secret", "name": "unwanted"}, {"kind": "ConfigMap", "name": "noise"}],
    }
    succeeds(run(**keys))
    password = live(api, drawn[0], namespace)["data"]
    keys |= {"patches": [{"patch": OWN}, {"target": {"name": "note"}, "patch": {"data": {"key": "patched"}}}]}
    keys |= {"mirrors": {"docker.io": "mirror.test/hub"}}
    succeeds(run(**keys, options={"approved_plan": succeeds(run(**keys, options={"check": True}))["plan"]}))
    assert container(api, namespace)["image"] == "mirror.test/hub/library/nginx:1.27"
    assert live(api, note, namespace)["data"] == {"key": "patched"}
    assert live(api, drawn[0], namespace)["data"] == password
    assert api.get("v1", "Secret", "unwanted", namespace) is api.get("v1", "ConfigMap", "noise", namespace) is None
    helm = Helm(sandbox, namespace)
    assert "mirror.test" in helm("get manifest") and "unwanted" not in helm("get manifest")
    assert "patched" in helm("get hooks") and "noise" not in helm("get hooks")
    assert not succeeds(run(**keys))["changed"]
    succeeds(rollback(sandbox, unique))
    assert container(api, namespace)["image"] == "nginx:1.27"


def test_an_exclusion_that_matches_nothing_is_warned_of(run):
    assert (
        "`exclude` for Job x matches no object"
        in succeeds(run(WEB, exclude={"kind": "Job", "name": "x"}))["warnings"][0]
    )


def test_the_plan_lists_the_images_and_what_was_left(run, widgets):
    template = {"spec": {"containers": [{"image": "registry.k8s.io/pause@sha256:ab12"}, {"image": "quay.io/a/b:1"}]}}
    widget = manifest(widgets.api_version, widgets.kind, "w", spec={"template": template, "image": "nginx:1.26"})
    options = {"mirrors": {"docker.io": "mirror.test/hub"}, "image_mirrors": {"registry.k8s.io": "mirror.test/k8s"}}
    plan = succeeds(run(WEB, widget, widgets.crd() | {}, **options, options={"check": True}))["plan"]
    assert plan["images"] == [
        {"image": "mirror.test/hub/library/nginx:1.27", "source": "docker.io/library/nginx:1.27"},
        {"image": "mirror.test/k8s/pause@sha256:ab12", "source": "registry.k8s.io/pause@sha256:ab12"},
        {"image": "nginx:1.26", "source": "docker.io/library/nginx:1.26"},
        {"image": "quay.io/a/b:1", "source": "quay.io/a/b:1"},
    ]
    assert [it["image"] for it in plan["images_left"]] == ["nginx:1.26", "quay.io/a/b:1"]
