"""Verdicts on built-in kinds and custom resources, with and without overrides."""

import copy
import random

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._kinds.rules import RULES, judge
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.context import Context
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.override import parse_override
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.rules import needs_crd_by
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.schema import slim_crd

API_VERSIONS = {
    **dict.fromkeys(("Pod", "Service", "PersistentVolumeClaim", "Namespace", "Secret", "Node"), "v1"),
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), "apps/v1"),
    **dict.fromkeys(("Job", "CronJob"), "batch/v1"),
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "APIService": "apiregistration.k8s.io/v1",
    "Ingress": "networking.k8s.io/v1",
    "HorizontalPodAutoscaler": "autoscaling/v2",
    "PodDisruptionBudget": "policy/v1",
    "Gateway": "gateway.networking.k8s.io/v1",
    "HTTPRoute": "gateway.networking.k8s.io/v1",
}


def entries(*conditions):
    """Each condition is "Type=Status", optionally followed by a reason and the generation that it observed."""
    keys = ("type", "status", "reason", "observedGeneration")
    return [dict(zip(keys, condition.replace("=", " ").split(), strict=False)) for condition in conditions]


def make(kind, *conditions, spec=None, meta=None, **status):
    if conditions:
        status["conditions"] = entries(*conditions)
    return {
        "apiVersion": API_VERSIONS.get(kind, "example.test/v1"),
        "kind": kind,
        "metadata": {"name": "x", "generation": 2, **(meta or {})},
        "spec": spec or {},
        "status": status,
    }


def workload(kind, *conditions, spec=None, **status):
    counters = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "fullyLabeledReplicas")
    status = {"observedGeneration": 2, **dict.fromkeys(counters, 3), **status}
    return make(kind, *conditions, spec={"replicas": 3, "progressDeadlineSeconds": 600, **(spec or {})}, **status)


def daemons(wanted, spec=None, **status):
    counters = "desiredNumberScheduled currentNumberScheduled updatedNumberScheduled numberReady numberAvailable"
    return make(
        "DaemonSet", spec=spec, **{"observedGeneration": 2, **dict.fromkeys(counters.split(), wanted), **status}
    )


def pod(state, field="containerStatuses"):
    container = {"name": "app", "image": "web:9", "state": state, "lastState": {"terminated": {"exitCode": 7}}}
    return make("Pod", phase="Pending", **{field: [container]})


def route(wanted, **parents):
    reports = [{"parentRef": {"name": name}, "conditions": entries(*found)} for name, found in parents.items()]
    return make("HTTPRoute", spec={"parentRefs": [{"name": name} for name in wanted]}, parents=reports)


def labelled(key, value, condition="Deployed=True"):
    return make("Widget", condition, meta={"labels": {key: value}})


def crd(*fields, status=None, column=None, **root):
    status = {"properties": {field: {"description": "..."} for field in fields}} if fields else status
    version = {
        "name": "v1",
        "subresources": {"status": {}},
        "additionalPrinterColumns": [{"name": "Status", "jsonPath": column}] if column else [],
        "schema": {"openAPIV3Schema": {"properties": {"status": status} if status else {}, **root}},
    }
    return {"spec": {"versions": [{"name": "v0", "storage": True}, version]}}


ROLLED_OUT = ("Available=True", "Progressing=True NewReplicaSetAvailable")
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
PARTITION = {"updateStrategy": {"rollingUpdate": {"partition": 2}}}
BALANCER = {"type": "LoadBalancer"}
DELETED = {"deletionTimestamp": "2024-01-01T00:00:00Z", "finalizers": ["example.test/hold"]}
OPEN = {"x-kubernetes-preserve-unknown-fields": True}
READY_COLUMN = '.status.conditions[?(@.type=="Ready")].status'
CRASHING = {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}}

