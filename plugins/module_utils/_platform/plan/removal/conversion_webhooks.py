# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""CRDs with a conversion webhook. Without the Service behind it, nobody can read or delete their instances."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...._client.deadline import Deadline
from ...._client.discovery import CRDS, Resource
from ...._client.errors import Forbidden, Unavailable
from ...._client.objects import Key, Object, dig, is_terminating, key_of
from ...._client.reader import Selection
from ...._errors import SlipwayError
from ...._readiness.rules import is_built_in
from ...._waiting.kinds import resource_or_none, served_kinds
from ...model import marks
from ...model.kinds import SERVICE, WORKLOADS
from ...model.stages import supplied_groups
from ...model.webhook_backends import backend_workloads
from ...store.format import Entry
from ..live import LiveObjects
from .decisions import RemovalRequest
from .scope import Disposition, RemovalScope

_SERVICES = Resource("v1", "Service", "services", True)
_RBAC = "rbac.authorization.k8s.io"
_MAY_BE_NEEDED = ("Service", "ServiceAccount", "Secret", "ConfigMap")
_PROBE_SECONDS = 2.0
_NO_CONVERSION = """--type=merge -p '{"spec":{"conversion":{"strategy":"None","webhook":null}}}'"""
# The fields of a Pod that name a Secret or a ConfigMap.
_REFERENCES = {
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef", "imagePullSecrets"), "Secret"),
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
}


def way_out(crd_name: str) -> str:
    return f"switch the conversion off (`strategy: None`) with: kubectl patch crd {crd_name} {_NO_CONVERSION}"


@contextmanager
def with_remedy() -> Iterator[None]:
    """The server's own words for a dead conversion webhook name no way out."""
    try:
        yield
    except Unavailable as error:
        if "conversion webhook for" not in (error.server_message or ""):
            raise
        raise SlipwayError(f"{error}\nBring that webhook back, or {way_out('NAME')}") from error


