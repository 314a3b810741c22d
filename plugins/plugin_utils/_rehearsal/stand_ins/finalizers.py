# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Stands in for the controllers that would clean up after a deleted object, and then remove their finalizers."""

from __future__ import annotations

import threading
from typing import Any

from ....module_utils._client.cluster import Cluster
from ....module_utils._client.discovery import Resource
from ....module_utils._client.objects import Object, is_terminating, key_of
from .controller import MANAGER, Controller

#: Kubernetes' own controllers remove these, and they run here.
_REMOVED_HERE = (
    *("foregroundDeletion", "orphan", "customresourcecleanup.apiextensions.k8s.io"),
    *("kubernetes.io/pvc-protection", "kubernetes.io/pv-protection", "batch.kubernetes.io/job-tracking"),
)


def foreign_finalizers(obj: Object) -> list[str]:
    return [name for name in obj["metadata"].get("finalizers") or [] if name not in _REMOVED_HERE]


class Finalizers(Controller):
    def __init__(self, cluster: Cluster, **options: Any) -> None:
        super().__init__(cluster, **options)
        self._lock = threading.Lock()

    def cover(self, resource: Resource) -> None:
        """From now on, let the objects of this kind go when they are deleted."""
        with self._lock:
            if not any(cache.resource == resource and not cache.final for cache in self._caches):
                self._follow(resource, metadata_only=True)

    def _reconcile(self, resource: Resource, obj: Object) -> None:
        if is_terminating(obj) and foreign_finalizers(obj):
            key, metadata = key_of(obj), obj["metadata"]
            rest = [name for name in metadata["finalizers"] if name in _REMOVED_HERE]
            patch = {"metadata": {"finalizers": rest, "resourceVersion": metadata["resourceVersion"]}}
            self._cluster.patch(resource, key.namespace, key.name, patch, self._brief(), manager=MANAGER)
