# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The built-in kinds that ownership deals with. Every supported cluster serves them, so none is discovered."""

from __future__ import annotations

from .._client.discovery import Resource

_ADMISSION = "admissionregistration.k8s.io/v1"

MUTATING = Resource(_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", False)
VALIDATING = Resource(_ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False)
CONFIGURATIONS = (MUTATING, VALIDATING)
SERVICES = Resource("v1", "Service", "services", True)
ENDPOINT_SLICES = Resource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", True)
CLUSTER_ROLES = Resource("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", False)
MANAGER_KINDS = {
    kind: Resource("apps/v1", kind, f"{kind.lower()}s", True) for kind in ("Deployment", "StatefulSet", "DaemonSet")
}
