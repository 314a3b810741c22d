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
    return next((revision for revision in reversed(revisions) if revision["result"] == SUCCEEDED), None)


def previous_for(action: str, earlier: Sequence[Revision]) -> int | None:
    """The revision that `previous` stands for after a run of this action. Only an install changes that."""
    if action != "install":
        return earlier[-1]["previous"] if earlier else None
    good = last_good(earlier)
    return good["number"] if good else None


def after_idle_failure(revisions: Sequence[Revision]) -> list[Revision]:
    """The list after an install that failed before it changed anything.

    If the latest revision is good, `previous` now stands for that one, so that a rollback undoes nothing.
    """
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
    """The revision to go back to. If that has been trimmed, a later rollback to it has the same objects."""
    revisions = revisions_in(history)
    if is_from_newer_version(history):
        raise InputError(f"its history has format {history['format']}, which is newer: upgrade the collection")
    if not revisions:
        raise InputError("it has no revisions. An install that changes something stores one, unless `history` is 0")
    known = f"Its revisions are {shorten(map(_described, reversed(revisions)), 20)}"
    if (number := wanted or revisions[-1]["previous"]) is None:
        raise InputError(f"no revision succeeded before its latest install. {known}")
    found = _revision_or_copy(revisions, number)
    if found is None:
        raise InputError(f"it has no revision {number}. {known}")
    if not found.get("manifest"):
        raise InputError(
            f"the run of revision {number} did not store its objects, and no older revision is chosen in its place. "
            f"To go further back, name one in `rollback_to`. {known}"
        )
    return found


def _described(revision: Revision) -> str:
    remark = "" if revision.get("manifest") else ", not stored"
    return f"{revision['number']} ({revision['result']}{remark})"


def _revision_or_copy(revisions: Sequence[Revision], number: int) -> Revision | None:
    for revision in revisions:
        if revision["number"] == number:
            return revision
    for revision in revisions:
        if revision.get("to") == number and revision["result"] == SUCCEEDED and not revision.get("only"):
            return revision
    return None


def trimmed(revisions: Sequence[Revision], limit: int) -> list[Revision]:
    """The newest revisions. The last good one always stays, and so does the target of an unfinished rollback."""
    if not (revisions and limit):
        return []
    latest = revisions[-1]
    kept = {latest["number"], (last_good(revisions) or latest)["number"]}
    if latest["result"] != SUCCEEDED:
        kept |= {latest.get("to")} & {revision["number"] for revision in revisions}
    for revision in reversed(revisions):
        if len(kept) < limit:
            kept.add(revision["number"])
    return [revision for revision in revisions if revision["number"] in kept]


def without_expendable(revisions: Sequence[Revision]) -> list[Revision]:
    """The list for a quota that is short: only the last good revision and an unfinished run keep their objects.

    The others stay listed, so that no rollback silently jumps across them.
    """
    stored = [revision for revision in revisions if revision.get("manifest")]
    needed = {(last_good(stored) or {}).get("number")}
    if revisions and revisions[-1]["result"] != SUCCEEDED:
        needed |= {revisions[-1]["number"], revisions[-1].get("to")}
    return [
        revision if revision["number"] in needed else {**revision, "manifest": None, "packs": []}
        for revision in revisions
    ]


def packs_of(revisions: Sequence[Revision]) -> set[str]:
    return {name for revision in revisions for name in revision.get("packs", [])}


def can_give_way(revisions: Sequence[Revision]) -> bool:
    """Whether there are packs that may go, to make room under a quota."""
    return bool(packs_of(revisions) - packs_of(without_expendable(revisions)))


def shown(revisions: Sequence[Revision], running: str | None) -> list[Revision]:
    """The revisions as the user sees them. `running` is the holder of the lock."""
    keys = ("number", "at", "by", "action", "result", "description", "counts", "components", "changes", "charts")
    listed = []
    for revision in revisions:
        facts = {key: revision[key] for key in keys}
        if revision["result"] == RUNNING and revision["by"] != running:
            facts["result"] = INTERRUPTED
        listed.append({**facts, "stored": bool(revision.get("manifest"))})
    return listed
