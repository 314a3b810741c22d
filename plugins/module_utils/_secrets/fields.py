# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Masks the fields of an object, and of the two sides of a diff: first by their place, and then by their value."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from .derived import place_of
from .inline import Span, credentials_in_field
from .names import may_be_credential
from .objects import MASK
from .places import ANY_ITEM, Field, Path, Place, fields_in, with_fields_replaced
from .redactor import Redactor
from .rule import is_plain_line, is_sensitive

CHANGED = f"{MASK} (changed)"
_DESCRIBING = frozenset(("name", "key", "path"))


class _Side:
    """The fields of one side of a diff."""

    def __init__(self, value: Any) -> None:
        self.fields = fields_in(value)
        self.texts = {field.text for field in self.fields}
        self.at: defaultdict[Path, set[str]] = defaultdict(set)
        for field in self.fields:
            self.at[field.path].add(field.text)

    def lacking_in(self, other: _Side) -> list[Field]:
        """The fields that the other side does not have, or has with another value."""
        return [field for field in self.fields if field.text not in other.at.get(field.path, ())]


def mask_fields(value: Any, redactor: Redactor) -> Any:
    """JSON data with its secrets masked."""
    fields = fields_in(value)
    known = _known_among(fields, redactor)
    whole = {text for text in known if _is_masked_whole(text, known, redactor)}
    # An object's status may repeat earlier versions of its spec, at paths that end in the same way.
    endings = {field.path[-3:] for field in fields if field.text in whole and field.place is Place.OTHER}
    endings = {ending for ending in endings if ANY_ITEM not in ending[-1:]}

    def shown(field: Field) -> str | None:
        if field.place is Place.OPEN:
            return None
        if field.place in (Place.SECRET, Place.CREDENTIAL) or (field.place is Place.COPY and known):
            return MASK
        if field.text in whole or field.path[-3:] in endings or _is_derived(field, redactor):
            return MASK
        return _without_credentials(field.text, set())

    return with_fields_replaced(value, shown)


def mask_diff(before: Any, after: Any, redactor: Redactor) -> tuple[Any, Any]:
    """Both sides with their secrets masked, old and new. The new side says which of those have changed."""
    old, new = _Side(before), _Side(after)
    gone, come = old.lacking_in(new), new.lacking_in(old)
    _learn_replaced(gone, come, redactor)
    known = _known_among([*old.fields, *new.fields], redactor)
    # What takes a secret's place, or gives way to one, is a secret too.
    replaced = {field.path for field in gone} & {field.path for field in come}
    derived = {field for field in [*old.fields, *new.fields] if _is_derived(field, redactor)}
    secret = (field for field in [*gone, *come] if field.text in known or field in derived)
    rotated = {field.path for field in secret if field.path in replaced}
    hidden = derived | {field for field in [*gone, *come] if field.path in rotated}
    hidden.update(it for it in [*old.fields, *new.fields] if redactor.is_doubtful(place_of(it.path), it.text))
    if (known or redactor.uses_vault) and not redactor.knows_former_secrets:
        hidden.update(_former_secrets(gone, come, new, known))

    def shown(field: Field, earlier: set[str]) -> str | None:
        """`earlier` has the texts that stood at the field's path before."""
        if field.place is Place.OPEN:
            return None
        is_changed = bool(earlier) and field.text not in earlier
        if field.place is not Place.OTHER or field in hidden or _is_masked_whole(field.text, known, redactor):
            return CHANGED if is_changed else MASK
        return _without_credentials(field.text, earlier if is_changed else set())

    return (
        with_fields_replaced(before, lambda field: shown(field, set())),
        with_fields_replaced(after, lambda field: shown(field, old.at.get(field.path, set()))),
    )


def learn_replaced(before: Any, after: Any, redactor: Redactor) -> None:
    """Learn the secrets that an update replaces, since messages and other objects may quote them."""
    old, new = map(_Side, _without_equal_parts(before, after))
    _learn_replaced(old.lacking_in(new), new.lacking_in(old), redactor)


