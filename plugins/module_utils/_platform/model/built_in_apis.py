# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The APIs that each version of Kubernetes serves unless it is told otherwise. It is pure."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._client.discovery import Resource
from ..._errors import InputError

#: The minor versions that the table covers. The tests compare it with the server of their sandbox.
OLDEST, NEWEST = 27, 34


class _Row(NamedTuple):
    api_version: str
    namespaced: str = ""
    cluster_scoped: str = ""
    #: The first and the last minor version that serve these kinds.
    first: int = OLDEST
    last: int = NEWEST


_FLOW_CONTROL = "FlowSchema PriorityLevelConfiguration"
_ROWS = (
    _Row(
        "v1",
        "Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController "
        "ResourceQuota Secret Service ServiceAccount",
        "ComponentStatus Namespace Node PersistentVolume",
    ),
    _Row("admissionregistration.k8s.io/v1", "", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"),
    _Row("admissionregistration.k8s.io/v1", "", "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", first=30),
    _Row("apiextensions.k8s.io/v1", "", "CustomResourceDefinition"),
    _Row("apiregistration.k8s.io/v1", "", "APIService"),
    _Row("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"),
    _Row("authentication.k8s.io/v1", "", "TokenReview"),
    _Row("authentication.k8s.io/v1", "", "SelfSubjectReview", first=28),
    _Row(
        "authorization.k8s.io/v1",
        "LocalSubjectAccessReview",
        "SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview",
    ),
    _Row("autoscaling/v1", "HorizontalPodAutoscaler"),
    _Row("autoscaling/v2", "HorizontalPodAutoscaler"),
    _Row("batch/v1", "CronJob Job"),
    _Row("certificates.k8s.io/v1", "", "CertificateSigningRequest"),
    _Row("coordination.k8s.io/v1", "Lease"),
    _Row("discovery.k8s.io/v1", "EndpointSlice"),
    _Row("events.k8s.io/v1", "Event"),
    _Row("flowcontrol.apiserver.k8s.io/v1", "", _FLOW_CONTROL, first=29),
    _Row("flowcontrol.apiserver.k8s.io/v1beta2", "", _FLOW_CONTROL, last=28),
    _Row("flowcontrol.apiserver.k8s.io/v1beta3", "", _FLOW_CONTROL, last=31),
    _Row("networking.k8s.io/v1", "Ingress NetworkPolicy", "IngressClass"),
    _Row("networking.k8s.io/v1", "", "IPAddress ServiceCIDR", first=33),
    _Row("node.k8s.io/v1", "", "RuntimeClass"),
    _Row("policy/v1", "PodDisruptionBudget"),
    _Row("rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    _Row("resource.k8s.io/v1", "ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice", first=34),
    _Row("scheduling.k8s.io/v1", "", "PriorityClass"),
    _Row("storage.k8s.io/v1", "CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment"),
    _Row("storage.k8s.io/v1", "", "VolumeAttributesClass", first=34),
)


def parse_version(given: object, where: str) -> str:
    """A version as the server states it, from 1.31, 1.31.2 or v1.31.2-eks-1."""
    if isinstance(given, float) and given < 2 and len(str(given)) == len("1.3"):
        given = f"{given:.2f}"  # YAML has read 1.30 as the number 1.3
    found = re.fullmatch(r"v?1\.(\d{1,3})(\.\d+(?:[-+][\w.+-]+)?)?", str(given).strip())
    if not found or int(found[1]) < OLDEST:
        raise InputError(f"{where}: '{given}' is not a version of Kubernetes from 1.{OLDEST} on, such as 1.{NEWEST}")
    return f"v1.{int(found[1])}{found[2] or '.0'}"


def minor_of(version: str) -> int:
    return int(version.split(".")[1])


def built_in_apis(version: str) -> dict[str, list[Resource]]:
    """Each API version with its kinds. A newer version of Kubernetes than the table knows gets those of the newest."""
    minor, apis = min(minor_of(version), NEWEST), dict[str, list[Resource]]()
    for row in _ROWS:
        if row.first <= minor <= row.last:
            apis.setdefault(row.api_version, []).extend(
                Resource(row.api_version, kind, _plural(kind), is_namespaced)
                for kinds, is_namespaced in ((row.namespaced, True), (row.cluster_scoped, False))
                for kind in kinds.split()
            )
    return apis


def _plural(kind: str) -> str:
    name = kind.lower()
    if name.endswith("y"):
        return f"{name[:-1]}ies"
    return name if name == "endpoints" else f"{name}es" if name.endswith("s") else f"{name}s"
