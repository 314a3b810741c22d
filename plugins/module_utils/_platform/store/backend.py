# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds a platform's record, and holds its lock while a run works. Terraform calls this a backend."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

from ..._client.discovery import CONFIG_MAPS, LEASES, NAMESPACES, Resource
from ..._client.errors import Conflict, Forbidden, NotFound
from ..._client.objects import Object, key_of
from ..._errors import InputError, SlipwayError
from ..._waiting.gone import wait_gone
from ..._waiting.target import Target
from ..model.kinds import SYSTEM_NAMESPACES
from ..model.marks import creating_only
from ..run import Run
from . import store
from .format import Record
from .lock import LOCK_LABEL, Lock
from .others import OtherPlatforms
from .trust import Trust
from .working_record import WorkingRecord

_T = TypeVar("_T")
_SECONDS_TO_SAVE_A_FAILURE = 5.0


class Backend:
    """The record and the lock of one platform."""

    record: WorkingRecord
    others: OtherPlatforms
    trust: Trust
    _store: store.Store

    def __init__(self, run: Run, namespace: str | None, holder: str, resumed: bool) -> None:
        """`namespace` is where the record is expected. A `resumed` run has had the lock since before a pause."""
        self._run, self._hint, self._holder, self.resumed = run, namespace, holder, resumed
        self.lock: Lock | None = None
        #: The namespaces that were searched for records, if not all.
        self.searched: list[str] | None = None
        #: The record's Namespace, if this run has created it.
        self.created_namespace: Object | None = None
        #: When the record was read, by the server's clock.
        self.opened_at = 0.0
        self.is_deleted = False
        self._as_read: Record | None = None

    @property
    def is_stored(self) -> bool:
        return self._store.head is not None

    def open(self, prepare: Callable[[], _T]) -> _T | None:
        """Read the record, `prepare` without writing, then take the lock. Starts over if another run got in between.

        Returns None when there is nothing of this platform.
        """
        return self._open(prepare, create=False)

    def open_or_create(self, prepare: Callable[[], _T]) -> _T:
        return cast(_T, self._open(prepare, create=True))

    def needed_rights(self) -> list[tuple[str, Resource, str, str]]:
        """Each as a verb, a kind, a namespace and a name."""
        home, name = self.record.namespace, store.stored_name(self._run.name)
        verbs = {"create": "", "get": name, "update": name, "delete": name}
        return [(verb, resource, home, named) for resource in (CONFIG_MAPS, LEASES) for verb, named in verbs.items()]

    def save_failure(self) -> None:
        """Only `last_run` depends on this, so an error here must not hide the run's own."""
        if self.lock and not self.lock.lost and self.is_stored:
            with suppress(SlipwayError):
                self.record.save("failed")

    def save_refusal(self, amended: Callable[[Record], dict[str, Any] | None]) -> None:
        """For a run that has failed before its first write. `amended` gives its changes to the record as read."""
        if self.resumed or self._as_read is None or not (changes := amended(self._as_read)):
            return
        self._own_lock().acquire(0, lambda line: None)
        if self._store.is_current(self._run.brief()):
            WorkingRecord(replace(self._as_read, **changes), self.record.namespace, self._save).save("failed")

    def delete(self) -> None:
        self._store.delete(self._run.brief())
        self.forget()

    def forget(self) -> None:
        """The record has gone with its Namespace, and must not be saved again."""
        self.is_deleted = True

    def close(self) -> None:
        if self.lock:
            self.lock.release()

    def _open(self, prepare: Callable[[], _T], create: bool) -> _T | None:
        while self._load() or create:
            if self.resumed:
                self._own_lock().resume()
            prepared = prepare()
            if self.resumed or self._acquire(create):
                return prepared
            self._run.cache.clear()  # the other run may have made what a chart looks up
        return None

    def _save(self, read: Callable[[], dict[str, Any]], result: str) -> None:
        run = self._run
        deadline = run.brief().within(_SECONDS_TO_SAVE_A_FAILURE) if result == "failed" else run.brief()
        last_run = {"action": run.action, "result": result, "at": run.timestamp(), "by": self._holder}
        self._store.save(read, last_run, deadline)

    def _load(self) -> bool:
        """Returns whether there is any trace of the platform."""
        run, hint = self._run, self._hint
        heads = store.find_heads(run.cluster, hint, run.brief())
        head = store.head_of(heads.found, run.name, hint)
        record = store.read(run.cluster, head, run.brief()) if head else Record(run.name)
        self.searched, self.opened_at = heads.only, run.cluster.transport.server_time()
        # A run that was killed before its first record still left its lock.
        trace = head or (self._find_lease() if run.action == "teardown" else None)
        home = key_of(trace).namespace if trace else hint or store.DEFAULT_NAMESPACE
        is_found_elsewhere = home != (hint or store.DEFAULT_NAMESPACE)
        if head and is_found_elsewhere and (hint or run.action == "install"):
            raise InputError(
                f"platform {run.name} has its record in {home} ({key_of(head)}), and not in "
                f"{hint or store.DEFAULT_NAMESPACE}. Nothing was changed. If that is this platform, set "
                f"`record_namespace: {home}`. If it is somebody else's, choose another `name`"
            )
        self.trust = Trust(run, home, is_found_elsewhere)
        run.cluster.may_write = self.trust.require if is_found_elsewhere else None
        self._store = store.Store(run.cluster, run.name, home, head)
        self.record, self.others = WorkingRecord(record, home, self._save), OtherPlatforms(run, hint, home)
        self.others.read(heads.found)
        self._as_read = record if head else None
        return bool(trace)

    def _find_lease(self) -> Object | None:
        run = self._run
        with suppress(SlipwayError):
            leases = store.search(run.cluster, LEASES, f"{LOCK_LABEL}={run.name}", self._hint, run.brief())
            return next(iter(leases.found), None)
        return None

    def _own_lock(self) -> Lock:
        if self.lock is None or self.lock.namespace != self.record.namespace:
            self.close()
            self.lock = Lock(self._run.cluster, self._run.name, self.record.namespace, self._holder, self._run.stop)
        return self.lock

    def _acquire(self, create: bool) -> bool:
        """Returns whether we have the lock, and the record is still as we read it."""
        run, home = self._run, self.record.namespace
        try:
            waited = self._own_lock().acquire(run.options.lock_timeout, run.progress)
            return not waited and self._store.is_current(run.brief())
        except Forbidden as refusal:
            if "being terminated" not in refusal.server_message:
                raise
            wait_gone(run.cluster, [Target("v1", "Namespace", name=home)], run.brief(), run.progress)
        except NotFound:
            pass  # its Namespace is missing
        if create:
            with suppress(Conflict):
                body = creating_only(self._namespace(), run.name)
                self.created_namespace = run.cluster.apply(NAMESPACES, body, run.brief(), manager=run.manager)
        return False

    def _namespace(self) -> Object:
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.record.namespace}}


class ReadOnlyBackend(Backend):
    """The backend of check mode. It takes no lock, and changes to the record stay in memory."""

    def needed_rights(self) -> list[tuple[str, Resource, str, str]]:
        return []

    def delete(self) -> None:
        return

    def _save(self, read: Callable[[], dict[str, Any]], result: str) -> None:
        return

    def _acquire(self, create: bool) -> bool:
        run, home = self._run, self.record.namespace
        with suppress(Forbidden):
            may_be_new = create and not self.is_stored and home not in SYSTEM_NAMESPACES
            if may_be_new and not run.cluster.get(NAMESPACES, None, home, run.brief(), metadata_only=True):
                self.created_namespace = self._namespace()
        return True
