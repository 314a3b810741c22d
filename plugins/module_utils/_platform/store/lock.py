# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run at a time for each platform, by a Lease. Its times are the server's, so that machines need not agree."""

from __future__ import annotations

import getpass
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from ..._client.cluster import Cluster
from ..._client.deadline import Deadline
from ..._client.discovery import LEASES
from ..._client.errors import ClusterError, Conflict, Forbidden, NotFound, Unavailable
from ..._client.lease import Lease, holder_of
from ..._client.objects import Object, annotations_of, dig, uid_of
from ..._errors import SlipwayError
from ..._invocation import Progress
from ..._values import format_duration
from ..model.marks import stored_name

LOCK_LABEL = "slipway.dev/lock"
#: On the Lease while task files run. Its value tells one pause from the next.
_PAUSED = "slipway.dev/paused"
LEASE_SECONDS = 12
RENEW_SECONDS = 3.0
_CLOCK_ERROR = 1.0  # the Date header is cut to whole seconds
_MARGIN = 2 * _CLOCK_ERROR


class LockLost(SlipwayError):
    """Another run has the lock now."""


def new_holder(action: str) -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # an execution environment's user may have no name
        user = str(os.getuid())
    job = f", AWX job {os.environ['JOB_ID']}" if "JOB_ID" in os.environ else ""
    return f"{user}@{socket.gethostname()} ({action}{job}, run {secrets.token_hex(4)})"


def seconds_left(lease: Object, server_time: float) -> float:
    renewed = dig(lease, "spec", "renewTime")
    if not (renewed and holder_of(lease)):
        return 0
    start = datetime.fromisoformat(renewed.replace("Z", "+00:00")).timestamp()
    return float(start + (dig(lease, "spec", "leaseDurationSeconds") or 0) + _CLOCK_ERROR - server_time)


