# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Rules for Pods and the built-in kinds that run them."""

from __future__ import annotations

from .context import Context
from .status import UNREPORTED, Object, conditions, count, dig, holding, mappings, number, text
from .verdict import Verdict, failed, progressing, ready

_NO_DEADLINE = 2**31 - 1
_STARTING = ("", "ContainerCreating", "PodInitializing")
_PULLING = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


def deployment(obj: Object, context: Context) -> Verdict:
    found = conditions(obj)
    progress = found.get("progressing")
    if progress and progress.reason == "ProgressDeadlineExceeded":
        return failed(_with_obstacle(obj, f"ProgressDeadlineExceeded: {progress.message}".rstrip(": ")))
    wanted = _wanted(obj)
    gap = _shortfall(obj, wanted, updatedReplicas="updated", readyReplicas="ready", availableReplicas="available")
    gap = gap or _surplus(obj, wanted)
    if not gap and not holding(obj, "Available"):
        gap = found["available"].detail if "available" in found else UNREPORTED
    has_deadline = number(obj, "spec", "progressDeadlineSeconds") not in (None, _NO_DEADLINE)
    if not gap and has_deadline and not (progress and progress.reason == "NewReplicaSetAvailable"):
        gap = "the rollout has not finished"
    return progressing(_with_obstacle(obj, gap)) if gap else ready(f"{wanted}/{wanted} Pods available")


def deployment_config(obj: Object, context: Context) -> Verdict:
    """OpenShift's. `Available` does not count: the old Pods keep it True, and without Pods it stays False."""
    progress = conditions(obj).get("progressing")
    if progress and progress.reason in ("ProgressDeadlineExceeded", "RolloutCancelled"):
        return failed(_with_obstacle(obj, progress.detail))
    triggers = {text(trigger, "type") for trigger in mappings(obj, "spec", "triggers")}
    if _unobserved(obj) or not count(obj, "latestVersion"):
        cause = "it waits for its image" if "ImageChange" in triggers else "no rollout has started"
        return progressing(_with_obstacle(obj, _unobserved(obj) or cause))
    wanted = 0 if dig(obj, "spec", "test") is True else _wanted(obj)
    gap = _shortfall(obj, wanted, updatedReplicas="updated", readyReplicas="ready", availableReplicas="available")
    gap = gap or _surplus(obj, wanted)
    if not (progress and progress.true and progress.reason == "NewReplicationControllerAvailable"):
        gap = progress.detail if progress and not progress.true else (gap or "the rollout has not finished")
    if gap or dig(obj, "spec", "paused") is True:  # a paused one reports on its old template as if it were the new
        return progressing(_with_obstacle(obj, gap))
    note = "" if "ConfigChange" in triggers else "it has no ConfigChange trigger, so a new template is not rolled out"
    return ready(f"{wanted}/{wanted} Pods available", note)


def stateful_set(obj: Object, context: Context) -> Verdict:
    wanted = _wanted(obj)
    gap = _shortfall(obj, wanted, readyReplicas="ready") or _surplus(obj, wanted) or _unobserved(obj)
    if not gap and not _updates_on_delete(obj):
        gap = _stateful_rollout(obj, wanted)
    return progressing(gap) if gap else ready(f"{wanted}/{wanted} Pods ready")


def _stateful_rollout(obj: Object, wanted: int) -> str:
    partition = number(obj, "spec", "updateStrategy", "rollingUpdate", "partition")
    if partition is not None:
        return _shortfall(obj, wanted - partition, updatedReplicas="updated")
    if dig(obj, "status", "currentRevision") != dig(obj, "status", "updateRevision"):
        return _shortfall(obj, wanted, updatedReplicas="updated") or "the rollout has not finished"
    return ""


def daemon_set(obj: Object, context: Context) -> Verdict:
    wanted = number(obj, "status", "desiredNumberScheduled")
    if wanted is None or _unobserved(obj):
        return progressing(UNREPORTED)
    gap = _shortfall(obj, wanted, currentNumberScheduled="scheduled")
    if not gap and not _updates_on_delete(obj):
        gap = _shortfall(obj, wanted, updatedNumberScheduled="updated")
    gap = gap or _shortfall(obj, wanted, numberReady="ready", numberAvailable="available")
    if gap:
        return progressing(gap)
    return ready(f"{wanted}/{wanted} Pods available", note="" if wanted else "it runs no Pods: no node matches it")


