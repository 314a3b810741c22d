# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Why an object does not become ready, in the words of the API server, the scheduler or the kubelet."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._client.cluster import Cluster
from ...module_utils._client.deadline import Deadline
from ...module_utils._client.discovery import EVENTS, PODS, Resource
from ...module_utils._client.errors import ApiError, Unavailable
from ...module_utils._client.objects import Key, Object, dig, is_terminating, key_of, uid_of
from ...module_utils._client.reader import Selection
from ...module_utils._platform.model.kinds import CLAIM, POD
from ...module_utils._platform.problems.pods import CRON_JOB, pod_of
from ...module_utils._platform.problems.references import (
    ACCOUNT,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    STORAGE_CLASS,
    Reference,
    references_of,
)
from ...module_utils._readiness.status import mappings
from ...module_utils._waiting.diagnosis import pod_selector
from .stand_ins.kubelet import CLAIMS, hindrances, is_pending
from .stand_ins.objects import CAN_BE_MADE
from .stand_ins.provisioner import STORAGE_CLASSES

_ADMITTED_WITH = {
    ACCOUNT: CAN_BE_MADE[ACCOUNT],
    PRIORITY_CLASS: Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False),
    RUNTIME_CLASS: Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False),
}


class Obstacle(NamedTuple):
    """Something that waiting does not mend."""

    #: A rule of the table of problems.
    rule: str
    message: str
    #: The object whose absence is the cause, if there is one.
    missing: Reference | None = None


class Obstacles:
    """Reads the cluster as it is now. Ask only once nothing changes any more, since most obstacles pass."""

    def __init__(self, cluster: Cluster, deadline: Deadline) -> None:
        self._cluster, self._deadline = cluster, deadline

    def of(self, obj: Object) -> list[Obstacle]:
        kind = key_of(obj).group_kind
        if kind == CLAIM:
            return list(self._of_claim(obj))
        if kind == POD:
            return list(self._of_pod(obj))
        if kind == CRON_JOB:
            words = self._refusal_of(pod_of(obj) or {})
            return [Obstacle("pod-refused", f"its Pod would be refused: {words}")] if words else []
        if not (selector := pod_selector(obj)):
            return []
        pods = self._cluster.list(PODS, Selection(key_of(obj).namespace, labels=selector), self._deadline).objects
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)
        found = (list(self._of_pod(pod)) for pod in pods if not is_terminating(pod))
        return list(self._refusal(obj)) or next(filter(None, found), [])

    def _of_claim(self, claim: Object) -> Iterator[Obstacle]:
        if dig(claim, "status", "phase") != "Pending":
            return
        name = claim["spec"].get("storageClassName")
        words = self._last_event(claim, "ProvisioningFailed", "FailedBinding")
        if words and name and not self._cluster.get(STORAGE_CLASSES, None, name, self._deadline):
            yield Obstacle("missing-reference", words, Reference(Key(*STORAGE_CLASS, "", name)))
        elif words:
            yield Obstacle("unbound-claim", words)

    def _of_pod(self, pod: Object) -> Iterator[Obstacle]:
        if is_pending(pod):
            for message, missing in hindrances(self._cluster, pod, self._deadline):
                rule = "pod-refused" if not missing else "missing-key" if missing.entry else "missing-reference"
                yield Obstacle(rule, f"its Pod cannot start: {message}", missing)
        elif words := _condition(pod, "PodScheduled", "False"):
            message = f"the scheduler finds no Node for its Pod: {words.partition(' preemption: ')[0]}"
            yield next(self._of_claims(pod, message), Obstacle("unschedulable", message))

    def _of_claims(self, pod: Object, unscheduled: str) -> Iterator[Obstacle]:
        """The scheduler only says that a claim is unbound. The claim says why."""
        for reference in references_of(pod):
            if (key := reference.target).group_kind != CLAIM:
                continue
            if claim := self._cluster.get(CLAIMS, key.namespace, key.name, self._deadline):
                yield from (it._replace(message=f"{key} is not bound: {it.message}") for it in self._of_claim(claim))
            else:
                yield Obstacle("missing-reference", unscheduled, reference)

    def _refusal(self, workload: Object) -> Iterator[Obstacle]:
        """The controller tells that it could not make a Pod. That may be over, so the server is asked again."""
        words = _condition(workload, "ReplicaFailure", "True") or self._last_event(workload, "FailedCreate")
        if not (words and (pod := pod_of(workload))):
            return
        is_about_the_template = " is invalid: " not in words and not words.lower().startswith("create claim")
        if is_about_the_template and not self._refusal_of(pod):
            return
        needed = (it for it in references_of(workload) if it.target.group_kind in _ADMITTED_WITH)
        missing = next((it for it in needed if not self._exists(it.target)), None)
        yield Obstacle("missing-reference" if missing else "pod-refused", f"its Pod is refused: {words}", missing)

    def _refusal_of(self, pod: Object) -> str:
        try:
            self._cluster.create(PODS, pod, self._deadline.within(0), dry_run=True)
        except (ApiError, Unavailable) as error:
            return error.server_message or ""
        return ""

    def _exists(self, key: Key) -> bool:
        return bool(self._cluster.get(_ADMITTED_WITH[key.group_kind], key.namespace, key.name, self._deadline))

    def _last_event(self, obj: Object, *reasons: str) -> str:
        selection = Selection(key_of(obj).namespace, fields=f"involvedObject.uid={uid_of(obj)}")
        events = [it for it in self._cluster.list(EVENTS, selection, self._deadline).objects if it["reason"] in reasons]
        last = max(events, key=lambda event: event.get("lastTimestamp") or "", default={})
        return (
            str(last.get("message", ""))
            .removeprefix("(combined from similar events): ")
            .removeprefix("Error creating: ")
        )


def _condition(obj: Object, name: str, status: str) -> str:
    """The message of a condition, if it has this status."""
    found = (it for it in mappings(obj, "status", "conditions") if (it["type"], it["status"]) == (name, status))
    return str(next(found, {}).get("message", ""))
