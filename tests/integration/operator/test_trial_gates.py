"""Gates on a Trial's numbers in a platform and in wait_ready. The test writes each status, as a controller would."""

import pytest

from tests.support.objects import config_map
from tests.support.operator_trials import Trials, container, ended, job, trial, trial_crd
from tests.support.platforms import component, fails, install, platform, rollback, succeeds, teardown, verdicts
from tests.support.tasks import run_task
from tests.support.waiting import eventually

GATE = [{"kind": "Trial", "metrics": {"acc": {"at_least": 0.9}}}]
MISS = "the latest acc is 0.12, and must be at least 0.9"


class Lab:
    """A platform of one Trial and one ConfigMap that needs it."""

    def __init__(self, sandbox, api, namespace):
        self.sandbox, self.name, self.trials = sandbox, namespace, Trials(api, namespace)

    def install(self, acc=None, script="first", on_failure="stop", check=False, spec=None, **keys):
        """A Trial that has no result yet gets `acc`."""

        def report(line):
            if "no controller has reported" in line and acc:
                self.trials.patch("t", {"status": ended(acc=(acc,) * 3)}, "status")

        objective = {"type": "maximize", "objectiveMetricName": "acc", "goal": 0.9}
        test = component("test", trial("t", self.name, script, objective=objective, **spec or {}), **keys)
        definition = platform(self.name, self.name, test, component("after", config_map(script)), on_failure=on_failure)
        return install(self.sandbox, definition, show=report, check=check)

    def uid(self):
        return self.trials.get("t")["metadata"]["uid"]

    def problems(self):
        [found] = run_task(self.sandbox, "platform_info", name=self.name)["platforms"]
        return [line for it in found["components"] for line in it["problems"]]

    def wait(self, **options):
        target = {"api_version": "kubeflow.org/v1beta1", "kind": "Trial", "namespace": self.name, "name": "t"}
        return run_task(self.sandbox, "wait_ready", **target, **options)


@pytest.fixture
def lab(sandbox, api, namespace):
    api.apply(trial_crd())
    eventually(lambda: not sandbox.kubectl("get", "trials.kubeflow.org", check=False).returncode)
    yield Lab(sandbox, api, namespace)
    teardown(sandbox, namespace)


def test_a_missed_goal_warns_and_a_missed_bound_fails_until_replace_runs_it_again(lab):
    for result in (lab.install("0.12"), lab.install(), lab.wait()):
        [warning] = succeeds(result)["warnings"]
        assert "acc missed its goal of 0.9 with 0.12" in warning and "`metrics: {acc: {at_least: 0.9}}`" in warning
    fails(lab.wait(metrics=GATE[0]["metrics"]), MISS)
    assert not succeeds(lab.wait(metrics={"acc": {"at_least": 0.1}})).get("warnings")

    first = lab.uid()
    result = fails(lab.install(ready=GATE), MISS, "To run the Trial again, delete it, or set `replace: true`")
    assert verdicts(result)["after"] != "ready"
    assert lab.problems() == [f"Trial {lab.name}/t: {MISS}"]
    [change] = succeeds(lab.install(ready=GATE, replace=True, check=True))["plan"]["changes"]
    assert (change["action"], change["irreversible"], lab.uid()) == ("replace", "a Trial runs", first)
    succeeds(lab.install("0.95", ready=GATE, replace=True))
    assert lab.uid() != first and lab.problems() == []
    assert not succeeds(lab.install(ready=GATE, replace=True))["changed"]

    log = "\n".join(f"  | line {number} {'.' * 50}" for number in range(10))
    lab.trials.patch("t", {"status": ended("Failed", f"Last log lines of Pod p:\n{log}")}, "status")
    fails(lab.install(), *log.splitlines())
    assert succeeds(lab.install("0.95", replace=True))["changed"]
    fails(lab.install(ready=GATE, wait=False), "nothing would check the `metrics`")


def test_an_old_result_never_passes_for_a_new_spec_although_no_webhook_runs(lab):
    limited = {"runSpec": job(container(script="first"), backoffLimit=0)}
    succeeds(lab.install("0.95", ready=GATE, spec=limited))
    assert succeeds(lab.install(ready=GATE, spec={**limited, "retainRun": True}))["changed"]
    fails(lab.install(ready=GATE), "spec.runSpec cannot be changed")
    fails(lab.install(script="second", ready=GATE), "spec.runSpec cannot be changed", "`replace: true`")
    fails(lab.install("0.12", "second", ready=GATE, replace=True), MISS)


def test_a_rollback_runs_no_trial_and_the_next_install_is_gated_again(lab):
    keys = {"ready": GATE, "replace": True, "on_failure": "rollback"}
    succeeds(lab.install("0.95", **keys))
    fails(lab.install("0.12", "second", **keys), MISS, "Rolled back to revision 1")
    assert (lab.trials.get("t"), lab.problems()) == (None, [])
    fails(lab.install(None, "endless", **keys, timeout=1), "not ready after", "Rolled back")
    assert lab.trials.get("t") is None
    fails(lab.install("0.12", **{**keys, "on_failure": "stop"}), MISS)

    succeeds(lab.install("0.95", "third", **keys))
    passed = lab.uid()
    assert "a Trial does not run again" in " ".join(succeeds(rollback(lab.sandbox, lab.name, 1))["notes"])
    assert (lab.uid(), lab.problems()) == (passed, [])
