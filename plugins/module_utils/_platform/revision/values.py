# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A revision's objects hold the generated values and outputs of their time. A rollback puts the present ones in."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..._client.objects import Object, key_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._readiness.paths import Keys
from ..model import fields, texts
from ..render.sources import ComponentSources, Values

INSTALL_INSTEAD = "Install the older definition instead"
#: An IP address, or a text as long as a password, is in a manifest for one reason only.
_UNMISTAKABLE = re.compile(r"\d+(\.\d+){3}|[0-9a-f]*(:[0-9a-f]*){2,}|.{20,}", re.DOTALL)


def objects_of(sources: ComponentSources) -> list[Object]:
    return [*(document.body for document in sources.documents), *sources.given.get("stored", {}).get("hooks", [])]


class Latest(NamedTuple):
    """A component as the newest revision has it."""

    values: Values
    #: Its objects, hooks and attachments, by `identity_of`.
    contents: Mapping[Any, Object]


class _ValueChange(NamedTuple):
    """An output or a generated value that is no longer as the revision has it."""

    old: Any
    new: Any
    #: The value that the newest revision was made with.
    newer: Any
    is_password: bool


def identity_of(content: Object) -> Any:
    return key_of(content) if "metadata" in content else tuple(content)


def with_present_values(
    sources: ComponentSources, group: str, present: Mapping[str, Any], latest: Callable[[], Latest]
) -> ComponentSources:
    """Replaces the values that a component used by the `present` ones. Raises if it is unclear where one belongs."""
    used = sources.values.get(group, {})
    changed = {name: present[name] for name in used if present.get(name, used[name]) != used[name]}
    if not changed:
        return sources
    stored = dict(sources.given.get("stored", {}))
    objects, attachments = objects_of(sources), stored.get("attachments", [])
    contents = [*objects, *attachments]
    for name, value in changed.items():
        newest = latest()
        newer = newest.values.get(group, {}).get(name, used[name])
        change = _ValueChange(used[name], value, newer, is_password=group == "generated")
        contents, uses = _replaced_everywhere(change, objects, contents, newest.contents)
        if not uses:
            subject = f"the {'output' if group == 'outputs' else 'generated value'} {name}"
            raise InputError(
                f"{subject} is no longer what it was, and the revision does not show where the new one belongs. "
                f"{INSTALL_INSTEAD}"
            )
    if list(map(key_of, contents[: len(objects)])) != list(map(key_of, objects)):
        raise InputError(f"an object is named after {', '.join(changed)}, which has changed. {INSTALL_INSTEAD}")
    documents = [Document(body, document.place) for body, document in zip(contents, sources.documents, strict=False)]
    stored |= {"hooks": contents[len(documents) : len(objects)], "attachments": contents[len(objects) :]}
    values = {**sources.values, group: used | changed}
    return replace(sources, documents=documents, given={**sources.given, "stored": stored}, values=values)


def _replaced_everywhere(
    change: _ValueChange, objects: Sequence[Object], contents: list[Object], latest: Mapping[Any, Object]
) -> tuple[list[Object], int]:
    """Returns `contents` with the new value, and how many fields of `objects` use it. That is 0 if it is unclear.

    `objects` are as the revision has them. `contents` has those, with earlier replacements, and then the attachments.
    """
    newer_parts = dict(fields.leaves(change.newer))
    uses = 0
    for keys, (old, new) in (_changed_parts(change.old, change.new) or {}).items():
        literal = _literal_places(old, newer_parts.get(keys, old), contents, len(objects), latest, change.is_password)
        if literal is None:
            return contents, 0
        for obj, skipped in zip(objects, literal, strict=False):
            uses += len(set(texts.places_of(obj, old)) - skipped)
        contents = [texts.replaced(obj, {old: new}, skipped) for obj, skipped in zip(contents, literal, strict=True)]
    return contents, uses


def _changed_parts(old: Any, new: Any) -> dict[Keys, tuple[Any, Any]] | None:
    """An output may be a map or a list, of which a template may have used any part. None if one cannot be replaced."""
    before, after = dict(fields.leaves(old)), dict(fields.leaves(new))
    if not isinstance(new, (dict, list)) and isinstance(old, (dict, list)):  # a placeholder stands for each part
        after = dict.fromkeys(before, new)
    if before.keys() != after.keys():
        return None
    parts = {keys: (before[keys], after[keys]) for keys in before if before[keys] != after[keys]}
    is_vague = any(
        isinstance(part, bool) or len(str(part)) < texts.SHORTEST_REPLACEABLE for part, _new in parts.values()
    )
    return None if is_vague else parts


def _literal_places(
    old: Any, newer: Any, contents: Sequence[Object], object_count: int, latest: Mapping[Any, Object], is_password: bool
) -> list[set[Keys]] | None:
    """For each of `contents`, the places that have this value by coincidence. None if that cannot be told.

    A port or a name may stand in a manifest for other reasons too. The newest revision shows which places follow the
    value, if it was made with a `newer` one. `contents` has `object_count` objects, and then attachments.
    """
    places = [texts.places_of(content, old) for content in contents]
    is_sure = is_password or bool(_UNMISTAKABLE.fullmatch(str(old))) or sum(map(len, places[:object_count])) == 1
    literal: list[set[Keys]] = []
    for content, found in zip(contents, places, strict=True):
        literal.append(set())
        for keys in found:
            then = texts.value_at(latest.get(identity_of(content), {}), keys, content) if newer != old else None
            has_old = bool(texts.places_of({"field": then}, old))
            has_newer = bool(texts.places_of({"field": then}, newer))
            is_ambiguous = (has_old and has_newer) or not (has_old or has_newer)
            if is_ambiguous and not is_sure:
                return None
            if has_old and not has_newer:
                literal[-1].add(keys)
    return literal
