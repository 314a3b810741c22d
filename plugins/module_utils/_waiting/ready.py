# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Waiting until objects are ready."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from .._client.deadline import Deadline
from .._client.discovery import CRDS, PODS, Resource
from .._client.errors import KindMissing, Unavailable
from .._client.objects import Key, Object, is_terminating, key_of, uid_of
from .._client.reader import ClusterReader, Selection
from .._invocation import Progress
from .._readiness.openshift import installed_version
from .._readiness.rules import judge_by
from .._readiness.standard import STANDARD_RULES
from .._readiness.verdict import State, Verdict, failed, progressing, ready
from .._redaction import Redactor
from .._values import format_duration
from .behaviour import Refresh, WaitAccess
from .diagnosis import explain_unready, pod_selector, report
from .judge import SERVICE_VERSIONS, STORAGE_CLASSES, TableJudge, is_unbound_claim
from .kinds import served_kinds
from .target import Finding, Target
from .wait import View, Wait, WaitFailed

#: Crash loops, failed pulls and scheduling often heal while a cluster is coming up.
TROUBLE_GRACE_SECONDS = 120.0
_WATCH_PODS_AFTER_SECONDS = 3.0
_MOST_POD_WATCHES = 20
_JOB = ("batch", "Job")


class ReadyWait(Wait):
    GOAL = "ready"

    def __init__(
        self,
        cluster: ClusterReader,
        progress: Progress,
        *,
        judge: TableJudge,
        redactor: Redactor | None = None,
        quiet_start: bool = False,
        patience: float = 0,
        until: Deadline | None = None,
        attend: Callable[[Object], None] | None = None,
        refresh: Refresh | None = None,
    ) -> None:
        """`until` is the end of the whole wait, for a caller that settles it in slices.

        `attend` is called with each object that is seen unready, children and troubled Pods included.
        `refresh` lets the wait ask a controller to look at an object again. Without it, the wait only reads.
        """
        trims = {kind: behaviour.trimmed for kind, behaviour in judge.behaviours.items()}
        super().__init__(cluster, progress, quiet_start=quiet_start, patience=patience, trims=trims)
        self._redactor = redactor or Redactor()
        self._judge, self._attend = judge, attend
        self._access = WaitAccess(cluster, self._observer, judge.owned, judge.verdict, refresh, until)
        instances = {behaviour: behaviour(self._access) for behaviour in set(judge.behaviours.values())}
        self._behaviours = {kind: instances[behaviour] for kind, behaviour in judge.behaviours.items()}
        self._first_seen: dict[str, float] = {}
        self._troubled_since: dict[str, float] = {}
        self._pod_watches: set[str] = set()
        self._finished_jobs: dict[View, dict[Key, Finding]] = {}

    def settle(self, deadline: Deadline, only: Iterable[View] | None = None) -> bool:
        self._access.is_interim = only is not None
        return super().settle(deadline, only)

    def finish(self, deadline: Deadline) -> list[Finding]:
        if self.settle(deadline):
            return self.findings()
        raise self.failure(deadline)

    def warnings(self) -> list[str]:
        """At most one line, since in a sweep most Trials miss their goal."""
        lines = [
            f"{finding.subject}: {finding.verdict.warning}" for finding in self.findings() if finding.verdict.warning
        ]
        return [lines[0] + (f" (and {len(lines) - 1} more like it)" if lines[1:] else "")] if lines else []

    def failure(self, deadline: Deadline) -> WaitFailed:
        pending = sorted(
            (finding for finding in self.findings() if not finding.settled),
            key=lambda finding: finding.verdict.state is not State.FAILED,
        )
        is_final = pending[0].verdict.state is State.FAILED
        heading = f"{pending[0].subject} failed" if is_final else f"not ready after {format_duration(deadline.seconds)}"
        lines = report(pending, lambda obj, time_left: explain_unready(self.cluster, obj, self._redactor, time_left))
        return WaitFailed("\n".join([f"{heading}:", *lines]), pending)

    def _lookup(self, target: Target, deadline: Deadline) -> Resource:
        return self.cluster.resource(target.api_version, target.kind, deadline)

    def _notice(self, view: View, obj: Object, deadline: Deadline) -> None:
        super()._notice(view, obj, deadline)
        if view.target.name and (phases := view.phases_up_to(obj)) != view.phases:
            view.phases = phases
            if obj not in view.objects():  # a phase that is over already still gets its line
                verdict = self._judge.verdict(obj, view.target.expect, deadline)
                self._narrator.tell(Finding(str(key_of(obj)), verdict, obj))
        if key_of(obj).group_kind == _JOB:
            self._remember_job(view, obj, deadline)

    def _remember_job(self, view: View, job: Object, deadline: Deadline) -> None:
        """Keeps a finished Job's verdict, since a TTL can remove the Job the moment that it ends.

        A Job that was being deleted when the wait began is an earlier one, and does not count.
        """
        if not is_terminating(job):
            self._first_seen.setdefault(uid_of(job), time.monotonic())
        finished = self._finished_jobs.setdefault(view, {})
        finished.pop(key_of(job), None)
        if uid_of(job) in self._first_seen or uid_of(job) == view.target.uid:
            staying = {**job, "metadata": {**job["metadata"], "deletionTimestamp": None}}
            verdict = self._judge.verdict(staying, view.target.expect, deadline)
            if verdict.state in (State.READY, State.FAILED):
                finished[key_of(job)] = Finding(str(key_of(job)), verdict, job)

    def _assess(self, view: View, deadline: Deadline) -> list[Finding]:
        target, present = view.target, {key_of(obj): obj for obj in view.objects()}
        ended = {
            key: finding
            for key, finding in self._finished_jobs.get(view, {}).items()
            if key not in present or (finding.obj and uid_of(finding.obj) == uid_of(present[key]))
        }
        findings = [*ended.values()]
        for key, obj in present.items():
            if key not in ended:
                findings.append(Finding(str(key), self._verdict(view, obj, deadline), obj))
            if target.expect.children and (behaviour := self._behaviours.get(key.group_kind)):
                findings += behaviour.children(view, ended.get(key) or findings[-1], deadline)
        for finding in findings:
            if self._attend and finding.obj and not finding.settled:
                self._attend(finding.obj)
        return findings or [Finding(str(target), _absence(target))]

    def _verdict(self, view: View, obj: Object, deadline: Deadline) -> Verdict:
        try:
            verdict = self._judge.verdict(obj, view.target.expect, deadline.within(1))
            if behaviour := self._behaviours.get(key_of(obj).group_kind):
                verdict = behaviour.review(view, obj, verdict, deadline)
            if verdict.state is State.READY and key_of(obj).group_kind == (CRDS.group, CRDS.kind):
                for api_version, kind in served_kinds(obj):
                    self.cluster.resource(api_version, kind, deadline.within(1))
        except (KindMissing, Unavailable) as error:
            waited = time.monotonic() - self._first_seen.setdefault(uid_of(obj), time.monotonic())
            view.look_again = time.monotonic() + min(waited / 4, 2)
            is_definition = key_of(obj).group_kind == (CRDS.group, CRDS.kind) and isinstance(error, KindMissing)
            return progressing("established, but not served yet" if is_definition else str(error))
        if verdict.state is not State.READY:
            if is_unbound_claim(obj):
                self._observer.follow(view, STORAGE_CLASSES, Selection())
            if version := installed_version(obj):
                self._observer.follow(view, SERVICE_VERSIONS, Selection(key_of(obj).namespace, version))
            return self._with_pods(view, obj, self._after_grace(view, obj, verdict))
        self._troubled_since.pop(uid_of(obj), None)
        if view.target.uid not in ("", uid_of(obj)):
            return replace(verdict, note="something replaced the object that was applied")
        return verdict

    def _after_grace(self, view: View, obj: Object, verdict: Verdict) -> Verdict:
        """A crash loop looks well between crashes, so the clock stops only when the object is ready."""
        if not verdict.troubled:
            return verdict
        end = self._troubled_since.setdefault(uid_of(obj), time.monotonic()) + TROUBLE_GRACE_SECONDS
        if time.monotonic() >= end:
            return failed(f"{verdict.message}, for {format_duration(TROUBLE_GRACE_SECONDS)} now")
        view.look_again = min(view.look_again, end)
        return verdict

    def _with_pods(self, view: View, obj: Object, verdict: Verdict) -> Verdict:
        """Adds the trouble of a slow workload's Pods to its verdict. Its own status never says why it is slow."""
        selector, uid = pod_selector(obj), uid_of(obj)
        if not selector or verdict.state is not State.PROGRESSING:
            return verdict
        due = self._first_seen.setdefault(uid, time.monotonic()) + _WATCH_PODS_AFTER_SECONDS
        if time.monotonic() < due:
            view.look_again = min(view.look_again, due)
            return verdict
        if uid not in self._pod_watches and len(self._pod_watches) >= _MOST_POD_WATCHES:
            return verdict
        self._pod_watches.add(uid)
        pods = self._observer.follow(view, PODS, Selection(key_of(obj).namespace, labels=selector)).objects()
        troubled = [pod for pod in pods if judge_by(STANDARD_RULES, pod).troubled]
        if self._attend:
            for pod in troubled:
                self._attend(pod)
        troubles = sorted((pod["metadata"]["name"], judge_by(STANDARD_RULES, pod).message) for pod in troubled)
        return progressing(f"{verdict.message}; Pod {': '.join(troubles[0])}") if troubles else verdict


def _absence(target: Target) -> Verdict:
    if target.uid:
        return progressing("something deleted it after it was applied")
    if target.name:
        return progressing("the object does not exist yet")
    return ready("nothing matches") if target.allow_empty else progressing("no object matches yet")
