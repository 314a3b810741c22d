# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the stand-ins for a cluster's missing parts share: watches, a queue, and a thread that works it off."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from ....module_utils._client.cache import WatchCache
from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import Resource
from ....module_utils._client.errors import ClusterError
from ....module_utils._client.objects import Object, key_of
from ....module_utils._client.reader import Selection
from ....module_utils._platform.parallel import in_background

#: The field manager of all that a stand-in writes.
MANAGER = "rehearsal"
_REQUEST_SECONDS = 30.0
_RETRY_SECONDS = 0.2

_Self = TypeVar("_Self", bound="Controller")


def _ignore() -> None:
    pass


class Controller(ABC):
    """It runs for as long as its `with` block. `on_change` is called whenever an object that it watches changes."""

    def __init__(self, cluster: Cluster, on_change: Callable[[], None] = _ignore) -> None:
        self._cluster, self._on_change = cluster, on_change
        self._life = Deadline()
        self._caches: list[WatchCache] = []
        #: When each object is to be looked at next, by its cache, namespace and name.
        self._due: dict[tuple[WatchCache, str, str], float] = {}
        self._queue = threading.Condition()

    def __enter__(self: _Self) -> _Self:
        self._work = in_background(self._run)
        return self

    def __exit__(self, *exception: object) -> None:
        """Raises what has ended its thread, since whatever happened after that says nothing about the platform."""
        self._life.stop.set()
        with self._queue:
            self._queue.notify()
        try:
            self._work.result()
        finally:
            for cache in self._caches:
                cache.stop()

    @abstractmethod
    def _reconcile(self, resource: Resource, obj: Object) -> float | None:
        """Act on an object as it is now. Returns the seconds after which to look again, even if it does not change."""

    def _follow(self, resource: Resource, metadata_only: bool = False) -> WatchCache:
        """Reconcile each object of this kind whenever it changes."""

        def hear(old: Object | None, new: Object | None) -> None:
            if new:
                self._enqueue(cache, new)

        cache = self._new_cache(resource, metadata_only, hear)
        return cache.start()

    def _depend_on(self, resource: Resource, followed: WatchCache, is_waiting: Callable[[Object], bool]) -> None:
        """Whenever an object of this kind changes, reconcile the followed objects that are waiting."""

        def hear(old: Object | None, new: Object | None) -> None:
            for obj in filter(is_waiting, followed.objects() if new else ()):
                self._enqueue(followed, obj)

        self._new_cache(resource, True, hear).start()

    def _new_cache(
        self, resource: Resource, metadata_only: bool, hear: Callable[[Object | None, Object | None], None]
    ) -> WatchCache:
        def listener(old: Object | None, new: Object | None) -> None:
            if old or new:
                self._on_change()
                hear(old, new)

        cache = WatchCache(self._cluster, resource, Selection(metadata_only=metadata_only), listener=listener)
        self._caches.append(cache)
        return cache

    def _brief(self) -> Deadline:
        return self._life.within(_REQUEST_SECONDS)

    def _enqueue(self, cache: WatchCache, obj: Object, seconds: float = 0) -> None:
        entry, time_due = (cache, key_of(obj).namespace, key_of(obj).name), time.monotonic() + seconds
        with self._queue:
            self._due[entry] = min(time_due, self._due.get(entry, time_due))
            self._queue.notify()

    def _next(self) -> list[tuple[WatchCache, str, str]]:
        """Waits until some objects are due. Gives none once the controller has been stopped."""
        with self._queue:
            while not self._life.stop.is_set():
                now = time.monotonic()
                if entries := [entry for entry, time_due in self._due.items() if time_due <= now]:
                    self._due = {entry: time_due for entry, time_due in self._due.items() if time_due > now}
                    return entries
                self._queue.wait(min(self._due.values()) - now if self._due else None)
        return []

    def _run(self) -> None:
        while entries := self._next():
            for cache, namespace, name in entries:
                if not (obj := cache.get(namespace, name)):
                    continue
                try:
                    again = self._reconcile(cache.resource, obj)
                except ClusterError:  # the object has changed or gone since the watch showed it
                    again = _RETRY_SECONDS
                if again is not None:
                    self._enqueue(cache, obj, again)