VERDICTS = [
    (workload("Deployment", *ROLLED_OUT), "ready", "3/3"),
    (workload("Deployment", *ROLLED_OUT, observedGeneration=1), "progressing", "generation 1"),
    (workload("Deployment", *ROLLED_OUT, updatedReplicas=1), "progressing", "1/3 Pods updated"),
    (workload("Deployment", *ROLLED_OUT, availableReplicas=2), "progressing", "2/3 Pods available"),
    (workload("Deployment", *ROLLED_OUT, replicas=4), "progressing", "1 old Pod"),
    (workload("Deployment", "Available=True", "Progressing=True ReplicaSetUpdated"), "progressing", "rollout"),
    (workload("Deployment", "Available=True", spec={"progressDeadlineSeconds": 2**31 - 1}), "ready", ""),
    (workload("Deployment", "Progressing=False ProgressDeadlineExceeded"), "failed", "ProgressDeadlineExceeded"),
    (workload("Deployment", "Progressing=False ProgressDeadlineExceeded", observedGeneration=1), "progressing", ""),
    (workload("Deployment", "ReplicaFailure=True FailedCreate", readyReplicas=0), "progressing", "FailedCreate"),
    (workload("Deployment", spec={"paused": True}, updatedReplicas=0), "progressing", "paused"),
    (make("Deployment", spec={"replicas": 0}), "progressing", "no controller has reported yet"),
    (workload("StatefulSet", currentRevision="a", updateRevision="a"), "ready", ""),
    (workload("StatefulSet", currentRevision="a", updateRevision="b"), "progressing", "rollout"),
    (workload("StatefulSet", spec=PARTITION, updatedReplicas=1, updateRevision="b"), "ready", ""),
    (workload("StatefulSet", spec=PARTITION, updatedReplicas=0), "progressing", "0/1 Pods updated"),
    (workload("StatefulSet", spec=ON_DELETE, updatedReplicas=0, updateRevision="b"), "ready", ""),
    (workload("StatefulSet", spec=ON_DELETE, readyReplicas=1), "progressing", "1/3 Pods ready"),
    (make("StatefulSet", spec={"replicas": 0}, replicas=0), "progressing", "no controller"),
    (daemons(2), "ready", "2/2"),
    (daemons(2, updatedNumberScheduled=1), "progressing", "1/2 Pods updated"),
    (daemons(2, ON_DELETE, updatedNumberScheduled=0), "ready", ""),
    (daemons(2, ON_DELETE, numberReady=1), "progressing", "1/2 Pods ready"),
    (daemons(0, observedGeneration=None), "progressing", "no controller"),
    (workload("ReplicaSet"), "ready", ""),
    (workload("ReplicaSet", "ReplicaFailure=True FailedCreate"), "progressing", "FailedCreate"),
    (make("Pod", "Ready=True", phase="Running"), "ready", ""),
    (make("Pod", "Ready=False ContainersNotReady", phase="Running"), "progressing", "ContainersNotReady"),
    (make("Pod", phase="Succeeded"), "ready", ""),
    (make("Pod", phase="Failed", reason="Evicted"), "failed", "Evicted"),
    (make("Job", "Complete=True"), "ready", ""),
    (make("Job", active=1), "progressing", "1 active"),
    (make("Job", "SuccessCriteriaMet=True", succeeded=1), "progressing", ""),
    (make("Job", spec={"suspend": True}), "progressing", "suspended"),
    (make("Job", "Failed=True BackoffLimitExceeded"), "failed", "BackoffLimitExceeded"),
    (make("Job", "FailureTarget=True DeadlineExceeded"), "failed", "DeadlineExceeded"),
    (make("PersistentVolumeClaim", phase="Bound"), "ready", ""),
    (make("PersistentVolumeClaim", phase="Pending"), "progressing", "not bound"),
    (make("PersistentVolumeClaim", phase="Lost"), "failed", "Lost"),
    (make("Service"), "ready", ""),
    (make("Service", spec=BALANCER, loadBalancer={}), "progressing", "exists: true"),
    (make("Service", spec=BALANCER, loadBalancer={"ingress": [{"hostname": "lb.test"}]}), "ready", "lb.test"),
    (make("CustomResourceDefinition", "Established=True"), "ready", ""),
    (make("CustomResourceDefinition", "Established=False Installing"), "progressing", ""),
    (make("CustomResourceDefinition", "Established=False NotAccepted"), "failed", ""),
    (make("CustomResourceDefinition", "Established=True", "NamesAccepted=False KindConflict"), "failed", "Conflict"),
    (make("APIService", "Available=True"), "ready", ""),
    (make("APIService", "Available=False MissingEndpoints"), "progressing", "MissingEndpoints"),
    (make("Node", "Ready=Unknown"), "progressing", "Ready=Unknown"),
    (make("Ingress"), "ready", ""),
    (make("CronJob"), "ready", ""),
    (make("HorizontalPodAutoscaler", "ScalingActive=False"), "ready", ""),
    (make("PodDisruptionBudget", observedGeneration=1), "progressing", "generation 1"),
    (make("Namespace", meta=DELETED), "terminating", "example.test/hold"),
    (make("Widget", "Ready=True"), "ready", "Ready=True"),
    (make("Widget", "Ready=False Issuing"), "progressing", "Issuing"),
    (make("Widget", "Ready=True Done 1"), "progressing", "generation 1, but the object is at generation 2"),
    (make("Widget", "Ready=True", observedGeneration=1), "progressing", "1, but the object is at generation 2"),
    (make("Widget", "Ready=True", observedGeneration="1"), "progressing", "generation 1"),
    (make("Widget", "Ready=True", observedGeneration="c45557fd9"), "ready", ""),
    (make("Widget", "Ready=True", "Reconciling=True"), "progressing", "Reconciling"),
    (make("Widget", "Ready=True", "Synced=False"), "progressing", "Synced=False"),
    (make("Widget", "Ready=False", "Stalled=True BadSpec 2"), "failed", "BadSpec"),
    (make("Widget", "Ready=False", "Stalled=True BadSpec 1"), "progressing", "Ready=False"),
    (make("Widget", conditions={"Ready": {"status": True}}), "ready", ""),
    (make("Widget", *ROLLED_OUT), "ready", "Available=True"),
    (make("Widget", "Available=True", "UpdateAvailable=False", "Degraded=False"), "ready", ""),
    (make("Widget", "Available=True", "Degraded=True"), "progressing", "Degraded"),
    (make("Widget", "Available=True", "Progressing=True Scaling"), "progressing", "Scaling"),
    (make("Widget", "Available=True", "Progressing=False ProgressDeadlineExceeded"), "progressing", "Deadline"),
    (make("Widget", "Deployed=True", "PodsHealthy=False"), "progressing", "PodsHealthy"),
    (make("Widget", "DatabaseReady=True"), "ready", ""),
    (make("Widget", "NotReady=True"), "progressing", "NotReady"),
    (make("Widget", "PartiallyReady=True"), "progressing", ""),
    (make("Widget", "Polished=True"), "unknown", "ready: [{kind: Widget, condition: {type: Polished}}]"),
    (make("Widget", phase="Running"), "ready", ""),
    (make("Widget", phase="Failed"), "progressing", "status.phase is Failed"),
    (make("Widget", state="NOT_READY"), "progressing", ""),
    (make("Widget", phase="RunningMigrations"), "progressing", ""),
    (make("Widget", phase="Shiny"), "unknown", "field: {path: status.phase"),
    (make("Widget", health={"status": "green"}), "ready", ""),
    (make("Widget", clusterStatus="Running"), "ready", ""),
    (make("Widget", backupStatus="Succeeded"), "unknown", ""),
    (make("Widget", phase="Running", storageState="Failed"), "progressing", "storageState"),
    (make("Widget", desiredState="Running"), "unknown", ""),
    (make("Widget", phase="Running", error="no quota"), "progressing", "no quota"),
    (make("WidgetJob", phase="Running"), "progressing", ""),
    (make("Widget", phase="Running", startedAt="2024-01-01T00:00:00Z"), "progressing", ""),
    (make("Widget", "Deployed=True", phase="Migrating"), "progressing", "status.phase is Migrating"),
    (make("Widget", phase="Serving"), "ready", ""),
    (make("Widget", "Configured=False ConfigError", phase="Running"), "progressing", "ConfigError"),
    (make("Widget", "Configured=False ConfigError 1", phase="Running"), "ready", ""),
    (make("Widget", "Throttled=False NoError", "Degraded=False ErrorCleared", phase="Running"), "ready", ""),
    (make("Widget", "Available=True", "BackedUp=False BackupFailed"), "ready", ""),
    (labelled("run.example.test/phase", "Failed"), "progressing", "the label run.example.test/phase is Failed"),
    (labelled("example.test/phase", "Pending"), "ready", ""),
    (labelled("example.test/last-result", "failed"), "ready", ""),
    (labelled("example.test/log-level", "error"), "ready", ""),
    (labelled("audit.other.test/result", "failed"), "ready", ""),
    (labelled("example.test/phase", "Failed", "Ready=True"), "ready", ""),
    (make("Widget", numberReady=2, desiredNumberScheduled=2, updatedNumberScheduled=1), "progressing", "1 of 2"),
    (make("Widget", replicas=2, readyReplicas=2, upToDateReplicas=0), "progressing", "upToDateReplicas is 0 of 2"),
    (make("Widget", replicas=2, readyReplicas=2, upToDateReplicas=2), "ready", ""),
    (make("Widget", readyToUse=False), "progressing", ""),
    (make("Widget", spec={"replicas": 2}, readyReplicas=2), "ready", "2/2"),
    (make("Widget", spec={"replicas": 2}, readyReplicas=1, phase="Running"), "progressing", "1 of 2"),
    (make("Widget", replicas=0, readyReplicas=0), "unknown", ""),
    (make("Widget"), "unknown", "ready: [{kind: Widget, exists: true}]"),
    (make("Gateway", "Accepted=True", "Programmed=True"), "ready", ""),
    (make("Gateway", "Accepted=True", "Programmed=Unknown Pending"), "progressing", "Programmed"),
    (route("a", a=["Accepted=True", "ResolvedRefs=True"]), "ready", "parent a"),
    (route("a", a=["Accepted=True", "ResolvedRefs=False"]), "progressing", "ResolvedRefs"),
    (route("a", a=["Accepted=True Accepted 1"]), "progressing", "generation 1"),
    (route("ab", a=["Accepted=True"]), "progressing", "parent b"),
    (route("a", a=["Accepted=True"], old=["Accepted=False"]), "ready", ""),
]


