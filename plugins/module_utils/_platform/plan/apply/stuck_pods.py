# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A StatefulSet waits for a broken Pod to become ready before it replaces it, so a good template never arrives."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ...._client.deadline import Deadline
from ...._client.discovery import PODS
from ...._client.errors import Forbidden
from ...._client.objects import Object, dig, is_terminating, key_of, labels_of, owner_references_of, uid_of
from ...._client.reader import Selection
from ...._errors import SlipwayError
from ...._kinds.rules import judge
from ...._readiness.verdict import State
from ...._waiting.diagnosis import pod_selector
from ...model.component import Component
from ...model.kinds import POD, STATEFUL_SET
from ..change import ObjectChange, deletion
from ..context import Context
from ..steps.flow import Announce, Plan
from ..steps.waits import AwaitController
from ..steps.writes import Delete, Deletion, NotApproved

_OBSERVING_SECONDS = 10.0


def is_stuck(stateful_set: Object, pod: Object, revision: str | None) -> bool:
    """Whether a Pod is broken, is not of this revision, and is one that the StatefulSet is meant to update."""
    spec, verdict = stateful_set["spec"], judge(pod)
    if dig(spec, "updateStrategy", "type") == "OnDelete" or uid_of(stateful_set) not in _owners(pod):
        return False
    index = int(key_of(pod).name.rpartition("-")[2]) - (dig(spec, "ordinals", "start") or 0)
    is_due = index >= (dig(spec, "updateStrategy", "rollingUpdate", "partition") or 0)
    # Between two crashes a container is running, and only its count of restarts tells.
    crashes = any(
        status.get("restartCount") and not status.get("ready")
        for status in dig(pod, "status", "containerStatuses") or []
    )
    is_broken = verdict.state is State.PROGRESSING and (verdict.troubled or crashes) and not is_terminating(pod)
    return is_due and is_broken and labels_of(pod).get("controller-revision-hash") != revision


class StuckPods:
    """Plans the deletion of the stuck Pods of one component's StatefulSets."""

    def __init__(self, context: Context, component: Component, deadline: Deadline) -> None:
        self._context, self._run, self._component, self._deadline = context, context.run, component, deadline
        self._applied: dict[str, ObjectChange] = {}
        self._handled: set[str] = set()

    def after_apply(self, change: ObjectChange) -> Plan[ObjectChange]:
        """For the Pods that are stuck already. It makes no request for a StatefulSet whose Pods were all ready."""
        if change.key.group_kind != STATEFUL_SET or self._component.handover or not (change.before and change.live):
            return change
        self._applied[uid_of(change.live)] = change
        status = change.before.get("status") or {}
        is_new_template = change.before["spec"]["template"] != dig(change.after, "spec", "template")
        is_rolling = is_new_template or status.get("updatedReplicas", 0) < status.get("replicas", 0)
        if is_rolling and status.get("readyReplicas", 0) < status.get("replicas", 0):
            with suppress(Forbidden):  # the wait's diagnosis says what it could not see
                selection = Selection(change.key.namespace, labels=pod_selector(change.live))
                pods = self._run.cluster.list(PODS, selection, self._deadline).objects
                revision = None if is_new_template else status.get("updateRevision")
                yield from self._release(change, [pod for pod in pods if is_stuck(change.existing, pod, revision)])
        return change

    def on_unready(self, obj: Object) -> Plan[None]:
        """For a Pod that the gate has seen in trouble."""
        if key_of(obj).group_kind != POD:
            return
        for uid in _owners(obj):
            if (change := self._applied.get(uid)) and is_stuck(change.existing, obj, None):
                yield from self._release(change, [obj])

    def _release(self, change: ObjectChange, pods: list[Object]) -> Plan[None]:
        if not (pods := [pod for pod in pods if uid_of(pod) not in self._handled]):
            return
        # A Pod that is deleted before the controller knows the new template would come back as it was.
        current = yield AwaitController(change.served, change.existing, self._deadline.within(_OBSERVING_SECONDS))
        if current:
            self._handled.update(map(uid_of, pods))
            revision = dig(current, "status", "updateRevision")
            pods = [pod for pod in pods if is_observed(current) and is_stuck(current, pod, revision)]
        component = self._component
        for pod in pods:
            if not self._context.guard_recreation(pod, component.name, component.discard, self._deadline).reason:
                yield from self._delete(change, pod)

    def _delete(self, change: ObjectChange, pod: Object) -> Plan[None]:
        name, key, reason = self._component.name, key_of(pod), f"is broken, and blocks the rollout of {change.key}"
        planned = Deletion(pod, replace(deletion(name, pod, f"it {reason}"), restarts=True), is_disposable=True)
        try:
            yield Delete(name, [planned], self._deadline, waits=False, is_optional=True)
            yield Announce(name, f"{key} {reason}: deleting it")
        except NotApproved as refusal:  # the rollout may finish without it
            self._run.warn(str(refusal))
        except Forbidden as error:
            message = f"{key} {reason}. Delete it yourself, or let this account delete pods in {key.namespace}"
            if self._component.wait and dig(change.live, "spec", "podManagementPolicy") != "Parallel":
                raise SlipwayError(message) from error
            self._run.warn(message)


def is_observed(obj: Object) -> bool:
    return bool(dig(obj, "status", "observedGeneration") == obj["metadata"]["generation"])


def _owners(obj: Object) -> list[str]:
    return [reference["uid"] for reference in owner_references_of(obj)]
