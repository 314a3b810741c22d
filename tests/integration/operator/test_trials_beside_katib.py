"""Standing aside for Katib's controller, and taking over from it."""

import pytest

from tests.support.managers import reference_to, workload
from tests.support.operator import Operator
from tests.support.operator_trials import API_VERSION, PretendKubelet, Trials, conditions, job, trial_crd
from tests.support.proxy import FaultProxy
from tests.support.waiting import eventually

EXPERIMENT = {"katib.kubeflow.org/experiment": "search"}
FINALIZER = "clean-metrics-in-db"


@pytest.fixture
def trials(api):
    api.apply(trial_crd())
    return Trials(api, api.create_namespace())


def test_trials_wait_while_katib_is_there_and_for_a_grace_after(sandbox, api, namespace, trials):
    def passes():
        return operator.metric("controller_runtime_reconcile_time_seconds_count", controller="trials")

    def is_left_alone(name):
        before = passes()
        trials.create(name)
        eventually(lambda: passes() > before)
        return "status" not in trials.get(name)

    trials.create("katibs", labels=EXPERIMENT)
    with Operator(sandbox, namespace, katib_namespace=namespace, katib_grace="1h") as operator:
        trials.create("own")
        trials.reach("own", "Running")
        api.create(workload("katib-controller", namespace))
        eventually(lambda: operator.logged("runs Trials here, so they are left alone"))
        assert is_left_alone("during")
        api.delete("apps/v1", "Deployment", "katib-controller", namespace)
        eventually(lambda: operator.logged("is gone, so Trials are taken up in 3600s"))
        assert is_left_alone("after")
        assert operator.terminate() == 0
    assert [it["metadata"]["name"] for it in api.list("batch/v1", "Job", trials.namespace)] == ["own"]

    api.create(workload("katib-controller", namespace))
    with Operator(sandbox, namespace, katib_namespace=namespace, katib_grace=1) as operator:
        operator.wait_leading("trials")
        api.delete("apps/v1", "Deployment", "katib-controller", namespace)
        for name in ("katibs", "during", "after"):
            trials.reach(name, "Running")


def test_an_experiments_trial_is_not_failed_for_what_only_we_lack(sandbox, api, namespace, trials):
    lacking = {
        "events": {"metricsCollector": {"collector": {"kind": "TensorFlowEvent"}}},
        "kind": {"runSpec": {**job(), "apiVersion": "kubeflow.org/v1", "kind": "TFJob"}},
        "gjson": {"successCondition": 'status.conditions.#(type%"Comp*")#'},
        "started": {},
    }
    made = {name: trials.create(name, labels=EXPERIMENT, **spec) for name, spec in lacking.items()}
    # As Katib makes it: only the Pod has the label, and its output goes to Katib's sidecar.
    owners = [reference_to(made["started"], controller=True)]
    theirs = {**job(), "metadata": {"name": "started", "namespace": trials.namespace, "ownerReferences": owners}}
    theirs["spec"]["template"]["metadata"] = {"labels": {"katib.kubeflow.org/trial": "started"}}
    theirs["metadata"]["labels"] = {"made-by": "katib"}  # without any, a Job takes those of its template
    api.create(theirs)
    with FaultProxy(sandbox) as proxy, Operator(proxy, namespace, katib_grace=1) as operator:
        trials.reach("started", "Running")
        PretendKubelet(trials, proxy).run("started")
        for name in lacking:
            assert trials.event(name, "LeftForKatib")["type"] == "Warning"
            assert conditions(trials.get(name)) in ([], [("Created", "True"), ("Running", "True")])
        assert operator.logged("TensorFlowEvent is not supported")
        assert trials.job("started")
        trials.patch("events", {"metadata": {"annotations": {"slipway.dev/kill": "true"}}})
        trials.reach("events", "Killed")


def test_katibs_finalizer_is_named_and_removed_only_on_request(sandbox, api, namespace, trials):
    for name, finalizers in {"a": [FINALIZER], "b": ["example.test/hold", FINALIZER], "alive": [FINALIZER]}.items():
        trials.create(name)
        trials.patch(name, {"metadata": {"finalizers": finalizers}})
    for name in "ab":
        api.delete(API_VERSION, "Trial", name, trials.namespace)
    with Operator(sandbox, namespace, katib_grace=1) as operator:
        assert f"trial_remove_finalizer: {FINALIZER}" in trials.event("a", "DeletionHeld")["message"]
        eventually(lambda: operator.logged(f"waits for Katib's finalizer {FINALIZER}"))
        assert operator.terminate() == 0
    assert trials.get("a")
    with Operator(sandbox, namespace, katib_grace=1, trial_remove_finalizer=FINALIZER):
        eventually(lambda: trials.get("a") is None)
        eventually(lambda: trials.get("b")["metadata"]["finalizers"] == ["example.test/hold"])
        assert trials.reach("alive", "Running")["metadata"]["finalizers"] == [FINALIZER]
