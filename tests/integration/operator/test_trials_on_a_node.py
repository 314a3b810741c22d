"""The real image, deployed by the role under its own RBAC, and real Jobs that print metrics.

The Trials all start together, so that the tests share one wait.
"""

from contextlib import closing

import pytest
import urllib3
import yaml

from tests.support.ansible import run_playbook
from tests.support.objects import config_map
from tests.support.operator import ROOT, metric_sum
from tests.support.operator_trials import (
    Trials,
    container,
    filters,
    from_file,
    job,
    last_condition,
    observed,
    trial,
    trial_crd,
)
from tests.support.platforms import component, fails, install, platform, succeeds, teardown, verdicts
from tests.support.waiting import eventually
from tools.operator_image import load_operator_image
from tools.sandbox import BUSYBOX_IMAGE
from tools.sandbox.programs import kubernetes_minor

HOME = "slipway-restricted"
CRD = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "trials.kubeflow.org", None)
ACC = {"metric": "acc", "aim": "maximize"}
ISTIO = job(container(script="echo acc=0.7"), container("istio-proxy", "sleep 600"))
ON_EXIT = {"slipway.dev/finish-on-primary-exit": "true"}
# It waits until the operator follows it, because nobody can read what is rotated away before that. Then it prints
# 12 MB, and goes on once the kubelet has moved its log aside and opened a new one.
ROTATES = job(
    container(
        script="""flood() { yes $(head -c 4000 /dev/zero | tr '\\0' x) | head -n 1500; }
                  echo loss=0.001; until test -e /tmp/followed; do echo waiting; sleep 1; done
                  flood; echo loss=900; flood
                  cd /logs/*_$(hostname)_*/train; until test -e 0.log.* -a -e 0.log; do echo waiting; sleep 1; done
                  sleep 2; echo loss=0.0001; echo loss=7""",
        volumeMounts=[{"name": "logs", "mountPath": "/logs", "readOnly": True}],
    )
)
ROTATES["spec"]["template"]["spec"]["volumes"] = [{"name": "logs", "hostPath": {"path": "/var/log/pods"}}]


def failing_once(restart, **volume):
    script = "test -e /s/ran && echo acc=0.8 && exit; touch /s/ran; echo acc=0.99; sleep 2; exit 1"
    made = job(container(script=script, volumeMounts=[{"name": "s", "mountPath": "/s"}]), restart=restart)
    made["spec"]["template"]["spec"]["volumes"] = [{"name": "s", **volume}]
    return made


RETRIES = failing_once("OnFailure", emptyDir={})
SECOND_POD = failing_once("Never", hostPath={"path": "/run/second-pod", "type": "DirectoryOrCreate"})  # the node's /run
# When index 0 is done, the Job controller deletes the evaluator.
EVALUATOR = job(
    container(script='test "$JOB_COMPLETION_INDEX" = 0 && sleep 5 && exit; echo auc=0.88; sleep 600'),
    completionMode="Indexed",
    completions=2,
    parallelism=2,
    successPolicy={"rules": [{"succeededIndexes": "0"}]},
)
SHELL = container(command=["/bin/sh", "-c"], args=["cd /tmp && echo acc=0.6 >&2"])
SUCCEEDING = {
    "instant": ({"script": "printf score=3", "metric": "score"}, ("3",) * 3),
    "command": ({"runSpec": job(SHELL), "retainRun": True, **ACC}, ("0.6",) * 3),
    # It lingers, because a busy containerd drops what it has not yet written when a container exits.
    "many": ({"script": "seq 20000 -1 1 | sed s/^/loss=/; sleep 10"}, ("1", "20000", "1")),
    "json": (
        {
            "script": """echo '{"acc": 0.75}'; echo '{"acc": "0.5"}'""",
            "metricsCollector": {"source": {"fileSystemPath": {"format": "JSON"}}},
            **ACC,
        },
        ("0.5", "0.75", "0.5"),
    ),
    "file": ({"script": "echo loss=2 >/m/log", "metricsCollector": from_file(path="/m/log")}, ("2",) * 3),
    "keras": ({"script": "echo loss: 0.42", "metricsCollector": filters(r"(\w+):\s*([\d.]+)")}, ("0.42",) * 3),
    "istio-opt-in": ({"runSpec": ISTIO, "annotations": ON_EXIT, **ACC}, ("0.7",) * 3),
    "second-pod": ({"runSpec": SECOND_POD, **ACC}, ("0.8",) * 3),
    "restarted": ({"runSpec": RETRIES, **ACC}, ("0.8",) * 3),
    "evaluator": ({"runSpec": EVALUATOR, "metric": "auc"}, ("0.88",) * 3),
    "self-deleting": ({"runSpec": job(ttlSecondsAfterFinished=0), "retainRun": True}, ("1",) * 3),
    "rotates": ({"runSpec": ROTATES, "retainRun": True}, ("0.0001", "900", "7")),
}
if kubernetes_minor() < 31:  # a Job has no successPolicy there
    del SUCCEEDING["evaluator"]


