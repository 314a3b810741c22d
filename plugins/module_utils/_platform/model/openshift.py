# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What OpenShift puts in every Namespace, and the kinds by which it shows one object twice."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ..._client.objects import Object, annotations_of, key_of, labels_of
from ..._readiness.openshift import OLM
from .kinds import SECRET

#: Each object of these kinds is only a view of an RBAC object, a Namespace or an ImageStream.
VIEWS = {
    *(("authorization.openshift.io", kind) for kind in ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")),
    ("image.openshift.io", "ImageStreamTag"),
    ("image.openshift.io", "ImageTag"),
    ("project.openshift.io", "Project"),
}
_BY_NAME = {
    ("", "ConfigMap"): ("openshift-service-ca.crt",),
    ("rbac.authorization.k8s.io", "RoleBinding"): ("system:image-pullers", "system:image-builders", "system:deployers"),
}
# Anybody may choose these names. They are OpenShift's only where the API that they work for is served.
_ACCOUNTS = {"builder": "build.openshift.io", "deployer": "apps.openshift.io"}


def is_made_by_openshift(obj: Object, served_groups: Callable[[], Collection[str]]) -> bool:
    """Whether OpenShift makes this object unasked, and makes it again when it is deleted."""
    key = key_of(obj)
    if key.group_kind == ("", "ServiceAccount"):
        return key.name in _ACCOUNTS and _ACCOUNTS[key.name] in served_groups()
    if key.group_kind == SECRET:
        return _is_for_the_registry(obj)
    if key.group_kind == (OLM, "ClusterServiceVersion"):
        return "olm.copiedFrom" in labels_of(obj)
    return key.name in _BY_NAME.get(key.group_kind, ())


def _is_for_the_registry(secret: Object) -> bool:
    """Each ServiceAccount gets a pull Secret. In the older form, a Secret with its token goes with that."""
    notes = annotations_of(secret)
    accounts = {"openshift.io/internal-registry-auth-token.service-account", "openshift.io/token-secret.name"}
    is_pull_secret = "-dockercfg-" in key_of(secret).name and not accounts.isdisjoint(notes)
    return is_pull_secret or notes.get("kubernetes.io/created-by") == "openshift.io/create-dockercfg-secrets"
