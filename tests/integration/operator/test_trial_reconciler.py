"""Trials on a real control plane, with the real Job controller. The tests stand in for the kubelet."""

import time

import pytest

from tests.support.operator import Operator
from tests.support.operator_trials import (
    API_VERSION,
    PretendKubelet,
    Trials,
    conditions,
    container,
    job,
    last_condition,
    observed,
    rule,
    trial_crd,
)
from tests.support.proxy import FaultProxy
from tests.support.tasks import run_task
from tests.support.waiting import eventually
from tests.support.widgets import Widgets

WIDGETS, CLUSTER_WIDE = Widgets(), Widgets(namespaced=False)
BY_PHASE = {
    "successCondition": 'status.[@this].#(phase=="Succeeded")#',
    "failureCondition": 'status.[@this].#(phase=="Failed")#',
}


@pytest.fixture(scope="module")
def proxy(sandbox):
    with FaultProxy(sandbox) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def home(api):
    return api.create_namespace()


@pytest.fixture(scope="module")
def operator(api, proxy, home):
    api.apply(trial_crd())
    kinds = f"Job,Pod.v1,Widget.v1.{WIDGETS.group},Widget.v1.{CLUSTER_WIDE.group}"
    settings = {"trial_kinds": kinds, "trial_log_timeout": 3, "katib_namespace": home, "lease_duration": 60}
    with Operator(proxy, home, **settings) as operator:
        operator.wait_leading("trials")
        yield operator
        assert [entry for entry in operator.logs() if "traceback" in entry] == []


@pytest.fixture
def trials(api, namespace, operator):
    return Trials(api, namespace)


@pytest.fixture
def kubelet(trials, proxy):
    return PretendKubelet(trials, proxy)


def told(trials, name, last):
    trials.event(name, last)
    return [(it["type"], it["reason"], it["message"]) for it in trials.events(name)]


def creations(proxy, namespace):
    return [it for it in proxy.requests if it.method == "POST" and it.path.endswith(f"/{namespace}/jobs")]


def test_a_trial_that_succeeds(trials, kubelet, operator, proxy, namespace, sandbox):
    made = trials.create("a")
    assert conditions(trials.reach("a", "Running")) == [("Created", "True"), ("Running", "True")]
    assert trials.job("a")["metadata"]["ownerReferences"][0]["uid"] == made["metadata"]["uid"]
    eventually(lambda: operator.metric("katib_trials_current", namespace=namespace, status="Running") == 1)
    kubelet.run("a", "loss=nan", "loss=0.8")
    done = trials.reach("a", "Succeeded")
    assert conditions(done) == [("Created", "True"), ("Running", "False"), ("Succeeded", "True")]
    reasons = [it["reason"].partition(".")[0] for it in done["status"]["conditions"]]
    assert reasons == ["TrialCreated", "TrialRunning", "TrialSucceeded"]
    assert observed(done) == {"loss": ("0.8",) * 3}
    assert done["status"]["startTime"] <= done["status"]["completionTime"]
    assert "finalizers" not in done["metadata"]
    assert told(trials, "a", "JobDeleted") == [
        ("Normal", "JobCreated", "Job a has been created"),
        ("Normal", "JobRunning", "Job a is running"),
        ("Warning", "SampleSkipped", "Skipped as non-finite, empty or overlong: 1 sample of loss"),
        ("Normal", "JobSucceeded", "Job a has succeeded"),
        ("Normal", "JobDeleted", "Job a has been deleted"),
    ]
    eventually(lambda: trials.job("a") is None)
    gate = run_task(sandbox, "wait_ready", api_version=API_VERSION, kind="Trial", namespace=namespace, name="a")
    assert not gate["failed"]

    trials.api.delete(API_VERSION, "Trial", "a", namespace)
    eventually(lambda: operator.metric("katib_trial_deleted_total", namespace=namespace) == 1)
    names = ("created", "succeeded", "failed", "metrics_unavailable")
    assert [operator.metric(f"katib_trial_{name}_total", namespace=namespace) for name in names] == [1, 1, 0, 0]
    assert operator.metric("katib_trials_current", namespace=namespace) == 0
    assert operator.metric("controller_runtime_reconcile_time_seconds_count", controller="trials") > 0
    assert len(creations(proxy, namespace)) == 1


