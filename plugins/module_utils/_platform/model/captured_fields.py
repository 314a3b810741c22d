# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which objects a capture has, and which of their fields. It is pure.

A field is left out unless it is named here. So a capture has neither values nor anything that changes by itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..._client.objects import Key, Object, annotations_of, dig, key_of, labels_of, owner_references_of
from .capture import Captured, GroupKind
from .kinds import API_SERVICE, CLAIM, CLUSTER_ROLE, CONFIG_MAP, CRD, NAMESPACE, POD, SECRET, SERVICE, VOLUME
from .marks import HOOK_ANNOTATION, KEEP, PLATFORM_LABEL, platform_named_on

AUTOSCALER = ("autoscaling", "HorizontalPodAutoscaler")
#: Every captured container has this image, since the real one changes with each release.
IMAGE = "captured"
_ADMISSION = "admissionregistration.k8s.io"
#: The annotations that keep an object from being pruned or mark it as a hook, and those that the API server acts on.
_ANNOTATIONS = (
    KEEP,
    HOOK_ANNOTATION,
    "api-approved.kubernetes.io",
    "ingressclass.kubernetes.io/is-default-class",
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
    "scheduler.alpha.kubernetes.io/",
    "openshift.io/node-selector",
    "openshift.io/sa.scc.",
)
#: Kubernetes and autoscalers set these taints for a while, as when a Node is drained.
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "DeletionCandidate", "karpenter.sh/disrupt")
_SCHEDULING = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "hostNetwork", "resources")
_CLAIM_FIELDS = ("accessModes", "resources", "storageClassName", "volumeMode")
_WEBHOOK_FIELDS = ("name", "rules", "namespaceSelector", "objectSelector", "failurePolicy", "matchPolicy")


class CapturedKind(NamedTuple):
    #: Gives the fields to keep beside the metadata, or None to leave the object out. Without it, only names are read.
    fields: Callable[[Object], Object | None] | None = None
    has_labels: bool = False


def _only(mapping: Object | None, *keys: str) -> Object:
    return {key: mapping[key] for key in keys if mapping and mapping.get(key) is not None}


def _keeping(*keys: str) -> CapturedKind:
    return CapturedKind(lambda obj: _only(obj, *keys))


def _crd(crd: Object) -> Object:
    """A conversion webhook's address is left out, as is the text that only explains a schema."""
    spec = _only(crd["spec"], "group", "names", "scope")
    spec["conversion"] = {"strategy": dig(crd, "spec", "conversion", "strategy") or "None"}
    spec["versions"] = [
        _only(version, "name", "served", "storage", "deprecated", "deprecationWarning", "subresources")
        | {"schema": {"openAPIV3Schema": _without_prose(dig(version, "schema", "openAPIV3Schema") or {})}}
        for version in crd["spec"]["versions"]
    ]
    return {"spec": spec}


