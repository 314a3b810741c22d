# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a part of the operator may use while it runs: the cluster, and watches that end with it."""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Callable

from ....module_utils._client.cache import Listener, WatchCache
from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import Resource
from ....module_utils._client.errors import NotServed
from ....module_utils._client.objects import Object, without_managed_fields
from ....module_utils._client.reader import Selection


class Scope:
    """Derive every deadline from `life`, as in `life.within(10)`: requests then raise Stopped once the scope ends."""

    def __init__(self, name: str, cluster: Cluster) -> None:
        self.name = name
        self.cluster = cluster
        self.life = Deadline()
        self.log = logging.getLogger(name)
        self._lock = threading.Lock()
        self._caches: list[WatchCache] = []
        self._cleanups = contextlib.ExitStack()

    def watch(
        self,
        resource: Resource,
        selection: Selection,
        *,
        listener: Listener | None = None,
        transform: Callable[[Object], Object] = without_managed_fields,
    ) -> WatchCache:
        """A running cache that the probes look after. `listener` hears of objects only, and must be quick."""

        def tell(old: Object | None, new: Object | None) -> None:
            if old is None and new is None:
                if isinstance(cache.fault, NotServed):
                    self.log.info("the kind is not served; waiting for it", extra={"watch": resource.describe()})
                elif cache.fault:
                    self.log.warning("a watch is broken", extra={"watch": resource.describe(), "error": cache.fault})
            elif listener:
                listener(old, new)

        cache = WatchCache(self.cluster, resource, selection, listener=tell, transform=transform, persistent=True)
        with self._lock:
            self.life.check_stopped()
            self._caches.append(cache)
            return cache.start()

    def on_close(self, cleanup: Callable[[], object]) -> None:
        """Call `cleanup` after `life` has ended. A request that it makes needs a Deadline of its own."""
        self._cleanups.callback(cleanup)

    def wait_synced(self) -> None:
        for cache in list(self._caches):
            cache.wait_synced(self.life)

    def problems(self, tolerance: float) -> list[str]:
        """The watches that have been dead for `tolerance`. A kind that was uninstalled has nothing to watch."""
        return [
            f"{self.name}: the watch of {cache.resource.describe()} is dead: {cache.fault or 'it has gone silent'}"
            for cache in list(self._caches)
            if not (cache.is_alive(tolerance) or isinstance(cache.fault, NotServed))
        ]

    def interrupt(self) -> None:
        """End `life` and the watches, without waiting for anything."""
        with self._lock:
            self.life.stop.set()
            for cache in self._caches:
                cache.stop()

    def close(self) -> None:
        self.interrupt()
        self._cleanups.close()
