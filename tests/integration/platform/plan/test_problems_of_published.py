"""Published charts and manifests, which work for many people, raise no false alarm."""

import pytest

from tests.support.api import Api
from tests.support.platforms import install, succeeds
from tests.support.real_charts import VALUES, real_charts
from tests.support.usual_values import USUAL
from tools.sandbox import ControlPlane
from tools.sandbox.programs import kubernetes_minor

# The new CRDs of cert-manager have `selectableFields`, which came with Kubernetes 1.30.
NAMES = [name for name in VALUES if name != "cert-manager" or kubernetes_minor() >= 30]


@pytest.fixture(scope="module")
def cluster():
    """The Namespaces are there, so that the server is asked about every Pod."""
    with ControlPlane() as running:
        for name in [*NAMES, "argocd"]:
            Api(running).create_namespace(name)
        yield running


def problems_of(cluster, definition):
    plan = succeeds(install(cluster, definition, check=True))["plan"]
    assert plan["problem_counts"]["error"] == 0
    return {(problem["component"], problem["message"].partition(", which")[0]) for problem in plan["problems"]}, plan


def test_the_charts_lack_only_what_they_leave_to_others(cluster, shared_data, programs):
    charts = real_charts(shared_data, "new", NAMES)
    for component in charts["components"]:
        component["helm"]["values"] = USUAL[component["name"]]
    problems, plan = problems_of(cluster, charts)
    assert plan["unchecked"] == []
    assert problems == {
        ("argo-cd", "needs Secret argo-cd/argocd-redis"),
        ("harbor", "needs a default StorageClass"),
        ("ingress-nginx", "needs Secret ingress-nginx/ingress-nginx-admission"),
        ("kube-prometheus-stack", "needs Secret kube-prometheus-stack/kube-prometheus-stack-admission"),
        ("metallb", "needs Secret metallb/metallb-memberlist"),
    }
    assert "admission-create may make it" in plan["problems"][3]["message"]


def test_so_do_argo_cd_and_kube_prometheus(cluster, shared_data):
    components = [
        {"name": "argo-cd", "namespace": "argocd", "manifests": ["argo-cd/install.yaml"]},
        {"name": "setup", "needs": [], "manifests": ["kube-prometheus/setup"]},
        {"name": "monitoring", "manifests": ["kube-prometheus/*.yaml"]},
    ]
    for component in components:
        component["manifests"] = [str(shared_data / path) for path in component["manifests"]]
    problems, _plan = problems_of(cluster, {"name": "plain", "components": components})
    assert problems == {("argo-cd", "needs Secret argocd/argocd-redis")}
