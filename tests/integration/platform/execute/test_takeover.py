"""A takeover is complete or refused. Flux does not run here: the tests write its objects, labels and field managers."""

import json

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.terminal import terminal_report

from tests.support.charts import Helm, hook, write_chart
from tests.support.objects import claim, config_map, deployment, live, manifest, secret, service
from tests.support.platforms import component, fails, install, kept, platform, succeeds, teardown
from tests.support.widgets import Widgets

pytestmark = pytest.mark.usefixtures("programs")

KUSTOMIZATIONS = Widgets("kustomize.toolkit.fluxcd.io", "Kustomization", conditions=False)
HELM_RELEASES = Widgets("helm.toolkit.fluxcd.io", "HelmRelease", conditions=False, versions=("v2",))
SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {{ toJson .Values.labels }} }
data: {{ toJson .Values.data }}
"""
EXTRA = """{{ if .Values.extra }}
apiVersion: v1
kind: ConfigMap
metadata: {name: extra, labels: {{ toJson .Values.labels }} }
{{ end }}"""


@pytest.fixture(scope="module", autouse=True)
def flux_kinds(api):
    for kind in (KUSTOMIZATIONS, HELM_RELEASES):
        crd = kind.crd()
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = anything
        api.apply(crd)


@pytest.fixture
def put(sandbox, namespace, unique):
    def run(*objects, options=None, **keys):
        return install(
            sandbox, platform(unique, namespace, component("a", *objects, wait=False, **keys)), **options or {}
        )

    return run


@pytest.fixture
def helm(sandbox, namespace):
    return Helm(sandbox, namespace)


@pytest.fixture
def chart(tmp_path):
    hooks = [hook(config_map("before"), "pre-upgrade"), hook(config_map("after"), "post-upgrade,pre-delete")]
    others = [deployment("web", replicas=0), service("web"), secret("login", user="admin"), *hooks]
    templates = {"a.yaml": SETTINGS, "b.yaml": EXTRA, "c.yaml": others}
    return write_chart(tmp_path / "chart", templates, [Widgets().crd()], {"data": {"v": "1"}, "labels": {"a": "b"}})


@pytest.fixture
def up(sandbox, namespace, unique, chart):
    def run(values=None, adopt=True, more=(), keys=None, **options):
        app = component("app", helm={"chart": str(chart), "values": values or {}}, adopt=adopt, wait=False)
        return install(sandbox, platform(unique, namespace, app, *more, **keys or {}), **options)

    return run


def labels_from(kind, namespace, name="apps"):
    return {f"{kind.group}/name": name, f"{kind.group}/namespace": namespace}


def hooks_of(result):
    return [line.split()[3] for line in succeeds(result)["changes"] if " hook " in line]


def managers_of(obj):
    return {entry["manager"] for entry in obj["metadata"]["managedFields"] if not entry.get("subresource")}


def report_of(result):
    return terminal_report(succeeds(result)["plan"], "")[1:]


def restore(api, namespace, kinds=(("v1", "ConfigMap"), ("v1", "Secret"), ("apps/v1", "Deployment")), applies=False):
    for api_version, kind in kinds:
        for obj in api.list(api_version, kind, namespace):
            name = obj["metadata"]["name"]
            if name == "kube-root-ca.crt":
                continue
            metadata = {
                key: it for key, it in obj["metadata"].items() if key in ("name", "namespace", "labels", "annotations")
            }
            copy = {**obj, "apiVersion": api_version, "kind": kind, "metadata": metadata}
            copy.pop("status", None)
            api.delete(api_version, kind, name, namespace)
            if applies:
                api.apply(copy, "kubectl")
            else:
                api.request("POST", f"{api.path(api_version, kind, None, namespace)}?fieldManager=velero-server", copy)


def test_what_a_kustomization_had_becomes_ours(put, api, namespace):
    labels = labels_from(KUSTOMIZATIONS, namespace)
    for name in ("c", "old"):
        api.apply(config_map(name, namespace, {"a": "1", "debug": "on"}, labels=labels), "kustomize-controller")
    same = [config_map(name, data={"a": "1", "debug": "on"}) for name in ("c", "old")]
    plan = put(*same, adopt=True, options={"check": True})
    assert report_of(plan)[0] == "2 objects will be adopted. Nothing else changes, and no Pods will restart."
    succeeds(put(*same, adopt=True, options={"approved_plan": plan["plan"]}))
    adopted = live(api, same[0], namespace)
    assert "flux" not in json.dumps(adopted) and len(managers_of(adopted)) == 1
    assert not succeeds(put(*same, adopt=True))["changed"]
    succeeds(put(config_map("c", data={"a": "2"})))
    assert live(api, same[0], namespace)["data"] == {"a": "2"} and live(api, same[1], namespace) is None


def test_adopt_completes_what_was_adopted_by_half(put, api, namespace):
    succeeds(put(config_map("c")))
    api.apply(config_map("c", namespace, labels=labels_from(KUSTOMIZATIONS, namespace)), "kustomize-controller")
    assert [succeeds(put(config_map("c"), adopt=True))["changed"] for _ in range(2)] == [True, False]
    succeeds(put(config_map("c", data={"key": "other"})))


@pytest.mark.parametrize("kind", [KUSTOMIZATIONS, HELM_RELEASES], ids=lambda kind: kind.kind)
def test_nothing_is_taken_until_flux_is_suspended(put, api, namespace, kind):
    api.apply(kind.instance("apps", namespace, {"suspend": False}))
    api.apply(
        service("s", namespace)
        | {"metadata": {"name": "s", "namespace": namespace, "labels": labels_from(kind, namespace)}}
    )
    objects = config_map("first"), service("s")
    for options in ({"check": True}, {"force_conflicts": True}):
        fails(put(*objects, adopt=True, options=options), f"{kind.kind} {namespace}/apps still manages it")
    assert live(api, objects[0], namespace) is None
    api.apply(kind.instance("apps", namespace, {"suspend": True}))
    succeeds(put(*objects, adopt=True))
    assert "flux" not in json.dumps(live(api, objects[1], namespace))


def test_a_suspension_that_flux_will_undo_does_not_count(put, api, namespace):
    api.apply(KUSTOMIZATIONS.instance("root", namespace, {"prune": True}))
    child = KUSTOMIZATIONS.instance(
        "apps", namespace, {"suspend": True}, labels=labels_from(KUSTOMIZATIONS, namespace, "root")
    )
    api.apply(child, "kubectl")
    api.apply(config_map("c", namespace, labels=labels_from(KUSTOMIZATIONS, namespace)), "kustomize-controller")
    fails(put(config_map("c"), adopt=True), f"which Kustomization {namespace}/root will undo")


def test_the_rest_of_a_kustomization_is_named_and_stays(put, api, namespace):
    inventory = {"entries": [{"id": f"{namespace}_{name}__ConfigMap", "v": "v1"} for name in ("c", "rest")]}
    api.apply({**KUSTOMIZATIONS.instance("apps", namespace, {"suspend": True}), "status": {"inventory": inventory}})
    for name in ("c", "rest"):
        api.apply(config_map(name, namespace, labels=labels_from(KUSTOMIZATIONS, namespace)), "kustomize-controller")
    [note] = succeeds(put(config_map("c"), adopt=True))["notes"]
    assert note.endswith(f"which stay: ConfigMap {namespace}/rest") and live(api, config_map("rest"), namespace)


def test_a_release_that_is_adopted_as_it_is_takes_one_line_and_no_hook(each_helm, up, helm, chart, api, namespace):
    helm("install", chart)
    plan = up(check=True)
    assert report_of(plan)[0] == "5 objects will be adopted. Nothing else changes, and no Pods will restart."
    assert "Component app" not in str(report_of(plan)) and ".hooks" not in str(plan["plan"]["changes"])
    assert hooks_of(up(approved_plan=plan["plan"])) == [] and live(api, config_map("before"), namespace) is None
    assert helm.statuses() == ["superseded", "deployed"] and not succeeds(up())["changed"]
    assert hooks_of(up({"data": {"v": "2"}})) == ["pre-upgrade", "post-upgrade"]


@pytest.mark.parametrize("difference", ["dropped key", "edit", "hook"])
def test_an_adoption_that_changes_something_runs_the_hooks(up, helm, chart, api, namespace, difference):
    helm("install", chart, *(["--set-string", "data.old=1"] if difference == "dropped key" else []))
    if difference == "edit":
        api.patch("v1", "ConfigMap", "settings", namespace, {"data": {"v": "edited"}})
    if difference == "hook":
        write_chart(
            chart,
            {"d.yaml": [hook(config_map("new"), "pre-upgrade")]},
            values={"data": {"v": "1"}, "labels": {"a": "b"}},
        )
    assert set(hooks_of(up())) == {"pre-upgrade", "post-upgrade"}
    assert live(api, config_map("settings"), namespace)["data"] == {"v": "1"}


def test_what_the_old_release_had_is_pruned_under_the_guards(up, helm, chart, api, namespace):
    old = [claim("data"), secret("password", pw="opens-the-data"), config_map("moved", data={"a": "1", "b": "1"})]
    (chart / "templates/old.yaml").write_text(yaml.safe_dump_all(old))
    helm("install", chart, "--set", "extra=true")
    (chart / "templates/old.yaml").unlink()
    more = [component("other", config_map("moved", data={"a": "1"}))]
    plan = succeeds(up(more=more, check=True))["plan"]
    assert [it["name"] for it in plan["changes"] if it["action"] == "delete"] == ["extra"]
    result = succeeds(up(more=more, approved_plan=plan))
    assert set(kept(result)) == {f"PersistentVolumeClaim {namespace}/data", f"Secret {namespace}/password"}
    assert live(api, config_map("extra"), namespace) is None and live(api, old[2], namespace)["data"] == {"a": "1"}


def test_nothing_is_pruned_after_a_failed_takeover(up, helm, chart, sandbox, api, namespace, unique):
    first = component("first", config_map("first"), needs=[])
    helm("install", chart, "--set", "extra=true")
    write_chart(
        chart, {"d.yaml": [hook(config_map("Bad_Name"), "pre-upgrade")]}, values={"data": {"v": "1"}, "labels": {}}
    )
    fails(up(more=[first], keys={"on_failure": "rollback"}), "Bad_Name")
    succeeds(teardown(sandbox, unique))
    assert live(api, config_map("extra"), namespace) and live(api, config_map("settings"), namespace)


def as_flux_installs(api, helm, chart, namespace, home, *flags):
    labels = json.dumps(labels_from(HELM_RELEASES, home))
    helm("install", chart, "--set-json", f"labels={labels}", *flags)
    for obj in api.list("v1", "ConfigMap", namespace, f"{HELM_RELEASES.group}/name"):
        managers = [{**entry, "manager": "helm-controller"} for entry in obj["metadata"]["managedFields"]]
        api.patch("v1", "ConfigMap", obj["metadata"]["name"], namespace, {"metadata": {"managedFields": managers}})


def test_a_helm_release_of_flux_is_taken_over(up, helm, chart, api, namespace):
    as_flux_installs(api, helm, chart, namespace, namespace, "--set", "extra=true")
    api.apply(HELM_RELEASES.instance("apps", namespace, {"suspend": False}))
    fails(up(), f"HelmRelease {namespace}/apps still manages it")
    api.apply(HELM_RELEASES.instance("apps", namespace, {"suspend": True}))
    assert kept(succeeds(up())) == {} and live(api, config_map("extra"), namespace) is None
    assert "flux" not in json.dumps(live(api, config_map("settings"), namespace))
    succeeds(up({"data": {"v": "2"}}, adopt=False))


def test_a_release_that_flux_stored_elsewhere_is_refused_until_it_is_copied(up, helm, chart, api, namespace):
    home = api.create_namespace()
    as_flux_installs(api, helm, chart, namespace, home)
    [stored] = api.list("v1", "Secret", namespace, "owner=helm")
    name, labels = stored["metadata"]["name"], stored["metadata"]["labels"]
    copies = [
        manifest("v1", "Secret", name, it, labels, data=stored["data"], type=stored["type"]) for it in (home, namespace)
    ]
    api.create(copies[0])
    api.delete("v1", "Secret", name, namespace)
    fails(up(), f"has stored the release app in {home}")
    api.create(copies[1])
    assert hooks_of(up()) == []


def test_an_install_after_a_restore_runs_no_hook(up, sandbox, api, namespace, unique):
    succeeds(up(adopt=False))
    succeeds(up({"data": {"v": "2"}}, adopt=False))
    restore(api, namespace)
    assert hooks_of(up({"data": {"v": "2"}}, adopt=False, check=True)) == []
    assert hooks_of(up({"data": {"v": "2"}}, adopt=False)) == []
    assert kept(succeeds(teardown(sandbox, unique))) == {} and api.list("v1", "Secret", namespace) == []


@pytest.mark.parametrize("applies", [False, True])
def test_a_restored_object_is_ours_again_and_keeps_what_others_added(put, api, namespace, applies):
    def web(*ports):
        return deployment("web", replicas=0, ports=[{"containerPort": port} for port in ports])

    succeeds(put(config_map("c", data={"a": "1", "b": "1"}), web(80, 81)))
    api.patch("v1", "ConfigMap", "c", namespace, {"data": {"theirs": "x"}})
    restore(api, namespace, (("v1", "ConfigMap"), ("apps/v1", "Deployment")), applies)
    succeeds(put(config_map("c", data={"a": "2"}), web(80, 81)))
    succeeds(put(config_map("c", data={"a": "3"}), web(80)))
    assert live(api, config_map("c"), namespace)["data"] == {"a": "3", "theirs": "x"}
    assert len(live(api, web(), namespace)["spec"]["template"]["spec"]["containers"][0]["ports"]) == 1


def test_a_restored_release_is_taken_over(up, helm, chart, api, namespace):
    as_flux_installs(api, helm, chart, namespace, namespace, "--set-string", "data.old=1")
    api.patch("v1", "ConfigMap", "settings", namespace, {"data": {"theirs": "x"}})
    restore(api, namespace)
    succeeds(up(approved_plan=succeeds(up(check=True))["plan"]))
    settings = live(api, config_map("settings"), namespace)
    assert settings["data"] == {"v": "1", "theirs": "x"} and "flux" not in json.dumps(settings)


def test_an_invalid_object_fails_the_plan_that_only_adopts_its_crd(put, api):
    kind = Widgets(conditions=False)
    crd = kind.typed_crd(size={"type": "integer"})
    api.apply(crd, "kubectl")
    fails(put(crd, kind.instance("w", spec={"size": "large"}), adopt=True, options={"check": True}), "size")
