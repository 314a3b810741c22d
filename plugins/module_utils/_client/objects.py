# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Naming Kubernetes objects, which are plain dicts everywhere."""

from __future__ import annotations

from typing import Any, NamedTuple

Object = dict[str, Any]


class Key(NamedTuple):
    """What an object is called, in whichever API version. `namespace` is empty for a cluster-scoped one."""

    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"

    @property
    def group_kind(self) -> tuple[str, str]:
        return self.group, self.kind


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def key_of(obj: Object) -> Key:
    metadata = obj["metadata"]
    return Key(group_of(obj["apiVersion"]), obj["kind"], metadata.get("namespace") or "", metadata["name"])


def uid_of(obj: Object) -> str:
    return str(obj["metadata"].get("uid", ""))


def labels_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def owner_references_of(obj: Object) -> list[Object]:
    return obj["metadata"].get("ownerReferences") or []


def is_terminating(obj: Object) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def dig(value: Any, *keys: str) -> Any:
    """The value under these keys, or None wherever the path ends early."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_metadata(obj: Object, **fields: Any) -> Object:
    return {**obj, "metadata": {**obj["metadata"], **fields}}


def without_managed_fields(obj: Object) -> Object:
    return {**obj, "metadata": {key: value for key, value in obj["metadata"].items() if key != "managedFields"}}


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(entry) for key, entry in value.items() if entry is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value
