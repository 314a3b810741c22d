# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From a kind to its URL. Only the groups in use are read, so that a broken or crowded cluster costs nothing."""

from __future__ import annotations

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .._values import suggestion
from .deadline import Backoff, Deadline
from .errors import ClusterError, KindMissing, NotFound, NotServed, Unavailable
from .objects import group_of
from .transport import JSON, Transport

_EVERYTHING_AT_ONCE = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,{JSON}"


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: tuple[str, ...] = ()
    short_names: tuple[str, ...] = ()

    @property
    def group(self) -> str:
        return group_of(self.api_version)

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        for part in (*scope, name):
            # Such a name would make the URL that of another object, or of the whole collection.
            if part is not None and (part in ("", ".", "..") or "/" in part):
                raise ClusterError(f"'{part}' cannot be the name or namespace of a {self.kind}")
        parts = [quote(part, safe=":") for part in (*scope, self.plural, name, subresource) if part]
        return "/".join([_root(self.api_version), *parts])

    def describe(self, namespace: str | None = None, name: str | None = None) -> str:
        """As RBAC names it, for errors."""
        text = f"{self.plural}.{self.group}" if self.group else self.plural
        return text + (f" '{name}'" if name else "") + (f" in {namespace}" if self.namespaced and namespace else "")


NAMESPACES = Resource("v1", "Namespace", "namespaces", False)
CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps", True)
SECRETS = Resource("v1", "Secret", "secrets", True)
PODS = Resource("v1", "Pod", "pods", True)
EVENTS = Resource("v1", "Event", "events", True)
LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases", True)
CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False)
API_SERVICES = Resource("apiregistration.k8s.io/v1", "APIService", "apiservices", False)


def _root(api_version: str) -> str:
    return f"/apis/{quote(api_version)}" if "/" in api_version else f"/api/{quote(api_version)}"


