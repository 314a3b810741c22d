# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a platform that is torn down leaves data which its generated values may open."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...._client.cluster import Selection
from ...._client.discovery import Resource
from ...._client.errors import Forbidden, Unavailable
from ...._client.objects import Key, dig, key_of
from ...._waiting.kinds import resource_or_none
from ...model.kinds import namespace_key
from ...record.format import Record
from ...record.generated import kept_objects
from ...run import Run

_CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
_VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", False)
_SNAPSHOTS = ("snapshot.storage.k8s.io/v1", "VolumeSnapshot")


def data_left(run: Run, record: Record, going: Collection[Key]) -> str:
    """Names one thing that may hold data, or is empty. The objects in `going` are as good as deleted."""
    for deployer in record.generated.get("deployers", []):
        return f"{deployer} may have left data. If it has not, delete this Secret"
    try:
        left = (it for it in _holders(run, record) if it not in going and namespace_key(it.namespace) not in going)
        return next((f"{it} is left" for it in left), "")
    except (Forbidden, Unavailable) as error:
        return f"data may be left, which could not be ruled out: {error}"


def _holders(run: Run, record: Record) -> Iterator[Key]:
    cluster, namespaces = run.cluster, record.generated.get("namespaces", [])
    yield from (entry.key for entry in record.listed())
    for api_version, kind, namespace, name in kept_objects(record):
        resource = resource_or_none(cluster, api_version, kind, run.brief())
        if live := resource and cluster.get(resource, namespace, name, run.brief(), metadata_only=True):
            yield key_of(live)
    for resource in filter(None, (_CLAIMS, resource_or_none(cluster, *_SNAPSHOTS, run.brief()))):
        for namespace in namespaces:
            yield from map(
                key_of, cluster.list(resource, Selection(namespace, metadata_only=True), run.brief()).objects
            )
    for volume in cluster.list(_VOLUMES, Selection(), run.brief()).objects:
        is_retained = dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Retain"
        if is_retained and dig(volume, "spec", "claimRef", "namespace") in namespaces:
            yield key_of(volume)
