# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Sorts the fields of JSON data by their place, which decides before their value does whether they are masked."""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from .names import holds_credential, names_credential, words_of
from .objects import OPEN_FIELDS, copies_object, is_secret

#: In a path, this stands for a list item that has no name. Such items move, so their index says nothing.
ANY_ITEM = "[]"

# The keys in these are the user's own, so a `name` or an `image` there may be anything.
_FREE_SECTIONS = frozenset(("data", "stringData", "binaryData", "annotations"))
_IDENTIFIERS = frozenset(
    (
        *("apiVersion", "apiGroup", "kind", "namespace", "image", "imageName", "secretName", "claimName"),
        *("serviceName", "serviceAccountName", "serviceAccount", "storageClassName"),
    )
)
# These identify something only under such a parent.
_PART_OF_A_REFERENCE = re.compile(
    r"(?:metadata|secret|configMap|service)\.name|\w+Ref\.(?:name|key)|image\.(?:name|registry|repository|tag|digest)"
)
_LIKE_AN_IDENTIFIER = re.compile(r"[\w./:-]+(?:@sha\d+:\w+)?")
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*")
_ASSIGNMENT = re.compile(r"(-{0,2}[A-Za-z][\w.-]*)=(.*)", re.DOTALL)

Path = tuple[str, ...]


class Place(Enum):
    #: A kind, a name or an image. It is never masked.
    OPEN = auto()
    #: A Secret's value. It is always masked.
    SECRET = auto()
    #: Its name says that it holds a credential. It is always masked.
    CREDENTIAL = auto()
    #: An annotation in which another tool keeps a copy of the whole object.
    COPY = auto()
    #: It is masked if it holds a known secret.
    OTHER = auto()


class Field(NamedTuple):
    """One text or number. In an argument such as `--token=abc`, it is the part after the equals sign."""

    path: Path
    text: str
    place: Place


#: Gives the text to show in place of a field, or None to leave the field as it is.
Replace = Callable[[Field], "str | None"]


def fields_in(value: Any) -> list[Field]:
    fields: list[Field] = []
    with_fields_replaced(value, fields.append)
    return fields


def with_fields_replaced(value: Any, replace: Replace) -> Any:
    """A copy of JSON data. Keys, booleans and nulls are not fields, and stay."""
    return _Walk(replace).value(value, (), "", None)


class _Walk:
    """Each method takes a value with its path, the name that describes it, and its place if a parent decides that."""

    def __init__(self, replace: Replace) -> None:
        self._replace = replace

    def value(self, value: Any, path: Path, name: str, place: Place | None) -> Any:
        if isinstance(value, dict):
            return self._mapping(value, path, name, place)
        if isinstance(value, (list, tuple)):
            return self._items(value, path, name, place)
        if value is None or isinstance(value, bool):
            return value
        text = str(value)
        return self._replace(Field(path, text, place or _place_of(path, name, text))) or value

    def _mapping(self, mapping: dict[Any, Any], path: Path, name: str, place: Place | None) -> dict[Any, Any]:
        is_a_secret, copy = is_secret(mapping), {}
        for key, item in mapping.items():
            own_place = place
            if is_a_secret and key not in OPEN_FIELDS:
                own_place = Place.SECRET
            elif key == "name" and _is_named_item(mapping, path):
                own_place = place or Place.OPEN
            copy[key] = self.value(item, (*path, str(key)), _name_of(str(key), mapping, name), own_place)
        return copy

    def _items(self, items: Any, path: Path, name: str, place: Place | None) -> list[Any]:
        copy: list[Any] = []
        flag = ""
        for item in items:
            text = item if isinstance(item, str) else ""
            assignment = _ASSIGNMENT.fullmatch(text)
            if isinstance(item, dict):
                copy.append(self._mapping(item, (*path, str(item.get("name", ANY_ITEM))), name, place))
            elif flag and not text.startswith("--") and (names_credential(flag) or not text.startswith("-")):
                copy.append(self.value(item, (*path, flag), flag, place))
            elif assignment and not (place or names_credential(name)):
                variable, given = assignment.groups()
                copy.append(f"{variable}={self.value(given, (*path, variable), variable, None)}")
            else:
                copy.append(self.value(item, (*path, ANY_ITEM), name, place))
            flag = text if _FLAG.fullmatch(text) else ""
        return copy


def _is_named_item(mapping: dict[Any, Any], path: Path) -> bool:
    """Whether it is a list's item that has a name, such as a container or a variable."""
    return path[-1:] == (mapping["name"],) and bool(_LIKE_AN_IDENTIFIER.fullmatch(path[-1]))


def _name_of(key: str, mapping: dict[Any, Any], outer_name: str) -> str:
    """The name that says what an entry holds. In a container's `env`, that is the `name` beside the `value`."""
    if key == "value":
        return str(mapping.get("name") or mapping.get("key") or mapping.get("path") or outer_name)
    if key == "secretKey" and "remoteRef" in mapping:  # in an ExternalSecret it names an entry
        return "key"
    return f"password of {key}" if _lists_credentials(outer_name) else key


@lru_cache(maxsize=4096)
def _lists_credentials(name: str) -> bool:
    return words_of(name).endswith(("passwords", "tokens", "api keys")) and names_credential(name)


def _place_of(path: Path, name: str, text: str) -> Place:
    key = path[-1] if path else ""
    parent = path[-2] if len(path) > 1 else ""
    if copies_object(key, text if parent == "annotations" else ""):
        return Place.COPY
    if holds_credential(name, text):
        return Place.CREDENTIAL
    identifies = key in _IDENTIFIERS or _PART_OF_A_REFERENCE.fullmatch(f"{parent}.{key}")
    if identifies and _FREE_SECTIONS.isdisjoint(path) and _LIKE_AN_IDENTIFIER.fullmatch(text):
        return Place.OPEN
    return Place.OTHER
