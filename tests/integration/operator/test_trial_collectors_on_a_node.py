"""The File collector, early stopping and failures in real Pods. The operator is a local process, which tests can end.

The Trials all start together, so that the tests share one wait.
"""

import pytest

from tests.support.operator import Operator
from tests.support.operator_trials import Trials, container, from_file, job, last_condition, observed, rule, trial_crd
from tests.support.waiting import eventually
from tools.sandbox import BUSYBOX_IMAGE

LOG = "/var/log/katib/metrics.log"
FILE = {"metricsCollector": {"collector": {"kind": "File"}}}
STOPS = {"earlyStoppingRules": [rule("loss", "greater", 4, step=2)]}
KATIBS_COMMAND = job(container(command=["echo loss=2 && echo done"]), backoffLimit=0)
CRD = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "trials.kubeflow.org", None)


def restricted(script, **user):
    security = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, **user}
    made = job(container(script=script, securityContext=security), backoffLimit=0)
    made["spec"]["template"]["spec"] |= {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        # A Job that the sidecar held open would not end within any test.
        "terminationGracePeriodSeconds": 3600,
    }
    return made


RESULTS = {
    "instant": ({"script": f"echo loss=0; printf loss=3 >{LOG}", **FILE}, "Succeeded", ("3",) * 3),
    "burst": ({"script": f"seq 50000 -1 1 | sed s/^/loss=/ >{LOG}", **FILE}, "Succeeded", ("1", "50000", "1")),
    "rewritten": ({"script": f"echo loss=1 >{LOG}; sleep 3; echo loss=2 >{LOG}", **FILE}, "Succeeded", ("2",) * 3),
    "json": (
        {
            "script": """cd /out; printf '{"loss": 0.' >'a $(b)'; sleep 2; echo '75}' | tee -a a*""",
            "metricsCollector": from_file(path="/out/a $(b)", format="JSON"),
        },
        "Succeeded",
        ("0.75",) * 3,
    ),
    "stops": ({"script": "echo loss=5; echo loss=6; sleep 600", **STOPS}, "EarlyStopped", ("5", "6", "6")),
    "file-stops": (
        {"script": f"exec >{LOG}; echo loss=5; echo loss=6; sleep 600", "retainRun": True, **FILE, **STOPS},
        "EarlyStopped",
        ("5", "6", "6"),
    ),
    "shell": (
        {"runSpec": KATIBS_COMMAND, "annotations": {"slipway.dev/shell-command": "true"}},
        "Succeeded",
        ("2",) * 3,
    ),
}
COMPLAINTS = {
    "no-file": (FILE, "MetricsUnavailable", "did not exist when the job ended"),
    "no-shell": ({"runSpec": KATIBS_COMMAND}, "Failed", 'annotate the Trial with slipway.dev/shell-command: "true"'),
    "crash": ({"runSpec": job(container(script="seq 30; exit 3"), backoffLimit=0), **FILE}, "Failed", ":\n  | 21\n"),
    # The Job controller deletes this one's Pod as it gives up.
    "restarts": (
        {"runSpec": job(container(script="echo out of cheese; exit 3"), restart="OnFailure", backoffLimit=2)},
        "Failed",
        "| out of cheese",
    ),
}


@pytest.fixture(scope="module")
def start(node, node_api):
    node_api.apply(trial_crd())
    home = node_api.create_namespace()
    yield lambda: Operator(node, home, trial_sidecar_image=BUSYBOX_IMAGE, anchors=False, lease_duration=10)
    node_api.delete(*CRD)
    eventually(lambda: node_api.get(*CRD) is None, 120)
    node_api.delete("v1", "Namespace", home)


@pytest.fixture(scope="module")
def operator(start):
    with start() as operator:
        yield operator


@pytest.fixture(scope="module")
def trials(operator, node_api):
    trials = Trials(node_api, node_api.create_namespace())
    for name, (options, *_expected) in (RESULTS | COMPLAINTS).items():
        trials.create(name, **options)
    yield trials
    node_api.delete("v1", "Namespace", trials.namespace)


@pytest.mark.parametrize("name", RESULTS)
def test_the_right_values_are_reported(trials, name):
    _options, outcome, values = RESULTS[name]
    assert observed(trials.reach(name, outcome, 240)) == {"loss": values}
    eventually(lambda: not trials.pods(name), 120)


@pytest.mark.parametrize("name", COMPLAINTS)
def test_the_cause_is_named(trials, name):
    _options, outcome, words = COMPLAINTS[name]
    assert words in last_condition(trials.reach(name, outcome, 240))["message"]


def test_the_sidecar_is_restricted_and_reads_a_private_file(operator, node_api, node_namespace):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    node_api.patch("v1", "Namespace", node_namespace, None, {"metadata": {"labels": labels}})
    trials = Trials(node_api, node_namespace)
    trials.create("a", runSpec=restricted(f"umask 077; echo loss=4 >{LOG}", runAsUser=1234), **FILE)
    assert observed(trials.reach("a", "Succeeded", 240)) == {"loss": ("4",) * 3}


def test_results_survive_a_change_of_leader(start, operator, node, node_api, node_namespace):
    """Last in this file, because it kills the operator."""
    trials = Trials(node_api, node_namespace)
    script = f"exec >{LOG}; echo loss=7; echo loss=5; until test -e /tmp/go; do sleep 1; done; echo loss=6; echo loss=1"
    trials.create("ends", script, **FILE)
    trials.create("stops", f"{script}; sleep 600", **FILE, earlyStoppingRules=[rule("loss", "equal", 5, step=3)])
    eventually(lambda: all('"5"' in trials.progress(name) for name in ("ends", "stops")), 240)
    operator.kill()
    for name in ("ends", "stops"):
        node.kubectl("exec", "-n", node_namespace, f"job/{name}", "-c", "train", "--", "touch", "/tmp/go")
    with start():
        assert observed(trials.reach("ends", "Succeeded", 240)) == {"loss": ("1", "7", "1")}
        assert observed(trials.reach("stops", "EarlyStopped", 240)) == {"loss": ("5", "7", "6")}
