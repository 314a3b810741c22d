# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Where Pods and VirtualMachines keep their MAC addresses."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass
from typing import Any

from ....module_utils._client.discovery import PODS, Resource
from ....module_utils._client.objects import Object, annotations_of, dig, labels_of
from ....module_utils._client.reader import Selection
from ....module_utils._errors import InputError
from .addresses import parse_address

VIRTUAL_MACHINES = Resource("kubevirt.io/v1", "VirtualMachine", "virtualmachines", True)
HOLDER_KINDS = {resource.kind: resource for resource in (PODS, VIRTUAL_MACHINES)}
NETWORKS = "k8s.v1.cni.cncf.io/networks"
_ALREADY_ATTACHED = ("k8s.v1.cni.cncf.io/network-status", "k8s.v1.cni.cncf.io/networks-status")
_NOT_ENDED = "status.phase!=Succeeded,status.phase!=Failed"


@dataclass(frozen=True)
class Interface:
    """A place for an address: `entry[field]`. Only one that is `pooled` is given an address that it lacks."""

    name: str
    entry: Object
    field: str
    pooled: bool = True

    @property
    def text(self) -> Any:
        return self.entry.get(self.field)


def possible_holders(resource: Resource, namespace: str | None = None, name: str | None = None) -> Selection:
    """A Pod that has ended has lost its interfaces, so to the pool it is gone."""
    is_pod = resource == PODS
    return Selection(namespace, name, fields=_NOT_ENDED if is_pod else "", metadata_only=is_pod)


def pod_networks(pod: Object) -> list[Object]:
    """The Multus annotation, parsed afresh. Its short form, "a,b", has no place for an address."""
    text = _annotation(pod)
    if not text or has_short_form(pod):
        return []
    try:
        networks = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the annotation {NETWORKS} is not valid JSON: {error}") from None
    if not isinstance(networks, list) or not all(isinstance(network, dict) for network in networks):
        raise InputError(f'the annotation {NETWORKS} must be a list such as [{{"name": "my-network"}}]')
    return networks


def has_short_form(pod: Object) -> bool:
    return _annotation(pod)[:1] not in ("", "[", "{")


def is_attached(pod: Object) -> bool:
    return any(name in annotations_of(pod) for name in _ALREADY_ATTACHED)


def pod_interfaces(networks: list[Object]) -> list[Interface]:
    return [Interface(str(network.get("name")), network, "mac") for network in networks]


def machine_interfaces(machine: Object) -> list[Interface]:
    """Entries of `machine` itself. Its schema may let anything through, so nothing is taken for granted."""
    spec = dig(machine, "spec", "template", "spec")
    multus = [network.get("name") for network in _entries(dig(spec, "networks")) if network.get("multus") is not None]
    return [
        Interface(
            str(entry.get("name")),
            entry,
            "macAddress",
            pooled=entry.get("name") in multus
            or any(entry.get(binding) is not None for binding in ("masquerade", "slirp")),
        )
        for entry in _entries(dig(spec, "domain", "devices", "interfaces"))
    ]


def addresses_of(obj: Object) -> list[int]:
    """Those of a stored Pod or VirtualMachine, which may never have passed through us."""
    interfaces: list[Interface] = []
    with contextlib.suppress(InputError):
        interfaces = pod_interfaces(pod_networks(obj)) if obj["kind"] == PODS.kind else machine_interfaces(obj)
    return [address for interface in interfaces if (address := parse_address(interface.text)) is not None]


def _annotation(pod: Object) -> str:
    # KubeVirt's Pods repeat the addresses of their VirtualMachine.
    is_launcher = labels_of(pod).get("kubevirt.io") == "virt-launcher"
    return "" if is_launcher else annotations_of(pod).get(NETWORKS, "").strip()


def _entries(value: Any) -> list[Object]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []
