# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The values that a chart draws at random: finding them, and keeping those that it drew before. It is pure."""

from __future__ import annotations

import base64
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ...._client.objects import Object, key_of
from ...._readiness.paths import Keys
from ...._redaction import is_secret
from ...._values import shorten
from ...desired.state import Name, name_of
from ...model import fields
from ...model.fields import ABSENT

Places = dict[Name, list[Keys]]


def differing(first: Iterable[Object], second: Iterable[Object]) -> Places:
    """The places that both renders have, with different values."""
    others, places = {key_of(obj): obj for obj in second}, {}
    for obj in first:
        if (other := others.get(key_of(obj), obj)) != obj:
            values = dict(fields.leaves(other))
            places[name_of(key_of(obj))] = [keys for keys, it in fields.leaves(obj) if values.get(keys, it) != it]
    return {name: it for name, it in places.items() if it}


def joined(one: Places, other: Places) -> Places:
    return {name: list(dict.fromkeys([*one.get(name, []), *other.get(name, [])])) for name in {**one, **other}}


def filtered(places: Places, checksums: bool) -> Places:
    """Only those, or only the others, that are annotations of a Pod template."""
    found = {
        name: [it for it in listed if (it[-4:-1] == ("template", "metadata", "annotations")) == checksums]
        for name, listed in places.items()
    }
    return {name: it for name, it in found.items() if it}


def with_values_of(old: Object, body: Object, places: list[Keys]) -> Object:
    """`old` is the live object, or an earlier render of it."""
    for keys in places:
        with suppress(KeyError, IndexError, TypeError, ValueError):
            if is_secret(body) and keys[0] in ("data", "stringData"):
                body = _with_secret_value(old, body, str(keys[1]))
            elif (value := fields.counterpart(body, keys, old)) is not ABSENT:
                body = fields.with_value(body, keys, value)
    return body


def _with_secret_value(old: Object, body: Object, name: str) -> Object:
    plain = (old.get("stringData") or {}).get(name)
    value = base64.b64decode(old["data"][name]) if plain is None else plain.encode()
    if name in (body.get("stringData") or {}):
        return fields.with_value(body, ("stringData", name), value.decode())
    return fields.with_value(body, ("data", name), base64.b64encode(value).decode()) if name in body["data"] else body


def described(places: Places) -> str:
    return shorten((f"{kind} {name}" for _group, kind, name in places), 5)


def encode(places: Places) -> list[Any] | None:
    return [[list(name), [list(keys) for keys in listed]] for name, listed in places.items()] or None


def decode(stored: list[Any] | None) -> Places:
    return {tuple(name): [tuple(keys) for keys in listed] for name, listed in stored or []}
