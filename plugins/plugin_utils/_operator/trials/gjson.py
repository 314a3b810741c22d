# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The part of GJSON that Katib's success and failure conditions use. Any other form is refused, never guessed at."""

from __future__ import annotations

import json
import operator
import re
from dataclasses import dataclass
from typing import Any

from ....module_utils._client.objects import Object
from ....module_utils._errors import InputError
from ....module_utils._readiness.numbers import finite_number

_NAME = r"\w[\w-]*"
_LITERAL = r'"(?:[^"\\\x00-\x1f]|\\["\\/nt])*"|-?(?:0|[1-9]\d{0,17})(?:\.\d+)?|true|false'
_STEP = re.compile(
    rf"(?P<name>{_NAME})|(?P<wrap>\[@this\])"
    rf"|#\(\s*(?P<path>{_NAME}(?:\.{_NAME})*)\s*(?P<operator>[=!<>]=|[=<>])\s*(?P<value>{_LITERAL})\s*\)(?P<all>#?)",
    re.ASCII,
)
_FORMS = (
    'field names, indexes, [@this], #(field=="value") and #(field=="value")# (also with !=, <, <=, > and >=), '
    "joined by . or |"
)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LONGEST = 1024


@dataclass(frozen=True)
class _Query:
    path: tuple[str, ...]
    relation: str
    value: Any
    every: bool

    def select(self, value: Any) -> Any:
        if not isinstance(value, list):
            return None
        found = [item for item in value if self._holds(item)]
        return found if self.every else next(iter(found), None)

    def _holds(self, item: Any) -> bool:
        for name in self.path:
            item = _child(item, name)
        if item is None or isinstance(item, (dict, list)):
            return False
        if (order := _ORDERS.get(self.relation)) is None:
            is_equal = _comparable(item) == _comparable(self.value)
            return not is_equal if self.relation == "!=" else is_equal
        # As in GJSON, the field's type decides: a number is compared as one, and anything else as text.
        if isinstance(item, (str, bool)):
            return bool(order(_comparable(item), _comparable(self.value)))
        bound = finite_number(self.value)
        return bound is not None and bool(order(item, bound))


def _child(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return value[int(name)] if name.isdecimal() and int(name) < len(value) else None
    return value.get(name) if isinstance(value, dict) else None


def _comparable(value: Any) -> str:
    """GJSON ignores a literal's quotes, so that 1 equals "1"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)


class Expression:
    def __init__(self, text: str) -> None:
        """Raises InputError."""
        self._steps: list[str | _Query | None] = []  # None stands for [@this]
        text, position = text.strip(), 0
        if len(text) > _LONGEST:
            raise InputError(f"is longer than {_LONGEST} characters")
        while True:
            match = _STEP.match(text, position)
            # After #(...)# a dot would map the rest over each element, which is not supported.
            separators = ("", "|") if match and match["all"] else ("", "|", ".")
            if not match or text[match.end() : match.end() + 1] not in separators:
                rest = text[match.end() if match else position :]
                raise InputError(f"is not supported from {rest[:40]!r} on: use {_FORMS}")
            self._steps.append(_step(match))
            if match.end() == len(text):
                break
            position = match.end() + 1
        if not any(isinstance(step, _Query) for step in self._steps) and self._steps[-1] is None:
            raise InputError('ends in [@this], which always matches: add a test such as #(phase=="Succeeded")')

    def match(self, job: Object) -> Object | None:
        """The object that matched, which may hold a reason and a message. A scalar or an empty list is no match."""
        value: Any = job
        for step in self._steps:
            if isinstance(step, _Query):
                value = step.select(value)
            elif step is None:
                value = None if value is None else [value]
            else:
                value = _child(value, step)
        if isinstance(value, list) and value:
            return value[0] if isinstance(value[0], dict) else {}
        return value if isinstance(value, dict) else None


def _step(match: re.Match[str]) -> str | _Query | None:
    if match["path"]:
        path = tuple(match["path"].split("."))
        return _Query(path, match["operator"], json.loads(match["value"]), bool(match["all"]))
    return match["name"]
