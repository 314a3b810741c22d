# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether data is left which a platform's passwords may open, and which objects own data."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from ...._client.errors import Forbidden, Unavailable
from ...._client.objects import Key, Object, dig, is_terminating, key_of, owner_references_of
from ...._client.reader import Selection
from ...._waiting.kinds import resource_or_none
from ...model.kinds import SNAPSHOT, namespace_key
from ...run import Run
from ...store.format import Record
from ...store.generated import kept_objects
from .dependents import live_owner
from .search import CLAIMS, VOLUMES

_SNAPSHOTS = (f"{SNAPSHOT[0]}/v1", SNAPSHOT[1])


def data_left(run: Run, record: Record, going: Collection[Key]) -> str:
    """Names one object that may hold data which a generated value opens. Empty if there is none.

    The objects in `going` count as deleted.
    """
    if deployers := record.generated.get("deployers"):
        return f"{deployers[0]} may have left data. If it has not, delete this Secret"

    def holders() -> Iterator[Key]:
        yield from (entry.key for entry in record.listed())
        for api_version, kind, namespace, name in kept_objects(record):
            resource = resource_or_none(run.cluster, api_version, kind, run.brief())
            if live := resource and run.cluster.get(resource, namespace, name, run.brief(), metadata_only=True):
                yield key_of(live)
        yield from map(key_of, _storage_in(run, record.generated.get("namespaces", [])))

    return _first(key for key in holders() if key not in going and namespace_key(key.namespace) not in going)


def data_in(run: Run, namespace: str, counts: Callable[[Object], bool]) -> str:
    """Names one claim, snapshot or retained volume of this namespace that `counts`, or is empty."""
    # A tenant may not list volumes. If that counted as possible data, a tenant could never remove such a Secret.
    stored = _storage_in(run, [namespace], may_lack_volumes=True)
    return _first(key_of(obj) for obj in stored if not is_terminating(obj) and counts(obj))


def owners_of_claims(run: Run, namespace: str) -> set[str]:
    """The UIDs of the objects whose deletion would take a claim along, as far as this account can see them."""
    owners: set[str] = set()
    owned: list[Object] = []
    with suppress(Forbidden):
        owned += run.cluster.list(CLAIMS, Selection(namespace, metadata_only=True), run.brief()).objects
    while owned:
        obj = owned.pop()
        for reference in (it for it in owner_references_of(obj) if it["uid"] not in owners):
            owners.add(reference["uid"])
            with suppress(Forbidden, Unavailable):
                owned += filter(None, [live_owner(run.cluster, obj, reference, run.brief())])
    return owners


def _first(holders: Iterator[Key]) -> str:
    try:
        return next((f"{key} is left" for key in holders), "")
    except (Forbidden, Unavailable) as error:
        return f"data may be left, which could not be ruled out: {error}"


def _storage_in(run: Run, namespaces: Collection[str], may_lack_volumes: bool = False) -> Iterator[Object]:
    cluster = run.cluster
    for resource in filter(None, (CLAIMS, resource_or_none(cluster, *_SNAPSHOTS, run.brief()))):
        for namespace in namespaces:
            yield from cluster.list(resource, Selection(namespace, metadata_only=True), run.brief()).objects
    try:
        volumes = cluster.list(VOLUMES, Selection(), run.brief()).objects
    except Forbidden:
        if not may_lack_volumes:
            raise
        return
    for volume in volumes:
        is_retained = dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Retain"
        if is_retained and dig(volume, "spec", "claimRef", "namespace") in namespaces:
            yield volume
