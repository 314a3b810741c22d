# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads our objects with one list for each kind and namespace, however many there are."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ..._client.deadline import Deadline
from ..._client.discovery import Resource
from ..._client.errors import ApiError, ClusterError, Forbidden, NotServed
from ..._client.objects import Key, Object, key_of
from ..._client.reader import ClusterReader, Selection
from ..model.kinds import CRD, NAMESPACE
from ..model.marks import PLATFORM_LABEL
from ..parallel import each

_WIDTH = 16
_FRESH_SECONDS = 1.0
_FRESH_LISTS = 10  # a slow list stays fresh for longer, so that listing never dominates a run


class _Snapshot(NamedTuple):
    """One list, or None if it was forbidden, and for how long it may be used."""

    objects: dict[Key, Object] | None
    fresh_until: float


class LiveObjects:
    """The objects that carry a platform's label, from lists that are reused for a moment. Safe between threads."""

    def __init__(self, cluster: ClusterReader, platform: str, *, metadata_only: bool = False) -> None:
        self.selector = f"{PLATFORM_LABEL}={platform}"
        self._cluster, self._metadata_only = cluster, metadata_only
        self._snapshots: dict[tuple[str, str, str], _Snapshot] = {}
        self._names: dict[tuple[str, str, str], dict[Key, Object] | None] = {}
        self._locks: defaultdict[tuple[str, str, str], threading.Lock] = defaultdict(threading.Lock)
        self._metadata = None if metadata_only else LiveObjects(cluster, platform, metadata_only=True)

    def find(self, resource: Resource, key: Key, since: float, deadline: Deadline) -> Object | None:
        """The object as it stood about the monotonic time `since`, or later. None is proof of its absence."""
        # An object that lacks our label, as a Namespace does, is not in the list.
        found = None if key.group_kind == NAMESPACE else self._listed(resource, key, since, deadline)
        return found or self._cluster.get(
            resource, key.namespace, key.name, deadline, metadata_only=self._metadata_only
        )

    def _listed(self, resource: Resource, key: Key, since: float, deadline: Deadline) -> Object | None:
        """The object from a list that is fresh enough. None means that it must be read by name.

        CRDs have megabytes, so they are listed whole only once. After that, a list of their metadata tells which of
        them are still as they were.
        """
        if key.group_kind != CRD or not self._metadata:
            return (self.labelled(resource, key.namespace, since, deadline) or {}).get(key)
        first = self._snapshot(resource, "", 0, deadline)
        found = (first.objects or {}).get(key)
        if not found or first.fresh_until >= since:
            return found
        present = self._metadata._listed(resource, key, since, deadline)
        return found if present and _version_of(present) == _version_of(found) else None

    def read_ahead(self, resources: Iterable[Resource], deadline: Deadline) -> None:
        """Make the first list of each of these kinds side by side. A failure comes again when the kind is needed."""

        def read(resource: Resource) -> None:
            with suppress(ClusterError):
                self._snapshot(resource, "", 0, deadline.within(0))

        kinds = dict.fromkeys(resource for resource in resources if (resource.group, resource.kind) != NAMESPACE)
        unread = [resource for resource in kinds if (resource.api_version, resource.kind, "") not in self._snapshots]
        each(read, unread, _WIDTH)

    def read_names(self, places: Iterable[tuple[Resource, str]], deadline: Deadline) -> None:
        """Make new lists for `lacks` side by side. A failure comes again when the kind is needed."""

        def read(place: tuple[Resource, str]) -> None:
            with suppress(ClusterError):
                self._names_in(*place, deadline.within(0), anew=True)

        each(read, dict.fromkeys(places), _WIDTH)

    def expire(self) -> None:
        """The next `find` of each kind lists it again."""
        for place, snapshot in list(self._snapshots.items()):
            self._snapshots[place] = snapshot._replace(fresh_until=0)
        if self._metadata:
            self._metadata.expire()

    def lacks(self, resource: Resource, key: Key, deadline: Deadline) -> bool:
        """Whether the last list of all objects of this kind and namespace lacks this one. False if it was forbidden.

        A kind that is not served yet lacks every name, so this is a good guess and no proof.
        """
        return (names := self._names_in(resource, key.namespace, deadline)) is not None and key not in names

    def _names_in(
        self, resource: Resource, namespace: str, deadline: Deadline, anew: bool = False
    ) -> dict[Key, Object] | None:
        place = (resource.api_version, resource.kind, namespace)
        with self._locks[place]:
            if anew:
                self._names.pop(place, None)
            if place not in self._names:
                selection = Selection(namespace, metadata_only=True)
                self._names[place] = self._list(resource, selection, deadline, if_not_served={})
            return self._names[place]

    def labelled(
        self, resource: Resource, namespace: str, since: float, deadline: Deadline
    ) -> dict[Key, Object] | None:
        """Our objects of one kind: at least those of this namespace. None if this account may not list them.

        The first list of a kind is of the whole cluster, where that is allowed. It also shows objects that the record
        lacks.
        """
        everywhere = self._snapshot(resource, "", since if not namespace else 0, deadline)
        if everywhere.objects is not None and everywhere.fresh_until >= since:
            return everywhere.objects
        return self._snapshot(resource, namespace, since, deadline).objects

    def _snapshot(self, resource: Resource, namespace: str, since: float, deadline: Deadline) -> _Snapshot:
        place = (resource.api_version, resource.kind, namespace)
        with self._locks[place]:
            if place not in self._snapshots or self._snapshots[place].fresh_until < since:
                started = time.monotonic()
                selection = Selection(namespace, labels=self.selector, metadata_only=self._metadata_only)
                objects = self._list(resource, selection, deadline)
                ended = time.monotonic()
                self._snapshots[place] = _Snapshot(
                    objects, ended + max(_FRESH_SECONDS, _FRESH_LISTS * (ended - started))
                )
            return self._snapshots[place]

    def _list(
        self,
        resource: Resource,
        selection: Selection,
        deadline: Deadline,
        if_not_served: dict[Key, Object] | None = None,
    ) -> dict[Key, Object] | None:
        try:
            return {key_of(obj): obj for obj in self._cluster.list(resource, selection, deadline).objects}
        except NotServed:
            return if_not_served
        except ApiError as error:
            if isinstance(error, Forbidden) or error.code == 405:
                return None
            raise


def _version_of(obj: Object) -> str:
    return str(obj["metadata"]["resourceVersion"])