def _without_prose(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_prose(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key not in ("description", "example", "externalDocs")}
    for key in kept.keys() & {"items", "additionalProperties", "allOf", "anyOf", "oneOf", "not"}:
        kept[key] = _without_prose(kept[key])
    if "properties" in kept:
        kept["properties"] = {name: _without_prose(value) for name, value in kept["properties"].items()}
    return kept


def _node(node: Object) -> Object:
    taints = [taint for taint in dig(node, "spec", "taints") or [] if not taint["key"].startswith(_PASSING_TAINTS)]
    return {
        "spec": {"taints": [_only(taint, "key", "value", "effect") for taint in taints]} if taints else {},
        "status": _only(node.get("status"), "allocatable", "capacity"),
    }


def _service(service: Object) -> Object:
    """A Service counts against quotas, and holds its node ports."""
    ports = [_only(port, "name", "port", "protocol", "nodePort") for port in dig(service, "spec", "ports") or []]
    headless = {"clusterIP": "None"} if dig(service, "spec", "clusterIP") == "None" else {}
    return {"spec": {**_only(service["spec"], "type"), **headless, "ports": ports}}


def _volume(volume: Object) -> Object | None:
    """Only volumes that somebody made by hand. Where their data is may take a credential to say, and is left out."""
    if "pv.kubernetes.io/provisioned-by" in annotations_of(volume):
        return None
    spec = _only(volume["spec"], "accessModes", "capacity", "storageClassName", "volumeMode", "nodeAffinity")
    claim = _only(volume["spec"].get("claimRef"), "namespace", "name")
    return {"spec": {**spec, **({"claimRef": claim} if claim else {})}}


def _api_service(service: Object) -> Object | None:
    """The server makes an APIService without a backend for each of its own API versions."""
    return {"spec": _only(service["spec"], "group", "version")} if dig(service, "spec", "service") else None


def _webhooks(configuration: Object) -> Object:
    """What each webhook is asked about, and not where it is."""
    return {"webhooks": [_only(webhook, *_WEBHOOK_FIELDS) for webhook in configuration.get("webhooks") or []]}


def _pod_spec(spec: Object) -> Object:
    """What a Pod takes of a quota and of a Node."""
    kept = _only(spec, *_SCHEDULING, "priorityClassName", "runtimeClassName")
    for section in ("initContainers", "containers"):
        if containers := spec.get(section):
            kept[section] = [_container(container) for container in containers]
    return kept


def _container(container: Object) -> Object:
    on_host = [port for port in container.get("ports") or [] if port.get("hostPort")]
    ports = [_only(port, "containerPort", "hostPort", "hostIP", "protocol") for port in on_host]
    kept = {**_only(container, "name", "resources", "restartPolicy"), "image": IMAGE}
    return {**kept, "ports": ports} if ports else kept


def _workload(workload: Object) -> Object | None:
    spec, selector = workload["spec"], workload["spec"].get("selector") or {}
    if "Deployment" in _owner_kinds(workload) or (workload["kind"] == "ReplicaSet" and spec.get("replicas") == 0):
        return None
    selected = [*(selector.get("matchLabels") or {}), *(term["key"] for term in selector.get("matchExpressions") or [])]
    labels = _only(dig(spec, "template", "metadata", "labels"), *selected)
    template = {"metadata": {"labels": labels}, "spec": _pod_spec(dig(spec, "template", "spec") or {})}
    return {"spec": {**_only(spec, "replicas", "selector"), "template": template}}


def _pod(pod: Object) -> Object | None:
    """Only Pods that no captured workload stands for, such as static ones and those of a database's operator."""
    is_covered = not _owner_kinds(pod).isdisjoint(("ReplicaSet", "StatefulSet", "DaemonSet", "Job"))
    if is_covered or dig(pod, "spec", "restartPolicy") != "Always":
        return None
    pinned = _only(pod["spec"], "nodeName") if "Node" in _owner_kinds(pod) else {}
    return {"spec": {**_pod_spec(pod["spec"]), **pinned}}


def _owner_kinds(obj: Object) -> set[str]:
    return {owner.get("kind", "") for owner in owner_references_of(obj)}


KINDS: dict[GroupKind, CapturedKind] = {
    CRD: CapturedKind(_crd),
    API_SERVICE: CapturedKind(_api_service),
    NAMESPACE: CapturedKind(has_labels=True),
    ("", "Node"): CapturedKind(_node, has_labels=True),
    ("", "ResourceQuota"): _keeping("spec"),
    ("", "LimitRange"): _keeping("spec"),
    # A class's `parameters` may hold a password.
    ("storage.k8s.io", "StorageClass"): _keeping(
        "provisioner", "reclaimPolicy", "volumeBindingMode", "allowVolumeExpansion", "allowedTopologies"
    ),
    ("scheduling.k8s.io", "PriorityClass"): _keeping("value", "globalDefault", "preemptionPolicy"),
    ("node.k8s.io", "RuntimeClass"): _keeping("handler", "overhead", "scheduling"),
    ("networking.k8s.io", "IngressClass"): _keeping("spec"),
    ("networking.k8s.io", "ServiceCIDR"): _keeping("spec"),
    (_ADMISSION, "ValidatingAdmissionPolicy"): _keeping("spec"),
    (_ADMISSION, "ValidatingAdmissionPolicyBinding"): _keeping("spec"),
    (_ADMISSION, "MutatingAdmissionPolicy"): _keeping("spec"),
    (_ADMISSION, "MutatingAdmissionPolicyBinding"): _keeping("spec"),
    (_ADMISSION, "ValidatingWebhookConfiguration"): CapturedKind(_webhooks),
    (_ADMISSION, "MutatingWebhookConfiguration"): CapturedKind(_webhooks),
    SECRET: CapturedKind(),
    CONFIG_MAP: CapturedKind(),
    ("", "ServiceAccount"): CapturedKind(),
    CLUSTER_ROLE: CapturedKind(),
    (CLUSTER_ROLE[0], "Role"): CapturedKind(),
    CLAIM: CapturedKind(lambda claim: {"spec": _only(claim["spec"], *_CLAIM_FIELDS)}),
    VOLUME: CapturedKind(_volume, has_labels=True),
    SERVICE: CapturedKind(_service),
    **{("apps", kind): CapturedKind(_workload) for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
    POD: CapturedKind(_pod),
}


def captured(obj: Object) -> Captured | None:
    """What a capture has of a live object. None for one that it leaves out."""
    key, kind = key_of(obj), KINDS[key_of(obj).group_kind]
    fields = kind.fields(obj) if kind.fields else {}
    if fields is None or _comes_and_goes(obj):
        return None
    metadata = {
        "name": key.name,
        "namespace": key.namespace,
        "labels": labels_of(obj) if kind.has_labels else {},
        "annotations": {name: text for name, text in annotations_of(obj).items() if name.startswith(_ANNOTATIONS)},
    }
    metadata = {name: value for name, value in metadata.items() if value}
    return Captured({**_only(obj, "apiVersion", "kind"), "metadata": metadata, **fields}, platform_named_on(obj) or "")


def _comes_and_goes(obj: Object) -> bool:
    """Whether its name is random or belongs to one run, so that no manifest can refer to it."""
    key, labels = key_of(obj), labels_of(obj)
    if key.group_kind in (SECRET, CONFIG_MAP):
        is_stored_by_us = key.name.startswith("slipway.") and any(
            name.startswith("slipway.dev/") and name != PLATFORM_LABEL for name in labels
        )
        if is_stored_by_us or labels.get("owner") == "helm" or key.name.startswith("bootstrap-token-"):
            return True
    return key.kind != "Node" and bool(obj["metadata"].get("generateName") or "Pod" in _owner_kinds(obj))


def at_least_replicas(objects: Sequence[Captured], autoscalers: Iterable[Object]) -> list[Captured]:
    """The objects, where a workload that is scaled by its load has the fewest replicas that it can have."""
    fewest: dict[Key, int] = {}
    for autoscaler in autoscalers:
        target = autoscaler["spec"]["scaleTargetRef"]
        key = Key("apps", target["kind"], key_of(autoscaler).namespace, target["name"])
        fewest[key] = autoscaler["spec"].get("minReplicas", 1)
    return [
        obj._replace(body={**obj.body, "spec": {**obj.body["spec"], "replicas": fewest[obj.key]}})
        if obj.key in fewest
        else obj
        for obj in objects
    ]
