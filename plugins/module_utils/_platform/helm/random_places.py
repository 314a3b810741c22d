# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The places in which two renderings of a chart differ, and keeping the values that those had before. It is pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..._client.objects import Object, key_of
from ..._readiness.paths import Keys
from ..._secrets.comparison import shown_fields
from ..._secrets.fields import mask_fields
from ..._secrets.places import Field
from ..._secrets.redactor import Redactor
from ..._values import shorten
from ..model import texts
from ..render.state import Name, name_of

Places = dict[Name, list[Keys]]


def differing(first: Iterable[Object], second: Iterable[Object]) -> Places:
    """The places that both renderings have, with different values."""
    others, places = {key_of(obj): obj for obj in second}, {}
    for obj in first:
        if (other := others.get(key_of(obj), obj)) != obj:
            found = [
                keys for keys, value in texts.values_in(obj) if texts.value_at(other, keys, obj) not in (None, value)
            ]
            places[name_of(key_of(obj))] = found
    return {name: found for name, found in places.items() if found}


def joined(one: Places, other: Places) -> Places:
    return {name: list(dict.fromkeys([*one.get(name, []), *other.get(name, [])])) for name in {**one, **other}}


def is_metadata(keys: Keys) -> bool:
    """Whether this is a label or an annotation, such as the checksum on a Pod template."""
    return keys[-3:-1] in (("metadata", "annotations"), ("metadata", "labels"))


def in_metadata(places: Places) -> Places:
    found = {name: list(filter(is_metadata, listed)) for name, listed in places.items()}
    return {name: listed for name, listed in found.items() if listed}


def hold_a_secret(places: Places, bodies: Iterable[Object], redactor: Redactor) -> bool:
    """Whether a plan would mask the value in one of these places."""
    for body in bodies:
        if listed := places.get(name_of(key_of(body))):
            masked = mask_fields(body, redactor)
            if any(texts.value_at(masked, keys) != texts.value_at(body, keys) for keys in listed):
                return True
    return False


def fields_at(places: Places, bodies: Iterable[Object]) -> Iterator[Field]:
    """The fields in these places that a plan would show."""
    for body in bodies:
        if listed := places.get(name_of(key_of(body))):
            values = {str(value) for keys in listed if (value := texts.value_at(body, keys)) is not None}
            values |= {value.partition("=")[2] for value in values}  # the field of `--hint=abc` is `abc`
            yield from (field for field in shown_fields(body) if field.text and field.text in values)


def with_values_of(old: Object, body: Object, places: Iterable[Keys]) -> Object:
    """`old` is the live object, or an earlier rendering of it."""
    for keys in places:
        if texts.value_at(body, keys) is not None and (value := texts.value_at(old, keys, body)) is not None:
            body = texts.with_value(body, keys, value)
    return body


def described(names: Iterable[Name]) -> str:
    return shorten((f"{kind} {name}" for _group, kind, name in dict.fromkeys(names)), 5)


def encode(places: Places) -> list[Any]:
    return [[list(name), [list(keys) for keys in listed]] for name, listed in places.items()]


def decode(stored: list[Any] | None) -> Places:
    def normalized(keys: list[Any]) -> Keys:
        return ("data", *keys[1:]) if keys[0] == "stringData" else tuple(keys)

    return {tuple(name): list(map(normalized, listed)) for name, listed in stored or []}
