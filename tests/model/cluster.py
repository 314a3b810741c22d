"""The control plane that a worker plays its histories on, and what the model sees of it."""

import contextlib
import os
import time
from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple

from tests.model import charts
from tests.model.bundle import Addresses
from tests.model.items import SNAPSHOT_API
from tests.model.objects import CLAIM, CRD, SNAPSHOT, WEBHOOKS, Key, key_of, stateful_set_of, uid_of
from tests.model.templating import EXTERNAL_SECRET, planted_value
from tests.support import argocd
from tests.support.api import Api, ApiError
from tests.support.audit import AuditedControlPlane
from tests.support.charts import Site
from tests.support.objects import RBAC, live, namespace_object, secret
from tests.support.proxy import FaultProxy
from tests.support.waiting import eventually
from tests.support.widgets import Widgets

_KINDS = {
    **dict.fromkeys(("Namespace", "ConfigMap", "Secret", "Service", CLAIM), "v1"),
    **dict.fromkeys(("Deployment", "StatefulSet"), "apps/v1"),
    "Job": "batch/v1",
    CRD: "apiextensions.k8s.io/v1",
    SNAPSHOT: SNAPSHOT_API,
    "Application": argocd.API,
    WEBHOOKS: "admissionregistration.k8s.io/v1",
    "ClusterRole": RBAC,
}
#: What a history may have although no platform file names it.
USUAL_KINDS = ("Namespace", "ConfigMap", "Secret", CLAIM, "Deployment")
_KIND_OF_RESOURCE = {f"{kind.lower()}s": kind for kind in (*_KINDS, "Widget", "Lease")}
_LONGEST_SETTLING = 20


class Write(NamedTuple):
    key: Key
    #: What the server stored, or None for a deletion.
    stored: dict | None


@contextmanager
def running_cluster():
    with AuditedControlPlane() as sandbox, FaultProxy(sandbox) as proxy, Site(sandbox) as repository:
        environment = sandbox.env()
        os.environ.clear()
        os.environ.update(environment)
        yield Cluster(sandbox, proxy, repository)


class Cluster:
    def __init__(self, sandbox, proxy, repository):
        self.sandbox, self.proxy, self.api = sandbox, proxy, Api(sandbox)
        self.repository, repository.login = repository, charts.AUTHORIZATION
        uid = uid_of(self.api.get("v1", "Namespace", "kube-system"))
        self.addresses = Addresses(uid, repository.url, str(sandbox.ca_file))
        #: The account whose writes are witnessed, and the same by way of the proxy.
        self.audited = sandbox.audited
        kubeconfig = proxy.write_kubeconfig(user={"token": sandbox.audited.token})
        self.proxied = SimpleNamespace(kubeconfig=kubeconfig)
        snapshots = Widgets(group=SNAPSHOT_API.partition("/")[0], kind=SNAPSHOT, conditions=False).crd()
        snapshots["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"}
        for crd in (snapshots, *argocd.small_crds()):
            self.api.create(crd)

    def prepare(self, history):
        for namespace in (f"{history}-a", f"{history}-b"):
            self.api.create(namespace_object(namespace))
            self.api.create(secret(EXTERNAL_SECRET, namespace, motto=planted_value(history, EXTERNAL_SECRET)))

    def clean_up(self, history, kinds):
        """So that the last history costs no more than the first."""
        for key, obj in self._list(history, kinds).items():
            if key.kind == "Application":  # its controller has stopped
                self.api.patch(obj["apiVersion"], key.kind, key.name, key.namespace, {"metadata": {"finalizers": []}})
        for key, obj in self._list(history, kinds).items():
            if key.namespace in ("", "kube-system"):
                with contextlib.suppress(ApiError):
                    self.delete(obj)

    def delete(self, obj):
        key = key_of(obj)
        self.api.delete(obj["apiVersion"], key.kind, key.name, key.namespace or None)

    def delete_and_wait(self, obj):
        self.delete(obj)
        eventually(lambda: live(self.api, obj) is None, interval=0.01)

    def patch(self, obj, patch):
        key = key_of(obj)
        self.api.patch(obj["apiVersion"], key.kind, key.name, key.namespace or None, patch)

    def observe(self, history, kinds):
        """A history's objects by key, once Kubernetes' controllers have done all that follows from the last step."""
        deadline = time.monotonic() + _LONGEST_SETTLING
        while True:
            objects = self._list(history, kinds)
            if _is_settled(objects) or time.monotonic() > deadline:
                return {key: obj for key, obj in objects.items() if "deletionTimestamp" not in obj["metadata"]}
            time.sleep(0.1)

    @contextmanager
    def witnessing(self):
        """A list that has, once the block ends, the audited account's writes in order."""
        writes = []
        with self.sandbox.writes() as events:
            yield writes
            self.api.request("GET", "/version")  # the server logs a request just after it has answered
        for event in sorted(events, key=lambda it: it["requestReceivedTimestamp"]):
            target, answer = event["objectRef"], event.get("responseObject", {})
            kind = _KIND_OF_RESOURCE.get(target["resource"], target["resource"])
            name = target.get("name") or answer.get("metadata", {}).get("name")
            if name:  # a review of access has none, and is not stored
                key = Key(kind, "" if kind == "Namespace" else target.get("namespace", ""), name)
                writes.append(Write(key, None if event["verb"] == "delete" else answer))

    def _list(self, history, kinds):
        found = [obj for kind, version in _KINDS.items() if kind in kinds for obj in self.api.list(version, kind)]
        objects = {key_of(obj): obj for obj in found if history in str(key_of(obj))}
        for crd in [obj for key, obj in objects.items() if key.kind == CRD]:
            with contextlib.suppress(ApiError):  # it has gone meanwhile
                objects |= {key_of(obj): obj for obj in self.api.list(f"{crd['spec']['group']}/v1", "Widget")}
        return objects


def _is_settled(objects):
    uids = {uid_of(obj) for obj in objects.values()}
    for key, obj in objects.items():
        owners = [it["uid"] for it in obj["metadata"].get("ownerReferences", [])]
        if "deletionTimestamp" in obj["metadata"] or (owners and uids.isdisjoint(owners)):
            return False
        if key.kind == "StatefulSet" and not _has_its_claims(key, obj, objects):
            return False
        if key.kind == "Application" and not _is_synced(obj):
            return False
    return True


def _has_its_claims(key, stateful_set, objects):
    status, wanted = stateful_set["status"], stateful_set["spec"]["replicas"]
    ordinals = {ordinal for owner, ordinal in map(stateful_set_of, objects) if owner == key}
    is_current = status.get("observedGeneration") == stateful_set["metadata"]["generation"]
    return is_current and status["replicas"] == wanted and ordinals >= set(range(wanted))


def _is_synced(application):
    is_busy = "operation" in application or argocd.REFRESH in application["metadata"].get("annotations", {})
    return "sync" in application.get("status", {}) and not is_busy
