# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Deletes an anchor once its manager is proven gone and its webhooks no longer answer.

The garbage collector then removes the webhooks. Caches only say when to look: every deletion follows a live read, and
an error proves nothing.
"""

from __future__ import annotations

import time

from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import NAMESPACES
from ....module_utils._client.objects import Object, is_terminating, uid_of
from ....module_utils._client.reader import Selection
from ....module_utils._webhooks import anchor
from ....module_utils._webhooks.anchor import Manager, is_going
from ....module_utils._webhooks.backend import still_serves
from ....module_utils._webhooks.kinds import CLUSTER_ROLES, MANAGER_KINDS
from ..manager.controller import Controller, Name
from ..manager.scope import Scope

#: `kubectl replace --force` deletes the manager and creates it again.
GRACE_SECONDS = 5.0
_METADATA = Selection(metadata_only=True)


class AnchorReconciler:
    def __init__(self, scope: Scope, controller: Controller) -> None:
        self._controller = controller
        self._missing_since: dict[Manager, float] = {}
        labelled = Selection(labels=f"{anchor.LABEL}={anchor.FORMAT}", metadata_only=True)
        self._anchors = scope.watch(CLUSTER_ROLES, labelled, listener=controller.enqueuer(), transform=_trimmed)
        self._namespaces = scope.watch(NAMESPACES, _METADATA, listener=self._on_namespace, transform=_trimmed)
        self._managers = {
            kind: scope.watch(resource, _METADATA, listener=self._on_manager, transform=_trimmed)
            for kind, resource in MANAGER_KINDS.items()
        }

    def reconcile(self, name: Name, deadline: Deadline) -> float | None:
        manager = anchor.manager_named_by(name[1])
        if manager is None:
            return None
        workload = self._managers[manager.kind].get(manager.namespace, manager.name)
        if not (is_going(workload) or is_going(self._namespaces.get(None, manager.namespace))):
            self._missing_since.pop(manager, None)
            return None
        # If the server disagrees, the caches are behind, and may never show the change that matters: look again.
        return self.settle(manager, deadline, if_alive=GRACE_SECONDS)

    def settle(self, manager: Manager, deadline: Deadline, if_alive: float | None = None) -> float | None:
        """Act on live reads. Returns the grace that is left, or None once there is no anchor."""
        cluster, role = self._controller.cluster, self._anchors.get(None, manager.anchor_name)
        if role is None or is_terminating(role):
            self._missing_since.pop(manager, None)
            return None
        if anchor.namespace_is_going(cluster, manager, deadline):
            reason = "its Namespace is being deleted"
        elif not anchor.manager_is_going(cluster, manager, deadline):
            self._missing_since.pop(manager, None)
            return if_alive
        elif still_serves(cluster, role, deadline):
            # Its Pods were orphaned, or have yet to stop. Endpoints are polled, since a large cluster has too many to
            # watch, and they matter only while a manager is missing.
            self._missing_since[manager] = time.monotonic()
            return GRACE_SECONDS / 2
        else:
            now = time.monotonic()
            left = self._missing_since.setdefault(manager, now) + GRACE_SECONDS - now
            if left > 0:
                return left
            reason = "its manager is gone"
        # The version too: if someone has just taken the label off, it is no longer an anchor.
        version = role["metadata"]["resourceVersion"]
        cluster.delete(CLUSTER_ROLES, None, manager.anchor_name, deadline, uid=uid_of(role), version=version)
        self._missing_since.pop(manager, None)
        self._controller.log.info("deleted an anchor", extra={"manager": str(manager), "reason": reason})
        return None

    def _on_manager(self, old: Object | None, new: Object | None) -> None:
        obj = new or old or {}
        manager = Manager(obj["kind"], obj["metadata"]["namespace"], obj["metadata"]["name"])
        if not is_going(new):
            self._missing_since.pop(manager, None)  # each absence gets a whole grace, however short the return
        elif self._anchors.get(None, manager.anchor_name):
            self._controller.enqueue(("", manager.anchor_name))

    def _on_namespace(self, old: Object | None, new: Object | None) -> None:
        if not is_going(new):
            return
        for role in self._anchors.objects():
            manager = anchor.manager_named_by(role["metadata"]["name"])
            if manager and manager.namespace == (new or old or {})["metadata"]["name"]:
                self._controller.enqueue(("", manager.anchor_name))


def _trimmed(obj: Object) -> Object:
    """Every workload of the cluster is cached. Without its version, a change of status wakes nobody."""
    kept = ["namespace", "name", "uid", "deletionTimestamp"]
    if obj["kind"] == CLUSTER_ROLES.kind:
        kept.append("resourceVersion")
    return {"kind": obj["kind"], "metadata": {key: obj["metadata"][key] for key in kept if key in obj["metadata"]}}
