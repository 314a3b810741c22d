# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The verbs of the Kubernetes API, over plain dicts."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .connection import Connection
from .deadline import Deadline
from .discovery import Discovery, Resource, decode, not_kubernetes
from .errors import Conflict, Expired, NotFound
from .objects import Object
from .transport import JSON, Stream, Transport

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_APPLY_PATCH = "application/apply-patch+yaml"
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


class Cluster:
    """Safe to share between threads. Every call retries passing faults until its deadline, then raises Unavailable."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.transport = Transport(connection)
        self.discovery = Discovery(self.transport)
        #: Runs before each try of each write, and raises to forbid it. A lock or an election sets it.
        self.before_write: Callable[[Deadline], None] | None = None
        #: Gets the kind, the namespace and the name of each write, and raises to forbid it.
        self.may_write: Callable[[Resource, str | None, str | None, Deadline], None] | None = None
        #: Makes every write a dry run, whatever its caller asks for.
        self.dry_run = False

    def unguarded(self) -> Cluster:
        """The same connection without `before_write`, for renewing the very Lease that it checks."""
        twin = Cluster(self.connection)
        twin.transport, twin.discovery = self.transport, self.discovery
        return twin

    def resource(self, api_version: str, kind: str, deadline: Deadline) -> Resource:
        return self.discovery.resource(api_version, kind, deadline)

    def read(self, path: str, deadline: Deadline) -> Object:
        return decode(self.transport.send("GET", path, deadline, what=f"get {path}").data, self.transport)

    def get(
        self, resource: Resource, namespace: str | None, name: str, deadline: Deadline, *, metadata_only: bool = False
    ) -> Object | None:
        """None only when the server says that this object does not exist."""
        try:
            response = self.transport.send(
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
                response = self.transport.send(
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
        response = self.transport.send(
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
            self.transport.send(
                "GET", path, deadline, what=what, query=query, headers=headers, stream_timeout=read_timeout
            )
        )

    def create(
        self, resource: Resource, obj: Object, deadline: Deadline, *, manager: str = "slipway", dry_run: bool = False
    ) -> Object:
        """A retry after a lost answer can raise Conflict for the caller's own object."""
        where = (obj.get("metadata", {}).get("namespace"), None, None)
        return self._write("POST", "create", resource, where, obj, JSON, _options(manager, dry_run), deadline)

    def update(
        self,
        resource: Resource,
        obj: Object,
        deadline: Deadline,
        *,
        subresource: str | None = None,
        manager: str = "slipway",
        dry_run: bool = False,
    ) -> Object:
        where = (obj["metadata"].get("namespace"), obj["metadata"]["name"], subresource)
        return self._write("PUT", "update", resource, where, obj, JSON, _options(manager, dry_run), deadline)

    def apply(
        self,
        resource: Resource,
        obj: Object,
        deadline: Deadline,
        *,
        manager: str,
        force: bool = False,
        dry_run: bool = False,
    ) -> Object:
        """Server-side apply, which always refuses an unknown field."""
        where = (obj["metadata"].get("namespace"), obj["metadata"]["name"], None)
        # `Strict` would only have the server parse the body a second time, for repeated keys, which a dict cannot have.
        query = {**_options(manager, dry_run), "fieldValidation": "Ignore", "force": "true" if force else None}
        return self._write("PATCH", "apply (patch)", resource, where, obj, _APPLY_PATCH, query, deadline)

    def patch(
        self,
        resource: Resource,
        namespace: str | None,
        name: str,
        patch: Any,
        deadline: Deadline,
        *,
        subresource: str | None = None,
        manager: str = "slipway",
        dry_run: bool = False,
    ) -> Object:
        """A dict is a merge patch, a list a JSON Patch. A retry after a lost answer applies it a second time."""
        content_type = MERGE_PATCH if isinstance(patch, dict) else JSON_PATCH
        where = (namespace, name, subresource)
        return self._write("PATCH", "patch", resource, where, patch, content_type, _options(manager, dry_run), deadline)

    def delete(
        self,
        resource: Resource,
        namespace: str | None,
        name: str,
        deadline: Deadline,
        *,
        uid: str,
        propagation: str = "Background",
        version: str | None = None,
        dry_run: bool = False,
    ) -> Object | None:
        """Delete the object with this UID. Returns it while it is still terminating, or None once it is gone.

        With `version`, raises Conflict if the object has changed since.
        """
        body = {
            "propagationPolicy": propagation,
            "preconditions": {"uid": uid, **({"resourceVersion": version} if version else {})},
            "dryRun": ["All"] if dry_run or self.dry_run else [],
        }
        try:
            answer = self._write("DELETE", "delete", resource, (namespace, name, None), body, JSON, {}, deadline)
        except NotFound:
            return None
        except Conflict as error:
            if re.search("UID in (the )?precondition", error.server_message):  # the wording depends on the kind
                return None  # the name now belongs to another object
            raise
        return answer if answer.get("metadata", {}).get("deletionTimestamp") else None

    def _write(
        self,
        method: str,
        verb: str,
        resource: Resource,
        where: tuple[str | None, str | None, str | None],
        body: Any,
        content_type: str,
        query: Mapping[str, Any],
        deadline: Deadline,
    ) -> Object:
        if self.may_write:
            self.may_write(resource, where[0], where[1], deadline)
        response = self.transport.send(
            method,
            resource.path(*where),
            deadline,
            what=f"{verb} {resource.describe(*where[:2])}",
            query={**query, "dryRun": "All"} if self.dry_run else query,
            body=_encode(body),
            headers={"Content-Type": content_type},
            before_try=self.before_write,
        )
        return decode(response.data, self.transport)


def _options(manager: str, dry_run: bool) -> dict[str, Any]:
    return {"fieldManager": manager, "fieldValidation": "Strict", "dryRun": "All" if dry_run else None}


# The server reads an apply patch as YAML, which refuses escaped surrogate pairs, and refuses or folds these if raw.
_YAML_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def _encode(body: Any) -> bytes:
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    if not text.isascii() or "\x7f" in text:
        text = _YAML_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return text.encode(errors="replace")
