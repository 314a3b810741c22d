# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Anchors: cluster-scoped stand-ins for a manager, which a webhook configuration may have as its owner.

An anchor is a ClusterRole because the garbage collector always knows that kind. It takes up to 40 s to notice a new
CRD, and deleting that CRD would remove live webhooks. The role's one rule lets its holder delete this very anchor.
The operator's role aggregates those rules, so the operator can delete anchors and no other ClusterRole.
"""

from __future__ import annotations

from typing import NamedTuple

from .._client.deadline import Deadline
from .._client.discovery import LEASES, NAMESPACES, Resource
from .._client.errors import Forbidden
from .._client.lease import parse_time
from .._client.objects import Key, Object, is_terminating, labels_of
from .._client.reader import ClusterReader, Selection
from .kinds import CLUSTER_ROLES, MANAGER_KINDS
from .references import reference_to

LABEL = "slipway.dev/anchor"
FORMAT = "v1"
OPERATOR_NAME = "slipway-operator"
_PREFIX = "slipway:anchor"


class Manager(NamedTuple):
    """The workload that serves some webhooks. It goes by name, so that a replacement inherits them."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return str(self.key)

    @property
    def resource(self) -> Resource:
        return MANAGER_KINDS[self.kind]

    @property
    def key(self) -> Key:
        return Key(self.resource.group, *self)

    @property
    def anchor_name(self) -> str:
        return f"{_PREFIX}:{self.kind.lower()}:{self.namespace}:{self.name}"


def manager_named_by(anchor_name: str) -> Manager | None:
    parts = anchor_name.rsplit(":", 3)
    kinds = {kind.lower(): kind for kind in MANAGER_KINDS}
    if len(parts) != 4 or parts[0] != _PREFIX or parts[1] not in kinds or not all(parts):
        return None
    return Manager(kinds[parts[1]], parts[2], parts[3])


def manager_of(role: Object) -> Manager | None:
    """None unless this ClusterRole is an anchor, in the format that this release knows."""
    return manager_named_by(role["metadata"]["name"]) if labels_of(role).get(LABEL) == FORMAT else None


def anchor_for(manager: Manager, namespace: Object) -> Object:
    name = manager.anchor_name
    rule = {"apiGroups": [CLUSTER_ROLES.group], "resources": [CLUSTER_ROLES.plural], "resourceNames": [name]}
    return {
        "apiVersion": CLUSTER_ROLES.api_version,
        "kind": CLUSTER_ROLES.kind,
        "metadata": {
            "name": name,
            "labels": {LABEL: FORMAT},
            "annotations": {"kubernetes.io/description": f"Deleting this deletes the webhooks of {manager}."},
            "ownerReferences": [reference_to(namespace)],
        },
        "rules": [{**rule, "verbs": ["delete"]}],
    }


def is_going(obj: Object | None) -> bool:
    """A deletion cannot be called off, and one that waits for Pods may be waiting on the dead webhook itself."""
    return obj is None or is_terminating(obj)


def manager_is_going(cluster: ClusterReader, manager: Manager, deadline: Deadline) -> bool:
    """By a live read. Raises when the server does not say."""
    return is_going(cluster.get(manager.resource, manager.namespace, manager.name, deadline, metadata_only=True))


def namespace_is_going(cluster: ClusterReader, manager: Manager, deadline: Deadline) -> bool:
    """By a live read. Raises when the server does not say."""
    return is_going(cluster.get(NAMESPACES, None, manager.namespace, deadline, metadata_only=True))


def operator_is_running(cluster: ClusterReader, deadline: Deadline) -> bool | None:
    """Whether an operator holds its Lease, in any namespace. None if this account may not look."""
    try:
        leases = cluster.list(LEASES, Selection(name=OPERATOR_NAME), deadline).objects
    except Forbidden:
        return None
    now = cluster.transport.server_time()
    return any(
        spec.get("holderIdentity") and parse_time(spec.get("renewTime")) + spec.get("leaseDurationSeconds", 0) > now
        for spec in (lease.get("spec") or {} for lease in leases)
    )
