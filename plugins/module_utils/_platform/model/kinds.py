# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The built-in kinds that get special treatment, each as its API group and its name."""

from __future__ import annotations

from ..._client.objects import Key

NAMESPACE = ("", "Namespace")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
API_SERVICE = ("apiregistration.k8s.io", "APIService")
CLAIM = ("", "PersistentVolumeClaim")
VOLUME = ("", "PersistentVolume")
SNAPSHOT = ("snapshot.storage.k8s.io", "VolumeSnapshot")
CONFIG_MAP = ("", "ConfigMap")
SECRET = ("", "Secret")
SERVICE = ("", "Service")
JOB = ("batch", "Job")
TRIAL = ("kubeflow.org", "Trial")
#: These run once, to an outcome that never changes.
RUN_ONCE = (JOB, TRIAL)
POD = ("", "Pod")
STATEFUL_SET = ("apps", "StatefulSet")
CLUSTER_ROLE = ("rbac.authorization.k8s.io", "ClusterRole")
_GROUP_SNAPSHOT = ("groupsnapshot.storage.k8s.io", "VolumeGroupSnapshot")
#: The kinds that stand for stored data. A `discard` of the kind on the right covers the one on the left too.
STORAGE = {
    CLAIM: CLAIM,
    VOLUME: CLAIM,
    SNAPSHOT: SNAPSHOT,
    (SNAPSHOT[0], "VolumeSnapshotContent"): SNAPSHOT,
    _GROUP_SNAPSHOT: _GROUP_SNAPSHOT,
    (_GROUP_SNAPSHOT[0], "VolumeGroupSnapshotContent"): _GROUP_SNAPSHOT,
}
#: Deleting one of these destroys what is in it.
HOLD_DATA = (NAMESPACE, CRD, *STORAGE)
SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
WORKLOADS = {
    *(("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
    *(("", kind) for kind in ("Pod", "ReplicationController")),
    ("batch", "CronJob"),
}
#: The kinds whose objects a rollback leaves as they are, each with the reason.
NOT_TAKEN_BACK = {
    CRD: "stored objects may need the newer CRD",
    CLAIM: "a claim cannot shrink",
    VOLUME: "a volume cannot shrink",
    SNAPSHOT: "a snapshot is not taken again",
    JOB: "a Job does not run again",
    TRIAL: "a Trial does not run again",
}


def namespace_key(name: str) -> Key:
    return Key(*NAMESPACE, "", name)


def is_default_object(key: Key) -> bool:
    """Whether Kubernetes puts this object in every Namespace, and puts it back when it is deleted."""
    return not key.group and (key.kind, key.name) in (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))


def covers(discard: tuple[str, ...], key: Key) -> bool:
    """Whether `discard` names the object's kind, as Kind, Kind.group or "*"."""
    return bool({"*", key.kind.lower(), f"{key.kind}.{key.group}".lower()} & {kind.lower() for kind in discard})


def holds_data(key: Key, discard: tuple[str, ...]) -> bool:
    """Whether this is a claim, a volume or a snapshot, and `discard` does not allow its deletion."""
    if key.group_kind not in STORAGE:
        return False
    return not (covers(discard, key) or covers(discard, Key(*STORAGE[key.group_kind], "", "")))


def propagation_for(key: Key) -> str:
    """A workload is gone only when its Pods are. Other kinds skip that wait, which takes 40 s for a new CRD."""
    return "Foreground" if key.group_kind in (*WORKLOADS, JOB) and key.kind != "Pod" else "Background"
