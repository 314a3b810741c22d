"""Defaults, validation, the GJSON forms, and the job that a Trial gives."""

import contextlib
import copy

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._trials.kinds import parse_kinds
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.checks import InvalidTrial
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.defaults import with_defaults
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.gjson import Expression
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.job import build_job, retention
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.spec import changed_fields, parse_trial
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.operator_trials import container, filters, from_file, job, rule, trial

KINDS = parse_kinds("Job,Pod.v1,TFJob.v1.kubeflow.org,TrainJob.v1alpha1.trainer.kubeflow.org", "")
COMPLETE = 'status.conditions.#(type=="Complete")#|#(status=="True")#'
FAILED = 'status.conditions.#(type=="Failed")#|#(status=="True")#'
SUCCEEDED = 'status.conditions.#(type=="Succeeded")#|#(status=="True")#'
NOT_SUCCEEDED = 'status.conditions.#(type=="Succeeded")#|#(status=="False")#'


def having(kind, status):
    return {"conditions": [{"type": "Other", "status": "True"}, {"type": kind, "status": status, "reason": "Why"}]}


@pytest.mark.parametrize(
    ("text", "status", "reason"),
    [
        (COMPLETE, having("Complete", "True"), "Why"),
        (COMPLETE, having("Complete", "False"), None),
        (FAILED, having("Complete", "True"), None),
        (FAILED, having("Failed", "True"), "Why"),
        (SUCCEEDED, having("Succeeded", "Unknown"), None),
        (NOT_SUCCEEDED, having("Succeeded", "False"), "Why"),
        (COMPLETE, None, None),
        (COMPLETE, {"conditions": "text"}, None),
        ('status.[@this].#(phase=="Succeeded")#', {"phase": "Succeeded", "reason": "Why"}, "Why"),
        ('status.[@this].#(phase=="Failed")#', {"phase": "Running"}, None),
        ('status.[@this].#(phase!="Running")#', {}, None),
        ("status.[@this].#(succeeded==1)", {"succeeded": 1, "reason": "Why"}, "Why"),
        ("status.[@this].#(succeeded==1)", {"succeeded": True}, None),
        ('status.[@this].#( a.b == "x|y.z)" )\n', {"a": {"b": "x|y.z)"}, "reason": "Why"}, "Why"),
        ("status.done", {"done": True}, None),
        ("status.[@this].#(succeeded>9)#", {"succeeded": 10, "reason": "Why"}, "Why"),
        ("status.[@this].#(succeeded>10)#", {"succeeded": 10}, None),
        ('status.[@this].#(succeeded>="10")#', {"succeeded": 10, "reason": "Why"}, "Why"),
        ("status.[@this].#(failed<1)#", {}, None),
        ("status.[@this].#(loss <= -0.5)#", {"loss": -0.5, "reason": "Why"}, "Why"),
        ("status.[@this].#(version<9)#", {"version": "10", "reason": "Why"}, "Why"),  # text is compared as text
        ('status.[@this].#(n>"x")#', {"n": 1}, None),
        ("status.conditions.1", having("Complete", "True"), "Why"),
        ("status.conditions.2", having("Complete", "True"), None),
        ('status.[@this].#(conditions.1.type=="Complete")', {**having("Complete", "True"), "reason": "Own"}, "Own"),
    ],
)
def test_an_expression_matches_an_object_or_a_list_that_is_not_empty(text, status, reason):
    match = Expression(text).match({"status": status})
    assert (match and match["reason"]) == reason


@pytest.mark.parametrize(
    "text",
    [
        "status.conditions.#",
        "status.conditions.-1",
        "status.#(n=>1)",
        'status.#(type%"Comp*")#',
        'status.conditions.#(type=="A")#.status',
        "status.cond*",
        "status..a",
        "status.",
        "status|@reverse",
        "status.succeeded == 1",
        "{.status.phase}",
    ],
)
def test_other_expressions_are_refused_with_the_forms_that_work(text):
    with pytest.raises(InputError, match=r"is not supported from .* use field names"):
        Expression(text)


