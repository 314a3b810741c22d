# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Judging live objects: fetches what the pure rules need to know besides the object."""

from __future__ import annotations

from dataclasses import replace

from .._client.deadline import Deadline
from .._client.discovery import CRDS, Resource
from .._client.errors import Forbidden, NotServed, Unavailable
from .._client.objects import Object, annotations_of, dig, group_of, key_of
from .._client.reader import ClusterReader, Selection
from .._readiness.context import Context
from .._readiness.openshift import OLM, installed_version
from .._readiness.rules import Rules, judge_by, needs_crd_by
from .._readiness.schema import slim_crd
from .._readiness.status import text
from .._readiness.verdict import Verdict
from .behaviour import Behaviours
from .owned import OwnedObjects
from .target import Expectation

STORAGE_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", False)
SERVICE_VERSIONS = Resource(f"{OLM}/v1alpha1", "ClusterServiceVersion", "clusterserviceversions", True)
_PACKAGES = Resource(f"packages.{OLM}/v1", "PackageManifest", "packagemanifests", True)
_PACKAGE_SECONDS = 2.0
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


def is_unbound_claim(obj: Object) -> bool:
    return (obj["apiVersion"], obj["kind"], dig(obj, "status", "phase")) == ("v1", "PersistentVolumeClaim", "Pending")


class TableJudge:
    """Judges by the tables that it is given. Entry points use `_kinds.waits.Judge`, which has the whole tables."""

    def __init__(self, cluster: ClusterReader, rules: Rules, behaviours: Behaviours) -> None:
        self._cluster, self._rules = cluster, rules
        self.behaviours = behaviours
        self.owned = OwnedObjects(cluster)
        self._crds: dict[tuple[str, str], Object | None] = {}

    def learn(self, crd: Object) -> None:
        self._crds[crd["spec"]["group"], crd["spec"]["names"]["kind"]] = slim_crd(crd)

    def verdict(self, obj: Object, expect: Expectation, deadline: Deadline) -> Verdict:
        if expect.rule:
            return expect.rule(obj)
        context = Context(
            crd=self._crd_of(obj, deadline) if needs_crd_by(self._rules, obj) else None,
            storage_class=self._class_of(obj, deadline) if is_unbound_claim(obj) else None,
            revision=expect.revision,
        )
        if installed_version(obj):
            context = self._with_package(self._with_service_version(context, obj, deadline), obj, deadline)
        behaviour = self.behaviours.get(key_of(obj).group_kind)
        if behaviour and (owned_kind := behaviour.owned_kind(obj)):
            owned = self.owned.of(obj, owned_kind, deadline)
            context = replace(context, owned=owned, now=self._cluster.transport.server_time())
        return judge_by(self._rules, obj, context, expect.override)

    def _crd_of(self, obj: Object, deadline: Deadline) -> Object | None:
        kind = (group_of(obj["apiVersion"]), obj["kind"])
        if kind not in self._crds:
            resource = self._cluster.resource(obj["apiVersion"], obj["kind"], deadline)
            try:
                crd = self._cluster.get(CRDS, None, f"{resource.plural}.{resource.group}", deadline)
            except Forbidden:
                crd = None
            self._crds[kind] = crd and slim_crd(crd)
        return self._crds[kind]

    def _with_service_version(self, context: Context, subscription: Object, deadline: Deadline) -> Context:
        namespace, name = key_of(subscription).namespace, installed_version(subscription)
        try:
            version = self._cluster.get(SERVICE_VERSIONS, namespace, name, deadline)
        except NotServed:
            version = None
        except Forbidden:
            return replace(context, may_read_service_version=False)
        return replace(context, service_version=version or {})

    def _with_package(self, context: Context, subscription: Object, deadline: Deadline) -> Context:
        """It lists, because several catalogs may offer one name, and a get would return any of them."""
        if dig(context.service_version, "status", "phase") != "Succeeded":
            return context
        name, *catalog = (text(subscription, "spec", field) for field in ("name", "source", "sourceNamespace"))
        selection = Selection(key_of(subscription).namespace, name)
        try:
            offers = self._cluster.list(_PACKAGES, selection, deadline.within(_PACKAGE_SECONDS)).objects
        except Forbidden:
            return replace(context, package_fault="this account may not list PackageManifests to tell")
        except (NotServed, Unavailable):
            return replace(context, package_fault="OLM's package server, which would tell, does not answer")
        fields = ("catalogSource", "catalogSourceNamespace")
        own = (offer for offer in offers if [text(offer, "status", field) for field in fields] == catalog)
        return replace(context, package=next(own, {}))

    def _class_of(self, claim: Object, deadline: Deadline) -> Object | None:
        try:
            if name := dig(claim, "spec", "storageClassName"):
                return self._cluster.get(STORAGE_CLASSES, None, name, deadline)
            classes = self._cluster.list(STORAGE_CLASSES, Selection(), deadline).objects
        except Forbidden:
            return None
        return next(
            (storage_class for storage_class in classes if annotations_of(storage_class).get(_DEFAULT_CLASS) == "true"),
            None,
        )
