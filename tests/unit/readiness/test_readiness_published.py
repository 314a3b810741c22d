"""The rules against published objects and CRDs."""

from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._kinds.rules import judge
from ansible_collections.slipway.k8s.plugins.module_utils._manifests.reader import read_objects
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.context import Context
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.schema import slim_crd

from benchmarks.readiness_score import DATA, judged_ready, load

pytestmark = pytest.mark.skipif(not DATA.exists(), reason="the published test data is absent")


def test_score_on_labelled_custom_resources():
    rows = load(DATA)
    ready, healthy = judged_ready(rows, "Healthy")
    assert ready / healthy >= 0.83
    ready, unhealthy = judged_ready(rows, "Progressing", "Degraded")
    assert ready / unhealthy <= 0.055


@pytest.mark.parametrize(
    ("pattern", "state"),
    [
        ("kube-prometheus/setup/0servicemonitor*", "ready"),
        ("kube-prometheus/setup/0prometheusrule*", "ready"),
        ("kube-prometheus/setup/0prometheusCustom*", "progressing"),
        ("kube-prometheus/setup/0alertmanagerCustom*", "progressing"),
        ("argo-cd/appproject-crd.yaml", "ready"),
    ],
)
def test_new_object_of_a_published_crd(pattern, state):
    (path,) = Path(DATA.parent).glob(pattern)
    crd = read_objects(path.read_bytes(), path.name)[0].body
    spec = crd["spec"]
    obj = {"apiVersion": f"{spec['group']}/{spec['versions'][0]['name']}", "kind": spec["names"]["kind"]}
    assert judge(obj, Context(crd=slim_crd(crd))).state.value == state
