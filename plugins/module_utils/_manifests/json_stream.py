# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Read one JSON document, or several in a row as `kubectl -o json` and `jq` print them."""

from __future__ import annotations

import json
import re
from typing import Any

from .._errors import InputError
from . import limits
from .scalars import Refused, as_value, is_same

_GAP = re.compile(r"[ \t\r\n\ufeff]*")
_TOKEN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}\[\]]')


class NotJson(Exception):
    """The text is not JSON. It may still be YAML in flow style."""


def read_json(text: str, source: str, allows_duplicates: bool = False) -> list[tuple[Any, int]]:
    """Each document with its first line."""
    decoder = json.JSONDecoder(
        object_pairs_hook=dict if allows_duplicates else _mapping,
        parse_float=_float,
        parse_int=_integer,
        parse_constant=_float,
    )
    documents = []
    line, counted = 1, 0
    position = _skip_gap(text, 0)
    try:
        while position < len(text):
            line += text.count("\n", counted, position)
            counted = position
            value, end = decoder.raw_decode(text, position)
            _check_depth(value)
            documents.append((value, line))
            position = _skip_gap(text, end)
        return documents
    except json.JSONDecodeError as error:
        failure: Exception = NotJson(f"{source}:{error.lineno}: broken JSON: {error.msg.removesuffix(' at')}")
    except (Refused, RecursionError) as error:
        # The decoder's hooks are not told where they are, so look again, slowly.
        offset, problem = _locate(text, position) or (position, str(error))
        line = text.count("\n", 0, offset) + 1
        failure = InputError(f"{source}:{line}: {problem}")
    raise failure


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) != len(pairs) and not all(is_same(value, result[key]) for key, value in pairs):
        raise Refused("duplicate key")
    return result


def _float(digits: str) -> Any:
    return as_value(float(digits))


def _integer(digits: str) -> Any:
    return as_value(int(digits)) if len(digits) <= 20 else _float(digits)


def _check_depth(value: Any) -> None:
    level, depth = [value], 0
    while level := [item for item in level if isinstance(item, (dict, list))]:
        depth += 1
        if depth > limits.MAX_DEPTH:
            raise Refused(limits.TOO_DEEP)
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]


def _locate(text: str, start: int) -> tuple[int, str] | None:
    """The first key with two values, or the first excess of nesting in the document at `start`."""
    open_keys: list[dict[str, int]] = []  # each key with the position of its value
    for token in _TOKEN.finditer(text, start):
        if token[0] in ("{", "["):
            open_keys.append({})
            if len(open_keys) > limits.MAX_DEPTH:
                return token.start(), limits.TOO_DEEP
        elif not open_keys:
            break
        elif token[0] in ("}", "]"):
            open_keys.pop()
        elif token[2]:
            try:
                key = json.loads(token[1])
            except ValueError:
                break
            if key in open_keys[-1] and not _has_same_values(text, open_keys[-1][key], token.end()):
                return token.start(), f"duplicate key {key[:100]!r} with another value"
            open_keys[-1][key] = token.end()
    return None


def _has_same_values(text: str, one: int, other: int) -> bool:
    try:
        return is_same(*(json.JSONDecoder().raw_decode(text, _skip_gap(text, start))[0] for start in (one, other)))
    except (ValueError, RecursionError):
        return False