def test_the_least_that_one_may_write_gets_katibs_defaults():
    objective = {"type": "maximize", "objectiveMetricName": "acc", "additionalMetricNames": ["loss", "step"]}
    objective["metricStrategies"] = [{"name": "step", "value": "latest"}]
    written = {"spec": {"objective": objective, "runSpec": {"spec": job()["spec"]}}}
    before = copy.deepcopy(written)
    spec = with_defaults(written)["spec"]
    assert written == before
    assert {it["name"]: it["value"] for it in spec["objective"]["metricStrategies"]} == {
        "step": "latest",
        "acc": "max",
        "loss": "max",
    }
    assert spec["runSpec"] == job()
    assert (spec["successCondition"], spec["failureCondition"]) == (COMPLETE, FAILED)
    assert (spec["primaryContainerName"], spec["metricsCollector"]) == ("train", {"collector": {"kind": "StdOut"}})
    assert parse_trial(written, KINDS).wanted.names == ("acc", "loss", "step")


@pytest.mark.parametrize(
    ("kind", "success", "label"),
    [
        ("TFJob", SUCCEEDED, "training.kubeflow.org/job-role"),
        ("TrainJob", COMPLETE, "jobset.sigs.k8s.io/replicatedjob-name"),
    ],
)
def test_defaults_go_by_kind(kind, success, label):
    spec = with_defaults(trial("a", "b", runSpec={"kind": kind}))["spec"]
    assert (spec["successCondition"], spec["failureCondition"]) == (success, FAILED)
    assert label in spec["primaryPodLabels"]


LOSS = {"type": "minimize", "objectiveMetricName": "loss"}
SHELL = {"slipway.dev/shell-command": "true"}
ON_EXIT = {"slipway.dev/finish-on-primary-exit": "true"}


def mounting(path, **volume):
    made = job(container(volumeMounts=[{"name": "own", "mountPath": path}]))
    made["spec"]["template"]["spec"]["volumes"] = [{"name": "own", **volume}]
    return made


AS_JSON = {"fileSystemPath": {"format": "JSON"}}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"objective": None}, "objectiveMetricName is required"),
        ({"objective": {**LOSS, "type": "min"}}, "type must be one of minimize, maximize"),
        ({"objective": {**LOSS, "additionalMetricNames": ["loss"]}}, "must not repeat the objective"),
        ({"objective": {**LOSS, "metricStrategies": [{"name": "loss", "value": "mean"}]}}, "one of min, max, latest"),
        ({"objective": {**LOSS, "goal": "90%"}}, "goal must be a number, such as 0.9, and not '90%'"),
        ({"objective": {**LOSS, "goal": True}}, "goal must be a number"),
        ({"earlyStoppingRules": [rule("loss", "lower", 1)]}, "Rules[0].comparison must be one of equal, less, greater"),
        ({"earlyStoppingRules": [rule("loss", "less", "nan")]}, "Rules[0].value must be a number"),
        ({"earlyStoppingRules": [rule("loss", "less", 1, step=-1)]}, "startStep must be a whole number"),
        ({"earlyStoppingRules": [rule("", "less", 1)]}, "name is required"),
        ({"metricsCollector": {"collector": {"kind": "file"}}}, "kind must be one of StdOut, File"),
        *(({"metricsCollector": from_file(path=it)}, "absolute path") for it in ("a/b", "/m.log", "/a/../b", "/a/b/")),
        ({"metricsCollector": from_file(kind="Directory")}, "fileSystemPath.kind must be one of File"),
        ({"metricsCollector": from_file(path="/d/m"), "runSpec": mounting("/d/", nfs={})}, "an earlier run's file"),
        ({"metricsCollector": from_file(), "annotations": ON_EXIT}, "cannot be used with File"),
        ({"annotations": SHELL, "runSpec": job(container(command=None))}, "needs a command"),
        ({"retainrun": True}, "spec.retainrun is not a field; did you mean 'retainRun'"),
        ({"retainRun": "yes"}, "retainRun must be true or false"),
        ({"runSpec": None}, "spec.runSpec is required"),
        ({"runSpec": "kind: Job"}, "spec.runSpec must be a mapping"),
        ({"runSpec": {"apiVersion": "v1", "kind": "Secret"}}, "Secret.v1, which operator_trial_kinds does not allow"),
        ({"runSpec": {"apiVersion": "other.test/v1", "kind": "Job"}}, "Job.v1.other.test, which"),
        ({"runSpec": {"apiVersion": "v1", "kind": "Pod"}}, "spec.successCondition is required"),
        ({"primaryContainerName": "main"}, "'main' is not a container of the Job (train)"),
        ({"primaryContainerName": None, "runSpec": job(container(), container("b"))}, "ContainerName is required"),
        ({"primaryPodLabels": {"index": 0}}, "must have strings as values"),
        ({"failureCondition": "status.#(failed~0)"}, "spec.failureCondition is not supported"),
        ({"successCondition": "status.[@this]"}, "always matches"),
        ({"metricsCollector": filters(r"(\w+)(?=x)(\d)")}, "metricsFormat[0] is not an RE2 expression"),
        ({"metricsCollector": filters(r"loss=(\d+)")}, "needs two groups"),
        ({"metricsCollector": {"source": {**AS_JSON, **filters("(a)(b)")["source"]}}}, "cannot be used with the form"),
        ({"annotations": ON_EXIT, "runSpec": job(parallelism=2)}, "single Pod"),
    ],
)
def test_a_bad_trial_is_told_which_field_is_wrong(spec, words):
    with pytest.raises(InvalidTrial) as caught:
        parse_trial(trial("a", "b", **spec), KINDS)
    assert words in str(caught.value)
    assert caught.value.reason == "InvalidSpec"


