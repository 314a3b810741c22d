# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks the server what a write would do."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from .cluster import Cluster
from .deadline import Deadline
from .discovery import Resource
from .objects import Key, Object, dig, key_of
from .reader import ClusterReader


class DryRuns:
    """The verbs that write, each as a dry run. No argument can make one store anything."""

    def __init__(self, reader: ClusterReader, previews: bool = False) -> None:
        self._cluster = Cluster(reader.connection, sharing=reader, previews=previews)
        #: What the server has warned of, by the object.
        self.warnings: dict[Key, list[str]] = {}

    def create(self, resource: Resource, obj: Object, deadline: Deadline, *, manager: str = "slipway") -> Object:
        with self._keeping_warnings(obj):
            return self._cluster.create(resource, obj, deadline, manager=manager, dry_run=True)

    def apply(
        self, resource: Resource, obj: Object, deadline: Deadline, *, manager: str, force: bool = False
    ) -> Object:
        with self._keeping_warnings(obj):
            return self._cluster.apply(resource, obj, deadline, manager=manager, force=force, dry_run=True)

    def patch(self, resource: Resource, key: Key, patch: Any, deadline: Deadline, *, manager: str) -> Object:
        return self._cluster.patch(resource, key.namespace, key.name, patch, deadline, manager=manager, dry_run=True)

    def probe(self, resource: Resource, obj: Object, deadline: Deadline, on_warning: Callable[[str], None]) -> None:
        """Like `create`, for an object that the user has not written. Only the caller hears the server's warnings."""
        with self._cluster.transport.warnings_to(on_warning):
            self._cluster.create(resource, obj, deadline, dry_run=True)

    def _keeping_warnings(self, obj: Object) -> AbstractContextManager[None]:
        transport = self._cluster.transport

        def keep(warning: str) -> None:
            if dig(obj, "metadata", "name"):  # a question about a right has none
                self.warnings.setdefault(key_of(obj), []).append(warning)
            transport.on_warning(warning)

        return transport.warnings_to(keep)
