# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Leader election on a Lease.

No two clocks are compared: a candidate waits until the Lease has stood unchanged for its duration, and the leader
stops writing after two thirds of that without a renewal.
"""

from __future__ import annotations

import logging
import math
import socket
import threading
import time
import uuid

from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import LEASES
from ....module_utils._client.errors import ClusterError, Conflict, Stopped
from ....module_utils._client.lease import Lease, holder_of
from ....module_utils._client.objects import Object, dig

LEASE_NAME = "slipway-operator"
_LOG = logging.getLogger("election")


class Election:
    def __init__(self, cluster: Cluster, namespace: str, duration: float) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        #: Why this replica could not take part when it last tried; empty if it could.
        self.fault = "the Lease has not been read yet"
        self.has_worked = False
        self._cluster = cluster
        self._client = Lease(cluster, namespace, LEASE_NAME, self.identity)
        self._duration = duration
        self._interval = duration * 2 / 15
        self._lease: Object | None = None
        self._ours_until = 0.0
        self._theirs_until = 0.0
        self._seen_version = ""
        self._seeing = threading.Lock()
        self._changed = threading.Event()

    def check_leading(self, deadline: Deadline) -> None:
        """For `Cluster.before_write`. It goes by the clock, so it also holds in a process that was frozen."""
        if time.monotonic() >= self._ours_until:
            raise Stopped("this replica does not hold the Lease")

    def wake(self) -> None:
        self._changed.set()

    def win(self, life: Deadline) -> None:
        """Return as the leader. Raises Stopped when `life` ends and `wake` is called."""
        cache = self._client.watch(self._hear, persistent=True)
        try:
            while True:
                self._changed.clear()
                life.check_stopped()
                if (self.fault or time.monotonic() >= self._theirs_until) and self._try(life):
                    return
                left = self._theirs_until - time.monotonic()
                self._changed.wait(left if left > 0 and not self.fault else self._interval)
        finally:
            cache.stop()

    def hold(self, life: Deadline) -> None:
        """Renew until the Lease is lost, then return. Raises Stopped when `life` ends."""
        while time.monotonic() < self._ours_until:
            life.pause(self._interval)
            if not self._try(life) and self._ours_until and not self.fault:
                self._try(life)  # the first try only learned that our copy was old

    def release(self) -> None:
        """Let the next leader start at once. Call it only when all work has stopped."""
        self._ours_until = 0.0
        deadline = Deadline(2)
        try:
            lease = self._client.read(deadline)
            if lease and holder_of(lease) == self.identity:
                self._cluster.update(LEASES, {**lease, "spec": {**lease["spec"], "holderIdentity": ""}}, deadline)
                _LOG.info("released the Lease")
        except ClusterError as error:
            _LOG.warning("could not release the Lease; it will run out", extra={"error": error})

    def _hear(self, old: Object | None, new: Object | None) -> None:
        # A Lease that was deleted still has a leader, who will make it again: the time that it had left stands.
        if new:
            self._observe(new)
            self.wake()

    def _observe(self, lease: Object) -> None:
        with self._seeing:
            if lease["metadata"]["resourceVersion"] != self._seen_version:
                self._seen_version = lease["metadata"]["resourceVersion"]
                free = holder_of(lease) in ("", self.identity)
                duration = dig(lease, "spec", "leaseDurationSeconds") or self._duration
                self._theirs_until = 0.0 if free else time.monotonic() + duration

    def _try(self, life: Deadline) -> bool:
        """Take or renew the Lease, if it may be had."""
        started, deadline = time.monotonic(), life.within(self._interval)
        lease, self._lease = self._lease, None
        try:
            lease = lease or self._client.read(deadline)
            if lease:
                self._observe(lease)
            if holder_of(lease) != self.identity and time.monotonic() < self._theirs_until:
                self._ours_until = 0.0
            else:
                self._lease = self._client.claim(lease, math.ceil(self._duration), time.time(), deadline)
                self._ours_until = started + self._duration * 2 / 3
        except Stopped:
            raise
        except Conflict:
            pass
        except ClusterError as error:
            if self.fault != str(error):
                _LOG.warning("cannot take part in the election", extra={"error": error})
            self.fault = str(error)
            return False
        self.fault, self.has_worked = "", True
        return self._lease is not None