@pytest.mark.parametrize(("obj", "state", "words"), VERDICTS)
def test_verdict(obj, state, words):
    verdict = judge(obj)
    assert (verdict.state.value, verdict.troubled) == (state, False), verdict.message
    assert words in verdict.message


@pytest.mark.parametrize(
    ("obj", "words"),
    [
        (pod(CRASHING), "container app: CrashLoopBackOff, exit code 7"),
        (pod(CRASHING, "initContainerStatuses"), "init container app"),
        (pod({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}), "exit code 137 (OOMKilled)"),
        (pod({"waiting": {"reason": "ImagePullBackOff"}}), "web:9"),
        (pod({"waiting": {"reason": "CreateContainerConfigError", "message": "no key k"}}), "no key k"),
        (make("Pod", "PodScheduled=False Unschedulable", phase="Pending"), "Unschedulable"),
    ],
)
def test_pod_trouble_is_reported_but_not_final(obj, words):
    for override in (None, parse_override({"condition": "Ready"})):
        verdict = judge(obj, override=override)
        assert (verdict.state.value, verdict.troubled) == ("progressing", True)
        assert words in verdict.message
        assert "back-off" not in verdict.message


def test_a_starting_or_gated_pod_is_not_troubled():
    assert not judge(pod({"waiting": {"reason": "ContainerCreating"}})).troubled
    assert not judge(make("Pod", "PodScheduled=False SchedulingGated", phase="Pending")).troubled


