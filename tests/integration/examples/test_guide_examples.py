"""The guides as a reader follows them: their files are saved, and each `console` block prints what it shows."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support import argocd
from tests.support.api import Api
from tests.support.argocd_controller import ArgoCD
from tests.support.charts import Helm, Repository
from tests.support.dependencies import publish
from tests.support.manual import blocks
from tests.support.objects import config_map
from tests.support.operator_trials import Trials, ended, trial_crd
from tests.support.platforms import write_files
from tests.support.reader import Reader
from tests.support.waiting import eventually
from tests.support.widgets import Widgets
from tools.collection import ROOT
from tools.sandbox import ControlPlane
from tools.sandbox.programs import helmfile_program

pytestmark = pytest.mark.xdist_group("guides")

#: These need more than an empty cluster, and each has a test of its own, here or beside the tests of its subject.
WITH_OWN_TEST = {
    *("argo-cd", "awx", "connecting", "dependencies", "fleets", "from-flux", "from-helmfile", "from-kubernetes-core"),
    *("roles", "trials"),
}
SELF_CONTAINED = sorted({page.stem for page in ROOT.glob("docs/guides/*.md")} - WITH_OWN_TEST)


@pytest.fixture(scope="module")
def cluster():
    """The guides use fixed names and cluster-wide objects, so they do not get the sandbox that other tests share."""
    with ControlPlane() as started:
        yield started


@pytest.mark.parametrize("guide", SELF_CONTAINED)
def test_a_guide_prints_what_it_shows(guide, cluster, tmp_path):
    Reader(guide, cluster, tmp_path).finish()


def test_the_guide_from_helmfile(cluster, tmp_path):
    """The real helmfile reads the guide's file, and finds in it the releases that the guide installs with Helm."""
    Reader("from-helmfile", cluster, tmp_path).finish()
    command = [helmfile_program(), "list", "--skip-charts", "--output=json"]
    listed = subprocess.run(command, cwd=tmp_path, env=cluster.env(), capture_output=True, text=True, check=True)
    releases = {(it["namespace"], it["name"]) for it in json.loads(listed.stdout)}
    stored = Api(cluster).list("v1", "Secret", "news", "owner=helm")
    assert releases == {("news", it["metadata"]["labels"]["name"]) for it in stored} != set()


def test_the_guide_from_flux(cluster, tmp_path, monkeypatch):
    """Flux does not run here. Helm installs the guide's HelmRelease, and its object gets Flux's labels."""
    monkeypatch.setenv("PATH", cluster.env()["PATH"])
    api, release = Api(cluster), yaml.safe_load(blocks("docs/guides/from-flux.md", "yaml")[0])
    name, namespace = release["metadata"]["name"], release["metadata"]["namespace"]
    chart, values = release["spec"]["chart"]["spec"], json.dumps(release["spec"]["values"])
    kind = Widgets("helm.toolkit.fluxcd.io", "HelmRelease", conditions=False, versions=("v2",))
    anything = {"x-kubernetes-preserve-unknown-fields": True}
    api.create(kind.typed_crd(**dict.fromkeys([*release["spec"], "suspend"], anything)))
    api.create_namespace(namespace)
    api.create(release)
    with Repository(tmp_path / "repository") as repository:
        settings = config_map(name, data={"theme": "{{ .Values.theme }}"})
        (tmp_path / "chart.tgz").write_bytes(publish(repository, chart["chart"], chart["version"], objects=[settings]))
        Helm(cluster, namespace, name)("install", tmp_path / "chart.tgz", "--set-json", values)
        labels = json.dumps({f"{kind.group}/name": name, f"{kind.group}/namespace": namespace})
        patch = f'{{"metadata": {{"labels": {labels}}}}}'
        cluster.kubectl("patch", "configmap", name, "-n", namespace, "--field-manager=helm-controller", "-p", patch)
        reader = Reader("from-flux", cluster, tmp_path, {"XDG_CACHE_HOME": str(tmp_path / "cache")}, repository)
        reader.run_next()
        api.patch(kind.api_version, kind.kind, name, namespace, {"spec": {"suspend": True}})
        reader.finish()
    assert "flux" not in json.dumps(api.get("v1", "ConfigMap", name, namespace))


def test_the_guide_to_argo_cd(cluster, tmp_path):
    api = Api(cluster)
    argocd.install_crds(api)
    write_files(tmp_path, {"argo-cd/install.yaml": config_map("argocd-cm")})
    with ArgoCD(api, "argocd") as controller:
        controller.push("clusters/edge", [argocd.workload("shop")], "main")
        Reader("argo-cd", cluster, tmp_path, {"GIT_TOKEN": "not-a-real-token"}).finish()


def test_the_guide_to_trials(cluster, tmp_path):
    """The status is what the operator makes of the example's log. The operator's own tests run real Jobs."""
    api = Api(cluster)
    api.create(trial_crd())
    trials = Trials(api, "default")

    def report():
        eventually(lambda: trials.get("load-test"), 120, 0.1)
        trials.patch("load-test", {"status": ended(p99_ms=("42", "81", "81"))}, "status")

    with ThreadPoolExecutor() as pool:
        reported = pool.submit(report)
        Reader("trials", cluster, tmp_path).finish()
        reported.result()
