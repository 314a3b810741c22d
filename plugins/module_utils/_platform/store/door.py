# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The only way in which a platform's record, revisions, key and generated values are written."""

from __future__ import annotations

from ..._client.cluster import Cluster
from ..._client.deadline import Deadline
from ..._client.discovery import CONFIG_MAPS, SECRETS, Resource
from ..._client.objects import Object, key_of, uid_of
from ..._errors import SlipwayError
from ..model.marks import stored_name


class Door:
    """Writes the ConfigMaps and Secrets that are named after one platform, and refuses any other object."""

    def __init__(self, cluster: Cluster, platform: str) -> None:
        self._cluster = cluster
        self._platform = platform

    def admits(self, resource: Resource, name: str) -> bool:
        return resource in (CONFIG_MAPS, SECRETS) and f"{name}.".startswith(f"{stored_name(self._platform)}.")

    def create(self, resource: Resource, obj: Object, deadline: Deadline) -> Object:
        self._require(resource, obj)
        return self._cluster.create(resource, obj, deadline)

    def update(self, resource: Resource, obj: Object, deadline: Deadline) -> Object:
        self._require(resource, obj)
        return self._cluster.update(resource, obj, deadline)

    def patch(self, resource: Resource, obj: Object, patch: Object, deadline: Deadline) -> Object:
        self._require(resource, obj)
        return self._cluster.patch(resource, key_of(obj).namespace, key_of(obj).name, patch, deadline)

    def delete(self, resource: Resource, obj: Object, deadline: Deadline) -> None:
        self._require(resource, obj)
        self._cluster.delete(resource, key_of(obj).namespace, key_of(obj).name, deadline, uid=uid_of(obj))

    def _require(self, resource: Resource, obj: Object) -> None:
        if not self.admits(resource, key_of(obj).name):
            raise SlipwayError(f"{key_of(obj)} was not touched, because it is no part of the platform's own state")
