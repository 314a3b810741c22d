# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From a job's Pods to attempts: the runs of the primary container whose logs may count."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from ....module_utils._client.objects import Object, dig, is_terminating, labels_of, uid_of
from ....module_utils._readiness.status import mappings
from ....module_utils._secrets.references import secret_names
from .samples import NANOSECONDS, split_time
from .sidecar import SIDECAR
from .spec import TrialSpec

_POD_METADATA = ("name", "namespace", "uid", "labels", "ownerReferences", "creationTimestamp", "deletionTimestamp")
_CANNOT_START = ("StartError", "ContainerCannotRun", "CreateContainerError", "RunContainerError")
_LONGEST_MESSAGE = 400


class Ending(str, Enum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    REMOVED = "removed"  # its Pod was deleted under it, as an evaluator's is when the chief has finished
    FAILED = "failed"


class Attempt(NamedTuple):
    uid: str
    namespace: str
    pod: str
    container: str
    restarts: int
    started: float
    ending: Ending
    exit_code: int | None = None
    #: The containers that keep the Pod alive although this one has ended for good.
    held_by: tuple[str, ...] = ()
    #: The kubelet's word for how it ended, such as OOMKilled.
    exit_reason: str = ""

    #: The runtime's message, if it could not start the container.
    start_error: str = ""
    #: Its Pod is being deleted or evicted.
    interrupted: bool = False
    has_secrets: bool = False
    #: The container whose log has the metrics: itself, or the File collector's sidecar.
    source: str = ""
    #: It has ended, but that sidecar has not.
    copying: bool = False

    def describe_exit(self) -> str:
        subject = f"container {self.container} of Pod {self.pod}"
        if self.start_error:  # the message quotes the command, where the kubelet may have filled in a Secret
            return f"{subject} could not start" + ("" if self.has_secrets else f": {self.start_error}")
        reason = "" if self.exit_reason in ("", "Error") else f" ({self.exit_reason})"
        return f"{subject} exited with code {self.exit_code}{reason}"


def trim_pod(pod: Object) -> Object:
    """Only what attempts are made from, so that other changes wake nobody."""
    statuses = mappings(pod, "status", "containerStatuses")
    initial = mappings(pod, "status", "initContainerStatuses")
    sidecar = next((status.get("state", {}) for status in initial if status["name"] == SIDECAR), None)
    conditions = mappings(pod, "status", "conditions")
    disruptions = [
        entry for entry in conditions if (entry.get("type"), entry.get("status")) == ("DisruptionTarget", "True")
    ]
    interruptions = [_seconds(disruption.get("lastTransitionTime")) for disruption in disruptions]
    if is_terminating(pod):  # the timestamp is the end of the grace period
        grace = pod["metadata"].get("deletionGracePeriodSeconds") or 0
        interruptions.append(_seconds(pod["metadata"]["deletionTimestamp"]) - grace)
    return {
        "metadata": {key: pod["metadata"][key] for key in _POD_METADATA if key in pod["metadata"]},
        "restartPolicy": dig(pod, "spec", "restartPolicy"),
        "disrupted": bool(disruptions),
        "interrupted": min(interruptions, default=None),
        "has_secrets": bool(statuses) and any(secret_names(pod.get("spec"))),
        "copying": sidecar is not None and "terminated" not in sidecar,
        "sidecar_waits": dig(sidecar, "waiting", "reason"),
        "containers": {
            status["name"]: {
                "restarts": status.get("restartCount", 0),
                "ran": status.get("lastState"),
                **status.get("state", {}),
            }
            for status in statuses
        },
    }


def attempts_of(pods: Iterable[Object], job: Object, spec: TrialSpec) -> list[Attempt]:
    """One for each primary Pod, given as `trim_pod` leaves it, whose primary container has started."""
    primary = (pod for pod in pods if _belongs(pod, job) and spec.pod_labels.items() <= labels_of(pod).items())
    return list(filter(None, (_attempt(pod, spec) for pod in primary)))


def sidecar_fault(pods: Iterable[Object]) -> str:
    """Why the File collector's sidecar does not run, which keeps the job from starting. Empty if all is well."""
    reasons = (pod["sidecar_waits"] for pod in pods)
    return next((reason for reason in reasons if reason not in (None, "PodInitializing", "ContainerCreating")), "")


def _belongs(pod: Object, job: Object) -> bool:
    """A label found the Pod, but it may be left over from an earlier job of the same name."""
    if job["kind"] == "Pod":
        return uid_of(pod) == uid_of(job)
    owners = mappings(pod, "metadata", "ownerReferences")
    direct = [owner["uid"] for owner in owners if owner["kind"] == job["kind"]]
    if direct or not owners:
        return uid_of(job) in direct
    return bool(pod["metadata"]["creationTimestamp"] >= job["metadata"]["creationTimestamp"])


def _attempt(pod: Object, spec: TrialSpec) -> Attempt | None:
    status = pod["containers"].get(spec.container, {})
    state = status.get("terminated") or status.get("running")
    last = state or dig(status, "ran", "terminated") or status.get("waiting") or {}
    reason = last.get("reason") or ""
    attempt = Attempt(
        uid_of(pod),
        pod["metadata"]["namespace"],
        pod["metadata"]["name"],
        spec.container,
        status.get("restarts", 0),
        started=0,
        ending=Ending.FAILED,
        exit_code=last.get("exitCode"),
        exit_reason=reason,
        start_error=(last.get("message") or reason)[-_LONGEST_MESSAGE:] if reason in _CANNOT_START else "",
        interrupted=pod["interrupted"] is not None,
        has_secrets=pod["has_secrets"],
        source=SIDECAR if spec.wanted.file else spec.container,
    )
    if state is None:
        return attempt if status.get("ran") or attempt.start_error else None
    code = state.get("exitCode", 0) if "terminated" in status else None
    if code == 0:
        # Code that saves a checkpoint on SIGTERM exits with 0, but the job counts that Pod as failed and replaces it.
        cut_short = pod["interrupted"] is not None and _seconds(state.get("finishedAt")) >= pod["interrupted"]
        ending = Ending.REMOVED if cut_short else Ending.SUCCEEDED
    elif pod["disrupted"]:
        ending = Ending.FAILED
    elif code is None:
        ending = Ending.RUNNING
    else:
        ending = Ending.REMOVED if is_terminating(pod) else Ending.FAILED
    for_good = code == 0 or (code is not None and pod["restartPolicy"] == "Never")
    others = (name for name, other in pod["containers"].items() if "running" in other)
    held_by = tuple(others) if for_good and pod["interrupted"] is None else ()
    started = _seconds(state.get("startedAt")) or float("inf")
    copying = code is not None and pod["copying"]
    return attempt._replace(started=started, ending=ending, exit_code=code, held_by=held_by, copying=copying)


def _seconds(moment: str | None) -> float:
    """0 for a time that is not set."""
    return (split_time((moment or "").encode())[0] or 0) / NANOSECONDS
