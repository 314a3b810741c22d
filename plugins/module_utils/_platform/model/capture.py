# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A capture: what a cluster is like, without any of its values. This has the type and its file, and is pure.

docs/reference/stored-formats.md describes the file.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from ..._client.discovery import Resource
from ..._client.objects import Key, Object, key_of
from ..._errors import InputError
from ..._manifests.limits import MAX_BYTES
from ..._manifests.reader import check_object, read_values
from .kinds import API_SERVICE, CRD, POD, VOLUME

FORMAT = 1
_FILE_KIND = "slipway.dev/capture"
_VERSION = re.compile(r"v\d+\.\d+\.\d+[\w.+-]*")
_API_VERSION = re.compile(r"(?:[a-z0-9.-]+/)?[a-z0-9-]+")
#: Of these kinds a capture has only the objects that no controller makes.
_IN_PART = (API_SERVICE, POD, VOLUME, ("apps", "ReplicaSet"))
_LONGEST_LINE = 200
_T = TypeVar("_T")
#: A kind in whichever version: its API group and its name.
GroupKind = tuple[str, str]


class Captured(NamedTuple):
    """One object, with only the fields that charts, admission or the scheduler depend on."""

    body: Object
    #: The platform that installed it, or empty.
    platform: str = ""

    @property
    def key(self) -> Key:
        return key_of(self.body)


class Unlisted(NamedTuple):
    """Something that the capture could not list. Without a kind, it is an API version that did not answer."""

    group: str
    kind: str
    #: Empty for every namespace.
    namespace: str
    reason: str

    def __str__(self) -> str:
        subject = ".".join(filter(None, (self.kind, self.group)))
        return f"{subject}{f' in {self.namespace}' if self.namespace else ''}: {self.reason}"


@dataclass(frozen=True)
class Capture:
    #: The server's version, such as v1.34.1.
    version: str
    #: Each API version that is served, with its kinds. One that did not answer has none.
    apis: Mapping[str, Sequence[Resource]]
    objects: Sequence[Captured] = ()
    #: The kinds whose objects it has, except as `unlisted` says.
    kinds: frozenset[GroupKind] = frozenset()
    unlisted: Sequence[Unlisted] = ()

    def of_kind(self, kind: GroupKind) -> list[Captured]:
        return [obj for key, obj in self._by_key.items() if key.group_kind == kind]

    def get(self, key: Key) -> Captured | None:
        return self._by_key.get(key)

    def has_listed(self, kind: GroupKind, namespace: str = "") -> bool:
        """Whether it has all objects of this kind in this namespace. Without a namespace, in the whole cluster."""
        gaps = [gap.namespace for gap in self.unlisted if (gap.group, gap.kind) == kind]
        return kind in self.kinds and not any(gap in ("", namespace) or not namespace for gap in gaps)

    def exists(self, key: Key) -> bool | None:
        """None where the capture cannot tell."""
        if key in self._by_key:
            return True
        return False if key.group_kind not in _IN_PART and self.has_listed(key.group_kind, key.namespace) else None

    def has_platform(self, platform: str) -> bool:
        return any(obj.platform == platform for obj in self.objects)

    def without(self, platform: str) -> Capture:
        """The cluster as if this platform were not installed: without its objects, and without the APIs they add."""
        own = [obj for obj in self.objects if obj.platform == platform]
        names = {obj.key.name for obj in own if obj.key.group_kind == CRD}
        services = {obj.key.name for obj in own if obj.key.kind == "APIService"}
        apis = {}
        for api_version, resources in self.apis.items():
            group, _slash, version = api_version.rpartition("/")
            left = [resource for resource in resources if f"{resource.plural}.{group}" not in names]
            if (left or not resources) and f"{version}.{group}" not in services:
                apis[api_version] = left
        return replace(self, apis=apis, objects=[obj for obj in self.objects if obj.platform != platform])

    @cached_property
    def _by_key(self) -> dict[Key, Captured]:
        return {obj.key: obj for obj in self.objects}


def capture_text(capture: Capture) -> str:
    """The file. The same cluster gives the same bytes, and a short entry has one line, so that diffs read well."""
    apis = {
        api_version: [
            {"kind": resource.kind, "plural": resource.plural, "namespaced": resource.namespaced}
            for resource in sorted(resources, key=lambda resource: resource.kind)
        ]
        for api_version, resources in capture.apis.items()
    }
    objects = sorted(capture.objects, key=lambda obj: obj.key)
    content = {
        "kind": _FILE_KIND,
        "format": FORMAT,
        "version": capture.version,
        "unlisted": [gap._asdict() for gap in sorted(capture.unlisted)],
        "kinds": sorted(f"{kind}.{group}".rstrip(".") for group, kind in capture.kinds),
        "apis": apis,
        "objects": [{**obj.body, **({"platform": obj.platform} if obj.platform else {})} for obj in objects],
    }
    text = "{\n" + ",\n".join(f' "{key}": {_json(value, " ")}' for key, value in content.items()) + "\n}\n"
    if len(text) > MAX_BYTES:
        raise InputError(f"the capture would be larger than {MAX_BYTES // 2**20} MiB, and so could not be read again")
    return text