def test_daemon_set_without_pods_passes_with_a_note():
    verdict = judge(daemons(0))
    assert verdict.state.value == "ready"
    assert "no Pods" in verdict.note


@pytest.mark.parametrize(
    ("mode", "extra", "passes"),
    [
        ("WaitForFirstConsumer", {}, True),
        ("Immediate", {}, False),
        ("WaitForFirstConsumer", {"meta": {"annotations": {"volume.kubernetes.io/selected-node": "n"}}}, False),
        ("WaitForFirstConsumer", {"spec": {"volumeName": "v"}}, False),
        ("WaitForFirstConsumer", {"spec": {"storageClassName": ""}}, False),
    ],
)
def test_pending_claim(mode, extra, passes):
    claim = make("PersistentVolumeClaim", phase="Pending", **extra)
    verdict = judge(claim, Context(storage_class={"volumeBindingMode": mode}))
    assert (verdict.state.value == "ready", bool(verdict.note)) == (passes, passes)


@pytest.mark.parametrize(
    ("obj", "definition", "state", "words"),
    [
        (make("Widget"), crd("conditions"), "progressing", "no controller has reported yet"),
        (make("Widget", observedGeneration=2), crd("conditions"), "progressing", "no controller has reported yet"),
        (make("Widget"), crd("phase"), "progressing", "no controller"),
        (make("HTTPRoute", parents=[]), crd("parents"), "progressing", "no controller"),
        (make("Widget"), crd(), "ready", ""),
        (make("Widget"), crd("bindings"), "ready", ""),
        (make("Widget"), crd(status={"type": "object"}), "ready", ""),
        (make("Widget"), crd(**OPEN), "ready", ""),
        (make("Widget"), crd(column=".status.conditions[-1:].type", **OPEN), "progressing", "no controller"),
        (make("Widget"), crd(status=OPEN), "unknown", "exists: true"),
        (make("Widget", "Synced=True"), crd("conditions"), "ready", ""),
        (make("Widget", "Synced=True"), crd("conditions", column=READY_COLUMN), "progressing", "no Ready"),
    ],
)
def test_the_crd_decides_what_to_expect(obj, definition, state, words):
    verdict = judge(obj, Context(crd=definition))
    assert verdict.state.value == state
    assert words in verdict.message
    assert judge(obj, Context(crd=slim_crd(definition))) == verdict


