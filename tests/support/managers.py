"""A webhook's manager, its configurations and its Service, as objects in a sandbox."""

import contextlib

from tests.support.api import RBAC
from tests.support.names import unique_name
from tests.support.tasks import run_task

ADMISSION = "admissionregistration.k8s.io/v1"
MUTATING, VALIDATING = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"
GUARDED = "webhook.test/guarded-by"


def workload(name, namespace, kind="Deployment", **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none:1"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def bare_pod(namespace, name=None, **metadata):
    metadata = {"namespace": namespace, **({"name": name} if name else {"generateName": "pod-"}), **metadata}
    # No scheduler of that name exists, so it never runs, even where there is a node.
    spec = {"containers": [{"name": "main", "image": "none:1"}], "schedulerName": "none"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def reference_to(obj, **changes):
    names = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": obj["metadata"]["name"]}
    return {**names, "uid": obj["metadata"]["uid"], **changes}


def cluster_role(name):
    return {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": name}}


class Hooked:
    """Everything is called `name`. Its fail-closed Pod webhooks reach only the namespaces that `guard` labels."""

    def __init__(self, api, namespace=None, kind="Deployment"):
        self.api, self.kind = api, kind
        self.name = unique_name("hook")
        self.namespace = namespace or api.create_namespace()
        self.anchor_name = f"slipway:anchor:{kind.lower()}:{self.namespace}:{self.name}"
        self.manager_option = {"kind": kind, "name": self.name, "namespace": self.namespace}

    def create_manager(self, **spec):
        return self.api.create(workload(self.name, self.namespace, self.kind, **spec))

    def delete_manager(self, **options):
        self.api.delete("apps/v1", self.kind, self.name, self.namespace, **options)

    def create_service(self, **spec):
        return self.api.create(self.service_manifest(**spec))

    def create_configuration(self, *args, **options):
        return self.api.create(self.configuration_manifest(*args, **options))

    def service_manifest(self, **spec):
        spec = {"selector": {"app": self.name}, "ports": [{"port": 443, "targetPort": 8000}], **spec}
        metadata = {"name": self.name, "namespace": self.namespace}
        return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}

    def configuration_manifest(self, kind=MUTATING, ca_bundle="Y2E=", webhook=None, **metadata):
        entry = {
            "name": "pods.webhook.test",
            "clientConfig": {"service": {"namespace": self.namespace, "name": self.name}, "caBundle": ca_bundle},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": {GUARDED: self.name}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            **(webhook or {}),
        }
        metadata = {"name": self.name, **metadata}
        return {"apiVersion": ADMISSION, "kind": kind, "metadata": metadata, "webhooks": [entry]}

    def create_all(self):
        self.create_manager()
        self.create_service()
        self.create_configuration()
        return self

    def set_endpoint(self, ready):
        labels = {"kubernetes.io/service-name": self.name}
        self.api.apply(
            {
                "apiVersion": "discovery.k8s.io/v1",
                "kind": "EndpointSlice",
                "metadata": {"name": self.name, "namespace": self.namespace, "labels": labels},
                "addressType": "IPv4",
                "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": ready}}],  # never dialled
                "ports": [{"port": 8000}],
            }
        )

    def guard(self, namespace):
        self.api.patch("v1", "Namespace", namespace, None, {"metadata": {"labels": {GUARDED: self.name}}})

    def own(self, sandbox=None, **options):
        """Run webhook_owner, by default for the manager, the mutating configuration and the Service."""
        defaults = {"mutating": [self.name], "services": [f"{self.namespace}/{self.name}"]}
        if "owner" not in options:
            defaults["manager"] = self.manager_option
        return run_task(sandbox or self.api.sandbox, "webhook_owner", **{**defaults, **options})

    def anchored(self):
        result = self.create_all().own()
        assert not result["failed"], result["msg"]
        return self

    def configuration(self, kind=MUTATING):
        return self.api.get(ADMISSION, kind, self.name)

    def service(self):
        return self.api.get("v1", "Service", self.name, self.namespace)

    def anchor(self):
        return self.api.get(f"{RBAC}/v1", "ClusterRole", self.anchor_name)

    def remains(self):
        found = {"anchor": self.anchor(), "configuration": self.configuration(), "service": self.service()}
        return {name for name, obj in found.items() if obj}

    def clean_up(self):
        for kind in (MUTATING, VALIDATING):
            self.api.delete(ADMISSION, kind, self.name)
        self.api.delete(f"{RBAC}/v1", "ClusterRole", self.anchor_name)


@contextlib.contextmanager
def hooked_factory(api):
    """Makes Hooked objects, and removes their cluster-scoped parts at the end, which other audits would report."""
    with contextlib.ExitStack() as stack:

        def make(**options):
            hooked = Hooked(api, **options)
            stack.callback(hooked.clean_up)
            return hooked

        yield make


EVERYTHING = {"anchor", "configuration", "service"}
