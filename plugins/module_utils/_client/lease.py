# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A Lease, as the platform's lock and the operator's election both use it. Each decides for itself when one expires."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone

from .cache import WatchCache
from .cluster import Cluster
from .deadline import Deadline
from .discovery import LEASES
from .objects import Object, dig
from .reader import Selection

_MICRO_TIME = "%Y-%m-%dT%H:%M:%S.%fZ"


def parse_time(text: str | None) -> float:
    """A time in a Lease, in seconds since 1970. A time that is not set is long ago."""
    return datetime.strptime(text, _MICRO_TIME).replace(tzinfo=timezone.utc).timestamp() if text else 0.0


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime(_MICRO_TIME)


def holder_of(lease: Object | None) -> str:
    return str(dig(lease, "spec", "holderIdentity") or "")


@dataclass(frozen=True)
class Lease:
    """One Lease, and the name under which this process holds it."""

    cluster: Cluster
    namespace: str
    name: str
    holder: str
    labels: dict[str, str] = field(default_factory=dict)

    def read(self, deadline: Deadline) -> Object | None:
        return self.cluster.get(LEASES, self.namespace, self.name, deadline)

    def claim(
        self, found: Object | None, seconds: int, now: float, deadline: Deadline, notes: dict[str, str] | None = None
    ) -> Object:
        """Take or renew it, with `notes` as its annotations. Raises Conflict if it is no longer as it was `found`."""
        stamp = format_time(now)
        spec = {**(dig(found, "spec") or {}), "renewTime": stamp, "leaseDurationSeconds": seconds}
        if holder_of(found) != self.holder:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec.update(holderIdentity=self.holder, acquireTime=stamp, leaseTransitions=transitions)
        metadata = dig(found, "metadata") or {"name": self.name, "namespace": self.namespace, "labels": self.labels}
        if notes is not None:
            metadata = {**metadata, "annotations": notes}
        lease = {"apiVersion": LEASES.api_version, "kind": LEASES.kind, "metadata": metadata, "spec": spec}
        if found:
            return self.cluster.update(LEASES, lease, deadline)
        return self.cluster.create(LEASES, lease, deadline)

    def watch(self, listener: Callable[[Object | None, Object | None], None], persistent: bool = False) -> WatchCache:
        selection = Selection(self.namespace, self.name)
        return WatchCache(self.cluster, LEASES, selection, listener=listener, persistent=persistent).start()
