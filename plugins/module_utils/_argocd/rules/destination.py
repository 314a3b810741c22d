# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether an Application deploys to the cluster that it lives on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from urllib.parse import urlsplit

from ..._readiness.status import Object, dig
from .agent import IN_CLUSTER, is_relayed


class Place(Enum):
    HERE = "here"
    ELSEWHERE = "elsewhere"
    #: It goes by a name that we may not look up, or an agent reads the address, so it may be either.
    UNKNOWN = "unknown"


def cluster_name(app: Object) -> str:
    """The destination's name, if it goes by one."""
    return "" if dig(app, "spec", "destination", "server") else str(dig(app, "spec", "destination", "name") or "")


def place_of(app: Object, servers: Mapping[str, Sequence[str]] | None, own_server: str = "") -> Place:
    """`servers` is what the cluster Secrets say for each name, or None if they cannot be read.

    `own_server` is the address by which we reach this cluster.
    """
    name, here = cluster_name(app), Place.UNKNOWN if is_relayed(app) else Place.HERE
    found = (servers or {}).get(name) if name else [str(dig(app, "spec", "destination", "server") or "")]
    if found:
        return here if any(_is_local(server, own_server) for server in found) else Place.ELSEWHERE
    if name == IN_CLUSTER:
        return here
    return Place.UNKNOWN if servers is None else Place.ELSEWHERE


def built_in_place(app: Object) -> Place:
    """The place if there were no cluster Secrets."""
    return place_of(app, {})


def _is_local(server: str, own_server: str) -> bool:
    try:
        address = _address(server)
        is_service = address[0] == "kubernetes.default" or f"{address[0]}.".startswith("kubernetes.default.svc.")
        return is_service or (bool(own_server) and address == _address(own_server))
    except ValueError:
        return False


def _address(url: str) -> tuple[str, int, str]:
    parts = urlsplit(url.strip())
    return parts.hostname or "", parts.port or 443, parts.path.rstrip("/")
