# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's `patches`, in the one form that we give to Kustomize."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._errors import InputError
from ..._values import parse_boolean, require_mapping

PATCH_KEYS = ("target", "patch", "path", "options")
TARGET_KEYS = ("group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector")
_OPTIONS = ("allowNameChange", "allowKindChange")


class Patch(NamedTuple):
    """One strategic merge patch, or one JSON Patch."""

    target: dict[str, str]
    content: Any
    options: dict[str, bool]
    #: Where it was written, for messages.
    place: str


def parse_patch(entry: Mapping[str, Any], content: Any, place: str) -> Patch:
    """`content` is the entry's `patch`, or one document of its text or its file."""
    if not (content and isinstance(content, (dict, list))):
        raise InputError(f"{place}: a patch is a mapping (a strategic merge) or a list (a JSON Patch), and not empty")
    given = require_mapping(entry.get("target", {}), TARGET_KEYS, f"{place}: target")
    for key, value in given.items():
        if isinstance(value, (dict, list)):
            raise InputError(f"{place}: target: `{key}` must be text")
    target = {key: str(value) for key, value in given.items()} if "target" in entry else _own_target(content, place)
    flags = require_mapping(entry.get("options", {}), _OPTIONS, f"{place}: options")
    options = {key: parse_boolean(value, f"{place}: options: {key}") for key, value in flags.items()}
    if isinstance(content, dict):
        if not isinstance(metadata := content.get("metadata", {}), dict):
            raise InputError(f"{place}: `metadata` must be a mapping")
        # Kustomize wants these in every strategic merge, and ignores them unless an option allows the change.
        stated = {"allowNameChange": "name" in metadata, "allowKindChange": "kind" in content}
        options = {key: is_on and stated[key] for key, is_on in options.items()}
        content = {"apiVersion": "v1", "kind": "Any", **content, "metadata": {"name": "any", **metadata}}
    return Patch(target, content, options, place)


def _own_target(content: Any, place: str) -> dict[str, str]:
    """A strategic merge without a target is for the object that it names."""
    metadata = content.get("metadata") if isinstance(content, dict) else None
    if not (isinstance(metadata, dict) and metadata.get("name") and content.get("kind")):
        raise InputError(f"{place}: give a `target`, or a patch that has its object's `kind` and `metadata.name`")
    group, _slash, version = str(content.get("apiVersion", "")).rpartition("/")
    names = {"group": group, "version": version, "kind": content["kind"]}
    names |= {key: metadata.get(key) for key in ("name", "namespace")}
    return {key: str(value).replace(".", r"\.") for key, value in names.items() if value}
