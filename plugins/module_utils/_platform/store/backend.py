# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Holds a platform's lock while a run works, and saves its record. Terraform calls this a backend."""

from __future__ import annotations

from contextlib import suppress

from ..._client.cluster import Cluster
from ..._client.deadline import Deadline
from ..._client.discovery import NAMESPACES
from ..._client.errors import Conflict, Forbidden, NotFound
from ..._client.objects import Object
from ..._errors import SlipwayError
from ..._waiting.gone import wait_gone
from ..._waiting.target import Target
from ..model.marks import creating_only
from ..run import Run
from . import config_maps
from .door import Door
from .format import Record
from .lock import Lock
from .stored_state import StoredState, home_namespace
from .working_record import WorkingRecord

_SECONDS_TO_SAVE_A_FAILURE = 5.0


class Backend:
    """The record and the lock of one platform."""

    stored: StoredState
    _store: config_maps.Store

    def __init__(self, run: Run, cluster: Cluster, holder: str, lock: Lock | None = None) -> None:
        """In the rollback of a failed run, `lock` is the lock that the failed run still holds."""
        self.run = run
        self.lock = lock
        self._cluster = cluster
        self._holder = holder
        self.door = Door(cluster, run.name)
        #: The record's Namespace, if this run has created it.
        self.created_namespace: Object | None = None
        #: The record has gone, and must not be saved again.
        self.is_deleted = False

    @property
    def record(self) -> WorkingRecord:
        return self.stored.record

    def use(self, stored: StoredState) -> None:
        """Work on this reading of the record from now on."""
        self.stored = stored
        self._store = config_maps.Store(
            self.run.cluster, self.door, self.run.name, stored.record.namespace, stored.head
        )
        self._cluster.may_write = stored.trust.require if stored.trust.is_confined else None

    def acquire(self, may_create: bool) -> bool:
        """Returns whether we have the lock, and the record is still as we read it."""
        run, home = self.run, self.record.namespace
        try:
            has_waited = self._own_lock().acquire(run.options.lock_timeout, run.progress)
            return not has_waited and self._store.is_current(run.brief())
        except Forbidden as refusal:
            if "being terminated" not in refusal.server_message:
                raise
            wait_gone(run.cluster, [Target("v1", "Namespace", name=home)], run.brief(), run.progress)
        except NotFound:
            pass  # its Namespace is missing
        if may_create:
            with suppress(Conflict):
                body = creating_only(home_namespace(self.record), run.name)
                self.created_namespace = self._cluster.apply(NAMESPACES, body, run.brief(), manager=run.manager)
        return False

    def has_met_another_run(self) -> bool:
        """Whether one is under way, or has changed the record since we read it. False if that cannot be told."""
        deadline = self.run.brief().within(0)
        with suppress(SlipwayError):
            return self._own_lock().is_taken(deadline) or not self._store.is_current(deadline)
        return False

    def resume(self) -> None:
        """Go on with the lock that the run has had since before a pause."""
        self._own_lock().resume()

    def hold_during_pause(self, home: str, pause: int, deadline: Deadline) -> None:
        Lock(self._cluster, self.run.name, home, self._holder, self.run.stop).hold_during_pause(pause, deadline)

    def save(self, result: str = "running") -> None:
        self._save(self.record, result)

    def save_failure(self) -> None:
        """Only `last_run` depends on this, so an error here must not hide the run's own."""
        if self.lock and not self.lock.lost and self._store.head:
            with suppress(SlipwayError):
                self.save("failed")

    def save_refusal(self, record: Record) -> None:
        """For a run that has failed before its first write. `record` is an amended copy of the one that was read."""
        self._own_lock().acquire(0, lambda line: None)
        if self._store.is_current(self.run.brief()):
            self._save(WorkingRecord(record, self.record.namespace), "failed")

    def delete(self) -> None:
        self._store.delete(self.run.brief())
        self.is_deleted = True

    def close(self) -> None:
        if self.lock:
            self.lock.release()

    def _save(self, record: WorkingRecord, result: str) -> None:
        run = self.run
        deadline = run.brief().within(_SECONDS_TO_SAVE_A_FAILURE) if result == "failed" else run.brief()
        last_run = {"action": run.action, "result": result, "at": run.timestamp(), "by": self._holder}
        self._store.save(record.encoded, last_run, deadline)

    def _own_lock(self) -> Lock:
        if self.lock is None or self.lock.namespace != self.record.namespace:
            self.close()
            self.lock = Lock(self._cluster, self.run.name, self.record.namespace, self._holder, self.run.stop)
        return self.lock