def replica_set(obj: Object, context: Context) -> Verdict:
    wanted = _wanted(obj)
    gap = _shortfall(obj, wanted, fullyLabeledReplicas="created", readyReplicas="ready", availableReplicas="available")
    gap = _with_obstacle(obj, gap or _surplus(obj, wanted) or _unobserved(obj))
    return progressing(gap) if gap else ready(f"{wanted}/{wanted} Pods available")


def job(obj: Object, context: Context) -> Verdict:
    # FailureTarget is as final as Failed, which follows only when the last Pod has stopped.
    if failure := holding(obj, "Failed", "FailureTarget"):
        return failed(failure.detail)
    if holding(obj, "Complete"):
        return ready("complete")
    if dig(obj, "spec", "suspend") is True or holding(obj, "Suspended"):
        return progressing("suspended")
    tally = [f"{count(obj, field)} {field}" for field in ("active", "succeeded", "failed") if count(obj, field)]
    if any((dig(obj, "status", "uncountedTerminatedPods") or {}).values()):
        tally.append("a Pod has just ended")
    return progressing(f"not complete: {', '.join(tally) or 'no Pod has started'}")


def pod(obj: Object, context: Context) -> Verdict:
    phase = text(obj, "status", "phase")
    if phase == "Succeeded":
        return ready("succeeded")
    if phase == "Failed":
        cause = ": ".join(filter(None, (text(obj, "status", "reason"), text(obj, "status", "message"))))
        return failed(f"phase Failed: {cause or _container_trouble(obj)}".rstrip(": "))
    if phase == "Running" and holding(obj, "Ready"):
        return ready("running and ready")
    return _unready_pod(obj, phase)


def _unready_pod(obj: Object, phase: str) -> Verdict:
    if trouble := _container_trouble(obj):
        return progressing(trouble, troubled=True)
    found = conditions(obj)
    scheduled = found.get("podscheduled")
    if scheduled and scheduled.status == "False":
        return progressing(scheduled.detail, troubled=scheduled.reason == "Unschedulable")
    if phase == "Running" and "ready" in found:
        return progressing(found["ready"].detail)
    return progressing(f"phase {phase}" if phase else UNREPORTED)


def _container_trouble(obj: Object) -> str:
    for field, label in (("initContainerStatuses", "init container"), ("containerStatuses", "container")):
        for container in mappings(obj, "status", field):
            if trouble := _trouble(container):
                return f"{label} {text(container, 'name')}: {trouble}"
    return ""


def _trouble(container: Object) -> str:
    if number(container, "state", "terminated", "exitCode"):
        return _exit(container, "state")
    reason = text(container, "state", "waiting", "reason")
    if reason in _STARTING:
        return ""
    # The kubelet's own text for these two holds the back-off time, which changes at every attempt.
    if reason == "CrashLoopBackOff":
        return f"{reason}, {_exit(container, 'lastState')}".rstrip(", ")
    if reason in _PULLING:
        return f"{reason}, cannot pull {text(container, 'image') or 'its image'}"
    return f"{reason}, {text(container, 'state', 'waiting', 'message')}".rstrip(", ")


def _exit(container: Object, state: str) -> str:
    code = number(container, state, "terminated", "exitCode")
    reason = text(container, state, "terminated", "reason")
    if code is None:
        return ""
    return f"exit code {code} ({reason})" if reason else f"exit code {code}"


def _wanted(obj: Object) -> int:
    replicas = number(obj, "spec", "replicas")
    return 1 if replicas is None else replicas


def _shortfall(obj: Object, wanted: int, **counters: str) -> str:
    for field, label in counters.items():
        if count(obj, field) < wanted:
            return f"{count(obj, field)}/{wanted} Pods {label}"
    return ""


def _surplus(obj: Object, wanted: int) -> str:
    extra = count(obj, "replicas") - wanted
    return f"{extra} old {'Pod' if extra == 1 else 'Pods'} still to go" if extra > 0 else ""


def _unobserved(obj: Object) -> str:
    """A new object's status is all zeros, which would pass for a finished rollout of no Pods."""
    dated = number(obj, "metadata", "generation") is not None
    return UNREPORTED if dated and not count(obj, "observedGeneration") else ""


def _updates_on_delete(obj: Object) -> bool:
    return text(obj, "spec", "updateStrategy", "type") == "OnDelete"


def _with_obstacle(obj: Object, message: str) -> str:
    failure = holding(obj, "ReplicaFailure")
    paused = dig(obj, "spec", "paused") is True
    return "; ".join(filter(None, (message, failure.detail if failure else "", "it is paused" if paused else "")))
