# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Field-level diffs of objects, with secrets masked and the fields that changed named."""

from __future__ import annotations

import json
import re
from typing import Any

from ..._client.objects import Object
from ..._redaction import Redactor, mask_diff
from ..._values import printable
from ..model.fields import ABSENT, content, outline_of
from ..model.marks import CREATED_BY, PLATFORM_LABEL, SERVERS_COUNTERS
from ..model.tree_diff import Named, Parts, Steps, by_name, by_position, differences
from ..model.yaml_text import as_yaml

_PLAIN = re.compile(r"[\w-]+")
_WHOLE_UP_TO = 20_000
_MOST_LINES = 300


def diff_of(
    title: str, before: Object | None, after: Object | None, redactor: Redactor, brief: bool = False
) -> dict[str, str]:
    """For Ansible's --diff. It has only the fields that differ if it is to be `brief`, or if the object is large."""
    old, new = _shown(before), _shown(after)
    is_large = (brief and old and new) or len(json.dumps([old, new])) > _WHOLE_UP_TO
    if is_large:  # Masking is slow, so leave out first what will not be shown. No value is cut before it is masked.
        old, new = _without_shared(old, new) if old and new else (_outline(old), _outline(new))
    old, new = mask_diff(old, new, redactor)
    if is_large and old and new:
        old, new = _only_differences(old, new)
    title = printable(title)
    return {"before_header": title, "after_header": title, "before": _text(old), "after": _text(new)}


def field_changes(before: Object | None, after: Object | None, redactor: Redactor) -> list[dict[str, Any]]:
    """Each field that differs as its `path`, with its masked value `before` and `after` where it has one."""
    old, new = _shown(before), _shown(after)
    if len(json.dumps([old, new])) > _WHOLE_UP_TO and old and new:
        old, new = _without_shared(old, new)
    old, new = mask_diff(old, new, redactor)
    if not old:
        old = {**{key: new.get(key) for key in ("apiVersion", "kind")}, "metadata": outline_of(new)["metadata"]}
    changes = []
    for steps, old_value, new_value in differences(old, new, _by_name_and_label):
        sides = {"before": old_value, "after": new_value}
        if values := {side: value for side, value in sides.items() if not _is_unset(value)}:
            changes.append({"path": _path(steps), **values})
    return changes


def _by_name_and_label(old: Any, new: Any, at: Steps) -> Parts | None:
    """Each label and annotation is a field of its own, even where one side has none at all."""
    if _path(at).endswith(("labels", "annotations")):
        return by_name({} if _is_unset(old) else old, {} if _is_unset(new) else new, at)
    return by_name(old, new, at)


def _is_unset(value: Any) -> bool:
    return value is None or value is ABSENT


def _path(steps: Steps) -> str:
    """As in spec.containers[name=web].image."""
    return "".join(map(_step_text, steps)).removeprefix(".")


def _step_text(step: str | int | Named) -> str:
    if isinstance(step, Named):
        return f"[name={step.name}]"
    if isinstance(step, str) and _PLAIN.fullmatch(step):
        return f".{step}"
    return f"[{json.dumps(step)}]"


def _shown(obj: Object | None) -> Object:
    if obj is None:
        return {}
    shown = content(obj)
    for section, hidden in (("labels", [PLATFORM_LABEL]), ("annotations", [CREATED_BY, *SERVERS_COUNTERS])):
        marked = shown["metadata"].pop(section, None) or {}
        rest = {name: value for name, value in marked.items() if name not in hidden and value is not None}
        if rest:
            shown["metadata"][section] = rest
    return shown


def _without_shared(old: Any, new: Any) -> tuple[Any, Any]:
    """Drops the equal fields of two values before they are masked.

    Masking goes by an object's kind, the names of list items and the shape of lists, so all of those stay.
    """
    if isinstance(old, list) and isinstance(new, list):
        pairs = [_without_shared(*pair) for pair in zip(old, new, strict=False)]
        return [pair[0] for pair in pairs] + old[len(pairs) :], [pair[1] for pair in pairs] + new[len(pairs) :]
    if not (isinstance(old, dict) and isinstance(new, dict)) or old.get("name") != new.get("name"):
        return old, new
    both = {key: _without_shared(old[key], new[key]) for key in old if key in new and old[key] != new[key]}
    shared = (old.keys() & new.keys()) - both.keys() - {"apiVersion", "kind", "name"}
    return (
        {key: both[key][0] if key in both else item for key, item in old.items() if key not in shared},
        {key: both[key][1] if key in both else item for key, item in new.items() if key not in shared},
    )


def _only_differences(old: Object, new: Object) -> tuple[Object, Object]:
    """The two objects without what they share. A list becomes a map from "[index]" to each item that differs."""
    old_part: Object = {}
    new_part: Object = {}
    for steps, old_value, new_value in differences(old, new, by_position):
        keys = [f"[{step}]" if isinstance(step, int) else step for step in steps]
        _put(old_part, keys, old_value)
        _put(new_part, keys, new_value)
    return old_part, new_part


def _put(tree: Object, keys: list[str], value: Any) -> None:
    """For ABSENT, only the maps above the place are added."""
    for key in keys[:-1]:
        tree = tree.setdefault(key, {})
    if value is not ABSENT:
        tree[keys[-1]] = value


def _outline(value: Any) -> Any:
    size = len(json.dumps(value))
    if size < _WHOLE_UP_TO // 10:
        return value
    return {key: _outline(item) for key, item in value.items()} if isinstance(value, dict) else f"({size // 1000} kB)"


def _text(value: Any) -> str:
    lines = as_yaml(value).splitlines() if value else []
    if len(lines) > _MOST_LINES * 10:
        lines = [*lines[:_MOST_LINES], f"# {len(lines) - _MOST_LINES} more lines"]
    return "".join(f"{printable(line[:2000])}\n" for line in lines)
