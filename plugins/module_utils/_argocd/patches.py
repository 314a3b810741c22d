# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Apply a JSON Patch (RFC 6902) or a merge patch (RFC 7386) locally.

The result is validated and compared before anything is written, and an account without the patch verb can use both.
Modules may not depend on the jsonpatch package.
"""

from __future__ import annotations

import copy
import re
from typing import Any

from .._client.objects import Object
from .._errors import InputError
from .rules.application_spec import identical

_NEEDS = {"add": "value", "replace": "value", "test": "value", "copy": "from", "move": "from", "remove": "path"}


def patched(obj: Object, patch: list[Any] | Object) -> Any:
    if isinstance(patch, dict):
        return _merged(copy.deepcopy(obj), patch)
    holder = {"": copy.deepcopy(obj)}  # gives the whole document a parent, like any other value
    for index, step in enumerate(patch):
        try:
            _apply(holder, step)
        except InputError as error:
            raise InputError(f"patch[{index}]: {error}") from None
    return holder.get("")


def pointer(*keys: str) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def _merged(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return copy.deepcopy(patch)
    result = target if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _merged(result.get(key), value)
    return result


def _apply(holder: Object, step: Any) -> None:
    if not isinstance(step, dict) or str(step.get("op")) not in _NEEDS:
        raise InputError(f"a step is a mapping whose op is one of {', '.join(_NEEDS)}")
    action = step["op"]
    for key in ("path", _NEEDS[action]):
        if key not in step:
            raise InputError(f"{action} needs '{key}'")
    path = step["path"]
    if action == "test":
        parent, key = _locate(holder, path)
        if not identical(parent[key], step["value"]):
            raise InputError(f"the test of {path} failed")
    elif action == "remove":
        parent, key = _locate(holder, path)
        del parent[key]
    elif action == "replace":
        parent, key = _locate(holder, path)
        parent[key] = copy.deepcopy(step["value"])
    elif action == "add":
        _add(holder, path, step["value"])
    else:
        parent, key = _locate(holder, step["from"])
        if action == "move" and str(path).startswith(f"{step['from']}/"):
            raise InputError(f"{step['from']} cannot move into itself")
        _add(holder, path, parent.pop(key) if action == "move" else parent[key])


def _add(holder: Object, path: Any, value: Any) -> None:
    parent, key = _locate(holder, path, adding=True)
    if isinstance(parent, list):
        parent.insert(key, copy.deepcopy(value))
    else:
        parent[key] = copy.deepcopy(value)


def _locate(holder: Object, path: Any, *, adding: bool = False) -> tuple[Any, Any]:
    """The container of the value at a path, and its key or index there."""
    if not isinstance(path, str) or path[:1] not in ("", "/"):
        raise InputError(f"{path!r} is not a path such as /spec/source/targetRevision")
    tokens = path.split("/")
    parent: Any = None
    value: Any = holder
    key: Any = None
    for depth, token in enumerate(tokens, start=1):
        parent, key = value, token.replace("~1", "/").replace("~0", "~")
        if isinstance(parent, list) and re.fullmatch(r"-|0|[1-9][0-9]{0,8}", key):
            key = len(parent) if key == "-" else int(key)
            exists, may_be_new = key < len(parent), key <= len(parent)
        else:
            may_be_new = isinstance(parent, dict)
            exists = may_be_new and key in parent
        if not exists and not (adding and may_be_new and depth == len(tokens)):
            raise InputError(f"{'/'.join(tokens[:depth])} does not exist")
        value = parent[key] if exists else None
    return parent, key
