# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Applications on an argocd-agent hub, which an Argo CD on the agent's own cluster runs.

A managed agent takes the spec from the hub, deploys it to `in-cluster`, and sends the status back. An autonomous agent
owns the Application, and the hub has only a mirror of it.
"""

from __future__ import annotations

from urllib.parse import parse_qs

from ..._client.objects import without_managed_fields
from ..._readiness.status import Object, dig, mapping, mappings, text

IN_CLUSTER = "in-cluster"
_SOURCE_UID = "argocd.argoproj.io/source-uid"
_LAST_UPDATED = "argocd-agent.argoproj.io/last-updated"
_PRINCIPAL, _CONTROLLER = "argocd-agent", "argocd-application-controller"


def has_hub_marks(app: Object) -> bool:
    return {_SOURCE_UID, _LAST_UPDATED} <= mapping(app, "metadata", "annotations").keys()


def is_mirror(app: Object) -> bool:
    """Whether this is the hub's copy of an autonomous agent's Application.

    A standby hub puts both annotations on managed Applications too. Only a mirror's project starts with the agent's
    name.
    """
    return has_hub_marks(app) and text(app, "spec", "project").startswith(f"{text(app, 'metadata', 'namespace')}-")


def names_agent(app: Object) -> bool:
    """Whether its destination has the name of its namespace, as on a hub with a namespace for each agent."""
    query = parse_qs(text(app, "spec", "destination", "server").partition("?")[2])
    names = [text(app, "spec", "destination", "name"), *query.get("agentName", [])]
    return text(app, "metadata", "namespace") in filter(None, names)


def is_relayed(app: Object) -> bool:
    """Whether its status comes through an agent.

    A managed Application bears no mark, and looks like one that has just been moved away from `in-cluster`. So the
    writer of the status decides, if that is known.
    """
    if is_mirror(app):
        return True
    if _SOURCE_UID in mapping(app, "metadata", "annotations") and not has_hub_marks(app):
        return False  # the copy on the agent's cluster
    if reporter := _reporter(app):
        return reporter == _PRINCIPAL
    compared = mapping(app, "status", "sync", "comparedTo", "destination")
    if compared.get("name"):
        return compared["name"] == IN_CLUSTER and text(app, "spec", "destination", "name") != IN_CLUSTER
    return compared.get("server") == "https://kubernetes.default.svc" and names_agent(app)


def trimmed(obj: Object) -> Object:
    """The object without its managedFields. One entry is kept where `is_relayed` needs it."""
    bare = without_managed_fields(obj)
    if obj.get("kind") == "Application" and is_relayed(obj) != is_relayed(bare):
        entry = {"manager": _reporter(obj), "fieldsV1": {"f:status": {"f:reconciledAt": {}}}}
        bare["metadata"]["managedFields"] = [entry]
    return bare


def _reporter(app: Object) -> str:
    for entry in mappings(app, "metadata", "managedFields"):
        has_reported = dig(entry, "fieldsV1", "f:status", "f:reconciledAt") is not None
        if has_reported and entry.get("manager") in (_PRINCIPAL, _CONTROLLER):
            return text(entry, "manager")
    return ""
