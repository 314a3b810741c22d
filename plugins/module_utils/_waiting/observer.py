# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The watches of one wait. Their threads only queue what they see; the waiting thread does all the judging."""

from __future__ import annotations

import queue
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import NamedTuple

from .._client.cache import WatchCache
from .._client.discovery import Resource
from .._client.objects import Object, without_managed_fields
from .._client.reader import ClusterReader, Selection

#: What a watch keeps of an object, for the API groups and kinds whose rules read managedFields.
Trims = Mapping[tuple[str, str], Callable[[Object], Object]]
_Source = tuple[Resource, Selection]


class Change(NamedTuple):
    """An object before and after a change. With neither, the follower should just look again."""

    follower: Hashable
    old: Object | None = None
    new: Object | None = None


class Observer:
    def __init__(self, cluster: ClusterReader, trims: Trims | None = None) -> None:
        self._cluster, self._trims = cluster, trims or {}
        self._caches: dict[_Source, WatchCache] = {}
        self._followers: defaultdict[_Source, defaultdict[str | None, list[Hashable]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._queue: queue.Queue[tuple[_Source, Object | None, Object | None] | Change] = queue.Queue()

    def follow(
        self, follower: Hashable, resource: Resource, selection: Selection, name: str | None = None
    ) -> WatchCache:
        """The shared cache of a selection. The follower hears of its changes, or of those to `name` alone."""
        source = (resource, selection)
        if follower not in self._followers[source][name]:
            self._followers[source][name].append(follower)
        if source not in self._caches:
            listener = partial(self._hear, source)
            trim = self._trims.get((resource.group, resource.kind), without_managed_fields)
            self._caches[source] = WatchCache(
                self._cluster, resource, selection, listener=listener, transform=trim
            ).start()
        return self._caches[source]

    def has(self, resource: Resource, selection: Selection) -> bool:
        return (resource, selection) in self._caches

    def drop(self, cache: WatchCache) -> None:
        source = (cache.resource, cache.selection)
        if self._caches.get(source) is cache:
            cache.stop()
            del self._caches[source], self._followers[source]

    def wake(self, follower: Hashable) -> None:
        """Safe from any thread."""
        self._queue.put(Change(follower))

    def changes(self, timeout: float) -> list[Change]:
        """All that has happened, in order, after waiting up to `timeout` for the first."""
        try:
            heard = [self._queue.get(timeout=timeout)]
        except queue.Empty:
            return []
        heard += [self._queue.get_nowait() for _turn in range(self._queue.qsize())]
        return [change for item in heard for change in ([item] if isinstance(item, Change) else self._spread(*item))]

    def close(self) -> None:
        for cache in self._caches.values():
            cache.stop()

    def _hear(self, source: _Source, old: Object | None, new: Object | None) -> None:
        self._queue.put((source, old, new))

    def _spread(self, source: _Source, old: Object | None, new: Object | None) -> list[Change]:
        by_name = self._followers[source]
        obj = new or old
        groups = [by_name.get(None, []), by_name.get(obj["metadata"]["name"], [])] if obj else list(by_name.values())
        return [Change(follower, old, new) for group in groups for follower in group]
