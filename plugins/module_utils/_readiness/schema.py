# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a CustomResourceDefinition promises about the status of its objects."""

from __future__ import annotations

import re
from enum import Enum
from typing import Any

from . import vocabulary
from .status import Object, dig, mapping, mappings, text

_OPEN = "x-kubernetes-preserve-unknown-fields"
_SIGNAL_FIELDS = frozenset(
    (
        "conditions",
        *vocabulary.FLAG_FIELDS,
        *vocabulary.READY_COUNTERS,
        *vocabulary.ATTACHMENT_FIELDS,
    )
)
_STATUS_COLUMN = re.compile(r"\.status\.(\w+)")
_PLAIN_COLUMN = re.compile(r"\.status(\.\w+)+")
_READY_COLUMN = re.compile(r"""\.status\.conditions\[\?\(@\.type *== *["']Ready["']\)\]""")


class Promise(Enum):
    NOTHING = "no signal is to be expected"
    SIGNAL = "a controller will report"
    UNCLEAR = "there is a status, but its fields are not declared"


def promise(crd: Object, obj: Object) -> Promise:
    version = _version(crd, obj)
    status = _status_schema(version)
    fields = mapping(status, "properties")
    printed = [found[1] for path in _columns(version) if (found := _STATUS_COLUMN.match(path))]
    kind = text(obj, "kind")
    names = (name for name in map(str, (*fields, *printed)) if not vocabulary.is_incidental(name))
    if any(name in _SIGNAL_FIELDS or vocabulary.is_own_state_field(name, kind) for name in names):
        return Promise.SIGNAL
    if not fields and (status.get(_OPEN) or status.get("additionalProperties")):
        return Promise.UNCLEAR
    return Promise.NOTHING


def prints_ready(crd: Object, obj: Object) -> bool:
    """Whether `kubectl get` shows a Ready condition for this kind: then that is the signal to wait for."""
    return any(map(_READY_COLUMN.match, _columns(_version(crd, obj))))


def state_columns(crd: Object, obj: Object) -> list[tuple[str, ...]]:
    """The plain status fields that `kubectl get` shows under a heading such as STATUS or READY."""
    columns = mappings(_version(crd, obj), "additionalPrinterColumns")
    paths = (text(column, "jsonPath") for column in columns if text(column, "name").lower() in vocabulary.STATE_COLUMNS)
    return [tuple(path.split(".")[1:]) for path in paths if _PLAIN_COLUMN.fullmatch(path)]


def final_states(crd: Object, obj: Object, field: str) -> list[str]:
    """The values of a status field which say that the object has run to its end.

    A kind that can also be stopped or paused runs for as long as it is wanted, as a virtual machine does.
    """
    listed = dig(_status_schema(_version(crd, obj)), "properties", field, "enum")
    values = [text(value) for value in listed] if isinstance(listed, list) else []
    is_lasting = any(value.lower() in vocabulary.LASTING_STATES for value in values)
    return [value for value in values if value.lower() in vocabulary.FINAL_STATES and not is_lasting]


def slim_crd(crd: dict[str, Any]) -> dict[str, Any]:
    """The part of a CRD that verdicts depend on. A whole one can take a megabyte."""
    return {"spec": {"versions": [_slim_version(version) for version in mappings(crd, "spec", "versions")]}}


def _slim_version(version: Object) -> Object:
    schema = _status_schema(version)
    status: Object = {key: True for key in (_OPEN, "additionalProperties") if schema.get(key)}
    status["properties"] = {name: _enum_of(field) for name, field in mapping(schema, "properties").items()}
    return {
        "name": version.get("name"),
        "storage": version.get("storage"),
        "additionalPrinterColumns": [
            {key: text(column, key) for key in ("name", "jsonPath")}
            for column in mappings(version, "additionalPrinterColumns")
        ],
        "schema": {"openAPIV3Schema": {"properties": {"status": status}}},
    }


def _enum_of(schema: Any) -> Object:
    return {"enum": values} if (values := dig(schema, "enum")) else {}


def _version(crd: Object, obj: Object) -> Object:
    versions = mappings(crd, "spec", "versions")
    name = text(obj, "apiVersion").rpartition("/")[2]
    named = [version for version in versions if version.get("name") == name]
    stored = [version for version in versions if dig(version, "storage")]
    return (named or stored or versions or [{}])[0]


def _status_schema(version: Object) -> Object:
    return mapping(version, "schema", "openAPIV3Schema", "properties", "status")


def _columns(version: Object) -> list[str]:
    return [text(column, "jsonPath") for column in mappings(version, "additionalPrinterColumns")]
