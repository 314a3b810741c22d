# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the objects that an object owns."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

from .._client.deadline import Deadline
from .._client.discovery import Resource
from .._client.errors import Forbidden, NotServed
from .._client.objects import Object, key_of, uid_of
from .._client.reader import ClusterReader, Listing, Selection
from .._readiness.status import mappings

_FRESH_SECONDS = 1.0


class OwnedKind(NamedTuple):
    resource: Resource
    #: Cuts an object down to what is read of it, which must include its owner references.
    slim: Callable[[Object], Object]


class _Read(NamedTuple):
    at: float
    listing: Listing


class OwnedObjects:
    """The owners in a namespace share one list request, unless its answer is older than the owner."""

    def __init__(self, cluster: ClusterReader) -> None:
        self._cluster = cluster
        self._reads: dict[tuple[OwnedKind, str], _Read] = {}

    def of(self, owner: Object, kind: OwnedKind, deadline: Deadline) -> list[Object] | None:
        """The objects of this kind that `owner` owns, or None if the account may not list them."""
        namespace, version = key_of(owner).namespace, int(owner["metadata"].get("resourceVersion") or 0)
        read = self._reads.get((kind, namespace))
        if not read or read.at + _FRESH_SECONDS < time.monotonic() or int(read.listing.version) < version:
            try:
                listing = self._cluster.list(kind.resource, Selection(namespace), deadline, transform=kind.slim)
            except (Forbidden, NotServed):
                return None
            read = self._reads[kind, namespace] = _Read(time.monotonic(), listing)
        return [obj for obj in read.listing.objects if uid_of(owner) in _owner_uids(obj)]


def _owner_uids(obj: Object) -> list[str]:
    return [str(reference.get("uid")) for reference in mappings(obj, "metadata", "ownerReferences")]
