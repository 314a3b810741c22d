# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a platform that is torn down leaves data which its generated values may open."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...._client.cluster import Selection
from ...._client.discovery import Resource
from ...._client.errors import Forbidden, Unavailable
from ...._client.objects import dig, key_of
from ...._waiting.kinds import resource_or_none
from ...model.kinds import NAMESPACE
from ...record.format import Record
from ...record.generated import kept_objects
from ...run import Run

_CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
_VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", False)


def data_left(run: Run, record: Record, going: Collection[str] = ()) -> str:
    """Names one thing that may hold data, or is empty. The namespaces in `going` are about to be deleted."""
    try:
        return next(_holders(run, record, set(going)), "")
    except (Forbidden, Unavailable) as error:
        return f"data may be left, which could not be ruled out: {error}"


def _holders(run: Run, record: Record, going: set[str]) -> Iterator[str]:
    cluster, namespaces = run.cluster, set(record.generated.get("namespaces", []))
    for entry in (it for it in record.listed() if not (it.key.group_kind == NAMESPACE and it.key.name in going)):
        yield f"{entry.key} is left"
    for api_version, kind, namespace, name in kept_objects(record):
        resource = resource_or_none(cluster, api_version, kind, run.brief())
        if live := resource and cluster.get(resource, namespace, name, run.brief(), metadata_only=True):
            yield f"{key_of(live)} is left"
    for namespace in sorted(namespaces - going):
        for claim in cluster.list(_CLAIMS, Selection(namespace, metadata_only=True), run.brief()).objects:
            yield f"{key_of(claim)} is left"
    for volume in cluster.list(_VOLUMES, Selection(), run.brief()).objects:
        is_retained = dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Retain"
        if is_retained and dig(volume, "spec", "claimRef", "namespace") in namespaces:
            yield f"{key_of(volume)} is left"
