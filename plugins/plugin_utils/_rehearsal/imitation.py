# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which objects make a bare control plane like a captured cluster, and in which order. It is pure."""

from __future__ import annotations

import ipaddress
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ...module_utils._client.discovery import Resource
from ...module_utils._client.objects import Key, Object, dig, key_of, with_metadata
from ...module_utils._platform.helm.hooks import events_of
from ...module_utils._platform.model.capture import Capture, GroupKind
from ...module_utils._platform.model.kinds import (
    API_SERVICE,
    CLAIM,
    CONFIG_MAP,
    CRD,
    NAMESPACE,
    SECRET,
    SERVICE,
    STATEFUL_SET,
    VOLUME,
    WORKLOADS,
    is_default_object,
)
from ...module_utils._platform.model.problems import Findings
from ...module_utils._platform.problems.references import STORAGE_CLASS
from ...module_utils._readiness.rules import is_built_in
from . import assumptions
from .control_plane import USUAL_SERVICE_RANGE
from .stand_ins.kubelet import as_ready, large_node
from .stand_ins.objects import crd_without_schema
from .stand_ins.provisioner import default_class, volume_source

NODE = ("", "Node")
QUOTA = ("", "ResourceQuota")
_ADMISSION = "admissionregistration.k8s.io"
_SERVICE_CIDR = ("networking.k8s.io", "ServiceCIDR")
#: A capture has too few of their fields for a manifest to be applied over them.
_PARTIAL = (SECRET, SERVICE, CLAIM, VOLUME, *WORKLOADS)
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")


@dataclass
class Batch:
    """Objects to make, in the order of these fields."""

    #: CRDs, and Namespaces without their labels.
    first: list[Object] = field(default_factory=list)
    plain: list[Object] = field(default_factory=list)
    #: They have no security contexts, so their Pods must exist before the policies do.
    workloads: list[Object] = field(default_factory=list)
    #: The Namespaces with their labels, quotas, limit ranges, and admission policies.
    policies: list[Object] = field(default_factory=list)

    def add(self, obj: Object) -> None:
        key = key_of(obj)
        if key.group_kind in (NAMESPACE, CRD):
            self.first.append(with_metadata(obj, labels={}))
        if key.group_kind in WORKLOADS:
            self.workloads.append(obj)
        elif key.group == _ADMISSION or key.group_kind in (NAMESPACE, QUOTA, ("", "LimitRange")):
            self.policies.append(obj)
        elif key.group_kind != CRD:
            self.plain.append(obj)