def _json(value: Any, indent: str) -> str:
    line = json.dumps(value, sort_keys=True)
    if len(line) <= _LONGEST_LINE or not isinstance(value, (dict, list)):
        return line
    inner = indent + " "
    if isinstance(value, dict):
        entries = [f"{json.dumps(key)}: {_json(value[key], inner)}" for key in sorted(value)]
    else:
        entries = [_json(item, inner) for item in value]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(entries) + f"\n{indent}{line[-1]}"


def looks_like_a_capture(data: bytes) -> bool:
    """Whether a new capture may replace this file, which may be damaged or empty."""
    text = data.decode(json.detect_encoding(data), "replace")
    # A formatter may have sorted the keys, so the kind need not come first.
    return not text.strip() or bool(re.search(rf"kind\W+{re.escape(_FILE_KIND)}", text))


def read_capture(data: bytes | str, source: str) -> Capture:
    """From the content of the file `source`. Raises unless it is whole, and of a format that we read."""
    advice = "Make a new one with the playbook slipway.k8s.capture"
    try:
        content = read_values(data, source)
    except InputError as error:
        raise InputError(f"the capture {source} is damaged: {error}. {advice}") from None
    if not isinstance(content, dict) or content.get("kind") != _FILE_KIND:
        raise InputError(f"{source} is not a capture of a cluster. {advice}")
    stated = content.get("format")
    if isinstance(stated, int) and stated > FORMAT:
        raise InputError(
            f"the capture {source} has format {stated}, and this version of slipway.k8s reads up to format {FORMAT}: "
            "upgrade the collection, or make a new capture with this version"
        )
    try:
        return _parse(content)
    except InputError as error:
        raise InputError(f"the capture {source} is damaged: {error}. {advice}") from None


def _parse(content: Object) -> Capture:
    if content.get("format") != FORMAT or isinstance(content["format"], bool):
        raise InputError("`format` is not the number of a format")
    if not _VERSION.fullmatch(version := _field(content, "version", str)):
        raise InputError("`version` is not a version of Kubernetes, such as v1.34.1")
    served = _field(content, "apis", dict)
    if "v1" not in served or not all(map(_API_VERSION.fullmatch, served)):
        raise InputError("the keys of `apis` must be API versions, with v1 among them")
    apis = {
        api_version: [
            Resource(
                api_version,
                _field(entry, "kind", str, where),
                _field(entry, "plural", str, where),
                _field(entry, "namespaced", bool, where),
            )
            for entry, where in _items(served, api_version, dict, "apis")
        ]
        for api_version in served
    }
    names = (name.partition(".") for name, _where in _items(content, "kinds", str))
    kinds = frozenset((group, kind) for kind, _dot, group in names)
    unlisted = [
        Unlisted(*(_field(entry, key, str, where) for key in Unlisted._fields))
        for entry, where in _items(content, "unlisted", dict)
    ]
    objects = [_captured(entry, where) for entry, where in _items(content, "objects", dict)]
    return Capture(version, apis, objects, kinds, unlisted)


def _captured(entry: Object, where: str) -> Captured:
    body = {key: value for key, value in entry.items() if key != "platform"}
    check_object(body, where)
    for parent, key in ((body["metadata"], "labels"), (body["metadata"], "annotations"), (body, "spec")):
        if key in parent:
            _field(parent, key, dict, where)
    return Captured(body, _field(entry, "platform", str, where) if "platform" in entry else "")


def _field(mapping: Object, key: str, wanted: type[_T], where: str = "") -> _T:
    value = mapping.get(key)
    if not isinstance(value, wanted):
        fault = "has the wrong type" if key in mapping else "is missing"
        raise InputError(f"`{key}`{f' of {where}' if where else ''} {fault}")
    return value


def _items(mapping: Object, key: str, wanted: type[_T], where: str = "") -> list[tuple[_T, str]]:
    """The items of a list, each with its place."""
    items = [(item, f"{key}[{index}]") for index, item in enumerate(_field(mapping, key, list, where))]
    for item, place in items:
        if not isinstance(item, wanted):
            raise InputError(f"{place} has the wrong type")
    return items