def test_a_pod_whose_eviction_is_called_off_still_counts(trials, kubelet, namespace):
    trials.create("a")
    pod = kubelet.next_pod("a")
    kubelet.serve(pod, kubelet.stamped("loss=0.5"))

    def mark(status):
        patch = {"status": {"conditions": [{"type": "DisruptionTarget", "status": status}]}}
        trials.api.patch("v1", "Pod", pod, namespace, patch, "status")

    mark("True")
    kubelet.set_state(pod, train=None)
    trials.patch("a", {"metadata": {"labels": {"looked": "again"}}})
    trials.event("a", "JobRunning")
    mark("False")
    kubelet.set_state(pod, train=0)
    assert observed(trials.reach("a", "Succeeded")) == {"loss": ("0.5",) * 3}


def test_a_failed_job_gives_its_reason_and_no_observation(trials, kubelet, operator, namespace, sandbox):
    trials.create("a", runSpec=job(backoffLimit=0), retainRun=True)
    pod = kubelet.run("a", "loss=1", "1%\r\x1b[31mout of cheese\x1b[0m", code=1)
    done = trials.reach("a", "Failed")
    assert last_condition(done)["reason"] == "TrialFailed. Job reason: BackoffLimitExceeded"
    assert last_condition(done)["message"] == (
        "Trial has failed. Job message: Job has reached the specified backoff limit. "
        f"The container train of Pod {pod} exited with code 1. Last log lines of Pod {pod}:\n"
        "  | loss=1\n"
        "  | out of cheese"
    )
    assert not operator.logged("out of cheese")
    assert "observation" not in done["status"]
    message = "Job a has failed. Job has reached the specified backoff limit BackoffLimitExceeded"
    assert told(trials, "a", "JobFailed")[-1] == ("Normal", "JobFailed", message)
    assert operator.metric("katib_trial_failed_total", namespace=namespace) == 1
    gate = run_task(sandbox, "wait_ready", api_version=API_VERSION, kind="Trial", namespace=namespace, name="a")
    assert gate["failed"]
    assert "BackoffLimitExceeded" in gate["msg"]
    assert "| out of cheese" in gate["msg"]
    assert f"ContainerFailed: The container train of Pod {pod} exited with code 1" in gate["msg"]
    assert f"    Pod {pod}: " in gate["msg"]
    assert trials.job("a")
    trials.patch("a", {"spec": {"retainRun": False}})
    eventually(lambda: trials.job("a") is None)


@pytest.mark.parametrize(
    ("secret", "annotation", "shown"), [(True, None, False), (True, "true", True), (False, "false", False)]
)
def test_a_log_that_may_hold_a_secret_is_quoted_only_on_request(trials, kubelet, secret, annotation, shown):
    run = job(container(envFrom=[{"secretRef": {"name": "db"}}] if secret else []), backoffLimit=0)
    trials.create("a", runSpec=run, annotations=annotation and {"slipway.dev/quote-log": annotation})
    kubelet.run("a", "password hunter2", code=1)
    message = last_condition(trials.reach("a", "Failed"))["message"]
    assert ("hunter2" in message, "slipway.dev/quote-log" in message) == (shown, annotation is None)


def test_a_run_that_ends_diverged_passes_no_gate(trials, kubelet, sandbox, namespace):
    trials.create("a", objective={"type": "minimize", "objectiveMetricName": "loss", "goal": 0.5})
    kubelet.run("a", "loss=0.4", "loss=nan", "loss=nan")
    assert observed(trials.reach("a", "MetricsUnavailable")) == {"loss": ("0.4", "0.4", "unavailable")}
    gate = run_task(sandbox, "wait_ready", api_version=API_VERSION, kind="Trial", namespace=namespace, name="a")
    assert gate["failed"]
    assert "loss diverged" in gate["msg"]
    info = run_task(sandbox, "trial_info", namespace=namespace)
    assert (info["best"], info["trials"][0]["goal_reached"]) == (None, None)


def test_a_trial_ends_with_its_job_although_no_condition_matches(trials, kubelet):
    trials.create("number", successCondition="status.succeeded")
    trials.create("crash", failureCondition="status.failed", runSpec=job(backoffLimit=0))
    trials.create("mended", successCondition="status.[@this].#(succeeded>0)")
    for name, code in {"number": 0, "crash": 1, "mended": 0}.items():
        kubelet.run(name, "loss=1", code=code)
    trials.reach("mended", "Succeeded")
    for name in ("number", "crash"):
        last = last_condition(trials.reach(name, "Failed"))
        assert last["reason"] == "ConditionsUnmatched"
        assert "status.[@this].#(succeeded>0)" in last["message"]


