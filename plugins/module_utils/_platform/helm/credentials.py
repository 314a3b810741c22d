# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the passwords that a chart draws, and puts the present ones in their place. It is pure.

Two renderings differ exactly where the chart has drawn something. What it has looked up shows in the same way, against
a rendering that could look nothing up. An install and a rollback both keep such values by `with_present_values`.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate, product
from typing import Any, NamedTuple

from ..._client.objects import Object, key_of
from ..._readiness.paths import Keys
from ..._redaction import is_secret
from ..model import texts
from ..model.texts import Slot
from ..render.state import Name, name_of
from .random_places import Places, is_metadata

#: A shorter value is kept only in its own place, and is not searched for in other objects.
_SHORTEST_PASSWORD = 8
#: Two random texts may begin or end with as many equal characters by chance.
_CHANCE = 3
_PEM = re.compile(r"-----BEGIN ([A-Z ]+)-----(.+?)-----END", re.DOTALL)
_PEM_IN_BASE64 = "LS0tLS1CRUdJTi"
_DIGEST = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128}")
#: A date with the time of day, as Go prints it or in the usual formats, or the seconds since 1970.
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d[T ][-+:.\dZ ]+(?:[A-Z]{3,4})?(?: m=[+.\d]+)?|\d\d:\d\d:\d\d|\b(?:20\d{12}|[12]\d{9})\d*\b"
)
_WORD = re.compile(r"[A-Za-z0-9+]+|.")
_SETTING = re.compile(r"\s*[\w.-]+ *[:=] *([^=].*)")
_LENGTH_OF_A_PUBLIC_KEY = 32


class DrawnValue(NamedTuple):
    """Where a chart has put a value that it drew or looked up."""

    name: Name
    keys: Keys
    slot: Slot = Slot()

    def value_in(self, obj: Object | None, like: Object | None = None) -> Any:
        """None if it is not there."""
        return self.slot.value_in(texts.value_at(obj, self.keys, like)) if obj else None


def drawn_in(first: Sequence[Object], second: Iterable[Object], reads_the_clock: bool = False) -> list[DrawnValue]:
    """The credentials in a rendering. Certificates, their keys and annotations may change, so they do not count."""
    certificates, found = list(_certificates(first)), []
    for obj, keys, text, other in _differences(first, second):
        if not (isinstance(text, str) and isinstance(other, str)):
            continue
        if reads_the_clock:
            other = _with_times_of(text, other)
        if text.lstrip().startswith("-----BEGIN"):
            slots = [] if _belongs_to_a_certificate(text, obj, certificates) else [Slot()]
        else:
            slots = [slot for slot in _slots(text, other) if _is_credential(slot.value_in(text), text, obj)]
        found += [DrawnValue(name_of(key_of(obj)), keys, slot) for slot in slots]
    return found


def looked_up_in(first: Sequence[Object], without_lookups: Iterable[Object]) -> list[DrawnValue]:
    found = []
    for obj, keys, value, other in _differences(first, without_lookups):
        if isinstance(value, str) and isinstance(other, str):
            found += [DrawnValue(name_of(key_of(obj)), keys, slot) for slot in _slots(value, other)]
        elif other is not None or keys[0] == "data":
            found.append(DrawnValue(name_of(key_of(obj)), keys))
    return found


def quoted_in(objects: Sequence[Object], sources: Iterable[Object]) -> list[DrawnValue]:
    """Where these objects hold a value of one of the Secrets, ConfigMaps or Services in `sources`."""
    values = {
        value
        for source in sources
        for keys, value in texts.values_in(source)
        if (keys[0] == "data" or keys == ("spec", "clusterIP")) and len(value) >= _SHORTEST_PASSWORD
    }
    found = []
    for obj, value in product(objects, sorted(values)):
        for keys in texts.places_of(obj, value):
            if is_metadata(keys) or keys[0] == "metadata":
                continue
            start = (text := texts.value_at(obj, keys)).find(value)
            is_inside = start >= 0 and "\n" not in value
            slot = Slot.of(text, start, start + len(value)) if is_inside else Slot()
            found.append(DrawnValue(name_of(key_of(obj)), keys, slot))
    return found