@pytest.mark.parametrize("goal", [0.9, 0, "0.9", "1e-3", None])
def test_a_goal_may_be_a_number_in_any_spelling(goal):
    assert parse_trial(trial("a", "b", objective={**LOSS, "goal": goal}), KINDS).wanted.names == ("loss",)


TRAIN_JOB = {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob"}


@pytest.mark.parametrize(
    "spec",
    [
        *({"metricsCollector": {"collector": {"kind": it}}} for it in ("Push", "Custom", "TensorFlowEvent")),
        {"metricsCollector": from_file(), "runSpec": TRAIN_JOB},
    ],
)
def test_what_needs_katib_is_refused_as_unsupported_with_a_way_round(spec):
    with pytest.raises(InvalidTrial, match=r"; .* use (StdOut|File)") as caught:
        parse_trial(trial("a", "b", **spec), KINDS)
    assert caught.value.reason == "Unsupported"


@pytest.mark.parametrize(
    ("name", "namespace", "words"), [("a" * 64, "b", "at most 63"), ("a", "own", "operator's own")]
)
def test_name_and_namespace_are_checked(name, namespace, words):
    with pytest.raises(InvalidTrial, match=words):
        parse_trial(trial(name, namespace), KINDS, "own")


def test_an_update_may_change_only_what_a_started_job_can_follow():
    old = trial("a", "b")
    assert changed_fields(old, with_defaults(trial("a", "b", retainRun=True))) == []
    assert changed_fields(old, trial("a", "b", "echo other")) == ["spec.runSpec"]


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from paths(inner, (*path, key))


FULL = with_defaults(trial("a", "b", primaryPodLabels={"a": "b"}, retainRun=True))
FULL["metadata"]["annotations"] = SHELL
FULL["spec"]["earlyStoppingRules"] = [rule("loss", "less", 1)]
FULL["spec"]["metricsCollector"] = from_file(path="/d/m", kind="File", format="TEXT")
FULL["spec"]["metricsCollector"]["source"] |= filters("(a)(b)")["source"]
FULL["spec"]["runSpec"] = mounting("/d", emptyDir={})
FULL["spec"]["runSpec"]["metadata"] = {"labels": {}, "annotations": {}}
FULL["spec"]["runSpec"]["spec"]["template"]["metadata"] = {"labels": {}}
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "kind", "x"]), inner),
    max_leaves=4,
)


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([path for path in paths(FULL) if path[0] == "spec"]), JUNK)
def test_junk_anywhere_gives_a_job_or_a_refusal_and_defaults_are_stable(path, junk):
    holder = broken = copy.deepcopy(FULL)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = junk
    assert with_defaults(with_defaults(broken)) == with_defaults(broken)
    with contextlib.suppress(InvalidTrial):
        assert build_job(broken, parse_trial(broken, KINDS), "image")["metadata"]["namespace"] == "b"


def built(**spec):
    written = trial("a", "lab", **spec)
    written["metadata"].update(uid="u1", labels={"sweep": "x", "slipway.dev/platform": "p"})
    return build_job(written, parse_trial(written, KINDS), "image")


def test_the_job_stays_in_the_trials_namespace_and_has_no_other_owner():
    metadata = {"name": "x", "namespace": "kube-system", "finalizers": ["a/b"], "ownerReferences": [{"uid": "z"}]}
    made = built(runSpec={**job(), "metadata": metadata, "status": {"succeeded": 1}})
    owner = {"apiVersion": "kubeflow.org/v1beta1", "kind": "Trial", "name": "a", "uid": "u1"}
    assert made["metadata"] == {
        "name": "a",
        "namespace": "lab",
        "labels": {"katib.kubeflow.org/trial": "a"},
        "annotations": {},
        "ownerReferences": [{**owner, "controller": True, "blockOwnerDeletion": True}],
    }
    assert "status" not in made


