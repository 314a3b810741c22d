# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rules of a run on several clusters: who may start, when to stop, and the closing table. It is pure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._platform.commands.status_table import table
from ...module_utils._values import counted, printable, shorten
from .layout import one_line

DONE, UNCHANGED, FAILED, ROLLED_BACK, NOT_STARTED = "done", "unchanged", "failed", "rolled back", "not started"
_LONGEST_DETAIL = 240


@dataclass(frozen=True)
class Survey:
    """What was found out about one host before the first write anywhere."""

    platform: str = ""
    action: str = ""
    record_namespace: str | None = None
    #: The UID of kube-system, if the account may read it.
    uid: str = ""
    address: str = ""
    has_plan: bool = False
    #: Why the host cannot take its turn.
    error: str = ""
    #: The error is a mistake in the inventory, so no other host may start either.
    is_fatal: bool = False
    #: Ansible has dropped the host, so its wave never comes.
    is_dropped: bool = False


#: For a host whose check has left nothing.
DROPPED = Survey(error="Ansible failed it before Slipway could check it, with an error that is above", is_dropped=True)


@dataclass(frozen=True)
class Outcome:
    """How one host's turn has ended."""

    result: str
    detail: str = ""
    #: The components that the run has seen ready.
    ready: list[str] = field(default_factory=list)
    #: The role has published this result as an artifact.
    is_published: bool = False
    #: An install has left changes on the cluster, so a rollback there would undo this run and no earlier one.
    has_installed: bool = False

    @property
    def is_failure(self) -> bool:
        return self.result in (FAILED, ROLLED_BACK)


@dataclass
class Progress:
    """How far the run has come."""

    max_failures: int
    soak: float
    #: The hosts that the survey has refused, each with the reason.
    refused: dict[str, str]
    #: The hosts whose wave has not come.
    waiting: list[str]
    #: The failures that count so far. Those of the last wave are added when the next is due.
    failed: list[str]
    waves: list[list[str]] = field(default_factory=list)
    #: Why no further wave starts.
    stopped: str = ""

    def reason_to_stop(self, more_failed: Iterable[str] = ()) -> str:
        failed = list(dict.fromkeys([*self.failed, *more_failed]))
        if self.stopped or len(failed) <= self.max_failures:
            return self.stopped
        verb = "failed" if self.waves else "did not pass the check"
        return f"{shorten(failed, 5)} {verb}, and `slipway_max_failures` is {self.max_failures}"

    def start_wave(self, hosts: Sequence[str], failed_in_last: Sequence[str]) -> None:
        """Afterwards either `stopped` is set, or these hosts are the last of `waves`."""
        self.failed = list(dict.fromkeys([*self.failed, *failed_in_last]))
        self.stopped = self.reason_to_stop()
        if not self.stopped:
            starting = set(hosts)
            self.waves.append([host for host in self.waiting if host in starting])
            self.waiting = [host for host in self.waiting if host not in starting]


def begin(surveys: Mapping[str, Survey], max_failures: int, soak: float) -> Progress:
    """An approval is for the whole fleet, so with one a refused host counts at once, and not only in its wave."""
    is_approved = any(survey.has_plan for survey in surveys.values())
    refused = {host: survey.error for host, survey in surveys.items() if survey.error}
    for host, survey in surveys.items():
        if is_approved and not survey.has_plan:
            refused.setdefault(host, "it has no approved plan, although other hosts of this run have one")
    mistakes = {host: survey.error for host, survey in surveys.items() if survey.is_fatal}
    for hosts in duplicates({host: survey for host, survey in surveys.items() if not survey.error}):
        mistakes |= dict.fromkeys(
            hosts,
            f"the hosts {shorten(hosts, 5)} all have platform {surveys[hosts[0]].platform} on the same cluster, and "
            "would undo each other's work. Correct their `slipway_connection`, or give each platform its own name",
        )
    stopped = f"the inventory has a mistake at {shorten(mistakes, 5)}" if mistakes else ""
    failed = [host for host in refused if is_approved or surveys[host].is_dropped]
    waiting = [host for host, survey in surveys.items() if not survey.is_dropped]
    return Progress(max_failures, soak, refused | mistakes, waiting, failed, stopped=stopped)


def duplicates(surveys: Mapping[str, Survey]) -> list[list[str]]:
    """The groups of hosts with one platform on one cluster. The address decides only for a host that has no UID."""
    uids = {survey.address: survey.uid for survey in surveys.values() if survey.uid}
    groups = defaultdict(list)
    for host, survey in surveys.items():
        groups[survey.platform, survey.uid or uids.get(survey.address, survey.address)].append(host)
    return [hosts for hosts in groups.values() if len(hosts) > 1]


def outcome_of_success(result: Mapping[str, Any]) -> Outcome:
    """From the result that the role has registered."""
    counts = result["summary"]["counts"]
    detail = ", ".join(f"{count} {name}" for name, count in counts.items() if count and name != "unchanged")
    ready = [name for name, verdict in result["summary"]["components"].items() if verdict == "ready"]
    return Outcome(DONE if result["changed"] else UNCHANGED, detail, ready, True, _has_installed(result))


def outcome_of_failure(result: Mapping[str, Any], cause: str) -> Outcome:
    rollback = result.get("rollback") or {}
    if rollback.get("result") == "succeeded":
        return Outcome(ROLLED_BACK, f"to revision {rollback['to']}, after: {cause}", is_published=True)
    detail = f"and so did its rollback: {cause}" if rollback else cause
    return Outcome(FAILED, detail, is_published=True, has_installed=_has_installed(result))


def _has_installed(result: Mapping[str, Any]) -> bool:
    return bool(result.get("changed") and result.get("summary", {}).get("action") == "install")


def standing(host: str, progress: Progress, noted: Outcome | None) -> Outcome:
    """`noted` is what the host's turn has left. Ansible drops a host that a task cannot reach, which leaves nothing."""
    if host in progress.refused:
        return Outcome(FAILED, progress.refused[host])
    if host in progress.waiting:
        return Outcome(NOT_STARTED)
    return noted or Outcome(FAILED, "it became unreachable during a task, so its run did not end")


def closing_table(outcomes: Mapping[str, Outcome], progress: Progress, is_check: bool) -> list[str]:
    waves = {host: str(number) for number, hosts in enumerate(progress.waves, 1) for host in hosts}
    rows = [
        [printable(host), waves.get(host, "-"), outcome.result, one_line(outcome.detail, _LONGEST_DETAIL)]
        for host, outcome in outcomes.items()
    ]
    counts = Counter(outcome.result for outcome in outcomes.values())
    tally = (f"{counts[name]} {name}" for name in (DONE, UNCHANGED, FAILED, ROLLED_BACK, NOT_STARTED) if counts[name])
    lines = [
        *table([["CLUSTER", "WAVE", "RESULT", "DETAIL"], *rows]),
        f"{counted(len(outcomes), 'cluster')}: {', '.join(tally)}{' (in check mode, so nothing changed)' * is_check}.",
    ]
    if progress.stopped:
        which = "No further wave was started" if progress.waves else "Nothing was changed"
        lines.append(f"{which}, because {progress.stopped}.")
    if counts[FAILED] or counts[ROLLED_BACK]:
        lines.append("Mend the cause, and run again. The clusters that are done are not changed again.")
        if not is_check and (changed := [printable(host) for host, it in outcomes.items() if it.has_installed]):
            lines.append(f"To undo this run instead, run slipway.k8s.rollback with --limit {','.join(changed)}")
    return lines