def with_present_values(
    objects: Sequence[Object], drawn: Iterable[DrawnValue], present: Callable[[DrawnValue, Object], Any]
) -> tuple[list[Object], dict[str, str]]:
    """The objects with the `present` value, where there is one. Also returns the passwords that were replaced.

    A password is replaced wherever it stands, so an address that holds it can change in all else.
    """
    result, replacements = list(objects), dict[str, str]()
    for item in in_order_of_trust(drawn, objects):
        for index, obj in enumerate(objects):
            if name_of(key_of(obj)) != item.name:
                continue
            value = item.value_in(obj)
            if value is None or is_made_of(value, replacements):
                continue
            if (old := present(item, obj)) in (None, "", value):
                continue
            if isinstance(value, str) and isinstance(old, str) and len(value) >= _SHORTEST_PASSWORD:
                replacements[value] = old
            else:
                text = item.slot.filled(texts.value_at(result[index], item.keys), old)
                result[index] = texts.with_value(result[index], item.keys, text)
    holding = (
        obj if obj["kind"] == "CustomResourceDefinition" else texts.replaced(obj, replacements) for obj in result
    )
    return list(holding), replacements


def in_order_of_trust(drawn: Iterable[DrawnValue], objects: Iterable[Object]) -> list[DrawnValue]:
    """The most reliable places first: a whole key of a Secret. A digest or base64 may be made from another value."""
    by_name = {name_of(key_of(obj)): obj for obj in objects}

    def rank(item: DrawnValue) -> tuple[bool, bool, bool, int]:
        value = str(item.value_in(by_name.get(item.name)))
        is_derived = bool(_DIGEST.fullmatch(value) or texts.decoded(value))
        return is_derived, item.slot.number is not None, item.name[1] != "Secret", len(value)

    return sorted(drawn, key=rank)


def places_of(drawn: Iterable[DrawnValue]) -> Places:
    places: Places = {}
    for item in drawn:
        places[item.name] = list(dict.fromkeys([*places.get(item.name, []), item.keys]))
    return places


def whole_values(places: Places) -> list[DrawnValue]:
    """Takes the whole text in each place for a drawn value, where it is not known which part of the text was drawn."""
    return [DrawnValue(name, keys) for name, listed in places.items() for keys in listed if not is_metadata(keys)]


def is_certificate(value: Any) -> bool:
    return isinstance(value, str) and ("-----BEGIN CERT" in value or _PEM_IN_BASE64 in value)


def encode(drawn: Iterable[DrawnValue]) -> list[Any]:
    return [[list(item.name), list(item.keys), list(item.slot)] for item in drawn]


def decode(stored: list[Any]) -> list[DrawnValue]:
    return [DrawnValue(tuple(name), tuple(keys), Slot(*slot)) for name, keys, slot in stored]


def _differences(first: Iterable[Object], second: Iterable[Object]) -> Iterator[tuple[Object, Keys, Any, Any]]:
    others = {key_of(obj): obj for obj in second}
    for obj in first:
        if (other := others.get(key_of(obj), obj)) != obj:
            for keys, value in texts.values_in(obj):
                if not is_metadata(keys) and (counterpart := texts.value_at(other, keys, obj)) != value:
                    yield obj, keys, value, counterpart


def _with_times_of(text: str, other: str) -> str:
    """The other text with the times of the first, so that these do not count as a difference."""
    times = iter(_TIME.findall(text))
    return _TIME.sub(lambda found: next(times, found[0]), other)


