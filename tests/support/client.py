# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The collection's own client, for testing it."""

from ansible_collections.slipway.k8s.plugins.module_utils._client.client_config import resolve
from ansible_collections.slipway.k8s.plugins.module_utils._client.cluster import Cluster
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import Resource


def connect(kubeconfig=None, environment=None, **options):
    return Cluster(resolve({"kubeconfig": kubeconfig, **options}, environment or {}))


def ample():
    """A deadline that a test reaches only if something is retried that should not be."""
    return Deadline(60)


def config_map(name, namespace, data=None, **metadata):
    metadata = {"name": name, "namespace": namespace, **metadata}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data or {}}


def may(*verbs, **more):
    """RBAC rules for ConfigMaps."""
    return [{"apiGroups": [""], "resources": ["configmaps"], "verbs": list(verbs), **more}]


def is_watch(request):
    return request.is_watch


def is_list(request):
    return "limit" in request.query


def whoami(cluster):
    reviews = Resource("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", False)
    review = {"apiVersion": reviews.api_version, "kind": reviews.kind}
    return cluster.create(reviews, review, ample())["status"]["userInfo"]
