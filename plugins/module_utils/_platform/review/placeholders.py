# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Puts a placeholder wherever an object holds what must not be saved, or what differs in each run. It is pure."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..._client.objects import Key, Object, dig, key_of
from ..._readiness.paths import Keys
from ..._redaction import MASK, Redactor, is_secret, mask_fields
from ..._secrets.stand_ins import with_spans_replaced
from ..model import fields
from ..model.kinds import CONFIG_MAP, CRD, SECRET
from ..model.placeholders import OTHER_PLACEHOLDERS, PLACEHOLDER
from ..model.tree_diff import by_position, differences

#: It passes for a name, for a label's value and for base64.
TEXT = "placeholder0"
#: The server checks that these keys of a Secret hold JSON.
_JSON_KEYS = (".dockerconfigjson", ".dockercfg")
_OUTPUT = re.compile("|".join([rf"{PLACEHOLDER}[0-9a-f]{{4}}", *map(re.escape, OTHER_PLACEHOLDERS)]))
_HEX = re.compile(r"(?<![0-9A-Za-z])(?<!sha256:)(?<!sha512:)[0-9a-fA-F]{8,}(?![0-9A-Za-z])")
_SALTED_HASH = re.compile(
    r"\$(?:2[abxy]|[156y]|apr1|argon2\w+|scrypt|pbkdf2[\w-]*)\$[\w./+=,$-]{16,}|\{S?SHA\d*\}\S{20,}"
)
_CHECKSUM_NAME = re.compile(r"checksum|hash(?![a-z])|sha-?(?:1|256|512)|md5|crc32")
_CHECKSUM = re.compile(r"(?:\w+:)?[0-9a-fA-F]{6,}|[\w+/-]{22,}={1,2}")
_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
#: Shorter ones, in any other place than a Pod's annotation, are more often Git commits and the ids of things.
_SURELY_A_HASH, _LIKELY_A_HASH = 56, 32
#: Kustomize ends the name of what it generates with a checksum of the content.
_KUSTOMIZE_SUFFIX = re.compile(r".+-([2456789bcdfghkmt]{10})")
_DASHED_NAME = re.compile(r"[a-z0-9.]+(?:-[a-z0-9.]+)+")
_SHORTEST_IN_A_SCHEMA = 8


class Placeholders:
    """For the objects of one platform. Make it once the redactor knows all of the platform's secrets."""

    def __init__(self, redactor: Redactor, bodies: Iterable[Object]) -> None:
        self._redactor, self._secrets = redactor, redactor.secrets
        generated = (body for body in bodies if key_of(body).group_kind in (SECRET, CONFIG_MAP))
        self._suffixes = {
            found[1]
            for body in generated
            if (found := _KUSTOMIZE_SUFFIX.fullmatch(key_of(body).name)) and holds_secrets(body, redactor)
        }

    def put_into(
        self, bodies: Sequence[Object], redrawn: Iterable[Sequence[Object]], revalued: Iterable[Sequence[Object]] = ()
    ) -> list[Object]:
        """One component's objects with placeholders. They are compared with other renderings of the component.

        In each of `redrawn`, all that is random differs. Each of `revalued` has other outputs and generated values.
        """
        hidden = [self._without_secrets(body) for body in bodies]
        result = list(hidden)
        for others in redrawn:
            for index, other in _counterparts(bodies, others):
                result[index] = _without_differences(result[index], bodies[index], other, is_random=True)
        for others in revalued:
            for index, other in _counterparts(bodies, others):
                # A text in which the value itself has become a placeholder is the same on both sides, and stays.
                result[index] = _without_differences(
                    result[index], hidden[index], self._without_secrets(other), is_random=False
                )
        return result

    def _without_secrets(self, body: Object) -> Object:
        if key_of(body).group_kind == CRD:
            rest = fields.with_value(body, ("spec", "versions"), [])
            hidden = self._cleaned(rest, mask_fields(rest, self._redactor), ())
            return fields.with_value(hidden, ("spec", "versions"), self._cleaned_schemas(body["spec"]["versions"]))
        result: Object = self._cleaned(body, mask_fields(body, self._redactor), ())
        for key in _JSON_KEYS:
            if is_secret(result) and dig(result, "data", key):
                result = fields.with_value(result, ("data", key), base64.b64encode(b"{}").decode())
        return result

    def _cleaned_schemas(self, versions: Any) -> Any:
        """A schema is large and speaks of passwords without holding any, so only known secrets count in it."""
        text = json.dumps(versions)
        long_ones = (secret for secret in self._secrets if len(secret) >= _SHORTEST_IN_A_SCHEMA)
        quoted = (secret for secret in long_ones if json.dumps(secret)[1:-1] in text)
        for secret in sorted(self._redactor.secret_texts(list(quoted)), key=lambda it: (-len(it), it)):
            for keys, value in list(fields.leaves({"all": versions})):
                if isinstance(value, str) and secret in value and keys[-1] in ("default", "description"):
                    versions = fields.with_value({"all": versions}, keys, value.replace(secret, TEXT))["all"]
        for keys, value in list(fields.leaves({"all": versions})) if self._redactor.has_derived else ():
            if isinstance(value, str) and (shown := self._without_derived(value, str(keys[-1]))) != value:
                versions = fields.with_value({"all": versions}, keys, shown)["all"]
        return versions

    def _cleaned(self, value: Any, masked: Any, keys: Keys, name: str = "") -> Any:
        """`masked` is the value as a plan shows it, and `name` says what it holds."""
        if isinstance(value, dict):
            return {
                self._without_derived(key, name): self._cleaned(
                    inner, masked[key], (*keys, key), str(value.get("name") if key == "value" else key)
                )
                for key, inner in value.items()
            }
        if isinstance(value, list):
            return [self._cleaned(inner, masked[index], (*keys, index), name) for index, inner in enumerate(value)]
        if not isinstance(value, str):
            return value if masked == value else _placeholder_like(value)
        if not value:
            return value
        if _CHECKSUM.fullmatch(masked) and _CHECKSUM_NAME.search(name.lower()):
            return TEXT
        is_on_a_pod = keys[-4:-1] == ("template", "metadata", "annotations")
        text = _OUTPUT.sub(TEXT, _SALTED_HASH.sub(TEXT, masked.replace(MASK, TEXT)))
        text = self._without_derived(text, name)
        for suffix in self._suffixes:
            text = text.replace(suffix, TEXT)
        return _HEX.sub(lambda found: TEXT if self._may_tell_a_secret(found[0], is_on_a_pod) else found[0], text)

    def _without_derived(self, text: str, place: str) -> str:
        """For a name, a key or an image, which a plan shows whatever a template has made it of."""
        spans = self._redactor.derived_spans(place, text) if isinstance(text, str) else []
        return with_spans_replaced(text, spans, lambda _derived: TEXT) if spans else text

    def _may_tell_a_secret(self, digits: str, is_on_a_pod: bool) -> bool:
        if len(digits) >= (_LIKELY_A_HASH if is_on_a_pod else _SURELY_A_HASH):
            return True
        return digits[:8].lower() in self._starts_of_hashes

    @cached_property
    def _starts_of_hashes(self) -> set[str]:
        plain = [secret.encode(errors="replace") for secret in self._secrets]
        spellings = [spelling for data in plain for spelling in (data, data + b"\n", base64.b64encode(data))]
        return {
            hashlib.new(name, data, usedforsecurity=False).hexdigest()[:8] for data in spellings for name in _ALGORITHMS
        }