def test_pod_templates_of_any_kind_are_labelled_and_commands_stay():
    train = container(command=["/bin/bash", "-c"], args=["cd /tmp && echo acc=0.6"])
    replicas = {"Chief": {"template": {"spec": {"containers": [train, container("proxy")]}}}}
    made = built(runSpec={"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "spec": {"tfReplicaSpecs": replicas}})
    assert made["spec"]["tfReplicaSpecs"]["Chief"]["template"] == {
        "metadata": {"labels": {"sweep": "x", "katib.kubeflow.org/trial": "a"}},
        "spec": {"containers": [{**train, "env": [{"name": "KATIB_TRIAL_NAME", "value": "a"}]}, container("proxy")]},
    }


@pytest.mark.parametrize(("retain", "ttl", "seconds"), [(False, 9, 0), (True, 9, 9), (True, None, float("inf"))])
def test_the_operator_keeps_a_jobs_time_to_live_itself(retain, ttl, seconds):
    spec = {"retainRun": retain, "runSpec": job(ttlSecondsAfterFinished=ttl)}
    assert built(**spec)["spec"].get("ttlSecondsAfterFinished") is None
    assert retention(trial("a", "b", **spec)) == seconds


@pytest.mark.parametrize(
    ("command", "args", "expected"),
    [
        (["python train.py && echo done"], None, ["sh", "-c", "python train.py && echo done"]),
        (["python", "a.py"], ["--lr 1", ">out"], ["sh", "-c", "python a.py --lr 1 >out"]),
        (["/bin/bash"], ["-c", "a;", "b"], ["/bin/bash", "-c", "a; b"]),
        (["sh"], None, ["sh", "-c", "sh"]),
    ],
)
def test_the_annotation_runs_the_command_as_katib_does(command, args, expected):
    made = built(runSpec=job(container(command=command, args=args), container("other")), annotations=SHELL)
    primary, other = made["spec"]["template"]["spec"]["containers"]
    assert (primary["command"] + primary["args"], other) == (expected, container("other"))


def pod_of(**spec):
    return built(**spec)["spec"]["template"]["spec"]


def test_only_the_file_collector_brings_a_sidecar():
    assert pod_of(earlyStoppingRules=[rule("loss", "less", 1)]) == pod_of()
    pod = pod_of(metricsCollector={"collector": {"kind": "File"}})
    [sidecar], [primary] = pod["initContainers"], pod["containers"]
    assert (sidecar["image"], sidecar["restartPolicy"]) == ("image", "Always")
    assert primary["volumeMounts"] == [{"name": "slipway-metrics", "mountPath": "/var/log/katib"}]
    assert primary["command"] == container()["command"]


def test_an_empty_dir_that_is_there_is_shared():
    pod = pod_of(metricsCollector=from_file(path="/d/m"), runSpec=mounting("/d", emptyDir={}))
    assert [it["name"] for it in pod["containers"][0]["volumeMounts"]] == ["own"]
    assert pod["initContainers"][0]["volumeMounts"][0]["name"] == "own"


@pytest.mark.parametrize(
    ("of_pod", "of_container", "user"),
    [
        ({}, {}, None),
        ({}, {"runAsUser": 7}, 7),
        ({"runAsNonRoot": True}, {}, 65534),
        ({}, {"runAsNonRoot": True}, 65534),
        ({"runAsNonRoot": True, "runAsUser": 7}, {}, None),
    ],
)
def test_the_sidecar_runs_as_the_primary_containers_user(of_pod, of_container, user):
    run = job(container(securityContext=of_container))
    run["spec"]["template"]["spec"]["securityContext"] = of_pod
    [sidecar] = pod_of(metricsCollector=from_file(), runSpec=run)["initContainers"]
    assert sidecar["securityContext"].get("runAsUser") == user


@pytest.mark.parametrize(("requests", "guaranteed"), [({}, True), ({"cpu": "1"}, True), ({"cpu": "0.5"}, False)])
def test_the_sidecar_keeps_the_pods_quality_of_service(requests, guaranteed):
    run = job(container(resources={"limits": {"cpu": "1", "memory": "1Gi"}, "requests": requests}))
    resources = pod_of(metricsCollector=from_file(), runSpec=run)["initContainers"][0]["resources"]
    assert (resources["requests"] == resources["limits"]) == guaranteed
