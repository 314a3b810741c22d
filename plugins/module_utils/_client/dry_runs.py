# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks the server what a write would do."""

from __future__ import annotations

from typing import Any

from .cluster import Cluster
from .deadline import Deadline
from .discovery import Resource
from .objects import Key, Object
from .reader import ClusterReader


class DryRuns:
    """The verbs that write, each as a dry run. No argument can make one store anything."""

    def __init__(self, reader: ClusterReader, previews: bool = False) -> None:
        self._cluster = Cluster(reader.connection, sharing=reader, previews=previews)

    def create(self, resource: Resource, obj: Object, deadline: Deadline, *, manager: str = "slipway") -> Object:
        return self._cluster.create(resource, obj, deadline, manager=manager, dry_run=True)

    def apply(
        self, resource: Resource, obj: Object, deadline: Deadline, *, manager: str, force: bool = False
    ) -> Object:
        return self._cluster.apply(resource, obj, deadline, manager=manager, force=force, dry_run=True)

    def patch(self, resource: Resource, key: Key, patch: Any, deadline: Deadline, *, manager: str) -> Object:
        return self._cluster.patch(resource, key.namespace, key.name, patch, deadline, manager=manager, dry_run=True)