class Imitation:
    """A captured cluster without what one platform installed there. Without a capture, it is a plain cluster."""

    def __init__(
        self, capture: Capture | None, platform: str, wanted: Collection[Key] = (), installed: Collection[Key] = ()
    ) -> None:
        """`wanted` has the objects and hooks of both versions of the platform, and `installed` those of the old one."""
        self.capture = capture and capture.without(platform)
        own = [obj for obj in capture.objects if obj.platform == platform] if capture else []
        self._own_namespaces = {obj.key.name: obj.body for obj in own if obj.key.group_kind == NAMESPACE}
        #: What a bare control plane gets.
        self.base = Batch()
        #: What others have put into the platform's own Namespaces. It exists only once the platform does.
        self.added_later = Batch(policies=list(self._own_namespaces.values()))
        #: The claims that its StatefulSets have made in other Namespaces. An install from nothing must do without them.
        self.left_by_installs = Batch()
        self.is_installed = bool(own)
        stateful_sets = capture.of_kind(STATEFUL_SET) if capture else []
        self._is_own_stateful_set = {obj.key: obj.platform == platform for obj in stateful_sets}
        self.kinds_without_schema: set[GroupKind] = set()
        #: Its `unchecked` says where the imitation falls short.
        self.gaps = Findings()
        if self.capture:
            self._sort(self.capture, wanted, installed if self.is_installed else ())
        self._complete()

    @property
    def service_range(self) -> str:
        found = self.capture and self.capture.get(Key(*_SERVICE_CIDR, "", "kubernetes"))
        ranges = (dig(found.body, "spec", "cidrs") if found else None) or []
        return str(next((it for it in ranges if _is_usable_range(it)), USUAL_SERVICE_RANGE))

    @property
    def adds_nodes(self) -> bool:
        """Whether the cluster shows a sign of an autoscaler."""
        keys = [obj.key for obj in self.capture.objects] if self.capture else []
        telling = (key.name for key in keys if key.group_kind in (CRD, CONFIG_MAP, *WORKLOADS))
        return any(word in name for name in telling for word in _AUTOSCALERS)

    def lacks_values(self, key: Key) -> bool:
        return key.group_kind in (SECRET, CONFIG_MAP) and bool(self.capture and self.capture.get(key))

    def may_have(self, key: Key, is_installed: bool) -> bool:
        """Whether the real cluster may have an object that the imitation lacks. An empty name stands for a selector."""
        if not self.capture or (key.namespace in self._own_namespaces and not is_installed):
            return False
        return not key.name or self.capture.exists(key) is not False

    def _sort(self, capture: Capture, wanted: Collection[Key], installed: Collection[Key]) -> None:
        for key, body in ((obj.key, obj.body) for obj in capture.objects):
            if key.group_kind == _SERVICE_CIDR or key.group_kind == API_SERVICE or is_default_object(key):
                continue
            if key in installed and events_of(body):
                continue  # Helm has left it when it ran one of the platform's hooks, and a real install replaces it
            if key in wanted and key.group_kind in _PARTIAL:
                self.gaps.note_unchecked(assumptions.EXISTING, str(key))
            elif key.group == _ADMISSION and "webhooks" in body:
                self.gaps.note_unchecked(assumptions.WEBHOOKS, str(key))
            elif key.group == _ADMISSION and dig(body, "spec", "paramRef"):
                self.gaps.note_unchecked(assumptions.NOT_IMITATED, f"{key}, whose parameters are not captured")
            else:
                self._batch_for(key).add(_creatable(body))
        for crd in _stand_in_crds(capture):
            self.base.add(crd)
            self.kinds_without_schema.add((crd["spec"]["group"], crd["spec"]["names"]["kind"]))
        for gap in capture.unlisted:
            self.gaps.note_unchecked(assumptions.UNLISTED, str(gap))
        # An account that may not list Namespaces still captures what is in its own.
        homes = {obj.key.namespace for obj in capture.objects} - {"", *self._own_namespaces}
        for name in sorted(homes - {obj.key.name for obj in capture.of_kind(NAMESPACE)}):
            self.base.first.append({"apiVersion": "v1", "kind": NAMESPACE[1], "metadata": {"name": name}})

    def _batch_for(self, key: Key) -> Batch:
        if key.namespace in self._own_namespaces:
            return self.added_later
        maker = _stateful_set_of(key, self._is_own_stateful_set) if key.group_kind == CLAIM else None
        return self.left_by_installs if maker and self._is_own_stateful_set[maker] else self.base

    def _complete(self) -> None:
        capture = self.capture
        if not (capture and capture.of_kind(NODE)):
            self.base.add(large_node())
        if not (capture and capture.has_listed(STORAGE_CLASS)):
            self.base.add(default_class())
        if not capture:
            self.gaps.note_unchecked(assumptions.CLUSTER, "everything, since `rehearse_capture` is not set")
        elif not capture.of_kind(NODE):
            self.gaps.note_unchecked(assumptions.CLUSTER, "its Nodes, since the capture has none")
        self.gaps.note_unchecked(assumptions.CLUSTER, "the rights of the account that installs")
        self.gaps.note_unchecked(assumptions.CLUSTER, "how long things take, since no `timeout` was tested")


def _stateful_set_of(claim: Key, stateful_sets: Collection[Key]) -> Key | None:
    """Such a claim is named `<template>-<StatefulSet>-<ordinal>`. Of several names that fit, the longest counts."""
    rest, _dash, ordinal = claim.name.rpartition("-")
    fitting = (it for it in stateful_sets if it.namespace == claim.namespace and rest.endswith(f"-{it.name}"))
    return max(fitting, key=lambda it: len(it.name), default=None) if ordinal.isdigit() else None


def _is_usable_range(text: object) -> bool:
    """The control plane has only IPv4, and older versions take no larger range than this."""
    try:
        return ipaddress.IPv4Network(str(text)).prefixlen >= 12
    except ValueError:
        return False


def _creatable(obj: Object) -> Object:
    """A captured object, with what the server requires and the capture leaves out."""
    key, spec = key_of(obj), obj.get("spec") or {}
    if key.group_kind == NODE:
        return as_ready(obj)
    additions: dict[GroupKind, Object] = {
        CRD: {"conversion": {"strategy": "None"}},
        STATEFUL_SET: {"serviceName": key.name, "podManagementPolicy": "Parallel"},
        VOLUME: volume_source(key.name),
        CLAIM: {"storageClassName": spec.get("storageClassName", "")},
        SERVICE: {"externalName": "captured.invalid"} if spec.get("type") == "ExternalName" else {},
    }
    return {**obj, "spec": {**spec, **additions[key.group_kind]}} if key.group_kind in additions else obj


def _stand_in_crds(capture: Capture) -> Iterator[Object]:
    """For the kinds that an APIService serves, as many of OpenShift's, or whose CRD the capture could not read."""
    defined = {obj.key.name for obj in capture.of_kind(CRD)}
    versions: defaultdict[str, list[Resource]] = defaultdict(list)
    for resource in (resource for resources in capture.apis.values() for resource in resources):
        if not is_built_in(resource.group) and (name := f"{resource.plural}.{resource.group}") not in defined:
            versions[name].append(resource)
    return map(crd_without_schema, versions.values())
