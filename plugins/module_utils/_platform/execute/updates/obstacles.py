# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Fields that are in the way of an apply, such as a default that the new value forbids.

An apply can remove only our own fields. So we work out its result here, and find by dry runs the fewest other fields
that must go for the server to accept that.
"""

from __future__ import annotations

from collections.abc import Callable

from ...._client.errors import UNTYPED, ApiError, Forbidden, Invalid
from ...._client.objects import Object
from ...._readiness.paths import Keys
from ...model import fields
from ...model.server_side_apply import Merged
from ...plan.conflicts import faulty_fields, is_taken, without_indexes
from .sender import Sender

_MOST_SUSPECTS = 40


def may_be_an_obstacle(error: ApiError) -> bool:
    return (isinstance(error, Invalid) and not is_taken(error)) or UNTYPED in error.server_message


def find_obstacles(sender: Sender, live: Object, merged: Merged, error: ApiError) -> list[Keys] | None:
    """The places of `merged` that must go, which may be none. None means that the manifest itself is at fault."""

    def is_accepted(removed: list[Keys]) -> bool:
        try:
            return bool(sender.try_patch(live, fields.without(merged.obj, removed)))
        except Forbidden:
            raise
        except ApiError:
            return False

    return fewest_to_remove(merged.extras, faulty_fields(error), is_accepted)


def fewest_to_remove(
    extras: list[Keys], faulty: list[str], is_accepted: Callable[[list[Keys]], bool]
) -> list[Keys] | None:
    """The fewest of the `extras` that must go for `is_accepted` to hold, or None if that does not help.

    It removes the extras nearest to the `faulty` paths first, and then puts back each one that does no harm.
    """

    def nearness(keys: Keys) -> int:
        steps = without_indexes(fields.path_text(keys)).split(".")
        return max((_shared(steps, path.split(".")) for path in faulty), default=0)

    ranked = sorted(extras, key=nearness, reverse=True)[:_MOST_SUSPECTS]
    levels = sorted(set(map(nearness, ranked)), reverse=True)
    attempts = [[keys for keys in ranked if nearness(keys) >= level] for level in levels]
    for suspects in [[], *attempts]:
        if is_accepted(suspects):
            return _without_harmless(suspects, is_accepted)
    return None


def _without_harmless(suspects: list[Keys], is_accepted: Callable[[list[Keys]], bool]) -> list[Keys]:
    removed = suspects
    for suspect in reversed(suspects):
        rest = [keys for keys in removed if keys != suspect]
        if rest and is_accepted(rest):
            removed = rest
    return removed


def _shared(one: list[str], other: list[str]) -> int:
    pairs = list(zip(one, other, strict=False))
    return next((index for index, (left, right) in enumerate(pairs) if left != right), len(pairs))
