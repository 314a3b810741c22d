# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Checking values of any shape, and the error that lists what was wrong."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ....module_utils._client.objects import Object
from ....module_utils._errors import InputError
from ....module_utils._values import shorten, suggestion

_LONGEST_TEXT = 1024
_TYPE_NAMES = {dict: "a mapping", list: "a list", str: "a string", bool: "true or false"}


class InvalidTrial(InputError):
    """`reason` is for the Failed condition: InvalidSpec, or Unsupported for what only Katib itself can do."""

    def __init__(self, problems: list[str], reason: str) -> None:
        super().__init__(shorten((problem[:400] for problem in problems), 5, "; "))
        self.reason = reason


class Check:
    """Collects problems. A value of the wrong type is read as an empty one, so that checking can go on."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self.unsupported = False

    def fail(self, where: str, problem: str) -> None:
        self.problems.append(f"{where} {problem}")

    def refuse(self, where: str, problem: str) -> None:
        self.unsupported = True
        self.problems.append(f"{where}: {problem}")

    def typed(self, value: Any, kind: type, where: str, required: bool = False) -> Any:
        if value is not None and not isinstance(value, kind):
            self.fail(where, f"must be {_TYPE_NAMES[kind]}")
        elif required and not value:
            self.fail(where, "is required")
        return value if isinstance(value, kind) else kind()

    def mapping(self, value: Any, where: str, known: Collection[str]) -> Object:
        found: Object = self.typed(value, dict, where)
        for key in [key for key in found if key not in known][:5]:
            self.fail(f"{where}.{key[:60]}", f"is not a field{suggestion(key[:60], known)}")
        return found

    def labels(self, value: Any, where: str) -> dict[str, str]:
        found: Object = self.typed(value, dict, where)
        if not all(isinstance(entry, str) for entry in found.values()):
            self.fail(where, "must have strings as values")
        return found

    def texts(self, value: Any, where: str, most: int) -> list[str]:
        found = self.typed(value, list, where)
        if len(found) > most:
            self.fail(where, f"may have at most {most} entries")
        elif not all(isinstance(entry, str) and 0 < len(entry) <= _LONGEST_TEXT for entry in found):
            self.fail(where, f"must hold strings of 1 to {_LONGEST_TEXT} characters")
        else:
            return list(found)
        return []

    def choice(self, value: Any, where: str, choices: Collection[str]) -> None:
        if not isinstance(value, str) or value not in choices:
            self.fail(where, f"must be one of {', '.join(choices)}")