def test_early_stopping_gives_the_same_result_whenever_the_log_is_read(trials, kubelet):
    for name, code in {"running": None, "finished": 0}.items():
        trials.create(name, earlyStoppingRules=[rule("loss", "greater", 4, step=2)], retainRun=True)
        kubelet.run(name, "loss=5", "loss=6", "loss=1", code=code)
        done = trials.reach(name, "EarlyStopped")
        assert conditions(done) == [("Created", "True"), ("Running", "False"), ("EarlyStopped", "True")]
        assert (observed(done), last_condition(done)["reason"]) == ({"loss": ("5", "6", "6")}, "TrialEarlyStopped")
        assert done["status"]["completionTime"]
    eventually(lambda: trials.job("running") is None)


def test_a_sidecar_image_that_cannot_be_pulled_is_named(trials, kubelet, namespace):
    trials.create("a", metricsCollector={"collector": {"kind": "File"}})

    def waiting(name, reason):
        return [{"name": name, "image": "i", "imageID": "", "ready": False, "state": {"waiting": {"reason": reason}}}]

    status = {
        "containerStatuses": waiting("train", "PodInitializing"),
        "initContainerStatuses": waiting("slipway-metrics", "ImagePullBackOff"),
    }
    trials.api.patch("v1", "Pod", kubelet.next_pod("a"), namespace, {"status": status}, "status")
    message = trials.event("a", "SidecarFailed")["message"]
    assert "ImagePullBackOff" in message
    assert "operator_trial_sidecar_image" in message


def test_missing_metrics_and_unreadable_logs_end_the_trial_with_the_reason(trials, kubelet, operator, namespace):
    logs = {
        "keras": (kubelet.stamped("loss: 0.42"), 200, "loss appeared on 1 line, but no filter matched"),
        "nan": (kubelet.stamped("loss=nan"), 200, "none of them a finite number"),
        "down": ("the node is down", 500, "could not be read in time: cannot get pods/log"),
        "lost": ("unable to retrieve container logs", 200, "the kubelet answered: unable to retrieve"),
    }
    for name, (body, status, _words) in logs.items():
        trials.create(name)
        kubelet.serve(pod := kubelet.next_pod(name), body, status)
        kubelet.set_state(pod, train=0)
    for name, (_body, _status, words) in logs.items():
        done = trials.reach(name, "MetricsUnavailable")
        assert words in last_condition(done)["message"]
        assert conditions(done)[1] == ("Running", "False")
        assert trials.event(name, "MetricsUnavailable")["type"] == "Warning"
    assert operator.metric("katib_trial_metrics_unavailable_total", namespace=namespace) == 4


def test_a_restarted_container_starts_from_nothing_and_a_rotation_between_reads_is_reported(trials, kubelet, proxy):
    def was_read(pod, count):
        start = len(proxy.requests)
        eventually(lambda: sum(it.path.endswith(f"{pod}/log") for it in proxy.requests[start:]) >= count)

    trials.create("a", runSpec=job(restart="OnFailure"))
    was_read(pod := kubelet.run("a", "loss=0.01", code=None), 1)
    kubelet.serve(pod, kubelet.stamped("loss=5") + "error streaming the log")
    kubelet.set_state(pod, restarts=1, train=None)
    eventually(lambda: '"restarts":1' in trials.progress("a"))
    kubelet.serve(pod, kubelet.stamped("loss=3"))
    kubelet.set_state(pod, restarts=1, train=0)
    done = trials.reach("a", "Succeeded")
    assert observed(done) == {"loss": ("3", "5", "3")}
    assert f"Part of the log of Pod {pod} may have been missed" in last_condition(done)["message"]
    assert trials.event("a", "LogGap")["type"] == "Warning"
    eventually(lambda: not trials.progress("a"))


def test_a_stream_that_stalls_at_a_rotation_is_opened_again_before_the_next_one(trials, kubelet):
    trials.create("a")
    kubelet.serve(pod := kubelet.next_pod("a"), kubelet.stamped("loss=1", *["x" * 4000] * 100), stalls=True)
    kubelet.set_state(pod, train=None)
    eventually(lambda: trials.progress("a"))
    kubelet.serve(pod, kubelet.stamped("loss=900"))
    eventually(lambda: '"900"' in trials.progress("a"), 45)  # a small log may be silent for a minute


def test_a_rotation_while_the_log_cannot_be_read_is_reported(trials, kubelet):
    trials.create("a")
    pod = kubelet.run("a", "loss=1", code=None)
    eventually(lambda: trials.progress("a"))
    kubelet.serve(pod, "the kubelet is down", 500)
    time.sleep(3)
    kubelet.serve(pod, kubelet.stamped("loss=2"))
    kubelet.set_state(pod, train=0)
    assert "may have been missed" in last_condition(trials.reach("a", "Succeeded"))["message"]


