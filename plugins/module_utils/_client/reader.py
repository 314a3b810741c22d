# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The verbs of the Kubernetes API that change nothing, over plain dicts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .connection import Connection
from .deadline import Deadline
from .discovery import Discovery, Resource, decode, not_kubernetes
from .errors import Expired, Forbidden, NotFound, Unreadable, is_denied_by_rbac
from .objects import Object
from .transport import JSON, Stream, Transport

_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
PAGE_SIZE = 500
WATCH_SECONDS = 240
WATCH_GRACE_SECONDS = 15


@dataclass(frozen=True)
class Selection:
    """Some objects of one kind. Without a namespace, those of every namespace."""

    namespace: str | None = None
    name: str | None = None
    labels: str = ""
    fields: str = ""
    metadata_only: bool = False

    @property
    def query(self) -> dict[str, Any]:
        name = self.name and "metadata.name=" + self.name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
        return {"labelSelector": self.labels, "fieldSelector": ",".join(filter(None, (name, self.fields)))}


@dataclass(frozen=True)
class Listing:
    objects: list[Object]
    version: str


def typed(obj: Object, resource: Resource) -> Object:
    """Items of a list, and metadata-only objects, do not say what they are."""
    obj["apiVersion"], obj["kind"] = resource.api_version, resource.kind
    return obj


class ClusterReader:
    """Safe to share between threads. Every call retries passing faults until its deadline, then raises Unavailable."""

    def __init__(self, connection: Connection, sharing: ClusterReader | None = None, previews: bool = False) -> None:
        """With `sharing`, it uses the connections and the discovery of that client.

        A client that `previews` a change raises Unreadable where it lacks a right.
        """
        self._previews = previews
        self.connection = connection
        self.transport: Transport = sharing.transport if sharing else Transport(connection)
        self.discovery: Discovery = sharing.discovery if sharing else Discovery(self.transport)

    def resource(self, api_version: str, kind: str, deadline: Deadline) -> Resource:
        return self.discovery.resource(api_version, kind, deadline)

    def read(self, path: str, deadline: Deadline) -> Object:
        return decode(self._send("GET", path, deadline, what=f"get {path}").data, self.transport)

    def get(
        self, resource: Resource, namespace: str | None, name: str, deadline: Deadline, *, metadata_only: bool = False
    ) -> Object | None:
        """None only when the server says that this object does not exist."""
        try:
            response = self._send(
                "GET",
                resource.path(namespace, name),
                deadline,
                what=f"get {resource.describe(namespace, name)}",
                headers={"Accept": _METADATA if metadata_only else JSON},
            )
        except NotFound:
            return None
        return typed(decode(response.data, self.transport), resource)

    def list(
        self,
        resource: Resource,
        selection: Selection,
        deadline: Deadline,
        *,
        transform: Callable[[Object], Object] | None = None,
    ) -> Listing:
        """A complete, current list. `transform` trims each object as its page arrives, to save memory."""
        objects: list[Object] = []
        token = None
        while True:
            try:
                response = self._send(
                    "GET",
                    resource.path(selection.namespace),
                    deadline,
                    what=f"list {resource.describe(selection.namespace)}",
                    query={**selection.query, "limit": PAGE_SIZE, "continue": token},
                    headers={"Accept": _METADATA_LIST if selection.metadata_only else JSON},
                )
            except Expired:
                if token is None or deadline.expired:
                    raise
                objects, token = [], None
                continue
            page = decode(response.data, self.transport)
            if "items" not in page or "metadata" not in page:  # or a stranger's answer would prove everything gone
                raise not_kubernetes(self.transport)
            items = (typed(item, resource) for item in page["items"] or [])
            objects.extend(map(transform, items) if transform else items)
            token = page["metadata"].get("continue")
            if not token:
                return Listing(objects, page["metadata"].get("resourceVersion", ""))

    def watch(self, resource: Resource, selection: Selection, version: str, deadline: Deadline) -> Stream:
        """One watch request. WatchCache is what most callers want."""
        query = {
            **selection.query,
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
        }
        response = self._send(
            "GET",
            resource.path(selection.namespace),
            deadline,
            what=f"watch {resource.describe(selection.namespace)}",
            query=query,
            headers={"Accept": _METADATA if selection.metadata_only else JSON},
            stream_timeout=WATCH_SECONDS + WATCH_GRACE_SECONDS,
        )
        return Stream(response)

    def log(
        self, namespace: str, pod: str, query: Mapping[str, Any], deadline: Deadline, *, read_timeout: float = 30
    ) -> Stream:
        """A container's log. `query` holds the log API's own parameters."""
        path = f"/api/v1/namespaces/{namespace}/pods/{pod}/log"
        what = f"get pods/log '{pod}' in {namespace}"
        headers = {"Accept": "*/*"}
        return Stream(
            self._send("GET", path, deadline, what=what, query=query, headers=headers, stream_timeout=read_timeout)
        )

    def _send(self, method: str, path: str, deadline: Deadline, **options: Any) -> Any:
        try:
            return self.transport.send(method, path, deadline, **options)
        except Forbidden as error:
            if not (self._previews and (method == "GET" or is_denied_by_rbac(error))):
                raise
            status = {"code": error.code, "reason": error.reason, "message": error.server_message}
            raise Unreadable(str(error), {**status, "details": error.details}, error.what) from None