def phases(*values):
    return crd(status={"properties": {"phase": {"enum": list(values)}}})


@pytest.mark.parametrize(
    ("status", "definition", "state"),
    [
        ({"statuses": {"a": {"state": "Accepted"}, "b": {"state": "Accepted"}}}, None, "ready"),
        ({"statuses": {"a": {"state": "Accepted"}, "b": {}}}, None, "progressing"),
        ({"compliant": "Compliant"}, None, "ready"),
        ({"compliant": "NonCompliant"}, None, "progressing"),
        ({"state": "Completed", "pass": False}, None, "progressing"),
        ({"stage": "seven"}, crd("stage", "result", "success"), "ready"),
        ({"numberReady": 2, "desiredNumberScheduled": 2}, None, "ready"),
        ({"numberReady": 1, "desiredNumberScheduled": 2}, None, "progressing"),
        ({"numberReady": 0, "desiredNumberScheduled": 0}, None, "unknown"),
        (
            {"racks": {"a": {"members": 3, "readyMembers": 3}, "b": {"members": 3, "readyMembers": 2}}},
            None,
            "progressing",
        ),
        ({"phase": "Ready", "lastRun": {"members": 3, "readyMembers": 2}, "notReadyMembers": 0}, None, "ready"),
        ({"scale": {"statusReplicas": "1/2"}}, None, "progressing"),
        ({"jobStatus": {"state": "Running"}}, None, "unknown"),
        ({"jobStatus": {"state": "Running"}, "managerStatus": "Ready"}, None, "ready"),
        ({"jobStatus": {"state": "Running"}, "managerStatus": "Ready", "diskStatus": "Odd"}, None, "unknown"),
        ({"phase": "Ready", "podStatus": {"conditions": entries("Ready=False")}}, None, "progressing"),
        ({"phase": "Ready", "nodesState": {"0": {"configState": "OutOfSync"}}}, None, "progressing"),
        ({"phase": "Ready", "listeners": [{"conditions": entries("Accepted=False")}]}, None, "progressing"),
        ({"lastScheduleTime": "2024-01-01T00:00:00Z"}, None, "ready"),
        ({"overview": {"word": "Healthy"}}, crd(column=".status.overview.word"), "ready"),
        ({"phase": "Ready", "overview": {"up": False}}, crd(column=".status.overview.up"), "progressing"),
        ({"phase": "Running"}, phases("Pending", "Running", "Succeeded", "Failed"), "progressing"),
        ({"phase": "Running"}, phases("Running", "Stopped", "Succeeded"), "ready"),
        ({"phase": "Running"}, phases("Pending", "Running", "Failed"), "ready"),
    ],
)
def test_conventions_beyond_conditions(status, definition, state):
    assert judge(make("Widget", **status), Context(crd=definition and slim_crd(definition))).state.value == state


def test_crd_is_needed_exactly_when_it_can_change_the_verdict():
    definitions = (None, crd(), crd("conditions", column=READY_COLUMN), crd(column=".status.shown"))
    for obj, *_ in VERDICTS:
        obj = {**obj, "status": {"shown": "Ready", **obj.get("status", {})}}
        assert needs_crd_by(RULES, obj) == (len({judge(obj, Context(crd=each)) for each in definitions}) > 1), obj


ADDRESS = {"field": {"path": "status.loadBalancer.ingress[0].ip"}}
BY_CONDITION = {"field": {"path": "status.conditions[type=Up].status", "equals": True}}