class Lock:
    """A platform's lock. While it is held, a thread renews it, and every write first checks that it is still ours."""

    def __init__(self, cluster: Cluster, platform: str, namespace: str, holder: str, stop: threading.Event) -> None:
        """Losing the lock sets `stop`."""
        self.namespace = namespace
        self.holder = holder
        self.lost: LockLost | None = None
        self._guarded = cluster
        self._cluster = cluster.unguarded()
        self._platform = platform
        self._name = stored_name(platform)
        self._stop = stop
        self._client = Lease(self._cluster, namespace, self._name, holder, {LOCK_LABEL: platform})
        # Renewals have their own connection, so that after an outage they need not try the run's dead ones first.
        self._renewals = replace(self._client, cluster=Cluster(cluster.connection))
        self._lease: Object | None = None
        self._pause = ""
        self._safe_until = 0.0
        self._state = threading.Condition()
        self._ending = threading.Event()
        self._renewer: threading.Thread | None = None

    def acquire(self, timeout: float, progress: Progress) -> bool:
        """Returns whether another run had it first."""
        waited = False
        patience = Deadline(timeout, self._stop)
        if self._lease is None:
            with suppress(Conflict, Forbidden):  # usually nobody has it
                self._write(None, self._brief())
        while self._lease is None:
            found = self._client.read(self._brief())
            if found and self._is_anothers(found):
                self._wait_for(found, patience, progress)
                waited = True
                continue
            with suppress(Conflict):
                self._write(found, self._brief())
        self._hold()
        return waited

    def is_taken(self, deadline: Deadline) -> bool:
        """Whether another run has it."""
        return self._is_anothers(self._client.read(deadline))

    def _is_anothers(self, found: Object | None) -> bool:
        return bool(found and holder_of(found) != self.holder and self._left(found) > 0)

    def resume(self) -> None:
        """Go on with the lock that `pause` left. Even an expired one will do, if no other run has touched it."""
        while self._lease is None:
            found = self._client.read(self._brief())
            if holder_of(found) != self.holder:
                raise self._loss(found)
            with suppress(Conflict):
                self._write(found, self._brief())
        self._hold()

    def pause(self, number: int) -> None:
        """Leave the Lease, freshly renewed, for `hold_during_pause`."""
        self.stop_renewing()
        self._pause = str(number)
        self._renew(self._brief())
        self._lease = None
        if self.lost:
            raise self.lost

    def hold_during_pause(self, number: int, deadline: Deadline) -> None:
        """Renew the Lease until the run resumes, another run takes it, or the deadline passes."""
        self._pause = str(number)
        while not deadline.expired:
            with suppress(ClusterError):
                found = self._client.read(deadline.within(RENEW_SECONDS))
                if not found or (holder_of(found), annotations_of(found).get(_PAUSED)) != (self.holder, self._pause):
                    return
                self._write(found, deadline.within(RENEW_SECONDS))
            deadline.pause(RENEW_SECONDS)

    def release(self) -> None:
        self.stop_renewing()
        if self._lease is None or self.lost:
            return
        deadline = Deadline(2)
        with suppress(ClusterError):  # it expires by itself
            try:
                self._delete(self._lease, deadline)
            except Conflict:  # the answer to our last renewal may have been lost
                if (found := self._client.read(deadline)) and holder_of(found) == self.holder:
                    self._delete(found, deadline)
        self._lease = None

    def stop_renewing(self) -> None:
        self._ending.set()
        if self._renewer:
            self._renewer.join()
        self._guarded.before_write = None

    def _delete(self, lease: Object, deadline: Deadline) -> None:
        version = lease["metadata"]["resourceVersion"]
        self._cluster.delete(LEASES, self.namespace, self._name, deadline, uid=uid_of(lease), version=version)

    def _hold(self) -> None:
        self._guarded.before_write = self._fence
        if self._renewer is None:
            self._renewer = threading.Thread(target=self._keep_renewing, name="lock", daemon=True)
            self._renewer.start()

    def _fence(self, deadline: Deadline) -> None:
        """Hold a write back until the lock is surely ours. After an outage, that takes a renewal first."""
        with self._state:
            while not self.lost and time.monotonic() > self._safe_until:
                if deadline.expired:
                    raise Unavailable(f"the lock {self.namespace}/{self._name} could not be renewed in time")
                self._state.wait(min(deadline.remaining, 0.5))
        if self.lost:
            raise self.lost

    def _keep_renewing(self) -> None:
        pause = RENEW_SECONDS
        while not self._ending.wait(pause) and not self.lost:
            try:
                self._renew(Deadline(0))
                pause = RENEW_SECONDS
            except ClusterError:
                pause = 0.5

    def _renew(self, deadline: Deadline) -> None:
        try:
            self._write(self._lease, deadline, self._renewals)
        except (Conflict, NotFound):
            found = self._renewals.read(deadline)
            if holder_of(found) == self.holder:  # the answer to our last renewal was lost
                self._write(found, deadline, self._renewals)
                return
            with self._state:
                self.lost = self._loss(found)
                self._state.notify_all()
            self._stop.set()

    def _write(self, found: Object | None, deadline: Deadline, client: Lease | None = None) -> None:
        sent = time.monotonic()
        notes = {**(annotations_of(found) if found else {}), _PAUSED: self._pause}
        notes = {name: text for name, text in notes.items() if text}
        lease = (client or self._client).claim(
            found, LEASE_SECONDS, self._cluster.transport.server_time(), deadline, notes
        )
        with self._state:
            self._lease = lease
            self._safe_until = sent + LEASE_SECONDS - _MARGIN
            self._state.notify_all()

    def _wait_for(self, lease: Object, patience: Deadline, progress: Progress) -> None:
        """Returns once this holder has let go, or its lease has run out."""
        holder = holder_of(lease)
        held = f"platform {self._platform} is locked by {holder} since {str(dig(lease, 'spec', 'acquireTime'))[:19]}Z"
        progress(f"{held}; waiting up to {format_duration(patience.remaining)}")
        changed = threading.Event()
        cache = self._client.watch(lambda old, new: changed.set())
        try:
            current: Object | None = lease
            while current and holder_of(current) == holder and (left := self._left(current)) > 0:
                if patience.expired:
                    raise SlipwayError(
                        f"{held} (Lease {self.namespace}/{self._name}). If that run is dead, its lock expires "
                        f"in {format_duration(left)}. To wait longer, raise `install_lock_timeout`, "
                        "`rollback_lock_timeout` or `teardown_lock_timeout`. Deleting the Lease frees it, "
                        "and stops that run if it is alive"
                    )
                changed.wait(min(left, patience.remaining))
                changed.clear()
                current = cache.get(self.namespace, self._name) if cache.synced else current
        finally:
            cache.stop()

    def _left(self, lease: Object) -> float:
        return seconds_left(lease, self._cluster.transport.server_time())

    def _brief(self) -> Deadline:
        return Deadline(60, self._stop)

    def _loss(self, found: Object | None) -> LockLost:
        taker = f"{holder_of(found)} has it now" if holder_of(found) else "its Lease was deleted"
        return LockLost(f"this run lost the lock of platform {self._platform} and stopped writing: {taker}")
