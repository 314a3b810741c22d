# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Masks a Secret by its structure, whatever its values are."""

from __future__ import annotations

import re
from typing import Any

MASK = "********"
#: The fields of a Secret that hold none of its values.
OPEN_FIELDS = ("apiVersion", "kind", "metadata", "type", "immutable")
# The annotations in which other tools keep a copy of the whole object.
_COPIES = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
)
_HAS_DATA = re.compile(r'"(data|stringData)"\s*:')


def is_secret(obj: dict[str, Any]) -> bool:
    return obj.get("kind") == "Secret" and obj.get("apiVersion") == "v1"


def masked(obj: dict[str, Any]) -> dict[str, Any]:
    """The object, or for a Secret a copy that has its keys without their values."""
    if not is_secret(obj):
        return obj
    # Not only `data` and `stringData`: a misspelling of either holds the same values.
    filled = {field: value for field, value in obj.items() if value and field not in OPEN_FIELDS}
    hidden = {field: dict.fromkeys(value, MASK) if isinstance(value, dict) else MASK for field, value in filled.items()}
    metadata = dict(obj.get("metadata") or {})
    if notes := metadata.get("annotations"):
        metadata["annotations"] = {name: MASK if copies_object(name, text) else text for name, text in notes.items()}
    return {**obj, **hidden, "metadata": metadata}


def copies_object(annotation: str, text: Any) -> bool:
    """Whether an annotation may hold a copy of the object that carries it."""
    return annotation in _COPIES or bool(text and _HAS_DATA.search(str(text)))
