# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A list-and-watch cache: the current state of some objects, kept by a thread of its own."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Collection

from .deadline import Backoff, Deadline
from .discovery import Resource
from .errors import (
    ApiError,
    ClusterError,
    Expired,
    Forbidden,
    NotServed,
    Stopped,
    Unavailable,
    is_passing,
    pause_asked_by,
    refusal,
)
from .objects import Object, uid_of, without_managed_fields
from .reader import WATCH_SECONDS, ClusterReader, Selection, typed
from .transport import Stream

POLL_SECONDS = 2.0
_LIST_SECONDS = 120.0
_HEALTHY_WATCH_SECONDS = 1.0

#: Called with (old, new): old is None for an object that appeared, new is None for one that went, and both are None
#: when only the cache's own state changed. It runs on the cache's thread, so it must be quick.
Listener = Callable[["Object | None", "Object | None"], None]


class WatchCache:
    """Objects are shared with every reader, and must not be changed.

    `synced` says that the cache holds a complete list and has not lost track since. `fault` is the last error, and
    is cleared by the next success. After a `final` fault (RBAC, credentials, an unserved kind) the cache has ended,
    unless it is `persistent`, as an operator's is.
    """

    def __init__(
        self,
        cluster: ClusterReader,
        resource: Resource,
        selection: Selection,
        *,
        listener: Listener | None = None,
        transform: Callable[[Object], Object] = without_managed_fields,
        names: Callable[[], Collection[tuple[str, str]]] | None = None,
        persistent: bool = False,
    ) -> None:
        """`names` gives the (namespace, name) pairs to read one by one, should listing be forbidden."""
        self.resource = resource
        self.selection = selection
        self.synced = False
        self.final = False
        self.fault: ClusterError | None = None
        self._cluster = cluster
        self._listener = listener
        self._transform = transform
        self._names = names
        self._persistent = persistent
        self._objects: dict[tuple[str, str], Object] = {}
        self._polled: Collection[tuple[str, str]] | None = None
        self._state = threading.Condition()
        self._life = Deadline()
        self._stream: Stream | None = None
        self._version = ""
        self._last_contact = time.monotonic()

    def start(self) -> WatchCache:
        threading.Thread(target=self._run, name=f"watch {self.resource.plural}", daemon=True).start()
        return self

    def stop(self) -> None:
        self._life.stop.set()
        if stream := self._stream:
            stream.close()

    def wait_synced(self, deadline: Deadline) -> None:
        """The barrier: returns once a complete list is in, and raises the reason if none comes in time."""
        with self._state:
            while not (self.synced or self.final or deadline.expired):
                deadline.check_stopped()
                self._state.wait(min(deadline.remaining, 0.5))
        if not self.synced:
            what = self.resource.describe(self.selection.namespace)
            raise self.fault or Unavailable(f"no complete list of {what} came within {deadline.seconds:g}s")

    def get(self, namespace: str | None, name: str) -> Object | None:
        return self._objects.get((namespace or "", name))

    def knows(self, namespace: str | None, name: str) -> bool:
        """Whether `get` returning None proves that the object is not among the selected ones."""
        return self.synced and (self._polled is None or (namespace or "", name) in self._polled)

    def objects(self) -> list[Object]:
        with self._state:
            return list(self._objects.values())

    def is_alive(self, tolerance: float = 60.0) -> bool:
        """False once the server has been out of reach for `tolerance`, or a watch has outlived its own timeout."""
        allowed = tolerance + (WATCH_SECONDS if self._stream else 0)
        return not self.final and time.monotonic() - self._last_contact < allowed

    def _run(self) -> None:
        backoff = Backoff()
        try:
            while True:
                started = time.monotonic()
                pause = self._step()
                if time.monotonic() - started > _HEALTHY_WATCH_SECONDS and self.fault is None:
                    backoff.reset()
                if self.fault or not pause:
                    pause = max(pause, backoff.next())
                self._life.pause(pause)
        except Stopped:
            return
        except ClusterError as error:
            self._set(synced=False, fault=error, final=True)
        except BaseException as error:
            self._set(
                synced=False, fault=ClusterError(f"the watch of {self.resource.plural} broke: {error!r}"), final=True
            )
            raise

    def _step(self) -> float:
        """List if need be, then follow one watch to its end. Returns the pause that is due, if any."""
        try:
            if not self._version:
                self._relist()
            if not self._version or not self._follow():
                self._version = ""
                return POLL_SECONDS
        except Stopped:
            raise
        except Expired:
            self._version = ""
            self._set(synced=False, fault=None)
        except ClusterError as error:
            passing = isinstance(error, Unavailable) or (isinstance(error, ApiError) and is_passing(error))
            if isinstance(error, NotServed):
                self._cluster.discovery.forget(self.resource.api_version)
            if not (passing or self._persistent):
                raise
            self._set(synced=False, fault=error)
            if not passing:
                self._version = ""
                return POLL_SECONDS
            return pause_asked_by(error) if isinstance(error, ApiError) else getattr(error, "retry_after", 0.0)
        return 0

    def _relist(self) -> None:
        polled = None
        try:
            # The first try is short, so that `fault` soon says what is wrong; a huge list gets longer next time.
            deadline = self._life.within(_LIST_SECONDS if self.fault else 1)
            listing = self._cluster.list(self.resource, self.selection, deadline, transform=self._transform)
            found, version = listing.objects, listing.version
        except Forbidden:
            polled = self._names_to_poll()
            if not polled:
                raise
            read = (self._cluster.get(self.resource, *name, self._life.within(POLL_SECONDS)) for name in polled)
            found, version = [self._transform(obj) for obj in read if obj], ""
        current = {_name(obj): obj for obj in found}
        with self._state:
            previous, self._objects, self._polled, self._version = self._objects, current, polled, version
        for name, old in previous.items():
            if name not in current:
                self._tell(old, None)
        for name, new in current.items():
            self._tell_change(previous.get(name), new)
        self._set(synced=True, fault=None)

    def _names_to_poll(self) -> set[tuple[str, str]]:
        if self.selection.name:
            return {(self.selection.namespace or "", self.selection.name)}
        return set(self._names()) if self._names else set()

    def _follow(self) -> bool:
        """False if watching is not allowed."""
        try:
            self._stream = self._cluster.watch(self.resource, self.selection, self._version, self._life.within(1))
        except ApiError as error:
            if isinstance(error, Forbidden) or error.code == 405:
                return False
            raise
        try:
            if self._life.stop.is_set():
                self._stream.close()
            self._set(synced=True, fault=None)
            for line in self._stream.lines():
                if line.strip():
                    self._receive(line)
        finally:
            self._stream = None
            self._life.check_stopped()
        self._last_contact = time.monotonic()
        return True

    def _receive(self, line: bytes) -> None:
        try:
            event = json.loads(line)
            change, obj = event["type"], event["object"]
        except (ValueError, KeyError, TypeError):
            raise Unavailable(f"the watch of {self.resource.plural} sent something that is not an event") from None
        if change == "ERROR":
            error = refusal(f"watch {self.resource.describe(self.selection.namespace)}", obj)
            # A new request settles these: it renews the credential, or falls back to polling.
            raise Unavailable(str(error)) if error.code in (401, 403) else error
        self._last_contact = time.monotonic()
        self._version = obj["metadata"]["resourceVersion"]
        if change == "BOOKMARK":
            return
        obj = self._transform(typed(obj, self.resource))
        with self._state:
            old = self._objects.get(_name(obj))
            if change == "DELETED":
                self._objects.pop(_name(obj), None)
            else:
                self._objects[_name(obj)] = obj
        if change == "DELETED":
            self._tell(obj, None)
        else:
            self._tell_change(old, obj)

    def _tell_change(self, old: Object | None, new: Object) -> None:
        if old is not None and uid_of(old) != uid_of(new):
            self._tell(old, None)
            old = None
        if old is None or old != new:
            self._tell(old, new)

    def _set(self, *, synced: bool, fault: ClusterError | None, final: bool = False) -> None:
        with self._state:
            changed = (self.synced, str(self.fault), self.final) != (synced, str(fault), final)
            self.fault, self.final, self.synced = fault, final, synced
            if synced:
                self._last_contact = time.monotonic()
            self._state.notify_all()
        if changed:
            self._tell(None, None)

    def _tell(self, old: Object | None, new: Object | None) -> None:
        if self._listener:
            self._listener(old, new)


def _name(obj: Object) -> tuple[str, str]:
    return obj["metadata"].get("namespace") or "", obj["metadata"]["name"]
