# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From the attempts' logs to a Trial's observation, or to the reason why it has none."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from ....module_utils._client.objects import Object
from ....module_utils._readiness.observation import LOG_GAP, UNAVAILABLE
from ....module_utils._values import counted, shorten
from .attempts import Ending
from .progress import Record
from .sidecar import END, MISSING, UNREADABLE
from .spec import TrialSpec
from .tally import Summary
from .wanted import Wanted


@dataclass(frozen=True)
class Result:
    """`missing` says why the objective has no value. `stopped` says why the job was stopped early.

    `gap`, `skipped` and `misnamed` are warnings. Each text may be empty.
    """

    observation: Object
    missing: str
    gap: str
    skipped: str
    misnamed: str
    stopped: str


def observe(records: Iterable[Record], spec: TrialSpec) -> Result:
    """Metrics come from the attempts that succeeded. Running or removed attempts fill in what those lack."""
    usable = sorted((record for record in records if record.ending is not Ending.FAILED), key=lambda record: record.pod)
    stopped = [record for record in usable if record.tally.stopped][:1]
    succeeded = stopped or [record for record in usable if record.ending is Ending.SUCCEEDED]
    cut_off = next((record for record in succeeded if spec.wanted.file and _is_cut_off(record)), None)
    used = {id(record): record for record in succeeded or usable}
    metrics, diverged = [], []
    for name in spec.wanted.names:
        sources = _having(name, succeeded) or _having(name, usable)
        used.update((id(record), record) for record in sources)
        summaries = [record.tally.metrics[name] for record in sources]
        summary = reduce(Summary.merge, summaries, Summary())
        if any(part.latest == UNAVAILABLE for part in summaries):
            diverged.append(name)
        latest = UNAVAILABLE if cut_off or name in diverged else summary.latest
        metrics.append({"name": name, "min": summary.min, "max": summary.max, "latest": latest})
    relevant, objective = list(used.values()), metrics[0]
    if cut_off and cut_off.done:
        missing = _file_fault(cut_off, spec.wanted.file)
    elif objective["name"] in diverged and objective["min"] != UNAVAILABLE:
        missing = f"{objective['name']} diverged: its last sample is not a finite number"
    else:
        missing = _why_missing(relevant, spec) if objective["latest"] == UNAVAILABLE else ""
    lacking = (
        metric["name"] for metric in metrics[1:] if metric["latest"] == UNAVAILABLE and metric["name"] not in diverged
    )
    misnamed = shorten(filter(None, (_misnamed(name, relevant) for name in lacking)), 3, "; ")
    why_stopped = shorten((rule.describe() for rule in spec.wanted.rules), 5) if stopped else ""
    return Result({"metrics": metrics}, missing, _gap(relevant), _skipped(relevant, spec.wanted), misnamed, why_stopped)


def _is_cut_off(record: Record) -> bool:
    """The sidecar did not get to the end of the file. A Pod that never had one is no such case."""
    tally = record.tally
    return not (tally.stopped or tally.file_state == END or (tally.file_state == MISSING and not tally.metrics))


def _file_fault(record: Record, file: str) -> str:
    subject = f"{file} in Pod {record.pod}"
    if record.tally.file_state == MISSING:
        return f"{subject} did not exist when the job ended"
    if record.tally.file_state == UNREADABLE:
        return f"{subject} could not be read by the sidecar: make it readable, or set the container's runAsUser"
    return f"the end of {subject} was not seen: the Pod was removed, or needs more terminationGracePeriodSeconds"


def _misnamed(name: str, records: list[Record]) -> str:
    if not (longer := sorted({similar for record in records for similar in record.tally.similar.get(name, ())})):
        return ""
    return f"{name} was printed only as {shorten(longer, 3)}: use that whole name in spec.objective"


def _having(name: str, records: list[Record]) -> list[Record]:
    return [record for record in records if name in record.tally.metrics]


def _gap(records: list[Record]) -> str:
    pods = [record.pod for record in records if record.tally.gap or not record.done]
    if not pods:
        return ""
    return f"Part of the log of Pod {shorten(pods, 3)} {LOG_GAP}"


def _skipped(records: list[Record], wanted: Wanted) -> str:
    counts = {name: sum(record.tally.skipped.get(name, 0) for record in records) for name in wanted.names}
    listed = [f"{counted(number, 'sample')} of {name}" for name, number in counts.items() if number]
    return f"Skipped as non-finite, empty or overlong: {shorten(listed, 5)}" if listed else ""


def _why_missing(records: list[Record], spec: TrialSpec) -> str:
    name = spec.wanted.names[0]
    if not records:
        labels = ", ".join(f"{key}={value}" for key, value in spec.pod_labels.items())
        pod = f"Pod with the labels {labels}" if labels else "Pod"
        return f"no {pod} was found in which the container '{spec.container}' ran without failing"
    if unread := next((record for record in records if not record.done), None):
        return f"the log of Pod {unread.pod} could not be read in time: {unread.fault or 'it did not end'}"
    return _why_unusable(name, records, spec.wanted) or _why_unseen(name, records, spec)


def _why_unusable(name: str, records: list[Record], wanted: Wanted) -> str:
    """For a metric that the logs mention, but without a value. Empty if they never mention it."""
    if skipped := sum(record.tally.skipped.get(name, 0) for record in records):
        return f"{name} had {counted(skipped, 'sample')}, none of them a finite number or usable text"
    if misnamed := _misnamed(name, records):
        return misnamed
    if lines := sum(record.tally.unmatched.get(name, 0) for record in records):
        return f"{name} appeared on {counted(lines, 'line')}, but {_mismatch(name, wanted)}"
    return ""


def _why_unseen(name: str, records: list[Record], spec: TrialSpec) -> str:
    if lost := next((record for record in records if record.tally.gap), None):
        return f"the log of Pod {lost.pod} was removed or rotated before all of it was read"
    if all(record.tally.file_state == MISSING for record in records):
        return _file_fault(records[0], spec.wanted.file)
    place = spec.wanted.file or f"the log of the container '{spec.container}'"
    return f"{name} never appeared in {place}"


def _mismatch(name: str, wanted: Wanted) -> str:
    if wanted.json_lines:
        return "never as a top-level key of a line that is one JSON object"
    if wanted.filters:
        return "no filter matched with it as the first group"
    return f"no filter matched: print {name}=VALUE, or set spec.metricsCollector.source.filter.metricsFormat"