def holds_secrets(body: Object, redactor: Redactor) -> bool:
    """Whether a plan would mask any of the object."""
    return key_of(body).group_kind != CRD and mask_fields(body, redactor) != body


def _counterparts(bodies: Sequence[Object], others: Sequence[Object]) -> Iterator[tuple[int, Object]]:
    """The position of each object that differs in another rendering, with the object as it is there.

    An object whose very name differs is matched by its position among such objects of its kind.
    """
    own = set(map(key_of, bodies))
    by_key: defaultdict[Key, list[Object]] = defaultdict(list)
    renamed: defaultdict[tuple[str, str], list[Object]] = defaultdict(list)
    for other in others:
        key = key_of(other)
        (by_key[key] if key in own else renamed[key.group_kind]).append(other)
    for index, body in enumerate(bodies):
        candidates = by_key[key_of(body)] or renamed[key_of(body).group_kind]
        if candidates and (other := candidates.pop(0)) != body:
            yield index, other


def _without_differences(target: Object, one: Object, other: Object, is_random: bool) -> Object:
    """`target` has the shape of `one`, and gets a placeholder wherever `other` has another value.

    If the difference `is_random`, so is a key that only `one` has. Otherwise that comes from a branch, and stays.
    """
    for keys, old, new in differences(one, other, by_position):
        with suppress(LookupError):  # only `other` has this place
            present = fields.value_at(target, keys)
            if new is fields.ABSENT:
                if is_random and isinstance(keys[-1], str):
                    target = fields.with_value(
                        fields.without(target, [keys]), (*keys[:-1], TEXT), _placeholder_like(old)
                    )
            elif (is_random or present == old) and not (is_secret(target) and keys[0] == "data"):
                is_name = present == old and all(
                    isinstance(it, str) and _DASHED_NAME.fullmatch(it) for it in (old, new)
                )
                target = fields.with_value(
                    target, keys, _common_name(old, new) if is_name else _placeholder_like(present)
                )
    return target


def _common_name(one: str, other: str) -> str:
    """The words with which both names start and end, so that `migrate-x7kq2` can still be told from other Jobs."""
    first, second = one.split("-"), other.split("-")
    differing = [index for index, (word, its) in enumerate(zip(first, second, strict=False)) if word != its]
    if len(first) != len(second):
        return TEXT
    return "-".join([*first[: differing[0]], TEXT, *first[differing[-1] + 1 :]])


def _placeholder_like(value: Any) -> Any:
    """It has the same type, so that the object still fits its schema."""
    if isinstance(value, dict):
        return {key: _placeholder_like(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_placeholder_like(inner) for inner in value]
    if value is None or isinstance(value, bool):
        return value and False
    return TEXT if isinstance(value, str) else 1
