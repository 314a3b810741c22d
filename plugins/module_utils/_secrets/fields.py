# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Masks whole fields of an object, and of the two sides of a diff.

After a rotation nobody knows the old secret any more. It can be told only by where it stood, or by how it looks.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .objects import COPIES, MASK, masked
from .redactor import Redactor
from .rule import is_named_secret, is_sensitive

CHANGED = f"{MASK} (changed)"
# In a path, this stands for a list item that has no name. Such items move, so their index says nothing.
_ANY_ITEM = "[]"

Path = tuple[str, ...]


class _Side(NamedTuple):
    """One object: the texts at each of its paths, and all of them together."""

    at: dict[Path, set[str]]
    texts: set[str]


def mask_fields(value: Any, redactor: Redactor) -> Any:
    """JSON data in which each field that holds a secret is masked whole."""
    secret = redactor.secret_texts(value)
    if not secret:
        return value
    # An object's status may repeat earlier versions of its spec, at paths that end in the same way.
    endings = {path[-3:] for path, texts in _side(value).at.items() if texts & secret and _ANY_ITEM not in path[-1:]}

    def shown(path: Path, text: str) -> str | None:
        return MASK if text in secret or path[-3:] in endings or _is_copy(path) else None

    return _replaced(value, shown, secret)


def mask_diff(before: Any, after: Any, redactor: Redactor) -> tuple[Any, Any]:
    """Both sides with their secrets masked, old and new. The new side says which of those fields have changed."""
    old, new = _side(before), _side(after)
    # A text that has a mask in it already held a secret too.
    secret = redactor.secret_texts([before, after]) | {text for text in old.texts | new.texts if MASK in text}
    if replaced := _replaced_secrets(old, new, secret):
        redactor.add(*replaced)  # other fields, objects and messages may quote them
        secret |= redactor.secret_texts([before, after])
    paired = {path for side in (old, new) for path, texts in side.at.items() if texts & secret and _is_fixed(path)}
    former = _former_secrets(old, new, secret, redactor.uses_vault)

    def on_old_side(path: Path, text: str) -> str | None:
        if text in secret and text in new.texts and (address := redactor.without_password(text)):
            return address
        return MASK if text in secret or text in former or path in paired or _is_copy(path) else None

    def on_new_side(path: Path, text: str) -> str | None:
        shown = on_old_side(path, text)
        return shown if not shown or text in old.at.get(path, {text}) else f"{shown} (changed)"

    return _replaced(before, on_old_side, secret), _replaced(after, on_new_side, secret)


def mask_object_diff(before: dict[str, Any], after: dict[str, Any], redactor: Redactor) -> tuple[Any, Any]:
    """As `mask_diff`, for Kubernetes objects. Every value of a Secret is masked, and its changed keys are marked."""
    old, new = (masked(side) for side in mask_diff(before, after, redactor))
    for name, value in (after.get("data") or {}).items() if before and masked(after) is not after else ():
        if (before.get("data") or {}).get(name, value) != value and name in new["data"]:
            new["data"][name] = CHANGED
    return old, new


def _replaced_secrets(old: _Side, new: _Side, secret: set[str]) -> list[str]:
    """The lines that have left a field which now holds a secret."""
    lines = []
    for path in (path for path, texts in new.at.items() if texts & secret and _is_fixed(path) and not _is_copy(path)):
        kept = {line for text in new.at[path] for line in text.splitlines()}
        gone = (line for text in old.at.get(path, set()) - new.texts - secret for line in text.splitlines())
        lines += [line for line in gone if line not in kept and is_sensitive(path[-1:], line)]
    return lines


def _former_secrets(old: _Side, new: _Side, secret: set[str], uses_vault: bool) -> set[str]:
    """The values that are gone from the object, and that may have been secrets."""
    if not (secret or uses_vault):
        return set()
    arrivals = {path for path, texts in new.at.items() if (texts & secret) - old.texts}
    has_moved = any(path not in old.at for path in arrivals)
    former = set()
    for path, texts in old.at.items():
        names = [name for name in path if name != _ANY_ITEM][-2:]
        is_dropped = path not in new.at or not _is_fixed(path)
        is_suspect = is_dropped or has_moved or is_named_secret(names)
        for text in texts - new.texts:
            if path in arrivals or (is_dropped and has_moved) or (is_suspect and is_sensitive(names, text)):
                former.add(text)
    return former


def _is_fixed(path: Path) -> bool:
    return _ANY_ITEM not in path


def _is_copy(path: Path) -> bool:
    return bool(path) and path[-1] in COPIES


def _side(value: Any) -> _Side:
    side = _Side({}, set())

    def note(path: Path, text: str) -> None:
        side.at.setdefault(path, set()).add(text)
        side.texts.add(text)

    _replaced(value, note, set())
    return side


def _replaced(value: Any, shown: Callable[[Path, str], str | None], secret: set[str], path: Path = ()) -> Any:
    """A copy in which each text or number is what `shown` gives for it, if that gives anything."""
    if isinstance(value, dict):
        keys = (f"{MASK} ({place})" if key in secret else key for place, key in enumerate(value, 1))
        items = (_replaced(item, shown, secret, (*path, str(key))) for key, item in value.items())
        return dict(zip(keys, items, strict=True))
    if isinstance(value, list):
        return [_replaced(item, shown, secret, (*path, _name_of(item))) for item in value]
    if value is None or isinstance(value, bool):
        return value
    return shown(path, str(value)) or value


def _name_of(item: Any) -> str:
    return str(item["name"]) if isinstance(item, dict) and "name" in item else _ANY_ITEM
