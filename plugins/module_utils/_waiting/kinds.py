# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Kinds that come and go: waiting for one to be served, and proving that one no longer exists."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial

from .._client.cache import POLL_SECONDS, WatchCache
from .._client.deadline import Backoff, Deadline
from .._client.discovery import API_SERVICES, CRDS, Resource
from .._client.errors import ClusterError, Forbidden, KindMissing, Stopped, Unavailable
from .._client.objects import Object, dig, group_of, is_terminating
from .._client.reader import ClusterReader, Selection
from .._invocation import Progress
from .._readiness.rules import is_built_in

_DISCOVERY_LAG_SECONDS = 10.0

#: Raises KindMissing or Unavailable for "not yet". None means that the kind is proven not to exist.
Lookup = Callable[[Deadline], "Resource | None"]


def resource_or_none(cluster: ClusterReader, api_version: str, kind: str, deadline: Deadline) -> Resource | None:
    """The kind in whichever version serves it. None only when no object of it can exist."""
    try:
        return cluster.discovery.in_any_version(api_version, kind, deadline)
    except KindMissing:
        group = group_of(api_version)
        if not is_built_in(group) and (crd := _definition_of(cluster, group, kind, deadline)):
            raise Unavailable(f"the CRD {crd['metadata']['name']} exists but serves no version") from None
        return None


def _definition_of(cluster: ClusterReader, group: str, kind: str, deadline: Deadline) -> Object | None:
    try:
        names = [crd["metadata"]["name"] for crd in cluster.list(CRDS, Selection(metadata_only=True), deadline).objects]
        for name in (name for name in names if name.partition(".")[2] == group):
            crd = cluster.get(CRDS, None, name, deadline)
            if crd and dig(crd, "spec", "names", "kind") == kind and _can_hold_objects(crd):
                return crd
    except Forbidden:
        cluster.transport.on_warning(
            f"the cluster does not serve {kind}.{group}, so its objects count as gone. This account may not list CRDs, "
            "and so cannot rule out one that exists but serves no version"
        )
    return None


def _can_hold_objects(crd: Object) -> bool:
    """One whose names were never accepted has stored nothing, and one that is being deleted is emptied first."""
    states = {condition["type"]: condition["status"] for condition in dig(crd, "status", "conditions") or []}
    emptied = is_terminating(crd) and not crd["metadata"].get("finalizers")
    return states.get("Established") == "True" and not emptied


def served_kinds(crd: Object) -> list[tuple[str, str]]:
    spec = crd["spec"]
    versions = [version["name"] for version in spec.get("versions") or [] if version.get("served")]
    return [(f"{spec['group']}/{version}", spec["names"]["kind"]) for version in versions]


class KindSearch:
    """Looks a kind up again whenever a CRD or an APIService of its group changes."""

    def __init__(self, cluster: ClusterReader, api_version: str, lookup: Lookup, on_change: Callable[[], None]) -> None:
        self.done = False
        self.resource: Resource | None = None
        self.fault: ClusterError | None = None
        self.final = False
        self._cluster, self._group, self._lookup, self._on_change = cluster, group_of(api_version), lookup, on_change
        self._life = Deadline()
        self._stirred = threading.Event()

    def start(self) -> KindSearch:
        """The first try is made at once, and it is nearly always the last."""
        self._try()
        if not (self.done or self.final):
            threading.Thread(target=self._run, name="kind search", daemon=True).start()
        return self

    def stop(self) -> None:
        self._life.stop.set()
        self._stirred.set()

    def _try(self) -> None:
        try:
            self.resource = self._lookup(self._life.within(0))
            self.done = True
        except ClusterError as error:
            self.fault, self.final = error, not isinstance(error, (KindMissing, Unavailable))

    def _run(self) -> None:
        registries = [
            WatchCache(self._cluster, resource, Selection(metadata_only=True), listener=self._hear).start()
            for resource in (CRDS, API_SERVICES)
        ]
        backoff, stirred_at = Backoff(0.02, POLL_SECONDS), time.monotonic()
        while not (self.done or self.final):
            watching = isinstance(self.fault, KindMissing) and all(cache.synced for cache in registries)
            settled = watching and time.monotonic() - stirred_at > _DISCOVERY_LAG_SECONDS
            if self._stirred.wait(None if settled else backoff.next()):
                self._stirred.clear()
                backoff.reset()
                stirred_at = time.monotonic()
            if self._life.stop.is_set():
                break
            self._try()
            if not isinstance(self.fault, Stopped):
                self._on_change()
        for cache in registries:
            cache.stop()

    def _hear(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        if obj is None or obj["metadata"]["name"].partition(".")[2] == self._group:
            self._stirred.set()


def await_kind(cluster: ClusterReader, api_version: str, kind: str, deadline: Deadline, progress: Progress) -> Resource:
    changed = threading.Event()
    search = KindSearch(cluster, api_version, partial(cluster.resource, api_version, kind), changed.set).start()
    try:
        if search.resource is None and not search.final:
            progress(f"waiting: {search.fault}")
        while search.resource is None:
            deadline.check_stopped()
            if search.fault and (search.final or deadline.expired):
                raise search.fault
            changed.wait(0.25)
            changed.clear()
        return search.resource
    finally:
        search.stop()
