# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells what a template derives from secrets, by its result with stand-ins for those. It is pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from ....module_utils._errors import InputError
from ....module_utils._manifests.reader import read_as_helm
from ....module_utils._secrets.comparison import differing_words, is_written_out, words_in
from ....module_utils._secrets.derived import ANYWHERE, Derived, place_of
from ....module_utils._secrets.places import ANY_ITEM, Path, Place, fields_in

#: It ends the path of a mapping's keys, whose place is that of the mapping.
_KEYS = (ANY_ITEM, "value", ANY_ITEM)


def documents_in(text: str) -> list[Any]:
    """The mappings and lists of a text that is YAML or JSON. Empty for any other text."""
    if ":" in text or text.startswith("["):
        with suppress(InputError):
            documents = [body for body, _place in read_as_helm(text, "a text") if body is not None]
            return documents if all(isinstance(body, (dict, list)) for body in documents) else []
    return []


class Comparison:
    """A template's result, to be compared with the results that it gives with stand-ins."""

    def __init__(self, result: Any, written: Callable[[], Iterable[str]]) -> None:
        """`written` gives the template and the plain variables that it has read, which derive from no secret."""
        self._texts, self._written = _texts_by_path(result), written

    def derived(self, other: Any, restore: Callable[[str], str], only_if_alike: bool = False) -> set[Derived]:
        """The words that differ. `restore` undoes the stand-ins, since a plain copy of a secret is found by its value.

        Where `other` has nothing to compare with, as when it is None, all counts that the user has not written out.
        """
        others = _texts_by_path(other)
        if only_if_alike and _shape(others) != _shape(self._texts):
            return set()
        others = {tuple(map(restore, path)): texts for path, texts in others.items()} | others
        found: set[Derived] = set()
        unmatched: set[Derived] = set()
        for path, texts in self._texts.items():
            counterparts = others.get(path, [])
            for line, other_line in _differing_lines(texts, counterparts, restore):
                if other_line is None:
                    unmatched.add(Derived(place_of(path), line.strip()))
                else:
                    found.add(Derived(place_of(path), differing_words(line, other_line)))
        if unmatched:
            words = words_in(self._written())
            found.update(it for it in unmatched if not is_written_out(it.text, words))
        return {it for it in found if it.text}


def _texts_by_path(value: Any, outer: Path = ()) -> dict[Path, list[str]]:
    """Each text, number and key. A text that is YAML counts by its fields too, since it may be parsed later."""
    texts: defaultdict[Path, list[str]] = defaultdict(list)
    for field in fields_in(value):
        path = (*outer, *field.path)
        documents = documents_in(field.text) if "\n" in field.text or field.text.startswith(("{", "[")) else []
        for inner, inner_texts in (_texts_by_path(documents, path) if documents else {}).items():
            texts[inner] += inner_texts
        are_manifests = bool(documents) and all(isinstance(it, dict) and "kind" in it for it in documents)
        if field.place is not Place.SECRET and not (are_manifests and place_of(path) == ANYWHERE):
            texts[path].append(field.text)
    for path, key in _keys_in(value, outer):
        texts[(*path, *_KEYS)].append(key)
    return texts


def _keys_in(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield path, str(key)
            yield from _keys_in(item, (*path, str(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _keys_in(item, path)


def _shape(texts: dict[Path, list[str]]) -> dict[Path, int]:
    return {path: len(listed) for path, listed in texts.items()}


def _differing_lines(
    texts: list[str], others: list[str], restore: Callable[[str], str]
) -> Iterator[tuple[str, str | None]]:
    """Each line that the other side lacks, with the line in its place there if that can be told."""
    if texts == others:
        return
    lines = [line for text in texts for line in text.split("\n")]
    other_lines = [line for text in others for line in restore(text).split("\n")]
    if len(lines) == len(other_lines):
        yield from ((line, other) for line, other in zip(lines, other_lines, strict=True) if line != other)
    else:
        shared = set(other_lines)
        yield from ((line, None) for line in lines if line not in shared)
