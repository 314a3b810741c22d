# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Imitates OpenShift on a sandbox: its kinds as CRDs, its discovery, its project requests and its default objects."""

import json

from tests.support.objects import RBAC, config_map, manifest, namespace_object, owned_by
from tests.support.waiting import eventually
from tests.support.widgets import Widgets

OLM = "operators.coreos.com"
KINDS = {
    kind: Widgets(group, kind, namespaced=kind != "ProjectRequest", versions=("v1alpha1" if group == OLM else "v1",))
    for group, kind in (
        ("apps.openshift.io", "DeploymentConfig"),
        ("authorization.openshift.io", "RoleBinding"),
        ("build.openshift.io", "BuildConfig"),
        ("project.openshift.io", "ProjectRequest"),
        ("route.openshift.io", "Route"),
        ("template.openshift.io", "Template"),
        (OLM, "ClusterServiceVersion"),
        (OLM, "Subscription"),
        (f"packages.{OLM}", "PackageManifest"),
    )
}
_TEMPLATES = "template.openshift.io"


def serve_kinds(api):
    for kind in KINDS.values():
        api.create(kind.crd())
    for kind in KINDS.values():
        eventually(lambda kind=kind: api.list(kind.api_version, kind.kind) == [])


def offer(api, namespace, package, catalog, **channels):
    """The package as OLM's package server shows it in a namespace. Each channel has its versions, the latest first."""
    kind = KINDS["PackageManifest"]
    api.create(kind.instance(package, namespace, labels={"catalog": catalog, "catalog-namespace": "olm"}))
    listed = [
        {"name": name, "currentCSV": versions[0], "entries": [{"name": it} for it in versions]}
        for name, versions in channels.items()
    ]
    status = {"catalogSource": catalog, "catalogSourceNamespace": "olm", "channels": listed}
    api.patch(kind.api_version, kind.kind, package, namespace, {"status": status}, "status")


def serve_processed_templates(proxy):
    """Template is also the kind of a resource that only takes a create, and that is listed first."""

    def in_group(answer):
        answer["resources"].insert(0, {**answer["resources"][0], "name": "processedtemplates", "verbs": ["create"]})

    def in_index(answer):
        for group in (it for it in answer.get("items", []) if it["metadata"]["name"] == _TEMPLATES):
            resources = group["versions"][0]["resources"]
            resources.insert(0, {**resources[0], "resource": "processedtemplates", "verbs": ["create"]})

    proxy.rewrite(lambda request: request.path == f"/apis/{_TEMPLATES}/v1", in_group)
    proxy.rewrite(lambda request: request.path == "/apis", in_index)


def is_project_request(request):
    return request.method == "POST" and request.path.endswith("/projectrequests")


def grant_projects(proxy, api, user):
    """A request makes the Namespace, with the user as its administrator. As on OpenShift, so does a dry run."""

    def grant(request):
        name = json.loads(request.body)["metadata"]["name"]
        if not api.get("v1", "Namespace", name):
            api.create(namespace_object(name))
            api.create(binding("admin", name, "admin", {"kind": "User", "name": user}))

    proxy.before(is_project_request, grant, times=None)


def binding(name, namespace, role, subject):
    role_ref = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
    return manifest(RBAC, "RoleBinding", name, namespace, roleRef=role_ref, subjects=[subject])


def furnish(api, namespace):
    """What OpenShift's controllers put in a Namespace, with the pull Secrets in both their forms."""
    api.create(config_map("openshift-service-ca.crt", namespace))
    for name in ("system:image-pullers", "system:image-builders", "system:deployers"):
        api.create(binding(name, namespace, name.removesuffix("s"), {"kind": "Group", "name": "some"}))
        api.create(KINDS["RoleBinding"].instance(name.replace(":", "-"), namespace))  # a CRD's names have no colon
    builder = api.apply(manifest("v1", "ServiceAccount", "builder", namespace))
    api.create(manifest("v1", "ServiceAccount", "deployer", namespace))

    def secret(name, annotation, value):
        return manifest("v1", "Secret", name, namespace, annotations={annotation: value})

    newer = secret("builder-dockercfg-x7k2p", "openshift.io/internal-registry-auth-token.service-account", "builder")
    api.create(owned_by(builder, newer))
    api.create(secret("deployer-dockercfg-9qz4c", "openshift.io/token-secret.name", "deployer-token-m2v8d"))
    api.create(secret("deployer-token-m2v8d", "kubernetes.io/created-by", "openshift.io/create-dockercfg-secrets"))
    api.create(KINDS["ClusterServiceVersion"].instance("mesh.v1", namespace, labels={"olm.copiedFrom": "operators"}))