def _slots(text: str, other: str) -> list[Slot]:
    """One for each stretch of a line that differs, or the whole text if those cannot be told apart."""
    lines, other_lines = text.split("\n"), other.split("\n")
    counterparts: dict[int, str] = dict(enumerate(other_lines))
    if len(lines) != len(other_lines):
        counterparts = {}
        for _tag, start, end, other_start, other_end in SequenceMatcher(None, lines, other_lines, False).get_opcodes():
            if end - start == other_end - other_start:
                counterparts |= zip(range(start, end), other_lines[other_start:other_end], strict=True)
    slots, offset = [], 0
    for number, line in enumerate(lines):
        if number in counterparts:
            spans = _spans(line, counterparts[number])
        elif setting := _SETTING.fullmatch(line):
            spans = [setting.span(1)]
        elif line.strip():
            return [Slot()]
        else:
            spans = []
        slots += [Slot.of(text, offset + start, offset + end) for start, end in spans]
        offset += len(line) + 1
    return slots


def _spans(line: str, other: str) -> list[tuple[int, int]]:
    """The stretches of a line that differ. The words between two of them may be the user's, and must stay free."""
    start = _shared_words(line, other)
    tail = _shared_words(line[start:][::-1], other[start:][::-1], is_quoted=start > 0)
    end = len(line) - tail
    if line == other or start >= end:
        return []
    words, other_words = (_WORD.findall(text[start : len(text) - tail]) for text in (line, other))
    offsets, spans = list(accumulate(map(len, words), initial=start)), []
    for block in SequenceMatcher(None, words, other_words, False).get_matching_blocks():
        left, right = offsets[block.a], offsets[block.a + block.size]
        if right - left > 2 * _CHANCE and start < left and right < end:
            spans.append((start, left))
            start = right
    return [*spans, (start, end)]


def _shared_words(line: str, other: str, is_quoted: bool = False) -> int:
    """The length of what both begin with, up to the end of a word. A closing quote may be all that both end with."""
    shared = re.sub(r"[A-Za-z0-9+]+$", "", texts.shared_start(line, other))
    is_padding = not shared.strip("=")
    return len(shared) if (len(shared) > _CHANCE or is_quoted) and not is_padding else 0


def _is_credential(value: Any, text: str, obj: Object) -> bool:
    if not value or is_certificate(value) or any(value in block[2] for block in _PEM.finditer(text)):
        return False
    return is_secret(obj) or (len(value) >= _SHORTEST_PASSWORD and not _DIGEST.fullmatch(value))


def is_made_of(value: Any, replacements: Iterable[str]) -> bool:
    """Whether this value begins and ends with one of those passwords, in a spelling that `texts` can replace."""
    known = tuple(spelling for password in replacements for spelling in texts.spellings_of(password))
    if not isinstance(value, str):
        return False
    if value.startswith(known) and value.endswith(known):
        return True
    return any(spelling in texts.decoded(value) for spelling in known)


def _blocks(text: Any) -> Iterator[tuple[str, bytes]]:
    with suppress(ValueError, TypeError):
        plain = base64.b64decode(text).decode() if text.startswith(_PEM_IN_BASE64) else text
        yield from ((block[1], base64.b64decode(block[2])) for block in _PEM.finditer(plain))


def _certificates(objects: Iterable[Object]) -> Iterator[bytes]:
    for obj in objects:
        if obj["kind"] == "CustomResourceDefinition":
            continue
        for _keys, value in texts.values_in(obj):
            if is_certificate(value):
                yield from (data for label, data in _blocks(value) if label == "CERTIFICATE")


def _belongs_to_a_certificate(text: str, obj: Object, certificates: Sequence[bytes]) -> bool:
    """Whether this PEM text is a certificate or a certificate's key. A key without a certificate may encrypt data.

    A private key contains its public key, and so does its certificate, which is how the two are matched.
    """
    if is_certificate(text):
        return True
    size = _LENGTH_OF_A_PUBLIC_KEY
    if not (block := next(_blocks(text), None)):
        return False
    _label, key = block
    if len(key) < 2 * size:  # an Ed25519 key lacks its public part
        return any(_certificates([obj]))
    stretches = [key[start : start + size] for start in range(size, len(key) - size + 1)]
    return any(stretch in certificate for certificate in certificates for stretch in stretches)