def test_a_job_with_more_pods_than_are_read_at_once(trials, kubelet):
    trials.create("a", runSpec=job(completions=70, parallelism=70), successCondition="spec.[@this].#(backoffLimit==9)")
    eventually(lambda: len(trials.pods("a")) == 70, 90)
    for index, pod in enumerate(it["metadata"]["name"] for it in trials.pods("a")):
        kubelet.serve(pod, kubelet.stamped(f"loss={index}"))
        kubelet.set_state(pod, train=None)
    trials.api.patch("batch/v1", "Job", "a", trials.namespace, {"spec": {"backoffLimit": 9}})
    assert observed(trials.reach("a", "Succeeded")) == {"loss": ("0", "69", "69")}


def test_killing_stops_even_a_retained_job(trials):
    trials.create("a", retainRun=True)
    trials.create("unborn", annotations={"slipway.dev/kill": "true"})
    trials.reach("a", "Running")
    trials.patch("a", {"metadata": {"annotations": {"slipway.dev/kill": "true"}}})
    done = trials.reach("a", "Killed")
    assert (conditions(done)[1], last_condition(done)["reason"]) == (("Running", "False"), "TrialKilled")
    eventually(lambda: trials.job("a") is None)
    assert conditions(trials.reach("unborn", "Killed")) == [("Created", "True"), ("Killed", "True")]
    assert [reason for _type, reason, _message in told(trials, "unborn", "TrialKilled")] == ["TrialKilled"]


def test_a_trial_that_another_writer_stops_early_gets_its_observation(trials, kubelet):
    trials.create("a")
    so_far = trials.reach("a", "Running")["status"]["conditions"]
    kubelet.run("a", "loss=4", code=None)
    trials.patch("a", {"status": {"conditions": [*so_far, {"type": "EarlyStopped", "status": "True"}]}}, "status")
    eventually(lambda: trials.get("a")["status"].get("completionTime"))
    done = trials.get("a")
    assert conditions(done) == [("Created", "True"), ("Running", "False"), ("EarlyStopped", "True")]
    assert observed(done) == {"loss": ("4",) * 3}


def test_bad_trials_fail_alone(trials, api, namespace, home):
    api.create(CLUSTER_WIDE.crd())
    theirs = api.create({**job(), "metadata": {"name": "taken", "namespace": namespace}})
    api.create({"apiVersion": API_VERSION, "kind": "Trial", "metadata": {"name": "empty", "namespace": namespace}})
    trials.create("taken")
    trials.create("typo", runSpec=job(container(comand=["x"])))
    trials.create("restarts", runSpec=job(restart="Always"))
    trials.create("secret", runSpec={"apiVersion": "v1", "kind": "Secret"})
    trials.create("wide", runSpec=CLUSTER_WIDE.instance("x"), **BY_PHASE)
    trials.create("push", metricsCollector={"collector": {"kind": "Push"}})
    trials.create("goal", objective={"type": "maximize", "objectiveMetricName": "acc", "goal": "90%"})
    trials.create("good", runSpec={**job(), "metadata": {"name": "other", "namespace": home}})
    for name, reason, words in [
        ("empty", "InvalidSpec", "spec.runSpec is required"),
        ("taken", "JobConflict", "Job taken already exists and does not belong to this Trial"),
        ("typo", "JobRejected", "comand"),
        ("restarts", "JobRejected", "restartPolicy"),
        ("secret", "InvalidSpec", "operator_trial_kinds does not allow"),
        ("wide", "InvalidSpec", "cannot stay in the Trial's namespace"),
        ("push", "Unsupported", "Push is not supported"),
        ("goal", "InvalidSpec", "goal must be a number"),
    ]:
        last = last_condition(trials.reach(name, "Failed"))
        assert last["reason"] == reason
        assert words in last["message"]
        assert words in trials.event(name, "ReconcileFailed")["message"]
    trials.reach("good", "Running")
    assert sorted(it["metadata"]["name"] for it in api.list("batch/v1", "Job", namespace)) == ["good", "taken"]
    assert trials.job("taken")["metadata"]["uid"] == theirs["metadata"]["uid"]
    Trials(api, home).create("inside")
    assert "operator's own" in last_condition(Trials(api, home).reach("inside", "Failed"))["message"]
    assert api.list("batch/v1", "Job", home) == []


