# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Field-level diffs of objects, with secrets masked and the fields that changed named."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from ..._client.objects import Object
from ..._redaction import Redactor, mask_diff
from ..._values import printable
from ..model.fields import content, outline_of
from ..model.marks import CREATED_BY, PLATFORM_LABEL
from ..model.yaml_text import as_yaml

_PLAIN = re.compile(r"[\w-]+")
_WHOLE_UP_TO = 20_000
_MOST_LINES = 300


def diff_of(
    title: str, before: Object | None, after: Object | None, redactor: Redactor, brief: bool = False
) -> dict[str, str]:
    """For Ansible's --diff. It has only the fields that differ if it is to be `brief`, or if the object is large."""
    old, new = _shown(before), _shown(after)
    is_large = all((brief, old, new)) or len(json.dumps([old, new])) > _WHOLE_UP_TO
    if is_large:  # Masking is slow, so leave out first what will not be shown. No value is cut before it is masked.
        old, new = _without_shared(old, new) if old and new else (_outline(old), _outline(new))
    old, new = mask_diff(old, new, redactor)
    if is_large and old and new:
        old, new = _differences(old, new)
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
    return list(_fields(old, new, ""))


def _fields(old: Any, new: Any, path: str) -> Iterator[dict[str, Any]]:
    if old == new:
        return
    sides = [_steps(it, path) for it in (old, new)]
    if path.endswith(("labels", "annotations")):
        sides = [{} if side is None and it is None else side for side, it in zip(sides, (old, new), strict=True)]
    if sides[0] is None or sides[1] is None or (isinstance(old, list) and _is_reordered(sides[0], sides[1])):
        yield {"path": path, **{side: it for side, it in (("before", old), ("after", new)) if it is not None}}
        return
    for step in {**sides[0], **sides[1]}:
        yield from _fields(sides[0].get(step), sides[1].get(step), step)


def _steps(value: Any, path: str) -> dict[str, Any] | None:
    """The parts of a map, or of a list whose items have names, by their paths. None for any other value."""
    if isinstance(value, dict):
        steps = (f".{key}" if _PLAIN.fullmatch(key) else f"[{json.dumps(key)}]" for key in value)
        return {(path + step).removeprefix("."): it for step, it in zip(steps, value.values(), strict=True)}
    if isinstance(value, list) and all(isinstance(it, dict) for it in value):
        names = [str(it.get("name", "")) for it in value]
        if len(value) == 1 and not names[0]:
            return {f"{path}[0]": value[0]}
        if all(names) and len(set(names)) == len(names):
            return {f"{path}[name={name}]": it for name, it in zip(names, value, strict=True)}
    return None


def _is_reordered(old: dict[str, Any], new: dict[str, Any]) -> bool:
    return [it for it in old if it in new] != [it for it in new if it in old]


def _shown(obj: Object | None) -> Object:
    if obj is None:
        return {}
    shown = content(obj)
    for section, mark in (("labels", PLATFORM_LABEL), ("annotations", CREATED_BY)):
        marked = shown["metadata"].pop(section, None) or {}
        rest = {name: value for name, value in marked.items() if name != mark and value is not None}
        if rest:
            shown["metadata"][section] = rest
    return shown


def _without_shared(old: Any, new: Any) -> tuple[Any, Any]:
    """The two values without their equal fields, but in their own shape and with what identifies each part."""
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


def _differences(old: Any, new: Any) -> tuple[Any, Any]:
    """The two values without what they share."""
    if isinstance(old, list) and isinstance(new, list):
        old, new = ({f"[{index}]": item for index, item in enumerate(side)} for side in (old, new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old, new
    both = {key: _differences(old[key], new[key]) for key in old if key in new and old[key] != new[key]}
    return (
        {**{key: old[key] for key in old if key not in new}, **{key: pair[0] for key, pair in both.items()}},
        {**{key: new[key] for key in new if key not in old}, **{key: pair[1] for key, pair in both.items()}},
    )


def _outline(value: Any) -> Any:
    size = len(json.dumps(value))
    if size < _WHOLE_UP_TO // 10:
        return value
    return {key: _outline(item) for key, item in value.items()} if isinstance(value, dict) else f"({size // 1000} kB)"


def _text(value: Any) -> str:
    lines = as_yaml(value).splitlines() if value else []
    rest = [f"# {len(lines) - _MOST_LINES} more lines"] if len(lines) > _MOST_LINES * 10 else lines[_MOST_LINES:]
    return "".join(f"{printable(line[:2000])}\n" for line in [*lines[:_MOST_LINES], *rest])