def operator_playbook(node, **variables):
    run = run_playbook(node, "operator", {"operator_namespace": HOME, **variables})
    assert run.rc == 0, run.output
    return run


@pytest.fixture(scope="module")
def installed(node, node_api):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    node_api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME, "labels": labels}})
    variables = {"operator_image": load_operator_image(node), "operator_trial_sidecar_image": BUSYBOX_IMAGE}
    operator_playbook(node, **variables)
    yield variables
    if node_api.get(*CRD):
        operator_playbook(node, operator_state="absent", operator_discard_trials=True)


@pytest.fixture(scope="module")
def trials(installed, node, node_api):
    trials = Trials(node_api, node_api.create_namespace())
    for name, (options, _expected) in SUCCEEDING.items():
        trials.create(name, **options)
    trials.create("istio", runSpec=ISTIO, **ACC)
    crashing = job(container(script="exit 3"), container("istio-proxy", "sleep 600"))
    trials.create("istio-crash", runSpec=crashing, annotations=ON_EXIT)
    eventually(lambda: trials.progress("rotates"), 240)
    node.kubectl("exec", "-n", trials.namespace, "job/rotates", "--", "touch", "/tmp/followed")
    yield trials
    node_api.delete("v1", "Namespace", trials.namespace)


@pytest.mark.parametrize("name", SUCCEEDING)
def test_real_jobs_report_the_right_values(trials, name):
    done = trials.reach(name, "Succeeded", 240)
    assert list(observed(done).values()) == [SUCCEEDING[name][1]]
    assert "missed" not in last_condition(done)["message"]


def test_the_log_really_was_rotated(trials, node):
    trials.reach("rotates", "Succeeded", 240)
    lines = node.kubectl("logs", "-n", trials.namespace, "job/rotates").stdout.splitlines()
    samples = [line for line in lines if line.startswith("loss=")]
    assert samples == ["loss=0.0001", "loss=7"]


def test_commands_reach_the_pod_unchanged(trials):
    made = eventually(lambda: trials.pods("command"))[0]["spec"]["containers"]
    assert [(it["command"], it["args"]) for it in made] == [(SHELL["command"], SHELL["args"])]


def test_a_sidecar_that_holds_the_pod_is_named(trials):
    assert "istio-proxy keeps the Pod running" in trials.event("istio", "PodHeldOpen")["message"]
    assert last_condition(trials.get("istio"))["type"] == "Running"
    assert "exited with code 3" in last_condition(trials.reach("istio-crash", "Failed"))["message"]


def test_the_replicas_serve_katibs_metrics(trials, node, node_api):
    for name in SUCCEEDING:
        trials.reach(name, "Succeeded", 240)
    slices = node_api.list("discovery.k8s.io/v1", "EndpointSlice", HOME, "app.kubernetes.io/component=metrics")
    ports = [node.forward(it["addresses"][0], slices[0]["ports"][0]["port"]) for it in slices[0]["endpoints"]]

    def total(metric, **labels):
        pages = (
            urllib3.PoolManager().request("GET", f"http://127.0.0.1:{port}/metrics").data.decode() for port in ports
        )
        return sum(metric_sum(page, metric, **labels) for page in pages)

    assert (len(ports), total("leader_election_master_status")) == (2, 1)
    eventually(lambda: total("katib_trials_current", namespace=trials.namespace, status="Succeeded") == len(SUCCEEDING))
    for pod in node_api.list("v1", "Pod", HOME):
        assert "forbidden" not in node.kubectl("logs", "-n", HOME, pod["metadata"]["name"]).stdout


def leader_pod(api):
    lease = api.get("coordination.k8s.io/v1", "Lease", "slipway-operator", HOME)
    return api.get("v1", "Pod", lease["spec"]["holderIdentity"].partition("_")[0], HOME)


def has_started(trials, name):
    return [pod["status"]["phase"] for pod in trials.pods(name)] not in ([], ["Pending"])


