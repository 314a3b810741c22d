"""Seven published charts go from one version to a much later one, under an approved plan, and between us and Helm."""

import json
import os

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._manifests.reader import read_objects
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.fields import leaves

from tests.support.ansible import run_playbook
from tests.support.api import Api
from tests.support.charts import Helm
from tests.support.objects import live
from tests.support.platforms import install, rollback, succeeds, teardown
from tests.support.real_charts import VALUES, real_charts
from tools.sandbox import ControlPlane
from tools.sandbox.programs import kubernetes_minor

# The new CRDs of cert-manager have `selectableFields`, which came with Kubernetes 1.30.
NAMES = [name for name in VALUES if name != "cert-manager" or kubernetes_minor() >= 30]


def test_the_charts_are_reviewed_and_upgraded(fresh_sandbox, shared_data, programs, tmp_path):
    succeeds(install(fresh_sandbox, real_charts(shared_data, "old", NAMES)))
    new, files = (
        real_charts(shared_data, "new", NAMES),
        {"plan_file": tmp_path / "plan.json", "plan_report": tmp_path / "plan.md"},
    )
    review = run_playbook(fresh_sandbox, "plan", {"install_platform": new, **files})
    assert review.rc == 0, review.output[-3000:]
    report = files["plan_report"].read_text()
    assert len(report) <= 65_000 and "does not fit" not in report
    assert all(
        text in report.partition("### Changes")[0]
        for text in ("### Pods will restart", "### Cannot be undone", "harbor-core")
    )

    upgrade = succeeds(install(fresh_sandbox, new, approved_plan=str(files["plan_file"])))
    assert upgrade["summary"]["counts"]["updated"] > 200
    assert [it for it in upgrade["warnings"] if "were not checked on" not in it] == []


def manifest_of(sandbox, name):
    documents = read_objects(Helm(sandbox, name, name)("get manifest"), "the manifest", lenient=True)
    return {(it.body["kind"], it.body["metadata"]["name"]): it.body for it in documents}


def fields_of(sandbox, name, others):
    """Each field of the release's objects, and of those `others` that exist, without our marks and what is allotted."""
    found, api, manifest = {}, Api(sandbox), manifest_of(sandbox, name)
    for key, body in (others | manifest).items():
        if not (obj := live(api, body, name)):
            continue
        metadata = obj.pop("metadata")
        marks = {**metadata.get("labels", {}), **metadata.get("annotations", {})}
        if "slipway.dev/guarded-from-helm" in marks:
            del marks["helm.sh/resource-policy"]
        obj["marks"] = without(marks, ("slipway.dev/", "deployment.", "deprecated."))
        drawn = ("status", "clusterIP", "nodePort", "checksum/secret", "caBundle", *["data"] * (key[0] == "Secret"))
        found |= dict(leaves({**without(obj, drawn), "is listed": key in manifest}, key))
    return found


def differences(ours, helms):
    paths = ours.keys() | helms.keys()
    return {path: (ours.get(path), helms.get(path)) for path in paths if ours.get(path) != helms.get(path)}


def without(value, names):
    if isinstance(value, dict):
        return {key: without(it, names) for key, it in value.items() if not key.startswith(names)}
    return [without(it, names) for it in value] if isinstance(value, list) else value


def without_data(fields):
    """A rollback leaves claims and CRDs as they are, for the sake of what is stored."""
    kinds = ("CustomResourceDefinition", "PersistentVolumeClaim")
    return {path: it for path, it in fields.items() if path[0] not in kinds}


def pod_templates(sandbox, name):
    workloads = (
        it for kind in ("Deployment", "StatefulSet", "DaemonSet") for it in Api(sandbox).list("apps/v1", kind, name)
    )
    return {it["metadata"]["name"]: it["spec"]["template"] for it in workloads}


@pytest.fixture(scope="module")
def two_clusters():
    with ControlPlane() as one, ControlPlane() as other:
        yield one, other


@pytest.mark.xdist_group("two clusters")
@pytest.mark.parametrize("name", NAMES if os.environ.get("ALL_CHARTS") else ["harbor"])
@pytest.mark.slow
def test_a_chart_gives_helms_objects_and_changes_hands(two_clusters, shared_data, programs, tmp_path, name):
    ours, theirs = two_clusters
    (values := tmp_path / "values.json").write_text(json.dumps(VALUES[name]))

    def definition(age, **keys):
        [part] = real_charts(shared_data, age, [name])["components"]
        return {"name": name, "components": [{**part, **keys}]}

    def helm_upgrade(cluster, age):
        chart = definition(age)["components"][0]["helm"]["chart"]
        Helm(cluster, name, name)("upgrade", chart, "--install", "--create-namespace", "--values", values)

    def go_forth_and_back(cluster, **keys):
        succeeds(install(cluster, definition("new", **keys)))
        assert differences(fields_of(cluster, name, every), helms["new"]) == {}
        succeeds(rollback(cluster, name))
        assert without_data(differences(fields_of(cluster, name, every), helms["back"])) == {}

    helms, every = {}, {}
    for age in ("old", "new"):
        helm_upgrade(theirs, age)
        every |= manifest_of(theirs, name)
        helms[age] = fields_of(theirs, name, every)
    Helm(theirs, name, name)("rollback")
    helms["back"] = fields_of(theirs, name, every)

    succeeds(install(ours, definition("old")))
    assert not succeeds(install(ours, definition("old")))["changed"]
    assert differences(fields_of(ours, name, every), helms["old"]) == {}
    go_forth_and_back(ours)

    before = pod_templates(theirs, name)
    adoption = succeeds(install(theirs, definition("old", adopt=True)))
    assert [line for line in adoption["changes"] if " hook " in line] == []
    assert pod_templates(theirs, name) == before
    assert differences(fields_of(theirs, name, every), helms["back"]) == {}
    go_forth_and_back(theirs, adopt=True)

    # It goes to Helm, which upgrades it, and comes back.
    succeeds(install(ours, definition("old", keep=True)))
    before = pod_templates(ours, name)
    succeeds(teardown(ours, name))
    assert pod_templates(ours, name) == before
    helm_upgrade(ours, "new")
    before = pod_templates(ours, name)
    succeeds(install(ours, definition("new", adopt=True)))
    assert pod_templates(ours, name) == before
    assert Helm(ours, name, name).statuses()[-1] == "deployed"