class ConversionWebhooks:
    """Keeps a removal from breaking a CRD's conversion webhook. Safe to share between threads."""

    def __init__(self, scope: RemovalScope) -> None:
        self._run, self._record, self._scope = scope.run, scope.record, scope
        self._lock = threading.Lock()
        self._crds: list[Object] | None = None
        self._parts: dict[Key, set[Key]] = {}

    def require_working(self, request: RemovalRequest, deadline: Deadline) -> None:
        """Fail at once, not at the timeout, if the instances of a kind cannot be read and its converter has gone."""
        cluster, keys = self._run.cluster, [entry.key for entry in request.entries]
        groups = supplied_groups(keys) | {key.group for key in keys}
        if all(map(is_built_in, groups)):
            return
        for crd in self._converting(deadline):
            if crd["spec"]["group"] not in groups:
                continue
            service = _service_of(crd)
            try:
                if not cluster.get(_SERVICES, service.namespace, service.name, deadline):
                    for resource in (cluster.resource(*kind, deadline) for kind in served_kinds(crd)):
                        cluster.list(resource, Selection(metadata_only=True), deadline.within(_PROBE_SECONDS))
            except Forbidden:
                continue
            except Unavailable:
                raise SlipwayError(
                    f"the instances of {key_of(crd)} cannot be read, because its conversion webhook, {service}, "
                    f"has gone. Install that again, or {way_out(key_of(crd).name)}"
                ) from None

    def needed_among(self, victims: list[Object], deadline: Deadline) -> dict[Key, str]:
        """The objects that the conversion webhook of a staying CRD cannot run without, each with the reason."""
        keys = {key for key in map(key_of, victims) if _may_be_needed(key)}
        has_service = any(key.group_kind == SERVICE for key in list(self._record.entries))
        if not (keys and has_service):
            return {}
        needed: dict[Key, str] = {}
        for crd in self._converting(deadline):
            name, service = key_of(crd).name, _service_of(crd)
            if service not in self._record.entries or not keys & (parts := self._parts_of(service, deadline)):
                continue
            if marks.platform_named_on(crd) != self._run.name and service in keys:
                self._run.warn(
                    f"{key_of(crd)} is not ours, and loses its conversion webhook with {service}. "
                    f"To mend it, {way_out(name)}"
                )
            elif marks.platform_named_on(crd) == self._run.name and self._stays(crd, deadline):
                reason = (
                    f"the CRD {name} stays, and its conversion webhook needs it. Delete that CRD, or {way_out(name)}"
                )
                needed |= dict.fromkeys(keys & parts, reason)
        return needed

    def _converting(self, deadline: Deadline) -> list[Object]:
        """The CRDs with a conversion webhook. CRDs are large, so they are picked by their managedFields first."""
        cluster = self._run.cluster
        with self._lock:
            if self._crds is None:
                try:
                    listed = cluster.list(CRDS, Selection(metadata_only=True), deadline).objects
                except Forbidden:
                    listed = []
                names = [key_of(crd).name for crd in listed if _manages_conversion(crd)]
                whole = self._run.each(lambda name: cluster.get(CRDS, None, name, deadline), names)
                self._crds = [crd for crd in whole if crd and _service_of(crd).name and not is_terminating(crd)]
            return self._crds

    def _stays(self, crd: Object, deadline: Deadline) -> bool:
        scope = self._scope
        if crd["metadata"]["uid"] in scope.going:
            return False
        if scope.disposition(crd, deadline) is not Disposition.GOING:
            return True
        instances = scope.search.inside(crd, deadline).objects
        return bool(scope.grouped(instances, deadline)[Disposition.KEPT])

    def _parts_of(self, service: Key, deadline: Deadline) -> set[Key]:
        if service not in self._parts:
            run, record, since = self._run, self._record, time.monotonic()
            live = LiveObjects(run.cluster, run.name)

            def matters(key: Key) -> bool:
                is_near = key.namespace == service.namespace and key.group_kind in (*WORKLOADS, SERVICE)
                return is_near or (key.group == _RBAC and key.kind.endswith("Binding"))

            def find(entry: Entry) -> Object | None:
                resource = resource_or_none(run.cluster, entry.api_version, entry.key.kind, deadline)
                return live.find(resource, entry.key, since, deadline) if resource else None

            found = run.each(find, (entry for entry in record.listed() if matters(entry.key)))
            self._parts[service] = backend_parts(service, list(filter(None, found)))
        return self._parts[service]


def backend_parts(service: Key, objects: list[Object]) -> set[Key]:
    """A Service, the workloads behind it, what their Pods mount, and their accounts with those accounts' roles."""
    home, parts = service.namespace, {service}
    for workload in backend_workloads([service], objects):
        pod = dig(workload, "spec", "template", "spec") or workload["spec"]
        parts |= {key_of(workload), Key("", "ServiceAccount", home, pod.get("serviceAccountName") or "default")}
        parts |= {Key("", kind, home, name) for kind, name in _mounted(pod)}
    bindings = [obj for obj in objects if "roleRef" in obj]
    for binding in bindings:
        key, role = key_of(binding), binding["roleRef"]
        subjects = (
            Key("", subject["kind"], subject.get("namespace", key.namespace), subject["name"])
            for subject in binding.get("subjects", [])
        )
        if not parts.isdisjoint(subjects):
            parts |= {key, Key(_RBAC, role["kind"], key.namespace if role["kind"] == "Role" else "", role["name"])}
    return parts


def _mounted(value: Any, kind: str | None = None) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _mounted(item, kind)
    elif isinstance(value, dict):
        if kind and (name := value.get("secretName") or value.get("name")):
            yield kind, name
        for field, inner in value.items():
            yield from _mounted(inner, _REFERENCES.get(field))


def _may_be_needed(key: Key) -> bool:
    return key.group == _RBAC or key.group_kind in WORKLOADS or (not key.group and key.kind in _MAY_BE_NEEDED)


def _manages_conversion(crd: Object) -> bool:
    return any(dig(entry, "fieldsV1", "f:spec", "f:conversion", "f:webhook") for entry in marks.managers_of(crd))


def _service_of(crd: Object) -> Key:
    service = dig(crd, "spec", "conversion", "webhook", "clientConfig", "service") or {}
    return Key(*SERVICE, service.get("namespace", ""), service.get("name", ""))
