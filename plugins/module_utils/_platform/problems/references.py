# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What an object refers to by name. It is pure, and takes objects that the server has not validated."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..._client.objects import Key, Object, annotations_of, dig, group_of, key_of
from ..._readiness.rules import is_built_in
from ..._readiness.status import mappings
from ..model.kinds import API_SERVICE, CLAIM, CONFIG_MAP, CRD, SECRET, SERVICE, VOLUME, namespace_key
from .existing import DEFAULT_CLASS
from .pods import claim_templates, is_switched_off, template_of

RBAC = "rbac.authorization.k8s.io"
ACCOUNT = ("", "ServiceAccount")
STORAGE_CLASS = ("storage.k8s.io", "StorageClass")
PRIORITY_CLASS = ("scheduling.k8s.io", "PriorityClass")
RUNTIME_CLASS = ("node.k8s.io", "RuntimeClass")
INGRESS = ("networking.k8s.io", "Ingress")
CLUSTER_ISSUER = ("cert-manager.io", "ClusterIssuer")
_INGRESS_CLASS = ("networking.k8s.io", "IngressClass")
_MOUNTS = ("volumeMounts", "volumeDevices")
#: Stands for a kind as the target of a reference. The name is Kind.group, since only the CRD knows its plural.
KIND = (CRD[0], "the kind")


@dataclass(frozen=True)
class Reference:
    """One use of another object."""

    target: Key
    #: The object cannot work at all without its target.
    is_required: bool = True
    #: The object cannot become ready before its target is there, so the order of the two matters.
    is_awaited: bool = True
    #: The key that a Pod reads from a ConfigMap or a Secret.
    entry: str = ""


def kind_key(group: str, kind: str) -> Key:
    return Key(*KIND, "", f"{kind}.{group}")


def references_of(obj: Object) -> list[Reference]:
    """Those marked `optional` are left out."""
    key = key_of(obj)
    found = [Reference(namespace_key(key.namespace))] if key.namespace else []
    if not is_built_in(key.group):
        found.append(Reference(kind_key(key.group, key.kind)))
    if template := template_of(obj):
        of_pods = _of_workload(obj, template["spec"])
        found += map(_as_loose, of_pods) if is_switched_off(obj) else of_pods
    elif finder := _FINDERS.get(key.group_kind):
        found += finder(obj)
    return list(dict.fromkeys(found))


def _to(kind: tuple[str, str], namespace: Any, name: Any) -> list[Reference]:
    """A list of one reference, or of none if the name is not set."""
    return [Reference(Key(*kind, str(namespace or ""), name))] if name and isinstance(name, str) else []


def _as_loose(reference: Reference) -> Reference:
    return replace(reference, is_required=False, is_awaited=False)


def _of_workload(workload: Object, pod: Object) -> Iterator[Reference]:
    namespace, templates = key_of(workload).namespace, claim_templates(workload)
    yield from _to(ACCOUNT, namespace, pod.get("serviceAccountName") or pod.get("serviceAccount"))
    yield from _to(PRIORITY_CLASS, "", pod.get("priorityClassName"))
    yield from _to(RUNTIME_CLASS, "", pod.get("runtimeClassName"))
    for secret in mappings(pod, "imagePullSecrets"):  # a node may be able to pull without it
        yield from (replace(found, is_required=False) for found in _to(SECRET, namespace, secret.get("name")))
    for template in templates.values():
        yield from _of_claim(template)
    containers = [*mappings(pod, "initContainers"), *mappings(pod, "containers")]
    for container in containers:
        yield from _of_environment(container, namespace)
    # The kubelet leaves out a volume that no container mounts, but the scheduler waits for any claim.
    uses = (use for container in containers for field in _MOUNTS for use in mappings(container, field))
    mounted = {str(use.get("name")) for use in uses}
    for volume in mappings(pod, "volumes"):
        if str(volume.get("name")) in templates:
            continue
        yield from _to(CLAIM, namespace, dig(volume, "persistentVolumeClaim", "claimName"))
        if claim := dig(volume, "ephemeral", "volumeClaimTemplate"):
            yield from _of_claim(claim)
        of_files = _of_files(volume, namespace)
        yield from of_files if str(volume.get("name")) in mounted else map(_as_loose, of_files)


def _of_environment(container: Object, namespace: str) -> Iterator[Reference]:
    for kind, word in ((CONFIG_MAP, "configMap"), (SECRET, "secret")):
        for source in mappings(container, "envFrom"):
            yield from _of_source(kind, namespace, source.get(f"{word}Ref"))
        for variable in mappings(container, "env"):
            yield from _of_source(kind, namespace, dig(variable, "valueFrom", f"{word}KeyRef"))


