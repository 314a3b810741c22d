# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What stands behind the Service that a webhook calls, and whether it can answer."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from .._client.deadline import Deadline
from .._client.discovery import NAMESPACES
from .._client.errors import Forbidden
from .._client.objects import Object, dig, labels_of
from .._client.reader import ClusterReader, Selection
from .kinds import CONFIGURATIONS, ENDPOINT_SLICES, SERVICES
from .references import is_owned_by


class Problem(NamedTuple):
    reason: str
    message: str


@dataclass(frozen=True)
class Backend:
    """What stands behind a Service's name. `unreadable` is why we could not tell."""

    service: Object | None = None
    slices: list[Object] = field(default_factory=list)
    namespace_labels: dict[str, str] = field(default_factory=dict)
    unreadable: str = ""


def outage_of(client: Object, backend: Backend) -> Problem | None:
    wanted = client["service"]
    name, number = f"Service {wanted['namespace']}/{wanted['name']}", wanted.get("port", 443)
    if backend.service is None:
        return Problem("ServiceMissing", f"its {name} does not exist")
    spec = backend.service["spec"]
    if spec.get("type") == "ExternalName":
        return None
    port = next((port for port in spec.get("ports") or [] if port["port"] == number), None)
    if port is None:
        return Problem("PortMissing", f"its {name} has no port {number}")
    if not any(_serves(endpoints, port.get("name", "")) for endpoints in backend.slices):
        return Problem("NoEndpoints", f"its {name} has no ready endpoints")
    return None


def _serves(endpoints: Object, port_name: str) -> bool:
    has_port = any((port.get("name") or "") == port_name for port in endpoints.get("ports") or [])
    # An endpoint that does not say whether it is ready counts as ready.
    return has_port and any(
        dig(endpoint, "conditions", "ready") is not False for endpoint in endpoints.get("endpoints") or []
    )


def read_backend(cluster: ClusterReader, namespace: str, name: str, deadline: Deadline) -> Backend:
    try:
        service = cluster.get(SERVICES, namespace, name, deadline)
        selection = Selection(namespace, labels=f"kubernetes.io/service-name={name}")
        slices = cluster.list(ENDPOINT_SLICES, selection, deadline).objects if service else []
    except Forbidden as error:
        return Backend(unreadable=str(error))
    try:
        home = cluster.get(NAMESPACES, None, namespace, deadline, metadata_only=True)
    except Forbidden:
        home = None
    return Backend(service, slices, labels_of(home) if home else {})


def still_serves(cluster: ClusterReader, anchor: Object, deadline: Deadline) -> bool:
    """Whether the anchor's webhooks call Services, and each of those has ready endpoints. By live reads."""
    listed = (obj for resource in CONFIGURATIONS for obj in cluster.list(resource, Selection(), deadline).objects)
    webhooks = (webhook for obj in listed if is_owned_by(obj, anchor) for webhook in obj.get("webhooks") or [])
    clients = [webhook["clientConfig"] for webhook in webhooks if dig(webhook, "clientConfig", "service")]
    backend_of = cache(lambda namespace, name: read_backend(cluster, namespace, name, deadline))
    for client in clients:
        backend = backend_of(client["service"]["namespace"], client["service"]["name"])
        if not backend.slices or outage_of(client, backend):
            return False
    return bool(clients)
