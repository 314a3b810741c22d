# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The configurations and Services that a request names: finding them, making them, and what to warn of."""

from __future__ import annotations

from typing import NamedTuple

from .._client.discovery import Resource
from .._client.objects import Key, Object, annotations_of, dig, key_of, labels_of
from .._errors import SlipwayError
from .anchor import LABEL
from .kinds import MUTATING, SERVICES, VALIDATING
from .reach import blocks_anchors
from .references import Revision, describe
from .request import Request

_CREATED_FOR = "slipway.dev/created-for"
_ARGO_FIELD_MANAGERS = ("argocd-controller", "argocd-application-controller")


class Dependant(NamedTuple):
    resource: Resource
    namespace: str | None
    name: str

    def __str__(self) -> str:
        return str(self.key)

    @property
    def key(self) -> Key:
        return Key(self.resource.group, self.resource.kind, self.namespace or "", self.name)


def dependants_of(request: Request) -> list[Dependant]:
    """Configurations first: should a run die half way, no Service is collected from under a webhook that stays."""
    return [
        *(Dependant(MUTATING, None, name) for name in request.mutating),
        *(Dependant(VALIDATING, None, name) for name in request.validating),
        *(Dependant(SERVICES, namespace, name) for namespace, name in request.services),
    ]


def blank(dependant: Dependant, request: Request, manager: Object | None) -> Object:
    """What `create` makes: a configuration without webhooks, or a Service for the manager's Pods."""
    metadata = {"name": dependant.name, "annotations": {_CREATED_FOR: _mark(request)}}
    obj: Object = {"apiVersion": dependant.resource.api_version, "kind": dependant.resource.kind, "metadata": metadata}
    if dependant.resource != SERVICES:
        return obj
    if manager is None or manager["metadata"]["namespace"] != dependant.namespace:
        raise SlipwayError(f"cannot create {dependant}: that needs a `manager` in its namespace, whose Pods it selects")
    selector = manager["spec"]["selector"]
    # A Service cannot express matchExpressions, but the template's labels always satisfy them.
    exact = dig(manager, "spec", "template", "metadata", "labels") if selector.get("matchExpressions") else None
    metadata["namespace"] = manager["metadata"]["namespace"]
    ports = [{"name": "https", "port": 443, "targetPort": 8000}]
    return {**obj, "spec": {"selector": exact or selector.get("matchLabels"), "ports": ports}}


def was_created_for(obj: Object, request: Request) -> bool:
    return annotations_of(obj).get(_CREATED_FOR) == _mark(request)


def cautions(obj: Object, revision: Revision, *, anchored: bool) -> list[str]:
    name = key_of(obj)
    texts = [
        f"{name} had the owner {describe(reference)}, which can never resolve and keeps it from being collected: "
        f"{reason}. That reference is dropped."
        for reference, reason in revision.removed
    ]
    if revision.others:
        others = ", ".join(map(describe, revision.others))
        texts.append(f"{name} is also owned by {others}. It is collected only once all its owners are gone.")
    if anchored and any(map(blocks_anchors, obj.get("webhooks") or [])):
        texts.append(
            f"{name} fails closed on the deletion of ClusterRoles, so once its backend is gone it blocks the deletion "
            f"of its own anchor. Exempt anchors with the objectSelector '{LABEL} DoesNotExist'."
        )
    if _argo_cd_tracks(obj):
        texts.append(
            f"Argo CD tracks {name}, and neither prunes nor cascade-deletes an object that has an owner. It now goes "
            "when its owner does, not when it leaves Git or its Application is deleted."
        )
    return texts


def _mark(request: Request) -> str:
    owner = request.owner
    return f"v1 {owner.kind} {owner.name}" if owner else f"v1 {request.manager}"


def _argo_cd_tracks(obj: Object) -> bool:
    # Its older tracking label, app.kubernetes.io/instance, is on every Helm chart too; who wrote the object tells.
    writers = {entry.get("manager") for entry in obj["metadata"].get("managedFields") or []}
    return (
        "argocd.argoproj.io/tracking-id" in annotations_of(obj)
        or "argocd.argoproj.io/instance" in labels_of(obj)
        or not writers.isdisjoint(_ARGO_FIELD_MANAGERS)
    )
