# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The list of revisions, which is in the record: choosing one, and trimming the list. It is pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...._errors import InputError
from ...._values import shorten

FORMAT = 2
RUNNING, SUCCEEDED, FAILED, INTERRUPTED = "running", "succeeded", "failed", "interrupted"
PREVIOUS = "previous"

#: What `platform_info` shows; the pack that has its `manifest`, and all its `packs`; the number that `previous` stands
#: for; where a rollback went `to`; whether the run had `only` or `uses_vault`; and which components had `replace`.
Revision = dict[str, Any]


def is_from_newer_version(history: Mapping[str, Any]) -> bool:
    """Such a history is kept as it is, and is neither read nor added to."""
    return history.get("format", FORMAT) not in range(1, FORMAT + 1)


def revisions_in(history: Mapping[str, Any]) -> list[Revision]:
    """The oldest first."""
    return [] if is_from_newer_version(history) else list(history.get("revisions", []))


def last_good(revisions: Sequence[Revision]) -> Revision | None:
    return next((it for it in reversed(revisions) if it["result"] == SUCCEEDED), None)


def previous_for(action: str, earlier: Sequence[Revision]) -> int | None:
    """What `previous` means once a run of this action has been added. Only an install moves it."""
    if action != "install":
        return earlier[-1]["previous"] if earlier else None
    good = last_good(earlier)
    return good["number"] if good else None


def after_idle_failure(revisions: Sequence[Revision]) -> list[Revision]:
    """An install has failed before it changed anything. If all was well before it, there is nothing to take back."""
    if not revisions or revisions[-1]["result"] != SUCCEEDED:
        return list(revisions)
    return [*revisions[:-1], {**revisions[-1], "previous": revisions[-1]["number"]}]


def has_nothing_to_undo(history: Mapping[str, Any]) -> bool:
    revisions = revisions_in(history)
    return bool(revisions) and revisions[-1]["previous"] == revisions[-1]["number"]


def parse_target(given: Any) -> int | None:
    """None stands for `previous`."""
    text = str(given).strip().lower()
    if text == PREVIOUS:
        return None
    if not (text.isascii() and text.isdigit() and int(text)):
        raise InputError(f"`rollback_to` must be the number of a revision, or `{PREVIOUS}`, not '{given}'")
    return int(text)


def choose(history: Mapping[str, Any], wanted: int | None) -> Revision:
    """The revision to go back to. If that has been trimmed, a rollback to it stands in for it."""
    revisions = revisions_in(history)
    if is_from_newer_version(history):
        raise InputError(f"its history has format {history['format']}, which is newer: upgrade the collection")
    if not revisions:
        raise InputError("it has no revisions. An install that changes something stores one, unless `history` is 0")
    listed = (
        f"{it['number']} ({it['result']}{'' if it.get('manifest') else ', not stored'})" for it in reversed(revisions)
    )
    known = f"Its revisions are {shorten(listed, 20)}"
    if (number := wanted or revisions[-1]["previous"]) is None:
        raise InputError(f"no revision succeeded before its latest install. {known}")
    copies = (it for it in revisions if it.get("to") == number and it["result"] == SUCCEEDED and not it.get("only"))
    found = next((it for it in revisions if it["number"] == number), None) or next(copies, None)
    if found is None:
        raise InputError(f"it has no revision {number}. {known}")
    if not found.get("manifest"):
        raise InputError(
            f"the run of revision {number} did not store its objects, and no older revision is chosen in its place. "
            f"To go further back, name one in `rollback_to`. {known}"
        )
    return found


def trimmed(revisions: Sequence[Revision], limit: int) -> list[Revision]:
    """The newest ones. No number of failures pushes out the last good one, or the aim of an unfinished rollback."""
    if not (revisions and limit):
        return []
    latest = revisions[-1]
    kept = {latest["number"], (last_good(revisions) or latest)["number"]}
    if latest["result"] != SUCCEEDED:
        kept |= {latest.get("to")} & {it["number"] for it in revisions}
    for revision in reversed(revisions):
        kept |= {revision["number"]} if len(kept) < limit else set()
    return [it for it in revisions if it["number"] in kept]


def without_expendable(revisions: Sequence[Revision]) -> list[Revision]:
    """For a quota that is short. The others stay listed, without objects, so that no rollback jumps across them."""
    stored = [it for it in revisions if it.get("manifest")]
    needed = {(last_good(stored) or {}).get("number")}
    if revisions and revisions[-1]["result"] != SUCCEEDED:
        needed |= {revisions[-1]["number"], revisions[-1].get("to")}
    return [it if it["number"] in needed else {**it, "manifest": None, "packs": []} for it in revisions]


def packs_of(revisions: Sequence[Revision]) -> set[str]:
    return {name for revision in revisions for name in revision.get("packs", [])}


def can_give_way(revisions: Sequence[Revision]) -> bool:
    """Whether there are packs that may go, to make room under a quota."""
    return bool(packs_of(revisions) - packs_of(without_expendable(revisions)))


def shown(revisions: Sequence[Revision], running: str | None) -> list[Revision]:
    """For the user. `running` is the holder of the lock."""
    keys = ("number", "at", "by", "action", "result", "description", "counts", "components", "changes", "charts")
    return [
        {
            **{key: it[key] for key in keys},
            "result": INTERRUPTED if it["result"] == RUNNING and it["by"] != running else it["result"],
            "stored": bool(it.get("manifest")),
        }
        for it in revisions
    ]