def _of_files(volume: Object, namespace: str) -> Iterator[Reference]:
    for source in [volume, *mappings(volume, "projected", "sources")]:
        yield from _of_source(CONFIG_MAP, namespace, source.get("configMap"))
        yield from _of_source(SECRET, namespace, source.get("secret"))
    yield from _to(SECRET, namespace, dig(volume, "csi", "nodePublishSecretRef", "name"))


def _of_source(kind: tuple[str, str], namespace: str, source: Any) -> Iterator[Reference]:
    if dig(source, "optional"):
        return
    entries = [str(item["key"]) for item in [source, *mappings(source, "items")] if dig(item, "key")]
    for reference in _to(kind, namespace, dig(source, "secretName") or dig(source, "name")):
        yield reference
        yield from (replace(reference, entry=entry) for entry in entries)


def _of_claim(claim: Any) -> list[Reference]:
    if volume := dig(claim, "spec", "volumeName"):
        return _to(VOLUME, "", volume)
    name = dig(claim, "metadata", "annotations", "volume.beta.kubernetes.io/storage-class")
    name = name or dig(claim, "spec", "storageClassName")
    if name is None:
        return [Reference(Key(*STORAGE_CLASS, "", DEFAULT_CLASS), is_required=False)]
    return _to(STORAGE_CLASS, "", name)


def _of_binding(binding: Object) -> Iterator[Reference]:
    namespace, kind = key_of(binding).namespace, str(dig(binding, "roleRef", "kind"))
    found = _to((RBAC, kind), namespace if kind == "Role" else "", dig(binding, "roleRef", "name"))
    for subject in mappings(binding, "subjects"):
        home = subject.get("namespace") or namespace
        # Whether the controllers of kube-system have accounts depends on how the cluster is run.
        if subject.get("kind") == ACCOUNT[1] and home and home != "kube-system":
            found += _to(ACCOUNT, home, subject.get("name"))
    return map(_as_loose, found)


def _of_ingress(ingress: Object) -> Iterator[Reference]:
    namespace = key_of(ingress).namespace
    paths = (path for rule in mappings(ingress, "spec", "rules") for path in mappings(rule, "http", "paths"))
    found = _to(_INGRESS_CLASS, "", dig(ingress, "spec", "ingressClassName"))
    for backend in [dig(ingress, "spec", "defaultBackend"), *(path.get("backend") for path in paths)]:
        # To AWS's load balancer controller, such a backend names an annotation and no Service.
        if dig(backend, "service", "port", "name") != "use-annotation":
            found += _to(SERVICE, namespace, dig(backend, "service", "name"))
    if not is_given_certificates(ingress):
        for tls in mappings(ingress, "spec", "tls"):
            found += _to(SECRET, namespace, tls.get("secretName"))
    return map(_as_loose, found)


def is_given_certificates(ingress: Object) -> bool:
    """Whether it asks cert-manager for the Secrets of its `tls`."""
    asking = ("cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme")
    return any(name in annotations_of(ingress) for name in asking)


def _of_certificate(certificate: Object) -> list[Reference]:
    issuer = dig(certificate, "spec", "issuerRef")
    group, kind = dig(issuer, "group") or CLUSTER_ISSUER[0], dig(issuer, "kind") or "Issuer"
    if group != CLUSTER_ISSUER[0] or kind not in ("Issuer", CLUSTER_ISSUER[1]):
        return []
    return _to((group, kind), key_of(certificate).namespace if kind == "Issuer" else "", dig(issuer, "name"))


def _of_autoscaler(autoscaler: Object) -> Iterator[Reference]:
    target = dig(autoscaler, "spec", "scaleTargetRef")
    kind = group_of(str(dig(target, "apiVersion") or "apps/v1")), str(dig(target, "kind"))
    return map(_as_loose, _to(kind, key_of(autoscaler).namespace, dig(target, "name")) if kind[0] == "apps" else [])


def _of_webhooks(configuration: Object) -> Iterator[Reference]:
    for webhook in mappings(configuration, "webhooks"):
        service = dig(webhook, "clientConfig", "service")
        found = _to(SERVICE, dig(service, "namespace"), dig(service, "name"))
        yield from map(_as_loose, found) if webhook.get("failurePolicy") == "Ignore" else found


def _of_api_service(api_service: Object) -> list[Reference]:
    service = dig(api_service, "spec", "service")
    return _to(SERVICE, dig(service, "namespace"), dig(service, "name"))


_FINDERS: dict[tuple[str, str], Callable[[Object], Iterable[Reference]]] = {
    CLAIM: _of_claim,
    ("cert-manager.io", "Certificate"): _of_certificate,
    INGRESS: _of_ingress,
    API_SERVICE: _of_api_service,
    (RBAC, "RoleBinding"): _of_binding,
    (RBAC, "ClusterRoleBinding"): _of_binding,
    ("autoscaling", "HorizontalPodAutoscaler"): _of_autoscaler,
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"): _of_webhooks,
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"): _of_webhooks,
}