@pytest.mark.parametrize(
    ("obj", "options", "state"),
    [
        (make("Widget", "Up=True"), {"condition": "up"}, "ready"),
        (make("Widget", "Ready=True"), {"condition": "Up"}, "progressing"),
        (make("Widget", "Up=False"), {"condition": {"type": "Up", "status": False, "reason": None}}, "ready"),
        (make("Widget", "Up=True A"), {"condition": {"type": "Up", "reason": "B"}}, "progressing"),
        (make("Widget", "Up=True A 1"), {"condition": "Up"}, "progressing"),
        (make("Widget", "Up=True A 1"), {"condition": "Up", "ignore_generation": True}, "ready"),
        (make("Widget", "Ready=True", observedGeneration=1), {"ignore_generation": True}, "ready"),
        (make("Widget", "Up=True"), BY_CONDITION, "ready"),
        (make("Widget", "Up=True A 1"), BY_CONDITION, "progressing"),
        (make("Widget", "Ready=True A 1", url="x"), {"field": "status.url"}, "progressing"),
        (make("Widget", n=3), {"field": {"path": "status.n", "equals": "3"}}, "ready"),
        (make("Widget", n=0), {"field": {"path": "status.n", "equals": 0}}, "ready"),
        (make("Widget", n=1), {"field": {"path": "status.n", "equals": True}}, "progressing"),
        (make("Widget", n="1.10"), {"field": {"path": "status.n", "equals": "1.1"}}, "progressing"),
        (make("Widget", n=[1, 2]), {"field": {"path": "status.n[*]", "equals": 1}}, "progressing"),
        (make("Widget", url=""), {"field": "status.url"}, "progressing"),
        (make("Widget", up=False), {"field": "status.up"}, "progressing"),
        (make("Widget", "Up=True"), {"condition": "Up", "field": "status.url"}, "progressing"),
        (make("Ingress"), ADDRESS, "progressing"),
        (make("Ingress", loadBalancer={"ingress": [{"ip": "192.0.2.1"}]}), ADDRESS, "ready"),
        (make("Service", spec=BALANCER), {"exists": True}, "ready"),
        (make("Widget", meta=DELETED), {"exists": True}, "terminating"),
        (make("Widget", observedGeneration=1), {"exists": True}, "progressing"),
        (make("Job", "Failed=True"), {"condition": "Complete"}, "failed"),
        (make("Job", "Failed=True"), {"condition": "Failed"}, "ready"),
        (make("Widget", "Ready=False Denied"), {"fail_condition": {"type": "Ready", "status": False}}, "failed"),
        (make("Widget", "Ready=True", "Broken=True Old 1"), {"fail_condition": "Broken"}, "ready"),
    ],
)
def test_override(obj, options, state):
    assert judge(obj, override=parse_override(options)).state.value == state


def test_options_that_ask_for_nothing_give_no_override():
    assert parse_override({"kind": "Widget", "condition": None, "exists": False, "ignore_generation": None}) is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"condition": {"status": "True"}}, "needs a `type`"),
        ({"condition": {"type": "Ready", "state": "True"}}, "unknown key `state`"),
        ({"condition": "Ready=False"}, "apart"),
        ({"fail_condition": ["Failed"]}, "must be a mapping"),
        ({"field": {"path": "status["}}, "bad path"),
        ({"exists": "maybe"}, "true or false"),
    ],
)
def test_bad_override(options, words):
    with pytest.raises(InputError, match=words):
        parse_override(options)


@pytest.mark.parametrize("wanted", ["aHVudGVyMg==", "b3RoZXI="])
def test_a_secrets_values_stay_out_of_messages(wanted):
    secret = {**make("Secret"), "data": {"key": "aHVudGVyMg=="}}
    message = judge(secret, override=parse_override({"field": {"path": "data.key", "equals": wanted}})).message
    assert "aHVudGVyMg" not in message
    assert wanted not in message


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def test_odd_shapes_get_a_one_line_verdict():
    rng = random.Random(1)
    junk = [None, True, -1, 1.5, "", "two\nlines\x1b", "9" * 5000, [], [None, 1], {}, {1: {"a": []}}]
    overrides = [None, parse_override(BY_CONDITION), parse_override({"condition": "Up", "ignore_generation": True})]
    for _ in range(5000):
        obj, definition = pair = copy.deepcopy([rng.choice(VERDICTS)[0], crd("conditions", column=READY_COLUMN)])
        for part in pair:
            holder, key = rng.choice(list(slots(part)))
            holder[key] = rng.choice(junk)
        needs_crd_by(RULES, obj)
        message = judge(obj, Context(crd=slim_crd(definition)), rng.choice(overrides)).message
        assert message.isprintable()
        assert 0 < len(message) < 1000


def test_waiting_for_a_job_to_fail_outlasts_its_failure_target():
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}}
    override = parse_override({"condition": {"type": "Failed"}})
    states = [
        judge({**job, "status": {"conditions": [{"type": name, "status": "True"}]}}, override=override).state.value
        for name in ("FailureTarget", "Failed")
    ]
    assert states == ["progressing", "ready"]
