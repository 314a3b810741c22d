# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Stands in for the kubelet of every Node. It runs no container, and only writes the status that one would cause."""

from __future__ import annotations

import ipaddress
import itertools
import json
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import CONFIG_MAPS, PODS, SECRETS, Resource
from ....module_utils._client.objects import Object, dig, is_terminating, uid_of
from ....module_utils._client.reader import ClusterReader
from ....module_utils._client.transport import JSON
from ....module_utils._platform.model.kinds import CLAIM, CONFIG_MAP, SECRET
from ....module_utils._platform.problems.references import Reference, references_of
from ....module_utils._platform.problems.rules import entries_in
from .controller import MANAGER, Controller

NODES = Resource("v1", "Node", "nodes", False)
CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
_READ_BY_PODS = {SECRET: SECRETS, CONFIG_MAP: CONFIG_MAPS, CLAIM: CLAIMS}
_LARGE = {"cpu": "256", "memory": "2Ti", "ephemeral-storage": "16Ti", "pods": "5000"}
_POD_RANGE = ipaddress.ip_network("100.64.0.0/10")
_PASSED = ("PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")
# A Pod is said to have been ready for a day, so that no rollout waits for its `minReadySeconds`.
_READY_FOR_SECONDS = 86400


class Hindrance(NamedTuple):
    """Why a Pod that has a Node cannot start, in the kubelet's words."""

    message: str
    #: What it lacks, unless the fault is in the Pod itself.
    missing: Reference | None = None


def large_node(name: str = "rehearsal") -> Object:
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    status = {"capacity": _LARGE, "allocatable": _LARGE}
    return as_ready(
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}
    )


def as_ready(node: Object) -> Object:
    condition = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    return {**node, "status": {**(node.get("status") or {}), "conditions": [condition]}}


def hindrances(cluster: ClusterReader, pod: Object, deadline: Deadline) -> Iterator[Hindrance]:
    # A Pod that names its Node has passed no scheduler.
    if not cluster.get(NODES, None, node := pod["spec"]["nodeName"], deadline):
        yield Hindrance(f'node "{node}" not found')
    read: dict[Any, Object | None] = {}
    for reference in references_of(pod):
        key = reference.target
        if not reference.is_required or key.group_kind not in _READ_BY_PODS:
            continue
        if key not in read:
            read[key] = cluster.get(_READ_BY_PODS[key.group_kind], key.namespace, key.name, deadline)
        if (obj := read[key]) is None:
            yield Hindrance(f'{key.kind.lower()} "{key.name}" not found', reference)
        elif reference.entry and reference.entry not in entries_in(obj):
            yield Hindrance(f"couldn't find key {reference.entry} in {key}", reference)
        elif key.group_kind == CLAIM and dig(obj, "status", "phase") != "Bound":
            yield Hindrance(f"{key} is not bound")
    for container in _containers(pod):
        context = {**(pod["spec"].get("securityContext") or {}), **(container.get("securityContext") or {})}
        if context.get("runAsNonRoot") and context.get("runAsUser") == 0:
            yield Hindrance(f"container's runAsUser breaks non-root policy (container: {container['name']})")


def is_pending(pod: Object) -> bool:
    """Whether it has a Node, and has not started."""
    return bool(dig(pod, "spec", "nodeName")) and dig(pod, "status", "phase") == "Pending"


class Kubelet(Controller):
    """Starts each scheduled Pod once all that it refers to exists, and removes the Pods that are deleted.

    A Pod that is not to be restarted, as a Job's, succeeds. Any other runs and is ready.
    """

    def __init__(self, cluster: Cluster, delay: float = 0, **options: Any) -> None:
        """`delay` is the seconds that a Pod takes to become ready, or to succeed."""
        super().__init__(cluster, **options)
        self._delay = delay
        self._startable_since: dict[str, float] = {}
        self._addresses = itertools.count(1)
        self.pods = self._follow(PODS)
        for resource in _READ_BY_PODS.values():
            self._depend_on(resource, self.pods, is_pending)

    def _reconcile(self, resource: Resource, obj: Object) -> float | None:
        if is_terminating(obj):
            if obj["metadata"].get("deletionGracePeriodSeconds"):
                self._remove(obj)
            return None
        if not is_pending(obj):
            return None
        if uid_of(obj) not in self._startable_since:
            if hindrance := next(hindrances(self._cluster, obj, self._brief()), None):
                self._report(obj, _waiting(obj, hindrance.message))
                return None
            self._startable_since[uid_of(obj)] = time.monotonic()
        if (left := self._startable_since[uid_of(obj)] + self._delay - time.monotonic()) > 0:
            return left
        self._report(obj, _started(obj, str(_POD_RANGE[next(self._addresses)])))
        del self._startable_since[uid_of(obj)]
        return None

    def _report(self, pod: Object, status: Mapping[str, Any]) -> None:
        if any(pod["status"].get(field) != value for field, value in status.items()):
            metadata = pod["metadata"]
            patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
            place = metadata["namespace"], metadata["name"]
            self._cluster.patch(PODS, *place, patch, self._brief(), subresource="status", manager=MANAGER)

    def _remove(self, pod: Object) -> None:
        path = PODS.path(pod["metadata"]["namespace"], pod["metadata"]["name"])
        body = json.dumps({"gracePeriodSeconds": 0, "preconditions": {"uid": uid_of(pod)}}).encode()
        self._cluster.transport.send(
            "DELETE", path, self._brief(), what=f"delete {path}", body=body, headers={"Content-Type": JSON}
        )


def _containers(pod: Object) -> list[Object]:
    return [*(pod["spec"].get("initContainers") or []), *pod["spec"]["containers"]]


def _container_status(container: Object, state: Object) -> Object:
    named = {"name": container["name"], "image": container.get("image", ""), "imageID": ""}
    return {**named, "state": state, "ready": "running" in state, "started": "running" in state, "restartCount": 0}


def _waiting(pod: Object, message: str) -> Object:
    state = {"waiting": {"reason": "CreateContainerConfigError", "message": message}}
    return {"containerStatuses": [_container_status(container, state) for container in pod["spec"]["containers"]]}


def _started(pod: Object, address: str) -> Object:
    spec, stays = pod["spec"], pod["spec"]["restartPolicy"] == "Always"
    now, since = (
        time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - ago)) for ago in (0, _READY_FOR_SECONDS)
    )
    running = {"running": {"startedAt": now}}
    ended = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}}
    gates = [gate["conditionType"] for gate in spec.get("readinessGates") or []]
    conditions = [
        {"type": name, "status": str(stays or name == "Initialized"), "lastTransitionTime": since}
        for name in (*_PASSED, *gates)
    ]
    return {
        "phase": "Running" if stays else "Succeeded",
        "startTime": now,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": [{"type": "PodScheduled", "status": "True"}, *conditions],
        "initContainerStatuses": [
            _container_status(container, running if stays and container.get("restartPolicy") == "Always" else ended)
            for container in spec.get("initContainers") or []
        ],
        "containerStatuses": [_container_status(it, running if stays else ended) for it in spec["containers"]],
    }
