# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The server's refusals of an apply, and what to do about each."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from ..._client.errors import ApiError
from ..._client.objects import Object
from ..._values import shorten
from ..model.marks import managers_of, platform_behind

_IMMUTABLE = re.compile(
    r"immutable|(may not|cannot|can't) (be )?(change|update|modif)|updates to .* are forbidden", re.IGNORECASE
)

_TAKEN = re.compile("already (allocated|exists|defined|in use)|exceeded quota|is already marked as default")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')


@dataclass(frozen=True)
class FieldConflict:
    """A field that we want to set, and that another field manager owns."""

    field: str
    manager: str
    #: The other party uses server-side apply too, so it would only take the field back.
    applies: bool

    def __str__(self) -> str:
        return f"{self.field} is managed by {self.manager}"


def conflicts_in(error: ApiError, live: Object) -> list[FieldConflict]:
    appliers = {entry.get("manager") for entry in managers_of(live) if entry.get("operation") == "Apply"}
    found = []
    for cause in error.causes:
        if named := re.match(r'conflict with "(.*?)"(.*)', cause.get("message", "")):
            # Only an updating manager is named with the API version that it used.
            applies = named[1] in appliers and " using " not in named[2]
            found.append(FieldConflict(cause.get("field", ""), named[1], applies))
    return found


def true_conflicts(conflicts: list[FieldConflict], owned: bool, is_claimed: Callable[[], bool]) -> list[FieldConflict]:
    """The conflicts that only the user may override. An edit or a patch of our own object is drift, which we repair."""

    def is_true(conflict: FieldConflict) -> bool:
        if platform_behind(conflict.manager):
            return is_claimed()  # a platform that has gone leaves its name on what it kept
        return conflict.applies or not owned

    return [conflict for conflict in conflicts if is_true(conflict)]


def describe_conflicts(conflicts: list[FieldConflict], owned: bool, action: str = "install") -> str:
    remedy = "leave it to them with `ignore_fields`" if owned else "take the object over with `adopt: true`"
    return f"{shorten(map(str, conflicts), 5, '; ')}. Either {remedy}, or set `{action}_force_conflicts: true`"


def is_taken(error: ApiError) -> bool:
    """Whether the only fault is that another object holds something, such as a port."""
    reasons = [cause.get("message", "") for cause in error.causes] or [error.server_message]
    return all(_TAKEN.search(reason) for reason in reasons)


def is_short_of_secrets(error: ApiError) -> bool:
    return bool(re.search(r"exceeded quota: .*requested: (count/)?secrets=", error.server_message))


def faulty_fields(error: ApiError) -> list[str]:
    """The paths that the server names, without their list indexes."""
    return [without_indexes(cause.get("field", "")) for cause in error.causes]


def without_indexes(path: str) -> str:
    return re.sub(r"\[\d+\]", "", path)


def immutable_fields(error: ApiError) -> list[str]:
    """The fields that cannot be changed. Their messages are of no use: some quote the whole object."""
    return [
        cause.get("field", "") for cause in error.causes if _IMMUTABLE.search(_QUOTED.sub("", cause.get("message", "")))
    ]
