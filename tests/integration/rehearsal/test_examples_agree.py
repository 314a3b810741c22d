"""For the examples that run real Pods, a rehearsal and a real install agree, also where they are broken on purpose.

The examples' own tests install them whole. Here the rehearsal passes them, and both judge the same broken copies.
"""

import re

import pytest
import yaml

from tests.support.ansible import ROOT
from tests.support.objects import manifest, namespace_object
from tests.support.operator_trials import trial_crd
from tests.support.platforms import component, install, platform, teardown
from tests.support.rehearsing import problems, rehearse, steps
from tests.support.rendering import capture
from tools.sandbox import BUSYBOX_IMAGE

EXAMPLES = ROOT / "examples"


@pytest.mark.slow
def test_the_examples_pass(tmp_path):
    """The operator, which two of them need, is there as its CRD."""
    operator = component("operator", trial_crd())
    names = ("demo", "composed", "complete", "load-test")
    includes = [
        {"include": str(copy_as_include(tmp_path, name)), "prefix": f"{name}-", "needs": ["operator"]} for name in names
    ]
    result = rehearse(tmp_path, {"name": "examples", "components": [operator, *includes]})
    assert set(steps(result).values()) == {"passed"} and result["problems"] == [], result


def copy_as_include(folder, name):
    """The example's own files, with a platform file that has only what an included file may have."""
    definition = yaml.safe_load((EXAMPLES / name / "platform.yml").read_text())
    (folder / name).mkdir()
    for path in (EXAMPLES / name).iterdir():
        (folder / name / path.name).symlink_to(path)
    kept = {key: definition[key] for key in ("vars", "components") if key in definition}
    (folder / name / "included.yml").write_text(
        yaml.safe_dump({**kept, "namespace": "library" if name == "complete" else name})
    )
    return folder / name / "included.yml"


def pod_patch(kind, **spec):
    return {
        "target": {"kind": kind},
        "patch": [
            {"op": "add", "path": f"/spec/template/spec/{field}", "value": value} for field, value in spec.items()
        ],
    }


@pytest.mark.node
@pytest.mark.slow
def test_broken_examples_fail_alike(node, node_api, tmp_path, unique, monkeypatch):
    monkeypatch.setenv("PATH", node.env()["PATH"])
    demo = {"manifests": [str(EXAMPLES / "demo" / name) for name in ("settings.yaml", "web.yaml.j2")]}
    load_test = {"manifests": [str(EXAMPLES / "load-test/web.yaml.j2")]}
    complete = {"helm": {"chart": str(EXAMPLES / "complete/web"), "values": {"image": BUSYBOX_IMAGE}}}
    composed = {
        "helm": {"chart": str(EXAMPLES / "composed/shared/chart"), "values": {"image": BUSYBOX_IMAGE, "password": "x"}}
    }
    huge = {"containers/0/resources": {"requests": {"cpu": "500"}}}
    cases = {
        "sound": (demo, None),
        "settings": ({"manifests": demo["manifests"][1:]}, 'configmap "settings" not found'),
        "strict": (demo, 'violates PodSecurity "restricted'),
        "quota": (demo, "exceeded quota"),
        "large": ({**load_test, "patches": [pod_patch("Deployment", **huge)]}, "Insufficient cpu"),
        "hook": (
            {**complete, "patches": [pod_patch("Job", serviceAccountName="nobody")]},
            'serviceaccount "nobody" not found',
        ),
        "pool": (
            {**composed, "patches": [pod_patch("Deployment", nodeSelector={"pool": "db"})]},
            "node affinity/selector",
        ),
    }
    for name in cases:
        labels = {"pod-security.kubernetes.io/enforce": "restricted"} if name == "strict" else None
        node_api.create(namespace_object(f"{unique}-{name}", labels=labels))
    node_api.create(manifest("v1", "ResourceQuota", "one", f"{unique}-quota", spec={"hard": {"pods": "1"}}))
    variables = {"image": BUSYBOX_IMAGE, "shop_image": BUSYBOX_IMAGE, "shop_version": "1", "shop_delay": 0}
    components = [
        {
            "name": name,
            "needs": [],
            "namespace": f"{unique}-{name}",
            "vars": variables,
            "timeout": 20 if cause else 120,
            **keys,
        }
        for name, (keys, cause) in cases.items()
    ]
    definition = platform(unique, None, *components)
    captured = capture(node.kubeconfig)

    try:
        real = install(node, definition)
    finally:
        teardown(node, unique)
    rehearsed = problems(rehearse(tmp_path, definition, capture=captured))

    causes = {name: cause for name, (_keys, cause) in cases.items() if cause}
    failed = dict(re.findall(r"(?ms)^component (\w+): (.*?)(?=^component |\Z)", real["msg"]))
    assert failed.keys() == rehearsed.keys() == causes.keys(), (real["msg"], rehearsed)
    for name, cause in causes.items():
        assert cause in failed[name] and cause in rehearsed[name]
