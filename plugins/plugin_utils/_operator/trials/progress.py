# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What has been read so far, kept in an annotation so that another leader can go on from there.

It is not in `status.observation`, because Katib ranks any Trial that has one, finished or not.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._readiness.numbers import finite_number
from ....module_utils._readiness.observation import UNAVAILABLE
from .attempts import Ending
from .samples import is_broken_number
from .tally import Summary, Tally

PROGRESS = "slipway.dev/trial-progress"
_FORMAT = 1
_LARGEST = 128 * 1024  # half of what all annotations together may take
_END_OF_TIME = 2**63


@dataclass
class Record:
    """One attempt's log. `done` says that there is nothing more to read; `fault`, why it could not be read."""

    pod: str
    restarts: int
    ending: Ending
    tally: Tally = field(default_factory=Tally)
    done: bool = False
    fault: str = ""


def encode(job_uid: str, records: Mapping[str, Record]) -> str:
    """Empty if there is nothing to keep. What does not fit is read again by the next leader, if it is still there."""
    kept: dict[str, Any] = {}
    room = _LARGEST
    for uid, record in sorted(records.items(), key=lambda item: item[1].ending is Ending.SUCCEEDED):
        entry = {
            "pod": record.pod,
            "restarts": record.restarts,
            "ending": record.ending.value,
            "done": record.done,
            **vars(record.tally),
        }
        if record.tally.cursor and (room := room - len(json.dumps({uid: entry}))) > 0:
            kept[uid] = entry
    document = {"format": _FORMAT, "job": job_uid, "attempts": kept}
    return json.dumps(document, separators=(",", ":"), sort_keys=True) if kept else ""


def decode(text: str, job_uid: str) -> dict[str, Record]:
    """The records by Pod UID. Anybody may edit or copy the annotation, so what does not fit means starting afresh."""
    try:
        document = json.loads(text)
        if (document["format"], document["job"]) != (_FORMAT, job_uid):
            return {}
        return {uid: _record(entry) for uid, entry in document["attempts"].items()}
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return {}


def _record(entry: Any) -> Record:
    cursor, repeats, size = (_count(entry[key]) for key in ("cursor", "repeats", "size"))
    metrics = {name: _summary(*values) for name, values in entry["metrics"].items()}
    skipped, unmatched = ({name: _count(n) for name, n in entry[key].items()} for key in ("skipped", "unmatched"))
    tally = Tally(cursor, repeats, size, metrics, skipped, unmatched, bool(entry["gap"]))
    if "steps" in entry:
        tally.similar = {name: [*map(str, longer)] for name, longer in entry["similar"].items()}
        tally.steps = {name: _count(number) for name, number in entry["steps"].items()}
        tally.met, tally.stopped = tuple(map(_count, entry["met"])), bool(entry["stopped"])
        tally.file_state = str(entry["file_state"])
    elif times := [metrics[name].log_time for name in skipped if name in metrics]:
        # The first release did not note whether a skipped sample came last, so the log is read from the latest one.
        tally.cursor, tally.repeats = _count(min(times)), 1
    return Record(str(entry["pod"]), _count(entry["restarts"]), Ending(entry["ending"]), tally, bool(entry["done"]))


def _count(value: Any) -> int:
    if not 0 <= int(value) < _END_OF_TIME:
        raise ValueError(value)
    return int(value)


def _summary(lowest: Any, highest: Any, latest: Any, own_time: Any, log_time: Any) -> Summary:
    numbers = (bound for bound in (lowest, highest) if bound != UNAVAILABLE and not is_broken_number(str(bound)))
    if any(finite_number(number) is None for number in numbers):
        raise ValueError(lowest, highest)
    return Summary(str(lowest), str(highest), str(latest), int(own_time), int(log_time))
