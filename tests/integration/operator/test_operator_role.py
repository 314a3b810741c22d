"""What the role plans, keeps and refuses. test_trials_on_a_node.py lets it install for real."""

from concurrent.futures import ThreadPoolExecutor, wait

from tests.support.admission import refusal_of
from tests.support.ansible import run_playbook, start_playbook
from tests.support.api import Api
from tests.support.operator_trials import Trials, ended, trial_crd
from tests.support.tasks import run_task
from tests.support.waiting import eventually
from tests.support.widgets import Widgets

HOME = "slipway-system"
DEPLOYMENT = ("apps/v1", "Deployment", "slipway-operator", HOME)
MONITORS = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "servicemonitors.monitoring.coreos.com")


def test_every_bad_input_is_named_before_anything_is_applied(sandbox):
    variables = {"operator_replicas": 0, "operator_trial_kinds": ["batch/Job"], "operator_trials": "maybe"}
    variables |= {"operator_image": "a", "operator_python_image": "b", "operator_pip_index": "mirror"}
    run = run_playbook(sandbox, "operator", variables)
    assert run.rc != 0
    for words in ("not both", "must be a URL", "at least 1", "write batch/Job as Kind.version.group", "must be auto"):
        assert words in run.results[-1]["msg"]


def test_the_plan_follows_the_options_and_leaves_another_partys_crd_alone(sandbox, api, namespace):
    api.apply(trial_crd())
    api.apply(Widgets("monitoring.coreos.com", "ServiceMonitor").crd())
    variables = {
        "operator_image": "registry.test/operator:1",
        "operator_namespace": namespace,
        "operator_replicas": "1",
        "operator_trial_kinds": "Job,Pod.v1,Study.v1.lab.test",
        "operator_trial_plurals": {"Study": "studies"},
        "operator_service_monitor": "true",
        "operator_image_pull_secrets": "pull-one, pull-two",
        "operator_node_selector": {"pool": "system"},
        "operator_tolerations": [{"operator": "Exists"}],
        "operator_settings": {"trial_workers": 3},
    }
    try:
        run = run_playbook(sandbox, "operator", variables, ["--check", "--diff"])
    finally:
        api.delete(*MONITORS)
        eventually(lambda: api.get(*MONITORS) is None)
    assert run.rc == 0, run.output
    plan = "\n".join(next(result["changes"] for result in run.results if "changes" in result))
    assert f"ServiceMonitor {namespace}/slipway-operator" in plan
    assert "CustomResourceDefinition" not in plan
    assert "PodDisruptionBudget" not in plan
    for words in (
        "--trial-kinds=Job.v1.batch,Pod.v1,Study.v1.lab.test",
        "--trial-workers=3",
        "- studies",
        "name: pull-two",
        "pool: system",
    ):
        assert words in run.output
    assert api.list("apps/v1", "Deployment", namespace) == []


class Role:
    """Runs the role where no Pod can start, and reports each rollout as done."""

    def __init__(self, sandbox):
        self.sandbox, self.api = sandbox, Api(sandbox)

    def run(self, *arguments, **variables):
        with start_playbook(self.sandbox, "operator", variables, arguments) as process, ThreadPoolExecutor(1) as pool:
            finished = pool.submit(process.finish)
            while wait([finished], 0.2).not_done:
                self._finish_rollout()
            return finished.result()

    def succeeds(self, *arguments, **variables):
        run = self.run(*arguments, **variables)
        assert run.rc == 0, run.output
        return run

    def pod(self):
        return self.api.get(*DEPLOYMENT)["spec"]["template"]["spec"]

    def _finish_rollout(self):
        for pod in self.api.list("v1", "Pod", HOME):
            if pod["status"]["phase"] != "Running":
                status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                refusal_of(self.api.patch, "v1", "Pod", pod["metadata"]["name"], HOME, {"status": status}, "status")


def test_a_later_run_keeps_the_built_image_and_what_is_in_use(fresh_sandbox):
    role, pool = Role(fresh_sandbox), "02:00:00:00:00:00-02:00:00:00:00:0f"
    built = {"operator_image": "registry.test/operator:1", "operator_image_pull_secrets": ["pull"]}
    role.succeeds(**built, operator_trial_kinds="Job,Pod.v1", operator_mac_pool=pool)
    before = role.pod()
    trials = Trials(role.api, role.api.create_namespace())
    trials.create("running", runSpec={"apiVersion": "v1", "kind": "Pod"})
    metadata = {"name": "mac-02-00-00-00-00-01", "namespace": HOME, "labels": {"slipway.dev/mac-claim": "v1"}}
    claim = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": {"holderIdentity": "Pod vms/a"}}
    role.api.create({**claim, "metadata": metadata})

    refusal = role.run(**built).results[-1]["msg"]
    for words in ("lacks Pod.v1", "/running", "=Job.v1.batch,Pod.v1", "Pod vms/a", f"={pool}", 'operator_mac_pool=""'):
        assert words in refusal
    assert role.pod() == before

    for name, metric in (("running", "loss"), ("other", "acc")):
        trials.get(name) or trials.create(name, metric=metric)
        trials.patch(name, {"status": ended(**{metric: ("1",) * 3})}, "status")
    output = role.succeeds(operator_mac_pool="").output
    assert "turned off: Pod.v1" in output and "keeps its image, registry.test/operator:1" in output
    [container] = role.pod()["containers"]
    assert (container["image"], role.pod()["imagePullSecrets"]) == (built["operator_image"], [{"name": "pull"}])
    assert {"--mac-pool=", "--trial-kinds=Job.v1.batch"} <= set(container["args"])

    role.succeeds(operator_python_image="registry.test/python:3")
    assert role.pod()["containers"][0]["image"] == "registry.test/python:3"
    role.succeeds()
    [installer] = role.pod()["initContainers"]
    assert installer["image"].endswith("python:3.13-slim") and "env" not in installer

    assert "no Trial is best" not in role.succeeds(operator_state="absent").output
    status = run_task(fresh_sandbox, "platform_info", name="slipway-operator")
    assert status["platforms"] == []
    assert "was torn down, and left: CustomResourceDefinition trials.kubeflow.org" in status["report"][0]