def test_a_full_quota_is_reported_and_waited_out(trials, api, namespace, operator):
    quota = {"metadata": {"name": "q", "namespace": namespace}, "spec": {"hard": {"count/jobs.batch": "0"}}}
    api.create({"apiVersion": "v1", "kind": "ResourceQuota", **quota})
    eventually(lambda: api.get("v1", "ResourceQuota", "q", namespace)["status"].get("used"))
    trials.create("a")
    assert "exceeded quota" in trials.event("a", "ReconcileFailed")["message"]
    assert conditions(trials.get("a")) == [("Created", "True")]
    eventually(lambda: operator.metric("controller_runtime_reconcile_errors_total", controller="trials") >= 3)
    api.delete("v1", "ResourceQuota", "q", namespace)
    trials.reach("a", "Running")
    assert [reason for _type, reason, _message in told(trials, "a", "JobRunning")].count("ReconcileFailed") == 1


def test_a_lost_answer_starts_no_second_job_but_a_deleted_job_runs_again(trials, proxy, api, namespace):
    proxy.drop(lambda it: it.method == "POST" and it.path.endswith(f"/{namespace}/jobs"), after=True)
    trials.create("a")
    trials.reach("a", "Running")
    first = trials.job("a")["metadata"]["uid"]
    assert 201 not in [request.status for request in creations(proxy, namespace)]
    api.delete("batch/v1", "Job", "a", namespace)
    assert eventually(lambda: trials.job("a"))["metadata"]["uid"] != first


def test_a_terminating_trial_starts_no_job(trials, api, namespace, proxy):
    trials.create("a")
    trials.reach("a", "Running")
    trials.patch("a", {"metadata": {"finalizers": ["example.test/hold"]}})
    api.delete(API_VERSION, "Trial", "a", namespace)
    trials.create("after")  # the same watch brings this, so the operator has then seen the deletion
    trials.reach("after", "Running")
    api.delete("batch/v1", "Job", "a", namespace)
    api.delete("batch/v1", "Job", "after", namespace)
    eventually(lambda: trials.job("after"))
    assert trials.job("a") is None


def test_a_kind_whose_crd_comes_later_and_whose_job_vanishes_as_it_fails(trials, api, namespace):
    trials.create("a", runSpec=WIDGETS.instance("x"), **BY_PHASE)
    assert "does not serve the kind Widget" in trials.event("a", "ReconcileFailed")["message"]
    api.create(WIDGETS.crd())
    trials.reach("a", "Running")
    widget = (WIDGETS.api_version, "Widget", "a", namespace)
    api.patch(*widget, {"status": {"phase": "Failed", "message": "out of cheese"}}, "status")
    api.delete(*widget)
    assert last_condition(trials.reach("a", "Failed"))["message"] == "Trial has failed. Job message: out of cheese"
    assert api.get(*widget) is None


def test_a_bare_pod_can_be_the_job(trials, kubelet):
    trials.create("a", runSpec={"apiVersion": "v1", "kind": "Pod", **job()["spec"]["template"]}, **BY_PHASE)
    kubelet.run("a", "loss=2")
    assert observed(trials.reach("a", "Succeeded")) == {"loss": ("2",) * 3}


def test_trial_info_ranks_what_was_measured(trials, kubelet, sandbox, namespace):
    for name, lines in {"a": ["loss=10"], "b": ["loss=9", "loss=20"], "c": ["nothing"]}.items():
        trials.create(name, parameterAssignments=[{"name": "rate", "value": name * 2}])
        kubelet.run(name, *lines)
    trials.create("other", metric="acc", aim="maximize")
    trials.patch("other", {"metadata": {"labels": {"odd": "yes"}}})
    kubelet.run("other", "acc=1")
    for name, state in {"a": "Succeeded", "b": "Succeeded", "c": "MetricsUnavailable", "other": "Succeeded"}.items():
        trials.reach(name, state)

    result = run_task(sandbox, "trial_info", namespace=namespace, label_selectors=["!odd"])
    assert [(it["name"], it["rank"], it["value"]) for it in result["trials"]] == [
        ("b", 1, "9"),
        ("a", 2, "10"),
        ("c", None, None),
    ]
    assert (result["best"]["parameters"], result["best"]["metrics"]["loss"]["latest"]) == ({"rate": "bb"}, "20")
    named = run_task(sandbox, "trial_info", check=True, namespace=namespace, names=["a", "typo"])
    assert (named["best"]["name"], named["warnings"], named["changed"]) == ("a", ["found no Trial named typo"], False)
    mixed = run_task(sandbox, "trial_info", namespace=namespace)
    assert mixed["best"] is None
    assert "objectives differ: maximize acc, minimize loss" in mixed["warnings"][0]
