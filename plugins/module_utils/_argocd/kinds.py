# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Argo CD's kinds, and finding them on a cluster."""

from __future__ import annotations

from .._client.deadline import Deadline
from .._client.discovery import Resource
from .._client.errors import KindMissing
from .._client.objects import Key, Object, owner_references_of
from .._client.reader import ClusterReader
from .rules.application import GROUP

API_VERSION = f"{GROUP}/v1alpha1"
DEFAULT_NAMESPACE = "argocd"
APPLICATIONS = Resource(API_VERSION, "Application", "applications", True)
APPLICATION_SETS = Resource(API_VERSION, "ApplicationSet", "applicationsets", True)
PROJECTS = Resource(API_VERSION, "AppProject", "appprojects", True)


class NotInstalled(KindMissing):
    """The cluster has no Application CRD."""


def require_argocd(cluster: ClusterReader, deadline: Deadline) -> None:
    if not is_served(cluster, APPLICATIONS, deadline):
        raise NotInstalled("Argo CD is not installed: the cluster has no CRD applications.argoproj.io")


def is_served(cluster: ClusterReader, resource: Resource, deadline: Deadline) -> bool:
    try:
        cluster.resource(resource.api_version, resource.kind, deadline)
    except KindMissing:
        return False
    return True


def application_key(namespace: str, name: str) -> Key:
    return Key(GROUP, APPLICATIONS.kind, namespace, name)


def is_set(obj: Object) -> bool:
    return bool(obj["kind"] == APPLICATION_SETS.kind)


def resource_of(kind: str) -> Resource:
    return APPLICATION_SETS if kind == APPLICATION_SETS.kind else APPLICATIONS


def generator_of(obj: Object) -> Object | None:
    """The reference to the ApplicationSet that generated an Application."""
    owners = owner_references_of(obj)
    return next((owner for owner in owners if owner.get("kind") == APPLICATION_SETS.kind), None)
