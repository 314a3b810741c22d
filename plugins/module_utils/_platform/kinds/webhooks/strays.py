# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Webhook configurations that a controller made at run time. One that outlived its Service would block the cluster."""

from __future__ import annotations

from ...._client.deadline import Deadline
from ...._client.discovery import API_SERVICES, Resource
from ...._client.errors import Forbidden
from ...._client.objects import Object, is_terminating, key_of, uid_of
from ...._client.reader import Selection
from ...model.webhook_backends import services_behind
from ...plan.removal.scope import Disposition, RemovalScope
from ...run import Run

_KINDS = (
    *(
        Resource("admissionregistration.k8s.io/v1", kind, f"{kind.lower()}s", False)
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
    ),
    API_SERVICES,
)


def find_strays(scope: RemovalScope, services: list[Object], deadline: Deadline) -> list[Object]:
    """Those that must go before these Services. Any other that points at one is left, with a warning."""
    born = {key_of(service): service["metadata"]["creationTimestamp"] for service in services}
    strays = []
    for obj in _configurations(scope.run, deadline) if services else []:
        behind = services_behind(obj)
        ours = [key for key in behind if key and key in born]
        if not ours or uid_of(obj) in scope.going or is_terminating(obj):
            continue
        disposition = scope.disposition(obj, deadline)
        if len(ours) < len(behind):
            reason = "it has other backends too"
        elif disposition is Disposition.FOREIGN and obj["metadata"]["creationTimestamp"] < min(
            born[key] for key in ours
        ):
            reason = "it is older than the Service, so no controller of ours made it"
        elif disposition not in (Disposition.FOREIGN, Disposition.GOING):
            reason = f"it {disposition.value}"
        else:
            strays.append(obj)
            continue
        scope.run.warn(f"{key_of(obj)} points at {ours[0]}, which is being removed. It is left because {reason}")
    return strays


def _configurations(run: Run, deadline: Deadline) -> list[Object]:
    def look(resource: Resource) -> list[Object]:
        try:
            return run.cluster.list(resource, Selection(), deadline).objects
        except Forbidden:
            return []  # then the controllers that this account installed could make none either

    return [obj for found in run.each(look, _KINDS) for obj in found]