def _without_equal_parts(before: Any, after: Any) -> tuple[Any, Any]:
    """Both sides, with each mapping or list emptied that is the same in the other, as most of a large CRD is.

    Texts stay, since one may describe the field beside it.
    """
    if isinstance(before, dict) and isinstance(after, dict):
        old, new = dict(before), dict(after)
        for key in (before.keys() & after.keys()) - _DESCRIBING:
            if isinstance(before[key], (dict, list)) and before[key] == after[key]:
                old[key] = new[key] = {}
            else:
                old[key], new[key] = _without_equal_parts(before[key], after[key])
        return old, new
    if (old := _by_name(before)) and (new := _by_name(after)):
        for name in old.keys() & new.keys():
            old[name], new[name] = _without_equal_parts(old[name], new[name])
        return list(old.values()), list(new.values())
    return before, after


def _by_name(items: Any) -> dict[str, Any]:
    """Empty unless it is a list in which each item has a name of its own."""
    if not (isinstance(items, list) and all(isinstance(item, dict) and "name" in item for item in items)):
        return {}
    named = {str(item["name"]): item for item in items}
    return named if len(named) == len(items) else {}


def _learn_replaced(gone: list[Field], come: list[Field], redactor: Redactor) -> None:
    paths = {field.path for field in gone if ANY_ITEM not in field.path}
    successors = [field for field in come if field.path in paths and field.place is Place.OTHER]
    known = _known_among(successors, redactor)
    kept_lines = {field.path: set(field.text.splitlines()) for field in successors if field.text in known}
    for field in gone:
        if field.path in kept_lines:
            lines = set(field.text.splitlines()) - kept_lines[field.path]
            redactor.add(*(line for line in lines if is_sensitive(field.path[-1:], line) and not is_plain_line(line)))


def _known_among(fields: list[Field], redactor: Redactor) -> set[str]:
    """The texts that hold a known secret. One that has a mask in it already held a secret too."""
    texts = {field.text for field in fields if field.place in (Place.OTHER, Place.COPY)}
    return redactor.secret_texts(list(texts)) | {text for text in texts if MASK in text}


def _former_secrets(gone: list[Field], come: list[Field], new: _Side, known: set[str]) -> list[Field]:
    """Without the last revision, a secret that has left the definition can be told only by its name and look."""
    vacated = {field.path for field in gone}
    has_moved = any(field.text in known and field.path not in vacated for field in come)
    taken = set() if has_moved else {field.path for field in come}
    dropped = (field for field in gone if field.path not in taken and field.text not in new.texts)
    return [field for field in dropped if _looks_secret(field)]


def _looks_secret(field: Field) -> bool:
    names = [name for name in field.path if name != ANY_ITEM][-2:]
    return may_be_credential(field.text) and is_sensitive(names, field.text)


def _is_masked_whole(text: str, known: set[str], redactor: Redactor) -> bool:
    """Whether a text has a known secret that is not masked by its place in the text, as a URL's password is."""
    return text in known and not _are_credentials(redactor.spans_in(text), text)


def _is_derived(field: Field, redactor: Redactor) -> bool:
    """The same for what a template has derived from a secret."""
    spans = redactor.derived_spans(place_of(field.path), field.text)
    return bool(spans) and not _are_credentials(spans, field.text)


def _are_credentials(secrets: list[Span], text: str) -> bool:
    spans = credentials_in_field(text)
    return all(any(_is_within(secret, span) for span in spans) for secret in secrets)


def _is_within(inner: Span, outer: Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _without_credentials(text: str, earlier: set[str]) -> str:
    """The text with the credentials inside it masked. Those that no earlier text had are marked as changed."""
    former = {old[start:end] for old in earlier for start, end in credentials_in_field(old)}
    pieces, position = [], 0
    for start, end in credentials_in_field(text):
        pieces += [text[position:start], CHANGED if former and text[start:end] not in former else MASK]
        position = end
    return "".join([*pieces, text[position:]]) if pieces else ""
