# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the Pods of two workloads may be unable to have at the same time: a host port, or a claim. It is pure."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..._client.objects import Object, dig, key_of
from .kinds import JOB, POD, STATEFUL_SET, WORKLOADS

#: The kinds whose Pods run until they are deleted.
LONG_RUNNING = WORKLOADS - {("batch", "CronJob")}
_ANY_ADDRESS = "0.0.0.0"
_MODES_FOR_MANY_NODES = {"ReadWriteMany", "ReadOnlyMany"}


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def collides_with(self, other: HostPort) -> bool:
        """By the rule of the scheduler."""
        shares_address = self.address == other.address or _ANY_ADDRESS in (self.address, other.address)
        return shares_address and (self.number, self.protocol) == (other.number, other.protocol)


class Demands(NamedTuple):
    """What a workload's Pods ask of their node."""

    ports: frozenset[HostPort] = frozenset()
    #: The names of claims in the workload's namespace.
    claims: frozenset[str] = frozenset()

    @property
    def is_empty(self) -> bool:
        return not (self.ports or self.claims)

    def without(self, other: Demands) -> Demands:
        return Demands(self.ports - other.ports, self.claims - other.claims)


def demands_of(workload: Object) -> Demands:
    """Empty for any other object, and for a workload that runs no Pod."""
    if not _runs_pods(workload):
        return Demands()
    spec = _pod_spec(workload)
    sidecars = [it for it in spec.get("initContainers") or [] if it.get("restartPolicy") == "Always"]
    ports = set()
    for container in [*(spec.get("containers") or []), *sidecars]:
        for port in container.get("ports") or []:
            if number := port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort")):
                ports.add(HostPort(number, port.get("protocol") or "TCP", port.get("hostIP") or _ANY_ADDRESS))
    mounted = (dig(volume, "persistentVolumeClaim", "claimName") for volume in spec.get("volumes") or [])
    return Demands(frozenset(ports), frozenset(filter(None, [*mounted, *_claims_from_templates(workload)])))


def contested(successor: Object, wanted: Demands, holder: Object, is_shareable: Callable[[str], bool]) -> list[str]:
    """Names what the holder has of the successor's `wanted` demands. `is_shareable` is asked about a claim's name."""
    held, found = demands_of(holder), []
    if _may_share_a_node(successor, holder):
        ports = {port.number for port in wanted.ports if any(map(port.collides_with, held.ports))}
        found += [f"host port {number}" for number in sorted(ports)]
    if key_of(successor).namespace == key_of(holder).namespace:
        found += [f"the claim {name}" for name in sorted(wanted.claims & held.claims) if not is_shareable(name)]
    return found


def is_for_many_nodes(claim: Object) -> bool:
    return not _MODES_FOR_MANY_NODES.isdisjoint(dig(claim, "spec", "accessModes") or [])


def _runs_pods(workload: Object) -> bool:
    if key_of(workload).group_kind not in (*LONG_RUNNING, JOB):
        return False
    has_ended = dig(workload, "status", "phase") in ("Succeeded", "Failed")
    return not (has_ended or dig(workload, "spec", "replicas") == 0 or dig(workload, "spec", "suspend"))


def _pod_spec(workload: Object) -> Object:
    keys = ("spec",) if key_of(workload).group_kind == POD else ("spec", "template", "spec")
    return dig(workload, *keys) or {}


def _claims_from_templates(workload: Object) -> list[str]:
    if key_of(workload).group_kind != STATEFUL_SET:
        return []
    first, replicas = dig(workload, "spec", "ordinals", "start") or 0, dig(workload, "spec", "replicas") or 1
    return [
        f"{dig(template, 'metadata', 'name')}-{key_of(workload).name}-{ordinal}"
        for template in dig(workload, "spec", "volumeClaimTemplates") or []
        for ordinal in range(first, first + replicas)
    ]


def _may_share_a_node(one: Object, other: Object) -> bool:
    """Only selectors that contradict each other are taken to keep them apart."""
    ours, theirs = (_pod_spec(workload).get("nodeSelector") or {} for workload in (one, other))
    return all(theirs.get(label, value) == value for label, value in ours.items())