def test_killing_the_leader_in_mid_run_loses_no_trial_and_starts_no_job_twice(
    installed, node, node_api, node_namespace
):
    trials, names = Trials(node_api, node_namespace), ("running", "just-made", "leaderless")
    script = "echo loss=0.1; sleep 5; echo loss=0.9; echo loss=0.5"
    container_id = leader_pod(node_api)["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    with closing(node_api.watch("batch/v1", "Job", node_namespace, timeout=300)) as changes:
        trials.create("running", script)
        eventually(lambda: has_started(trials, "running"), 120)
        trials.create("just-made", script)
        node._ctr("tasks", "kill", "--signal=SIGKILL", container_id)
        trials.create("leaderless", script)
        for name in names:
            assert observed(trials.reach(name, "Succeeded")) == {"loss": ("0.1", "0.9", "0.5")}
        eventually(lambda: not any(map(trials.job, names)), 60)
        node.kubectl("create", "job", "last", "-n", node_namespace, "--image=none")
        made = (change["object"]["metadata"]["name"] for change in changes if change["type"] == "ADDED")
        assert sorted(iter(made.__next__, "last")) == sorted(names)


def test_on_katibs_own_crd_and_with_the_leader_removed_in_mid_run(trials, node, node_api, shared_data):
    theirs = yaml.safe_load((shared_data / "katib/trial-crd.yaml").read_text())
    node_api.patch(*CRD, {"spec": {"versions": theirs["spec"]["versions"]}})
    try:
        trials.create("katib", "echo loss=0.1; sleep 4; echo loss=0.9; echo loss=0.5")
        eventually(lambda: has_started(trials, "katib"), 90)
        node_api.delete("v1", "Pod", leader_pod(node_api)["metadata"]["name"], HOME)
        assert observed(trials.reach("katib", "Succeeded")) == {"loss": ("0.1", "0.9", "0.5")}
        trials.event("katib", "JobDeleted")
        assert [it["reason"] for it in trials.events("katib")].count("JobCreated") == 1
    finally:
        node_api.patch(*CRD, {"spec": {"versions": trial_crd()["spec"]["versions"]}})


def test_the_sweep_example_prints_a_ranked_table(installed, node, node_namespace):
    grid = {"rate": [0.01, 0.1, 0.9], "momentum": [0]}
    variables = {"sweep_image": BUSYBOX_IMAGE, "sweep_namespace": node_namespace, "sweep_grid": grid}
    run = run_playbook(node, ROOT / "examples/sweep/sweep.yml", variables)
    assert run.rc == 0, run.output
    rows = [line.split() for line in run.tasks["Show the ranking"]["msg"][1:]]
    assert [(row[0], *row[2:5]) for row in rows] == [
        ("1", f"{18 * 0.6**40:.3g}", "Succeeded", "rate=0.1"),
        ("2", f"{18 * 0.96**40:.3g}", "Succeeded", "rate=0.01"),
        ("-", "-", "Failed", "rate=0.9"),
    ]
    succeeds(teardown(node, "sweep-descent"))


def test_a_trial_gates_a_platform_and_is_replaced_when_its_job_changes(installed, node, node_api, node_namespace):
    def attempt(script, **keys):
        smoke = trial("smoke", node_namespace, runSpec=job(container(script=script), backoffLimit=0))
        components = component("smoke", smoke, timeout=180, **keys), component("after", config_map("after"))
        return install(node, platform("gated", node_namespace, *components))

    fails(attempt("exit 3"), "BackoffLimitExceeded", "exited with code 3")
    assert node_api.get("v1", "ConfigMap", "after", node_namespace) is None
    fails(attempt("echo loss=1"), "spec.runSpec cannot be changed", "`replace: true`")
    result = succeeds(attempt("echo loss=1", replace=True))
    assert verdicts(result) == {"smoke": "ready", "after": "ready"}
    assert not succeeds(attempt("echo loss=1"))["changed"]
    succeeds(teardown(node, "gated"))


def changed(run):
    return any(result["changed"] for result in run.results)


def may_create_jobs(node):
    account = f"--as=system:serviceaccount:{HOME}:slipway-operator"
    return node.kubectl("auth", "can-i", "create", "jobs", account, check=False).returncode == 0


def test_a_second_run_then_katibs_arrival_then_removal(installed, trials, node, node_api, node_namespace):
    """Last in this file, because it takes the operator away."""
    assert not changed(operator_playbook(node, **installed))
    assert may_create_jobs(node)

    crd = node_api.get(*CRD)
    node.kubectl("create", "deployment", "katib-controller", "-n", node_namespace, "--image=none", "--replicas=0")
    assert f"Katib's controller runs in the namespace {node_namespace}" in operator_playbook(node, **installed).output
    deployment = node_api.get("apps/v1", "Deployment", "slipway-operator", HOME)
    assert "--trials=False" in deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    assert not may_create_jobs(node)
    run = operator_playbook(node, operator_state="absent", operator_discard_trials=True)
    assert "because Katib's controller uses it" in run.output
    assert node_api.get("apps/v1", "Deployment", "slipway-operator", HOME) is None

    node_api.delete("apps/v1", "Deployment", "katib-controller", node_namespace)
    run = operator_playbook(node, operator_state="absent")
    assert "because operator_discard_trials is not set" in run.output
    assert (changed(run), node_api.get(*CRD), bool(trials.get("instant"))) == (False, crd, True)
    operator_playbook(node, operator_state="absent", operator_discard_trials=True)
    assert node_api.get(*CRD) is None
