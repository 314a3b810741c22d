# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The verbs of the Kubernetes API that write, over plain dicts."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from .connection import Connection
from .deadline import Deadline
from .discovery import Resource, decode
from .errors import Conflict, NotFound
from .objects import Object
from .reader import ClusterReader
from .transport import JSON

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
_APPLY_PATCH = "application/apply-patch+yaml"


class Cluster(ClusterReader):
    """A client that can also write."""

    def __init__(self, connection: Connection, sharing: ClusterReader | None = None, previews: bool = False) -> None:
        super().__init__(connection, sharing, previews)
        #: Runs before each try of each write, and raises to forbid it. A lock or an election sets it.
        self.before_write: Callable[[Deadline], None] | None = None
        #: Gets the kind, the namespace and the name of each write, and raises to forbid it.
        self.may_write: Callable[[Resource, str | None, str | None, Deadline], None] | None = None

    def unguarded(self) -> Cluster:
        """The same connection without `before_write`, for renewing the very Lease that it checks."""
        return Cluster(self.connection, sharing=self)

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
            "dryRun": ["All"] if dry_run else [],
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
        response = self._send(
            method,
            resource.path(*where),
            deadline,
            what=f"{verb} {resource.describe(*where[:2])}",
            query=query,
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
