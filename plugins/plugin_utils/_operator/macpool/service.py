# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The MAC pool as a part of the operator: every replica grants addresses, and the leader takes them back."""

from __future__ import annotations

from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import LEASES
from ....module_utils._client.errors import NotServed
from ....module_utils._client.lease import parse_time
from ....module_utils._client.objects import Object, uid_of
from ....module_utils._client.reader import Selection
from ..admission.review import Admitted, Denied, Review
from ..manager.controller import Controller, Name, Reconcile
from ..manager.scope import Scope
from .claims import FORMAT, MARK, Holder, claim_for, claim_name, claimed_address, find_live, holder_of
from .handlers import mutate_machine, mutate_pod
from .holders import Holders, summarize
from .interfaces import HOLDER_KINDS, possible_holders
from .pool import Pool

#: The API server gives a request 60 s, so an object that is not stored by then never will be.
PENDING_SECONDS = 90.0
_RECHECK_SECONDS = 60.0


class MacPool:
    def __init__(self, addresses: range, namespace: str) -> None:
        self._addresses = addresses
        self._namespace = namespace
        self._claims = Selection(namespace, labels=f"{MARK}={FORMAT}")
        self._holders = Holders()
        self._leader: Controller | None = None
        #: By address, the token of an object that was stored but went before its claim could be bound.
        self._departed: dict[int, str] = {}
        self._has_synced = False

    def start(self, scope: Scope) -> None:
        claims = scope.watch(LEASES, self._claims, transform=_name_only)
        self._pool = Pool(scope.cluster, self._addresses, self._namespace, claims, self._holders)
        self._caches = [claims] + [
            scope.watch(resource, possible_holders(resource), listener=self._on_holder, transform=summarize)
            for resource in HOLDER_KINDS.values()
        ]

    def problem(self) -> str:
        """Only until the first sync. From then on the claims keep grants apart, however old the caches are."""
        waiting = [cache for cache in self._caches if not (cache.synced or isinstance(cache.fault, NotServed))]
        self._has_synced = self._has_synced or not waiting
        return "" if self._has_synced else f"still listing {', '.join(cache.resource.describe() for cache in waiting)}"

    def stop(self) -> None:
        """Its watches end with the scope."""

    def admit_pod(self, review: Review, deadline: Deadline) -> Admitted:
        return mutate_pod(self._synced_pool(), review, deadline)

    def admit_machine(self, review: Review, deadline: Deadline) -> Admitted:
        return mutate_machine(self._synced_pool(), review, deadline)

    def lead(self, controller: Controller) -> Reconcile:
        self._leader = controller
        controller.on_close(self._step_down)
        claims = controller.watch(LEASES, self._claims, listener=controller.enqueuer())

        def reconcile(name: Name, deadline: Deadline) -> float | None:
            claim, address = claims.get(*name), claimed_address(name[1])
            if address is None:
                return None
            departed = self._departed.pop(address, None)
            if departed and not claim:  # the cache of claims may be behind that of their holders
                claim = controller.cluster.get(LEASES, *name, deadline)
            return self._settle(controller, claim, address, departed, deadline) if claim else None

        return reconcile

    def _step_down(self) -> None:
        self._leader = None
        self._departed.clear()

    def _synced_pool(self) -> Pool:
        if problem := self.problem():
            raise Denied(f"the MAC pool is starting: {problem}", 503)
        return self._pool

    def _on_holder(self, old: Object | None, new: Object | None) -> None:
        for address in self._holders.update(old, new):
            if leader := self._leader:
                if old and address in old.get("addresses", ()):
                    self._departed[address] = old["holder"].token
                leader.enqueue((self._namespace, claim_name(address)))

    def _settle(
        self, controller: Controller, claim: Object, address: int, departed: str | None, deadline: Deadline
    ) -> float | None:
        """Bind the claim to the object that was stored with it, or free it once a live read finds none."""
        cluster, holder, cached = controller.cluster, holder_of(claim), self._holders.of(address)
        now = cluster.transport.server_time()
        if holder.uid and any(other.uid == holder.uid for other in cached):
            return None
        stored: Holder | None = None
        if not holder.uid:
            stored = next((other for other in cached if other.token == holder.token), None)
            left = parse_time(claim["spec"].get("renewTime")) + PENDING_SECONDS - now
            if stored is None and left > 0 and holder.token != departed:
                return left
        stored = stored or find_live(cluster, holder, address, deadline)
        if stored is None:
            name, version = claim["metadata"]["name"], claim["metadata"]["resourceVersion"]
            cluster.delete(LEASES, self._namespace, name, deadline, uid=uid_of(claim), version=version)
        elif stored.uid != holder.uid:
            cluster.update(LEASES, claim_for(address, stored, self._namespace, now, claim), deadline)
        else:
            return _RECHECK_SECONDS  # it is there, but the cache does not show it, so no event may come when it goes
        return None


def _name_only(claim: Object) -> Object:
    return {"metadata": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}}
