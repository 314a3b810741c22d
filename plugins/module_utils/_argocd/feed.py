# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Every version of some Applications, in order, over one watch for each namespace.

A wait on the current state is not enough for an operation: auto-sync may overwrite its result a moment later.
"""

from __future__ import annotations

import queue
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from .._client.cache import WatchCache
from .._client.deadline import Deadline
from .._client.objects import Key, Object, key_of, uid_of
from .._client.reader import ClusterReader, Selection
from .kinds import resource_of
from .rules.agent import trimmed

_STOP_CHECK_SECONDS = 0.5


class Feed:
    """A context manager. Its first events are the objects as they are; None stands for one that is absent."""

    def __init__(self, cluster: ClusterReader, keys: Iterable[Key], deadline: Deadline) -> None:
        self._keys = set(keys)
        self._deadline = deadline
        self._events: queue.Queue[tuple[Key, Object | None] | None] = queue.Queue()
        groups: defaultdict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        for key in self._keys:
            groups[key.kind, key.namespace].append((key.namespace, key.name))
        self._caches = {
            (kind, namespace): WatchCache(
                cluster,
                resource_of(kind),
                Selection(namespace, names[0][1] if len(names) == 1 else None),
                listener=self._hear,
                transform=self._trim,
                names=partial(list, names),
            )
            for (kind, namespace), names in groups.items()
        }

    def __enter__(self) -> Feed:
        try:
            for cache in self._caches.values():
                cache.start()
            for cache in self._caches.values():
                cache.wait_synced(self._deadline)
        except BaseException:
            self.__exit__()
            raise
        for key in self._keys:
            if self._caches[key.kind, key.namespace].get(key.namespace, key.name) is None:
                self._events.put((key, None))
        return self

    def __exit__(self, *exception: object) -> None:
        for cache in self._caches.values():
            cache.stop()

    def events(self, deadline: Deadline) -> Iterator[tuple[Key, Object | None]]:
        """Ends at the deadline, and raises if a watch breaks for good."""
        while not deadline.expired:
            deadline.check_stopped()
            try:
                event = self._events.get(timeout=min(deadline.remaining, _STOP_CHECK_SECONDS))
            except queue.Empty:
                continue
            if event:
                yield event
                continue
            for cache in self._caches.values():
                if cache.final and cache.fault:
                    raise cache.fault

    @property
    def fault(self) -> str:
        """Why the events may be behind, if they are."""
        return next((str(cache.fault) for cache in self._caches.values() if cache.fault), "")

    def _trim(self, obj: Object) -> Object:
        if key_of(obj) in self._keys:
            return trimmed(obj)
        names = {name: obj["metadata"].get(name) for name in ("name", "namespace", "uid")}
        return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": names}

    def _hear(self, old: Object | None, new: Object | None) -> None:
        either = new or old
        if either is None:
            self._events.put(None)
        elif key_of(either) in self._keys:
            self._events.put((key_of(either), new))


def await_each(
    cluster: ClusterReader,
    objects: list[Object],
    is_done: Callable[[Object], bool],
    deadline: Deadline,
    patience: float,
) -> list[Key]:
    """Wait until each object is done or gone, for `patience` seconds at most. Returns those that are neither."""
    waiting = {key_of(obj): uid_of(obj) for obj in objects if not is_done(obj)}
    if waiting:
        with Feed(cluster, waiting, deadline) as feed:
            for key, live in feed.events(deadline.within(patience)):
                if live is None or uid_of(live) != waiting.get(key) or is_done(live):
                    waiting.pop(key, None)
                if not waiting:
                    break
    return list(waiting)