class Discovery:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._served: dict[str, list[Resource]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def resource(self, api_version: str, kind: str, deadline: Deadline) -> Resource:
        """Raises KindMissing, or Unavailable when the group cannot be asked. A plural or short name will do too."""
        found = _match(self._served.get(api_version, []), kind)
        if found is None:
            with self._turn_to_read(api_version):
                found = _match(self._served.get(api_version, []), kind)
                found = found or _match(self._read(api_version, deadline), kind)
        if found is None:
            kinds = [resource.kind for resource in self._served.get(api_version, [])]
            hint = suggestion(kind, kinds) if kinds else ""
            raise KindMissing(f"the cluster does not serve the kind {kind} in {api_version}{hint}", kinds)
        return found

    def in_any_version(self, api_version: str, kind: str, deadline: Deadline) -> Resource:
        """The kind in this version or else in another of its group, where the same objects show."""
        try:
            return self.resource(api_version, kind, deadline)
        except KindMissing:
            for other in self.group_versions(deadline).get(group_of(api_version), []):
                if other != api_version and (found := _match(self._read(other, deadline), kind)):
                    return found
            raise

    def kinds_in(self, api_version: str, deadline: Deadline) -> list[Resource]:
        """What one API version serves now. Raises Unavailable if it cannot be asked."""
        return self._read(api_version, deadline)

    def forget(self, api_version: str) -> None:
        self._served.pop(api_version, None)

    def group_versions(self, deadline: Deadline) -> dict[str, list[str]]:
        """Each group's API versions, the preferred one first."""
        groups = self._get("/apis", deadline).get("groups") or []
        return {"": ["v1"], **{group["name"]: [v["groupVersion"] for v in group["versions"]] for group in groups}}

    def index(self, deadline: Deadline) -> dict[str, Any] | None:
        """Each named group's versions with their kinds, from one request. None if the server does not tell all."""
        items = self._get("/apis", deadline, _EVERYTHING_AT_ONCE).get("items") or []
        groups = {group["metadata"]["name"]: group.get("versions") or [] for group in items}
        is_stale = any(version.get("freshness") == "Stale" for versions in groups.values() for version in versions)
        return groups if groups and not is_stale else None

    def everything(self, deadline: Deadline, skipped: Collection[str] = ()) -> list[Resource]:
        """Every kind once, but for the `skipped` API versions. Raises Unavailable if any other cannot be asked."""
        return self._all(deadline, lambda version: [] if version in skipped else self._read(version, deadline), skipped)

    def available(self, deadline: Deadline) -> tuple[list[Resource], list[str]]:
        """Every kind that is served right now, and the API versions that are down."""
        down = []

        def read(api_version: str) -> list[Resource]:
            try:
                return self._read(api_version, deadline.within(0))
            except Unavailable:
                down.append(api_version)
                return []

        return self._all(deadline, read, ()), down

    def _all(
        self, deadline: Deadline, read: Callable[[str], list[Resource]], skipped: Collection[str]
    ) -> list[Resource]:
        """`read` asks one API version, where the server's index does not tell its kinds."""
        answer = self._get("/apis", deadline, _EVERYTHING_AT_ONCE)
        resources = list(self._served.get("v1") or self._read("v1", deadline))
        for group in answer.get("groups") or []:
            resources += [resource for version in group["versions"] for resource in read(version["groupVersion"])]
        for group in answer.get("items") or []:
            for version in group.get("versions") or []:
                api_version = f"{group['metadata']['name']}/{version['version']}"
                if api_version not in skipped:
                    stale = version.get("freshness") == "Stale"
                    resources += read(api_version) if stale else _aggregated(api_version, version)
        return list({(resource.group, resource.kind): resource for resource in reversed(resources)}.values())

    @contextmanager
    def _turn_to_read(self, api_version: str) -> Iterator[None]:
        """Threads share one request, but none waits long for another, whose deadline may be later than its own."""
        lock = self._locks[api_version]
        held = lock.acquire(timeout=1)  # pylint: disable=consider-using-with
        try:
            yield
        finally:
            if held:
                lock.release()

    def _read(self, api_version: str, deadline: Deadline) -> list[Resource]:
        backoff = Backoff()
        while True:
            try:
                listed = self._get(_root(api_version), deadline).get("resources") or []
            except (NotFound, NotServed):
                # A proxy or a broken aggregated API answers 404 too: believe it only if the server's index agrees.
                if api_version not in self.group_versions(deadline).get(group_of(api_version), []):
                    self.forget(api_version)
                    return []
                deadline.pause(backoff.next())
                if deadline.expired:
                    raise Unavailable(f"{_unavailable(api_version)}: it is registered but answers 404") from None
            except Unavailable as error:
                if error.server_message is None:
                    raise
                message = f"{_unavailable(api_version)}: {error}"
                raise Unavailable(message, server_message=error.server_message) from None
            else:
                self._served[api_version] = _stored_first(
                    Resource(
                        api_version,
                        item["kind"],
                        item["name"],
                        item["namespaced"],
                        tuple(item.get("verbs") or ()),
                        tuple(item.get("shortNames") or ()),
                    )
                    for item in listed
                    if "/" not in item["name"]
                )
                return self._served[api_version]

    def _get(self, path: str, deadline: Deadline, accept: str = JSON) -> dict[str, Any]:
        response = self._transport.send("GET", path, deadline, what=f"discover {path}", headers={"Accept": accept})
        return decode(response.data, self._transport)


def decode(data: bytes, transport: Transport) -> dict[str, Any]:
    try:
        answer = json.loads(data)
    except ValueError:
        answer = None
    if not isinstance(answer, dict):
        raise not_kubernetes(transport)
    return answer


def not_kubernetes(transport: Transport) -> Unavailable:
    return Unavailable(f"{transport.connection.server} does not answer like a Kubernetes API server")


def _unavailable(api_version: str) -> str:
    group, version = group_of(api_version), api_version.rpartition("/")[2]
    return f"the API group {api_version} is unavailable (APIService {version}.{group})"


def _aggregated(api_version: str, version: dict[str, Any]) -> list[Resource]:
    return _stored_first(
        Resource(
            api_version,
            item["responseKind"]["kind"],
            item["resource"],
            item["scope"] == "Namespaced",
            tuple(item.get("verbs") or ()),
        )
        for item in version.get("resources") or []
        if (item.get("responseKind") or {}).get("kind")
    )


def _stored_first(resources: Iterable[Resource]) -> list[Resource]:
    """One kind may have two resources, as OpenShift's Template has `processedtemplates`, which stores nothing."""
    return sorted(resources, key=lambda resource: len({"get", "list", "patch", "delete"} - set(resource.verbs)))


def _match(resources: list[Resource], kind: str) -> Resource | None:
    for resource in resources:
        if resource.kind == kind:
            return resource
    loose = kind.lower()
    return next(
        (
            resource
            for resource in resources
            if loose in (resource.kind.lower(), resource.plural, *resource.short_names)
        ),
        None,
    )
