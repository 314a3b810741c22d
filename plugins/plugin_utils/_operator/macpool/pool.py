# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Hands out addresses. Whoever creates an address's claim has it, and the caches only help to find a free one."""

from __future__ import annotations

import contextlib
import random
import threading
from collections.abc import Sequence

from ....module_utils._client.cache import WatchCache
from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import LEASES
from ....module_utils._client.errors import ClusterError, Conflict, NotFound
from ....module_utils._client.objects import Object, uid_of
from ....module_utils._errors import SlipwayError
from ..admission.review import Denied
from .addresses import describe_range, format_address
from .claims import Holder, claim_for, claim_name, find_live, holder_of
from .holders import Holders

# The code that a full quota gives too. Clients would take 409 or 500 as an invitation to try again at once.
_REFUSED = 403


class Pool:
    """Safe to share between threads. `claims` is a cache of the claims in `namespace`."""

    def __init__(
        self, cluster: Cluster, addresses: range, namespace: str, claims: WatchCache, holders: Holders
    ) -> None:
        self._cluster = cluster
        self._addresses = addresses
        self._namespace = namespace
        self._claims = claims
        self._holders = holders
        self._lock = threading.Lock()
        self._scatter()

    def grant(
        self, claimant: Holder, requested: Sequence[int], count: int, deadline: Deadline, *, dry_run: bool
    ) -> list[int]:
        """Claim the `requested` addresses and `count` more, which are returned: all of that, or nothing."""
        made: list[Object] = []
        granted: list[int] = []
        tried = set(requested)
        try:
            for address in requested:
                made += self._take(address, claimant, deadline, dry_run)
            while len(granted) < count:
                _check_time(deadline)
                address = self._next_free(tried)
                tried.add(address)
                try:
                    if not dry_run:
                        made.append(self._write(address, claimant, None, deadline))
                except Conflict:
                    self._scatter()
                else:
                    granted.append(address)
        except SlipwayError:
            self._undo(made, deadline)
            raise
        return granted

    def _scatter(self) -> None:
        """Replicas that walked the range side by side would race for every address."""
        self._cursor = random.randrange(len(self._addresses))

    def _next_free(self, tried: set[int]) -> int:
        """The cursor moves on and wraps round, so that a freed address rests while neighbours forget it."""
        with self._lock:
            start, size = self._cursor, len(self._addresses)
            for position in range(start, start + size):
                address = self._addresses[position % size]
                if not (
                    address in tried
                    or address in self._holders
                    or self._claims.get(self._namespace, claim_name(address))
                ):
                    self._cursor = (position + 1) % size
                    return address
        raise Denied(f"no MAC address is free: the range is full ({describe_range(self._addresses)})", _REFUSED)

    def _take(self, address: int, claimant: Holder, deadline: Deadline, dry_run: bool) -> list[Object]:
        """Returns the claim if it is a new one."""
        for other in self._holders.of(address):
            self._yield_to(other, address, claimant, deadline)
        while True:
            _check_time(deadline)
            claim = self._cluster.get(LEASES, self._namespace, claim_name(address), deadline)
            if claim and holder_of(claim).token != claimant.token:
                self._yield_to(holder_of(claim), address, claimant, deadline)
            if dry_run:
                return []
            with contextlib.suppress(Conflict, NotFound):
                written = self._write(address, claimant, claim, deadline)
                return [] if claim else [written]

    def _yield_to(self, other: Holder, address: int, claimant: Holder, deadline: Deadline) -> None:
        """Refuse, unless `other` is the claimant's namesake, or was stored and has since let go."""
        if claimant.is_namesake(other) or (other.uid and not find_live(self._cluster, other, address, deadline)):
            return
        who = str(other) if other.namespace == claimant.namespace else "an object in another namespace"
        state = "in use by" if other.uid else "reserved for"
        raise Denied(f"the MAC address {format_address(address)} is already {state} {who}", _REFUSED)

    def _write(self, address: int, claimant: Holder, replacing: Object | None, deadline: Deadline) -> Object:
        claim = claim_for(address, claimant, self._namespace, self._cluster.transport.server_time(), replacing)
        if replacing:
            return self._cluster.update(LEASES, claim, deadline)
        return self._cluster.create(LEASES, claim, deadline)

    def _undo(self, claims: list[Object], deadline: Deadline) -> None:
        for claim in claims:
            name, version = claim["metadata"]["name"], claim["metadata"]["resourceVersion"]
            with contextlib.suppress(ClusterError):  # a claim that stays runs out by itself
                self._cluster.delete(LEASES, self._namespace, name, deadline, uid=uid_of(claim), version=version)


def _check_time(deadline: Deadline) -> None:
    if deadline.expired:
        raise Denied("no MAC address could be claimed in time; try again", 429)
