# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Waiting until objects are proven gone."""

from __future__ import annotations

from collections.abc import Iterable

from .._client.deadline import Deadline
from .._client.discovery import Resource
from .._client.objects import Object, is_terminating, key_of, uid_of
from .._client.reader import ClusterReader
from .._invocation import Progress
from .._readiness.verdict import State, Verdict, progressing, ready
from .._values import format_duration
from .diagnosis import explain_lingering, report
from .kinds import resource_or_none
from .target import Finding, Target
from .wait import View, Wait, WaitFailed


def wait_gone(cluster: ClusterReader, targets: Iterable[Target], deadline: Deadline, progress: Progress) -> None:
    """Raises WaitFailed, with the causes in its message."""
    with GoneWait(cluster, progress) as wait:
        wait.add(targets)
        if not wait.settle(deadline):
            raise wait.failure(deadline)


class GoneWait(Wait):
    GOAL = "gone"
    METADATA_ONLY = True

    def __init__(
        self, cluster: ClusterReader, progress: Progress, *, quiet_start: bool = False, patience: float = 0
    ) -> None:
        super().__init__(cluster, progress, quiet_start=quiet_start, patience=patience)
        self._first_uid: dict[View, str] = {}

    def failure(self, deadline: Deadline) -> WaitFailed:
        pending = [finding for finding in self.findings() if not finding.settled]
        lines = report(pending, lambda obj, time_left: explain_lingering(self.cluster, obj, time_left))
        return WaitFailed("\n".join([f"not proven gone after {format_duration(deadline.seconds)}:", *lines]), pending)

    def _lookup(self, target: Target, deadline: Deadline) -> Resource | None:
        return resource_or_none(self.cluster, target.api_version, target.kind, deadline)

    def _notice(self, view: View, obj: Object, deadline: Deadline) -> None:
        self._first_uid.setdefault(view, uid_of(obj))

    def _assess(self, view: View, deadline: Deadline) -> list[Finding]:
        target, objects = view.target, view.objects()
        if not objects:
            note = "" if view.cache else f"the cluster has no kind {target.kind} in {target.api_version}"
            return [Finding(str(target), ready("gone", note))]
        awaited = target.uid or self._first_uid.setdefault(view, uid_of(objects[0]))
        if target.name and uid_of(objects[0]) != awaited:
            return [Finding(str(target), ready("gone", note="something has re-created it"))]
        return [Finding(str(key_of(obj)), _lingering(obj), obj) for obj in objects]


def _lingering(obj: Object) -> Verdict:
    if not is_terminating(obj):
        return progressing("it exists, and nothing has deleted it")
    finalizers = ", ".join(obj["metadata"].get("finalizers") or [])
    return Verdict(State.TERMINATING, f"being deleted, held by {finalizers}" if finalizers else "being deleted")
