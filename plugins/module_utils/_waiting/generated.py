# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the Applications that ApplicationSets have generated."""

from __future__ import annotations

import time
from typing import NamedTuple

from .._client.deadline import Deadline
from .._client.discovery import Resource
from .._client.errors import Forbidden, NotServed
from .._client.objects import Object, key_of, uid_of
from .._client.reader import ClusterReader, Listing, Selection
from .._readiness.application import GROUP
from .._readiness.application_set import slim_application
from .._readiness.status import mappings

_APPLICATIONS = Resource(f"{GROUP}/v1alpha1", "Application", "applications", True)
_FRESH_SECONDS = 1.0


class _Read(NamedTuple):
    at: float
    listing: Listing


class Generated:
    """The sets of a namespace share one list, unless it is older than the set."""

    def __init__(self, cluster: ClusterReader) -> None:
        self._cluster = cluster
        self._read: dict[str, _Read] = {}

    def by(self, owner: Object, deadline: Deadline) -> list[Object] | None:
        """None if the account may not list them."""
        namespace, version = key_of(owner).namespace, int(owner["metadata"].get("resourceVersion") or 0)
        read = self._read.get(namespace)
        if not read or read.at + _FRESH_SECONDS < time.monotonic() or int(read.listing.version) < version:
            try:
                listing = self._cluster.list(_APPLICATIONS, Selection(namespace), deadline, transform=slim_application)
            except (Forbidden, NotServed):
                return None
            read = self._read[namespace] = _Read(time.monotonic(), listing)
        return [app for app in read.listing.objects if uid_of(owner) in _owners(app)]


def _owners(app: Object) -> list[str]:
    return [str(it.get("uid")) for it in mappings(app, "metadata", "ownerReferences")]
