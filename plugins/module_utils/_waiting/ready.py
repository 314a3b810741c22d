# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Waiting until objects are ready."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from .._client.deadline import Deadline
from .._client.discovery import CRDS, PODS, Resource
from .._client.errors import ClusterError, Forbidden, KindMissing, Unavailable
from .._client.objects import Key, Object, annotations_of, is_terminating, key_of, uid_of
from .._client.reader import ClusterReader, Selection
from .._invocation import Progress
from .._readiness.agent import is_mirror
from .._readiness.application import (
    GROUP,
    TRACKING_ID,
    awaits_auto_sync,
    branches,
    child_applications,
    child_sets,
    instance_name,
    may_follow,
    without_old_sync_error,
)
from .._readiness.application_set import is_set
from .._readiness.destination import Place
from .._readiness.openshift import installed_version
from .._readiness.rules import judge
from .._readiness.set_template import is_listing_whole
from .._readiness.verdict import State, Verdict, failed, progressing, ready
from .._redaction import Redactor
from .._values import format_duration
from .destinations import Destinations
from .diagnosis import explain_unready, pod_selector, report
from .freshness import Freshness
from .judge import SERVICE_VERSIONS, STORAGE_CLASSES, Judge, is_unbound_claim
from .kinds import served_kinds
from .target import Expectation, Finding, Target
from .wait import View, Wait, WaitFailed
from .windows import SyncWindows

#: Crash loops, failed pulls and scheduling often heal while a cluster is coming up.
TROUBLE_GRACE_SECONDS = 120.0
#: An Application's status may lag a moment behind a manual sync that a closed window let through.
WINDOW_GRACE_SECONDS = 5.0
_LOOKUP_SECONDS = 10.0
_UNPROVEN_SECONDS = 2.0
_WATCH_PODS_AFTER_SECONDS = 3.0
_MOST_POD_WATCHES = 20
_JOB = ("batch", "Job")
_APPLICATION = (GROUP, "Application")


def wait_ready(
    cluster: ClusterReader,
    targets: Iterable[Target],
    deadline: Deadline,
    progress: Progress,
    redactor: Redactor | None = None,
) -> list[Finding]:
    """Raises WaitFailed, with the causes in its message."""
    with ReadyWait(cluster, progress, redactor=redactor) as wait:
        wait.add(targets)
        return wait.finish(deadline)


class ReadyWait(Wait):
    GOAL = "ready"

    def __init__(
        self,
        cluster: ClusterReader,
        progress: Progress,
        *,
        redactor: Redactor | None = None,
        judge: Judge | None = None,
        quiet_start: bool = False,
        patience: float = 0,
        until: Deadline | None = None,
        attend: Callable[[Object], None] | None = None,
    ) -> None:
        """`until` is the end of the whole wait, for a caller that settles it in slices.

        `attend` is called with each object that is seen unready, children and troubled Pods included.
        """
        super().__init__(cluster, progress, quiet_start=quiet_start, patience=patience)
        self._redactor = redactor or Redactor()
        self._judge = judge or Judge(cluster)
        self._until, self._attend = until, attend
        #: Whether the present deadline is for a part of the targets, and so not the end of the wait.
        self._is_interim = False
        self._destinations = Destinations(cluster)
        self.freshness = Freshness(cluster)
        self._windows = SyncWindows(cluster)
        self._held_since: dict[str, float] = {}
        self._found_here: set[Key] = set()
        #: The parent's version at which a child was last looked for.
        self._absent: dict[Key, str] = {}
        self._first_seen: dict[str, float] = {}
        self._troubled_since: dict[str, float] = {}
        self._pod_watches: set[str] = set()
        self._finished_jobs: dict[View, dict[Key, Finding]] = {}

    def settle(self, deadline: Deadline, only: Iterable[View] | None = None) -> bool:
        self._is_interim = only is not None
        return super().settle(deadline, only)

    def finish(self, deadline: Deadline) -> list[Finding]:
        if self.settle(deadline):
            return self.findings()
        raise self.failure(deadline)

    def warnings(self) -> list[str]:
        """At most one line, since in a sweep most Trials miss their goal."""
        lines = [f"{it.subject}: {it.verdict.warning}" for it in self.findings() if it.verdict.warning]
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
        """A TTL can remove a Job the moment that it ends. One that was leaving when we came is not ours."""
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
            if target.expect.children:
                pinned = branches(obj, target.expect.revision) if target.expect.revision else set()
                root = next(it for it in reversed(findings) if it.subject == str(key))
                findings += self._children(view, root, pinned, {key}, deadline)
        for finding in findings:
            if self._attend and finding.obj and not finding.settled:
                self._attend(finding.obj)
        return findings or [Finding(str(target), _absence(target))]

    def _verdict(self, view: View, obj: Object, deadline: Deadline) -> Verdict:
        try:
            verdict = self._judged(view, obj, view.target.expect, deadline.within(1))
            verdict = self._with_windows(view, obj, view.target.expect, verdict, deadline)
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

    def _judged(self, view: View, obj: Object, expect: Expectation, deadline: Deadline) -> Verdict:
        verdict = self.freshness.confirm(obj, self._judge.verdict(obj, expect, deadline))
        if verdict.unproven:
            view.look_again = min(view.look_again, time.monotonic() + _UNPROVEN_SECONDS)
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
        """A slow workload's own status never says why it is slow."""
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
        troubled = [pod for pod in pods if judge(pod).troubled]
        for pod in troubled:
            if self._attend:
                self._attend(pod)
        troubles = sorted((pod["metadata"]["name"], judge(pod).message) for pod in troubled)
        return progressing(f"{verdict.message}; Pod {': '.join(troubles[0])}") if troubles else verdict

    def _with_windows(
        self, view: View, obj: Object, expect: Expectation, verdict: Verdict, deadline: Deadline
    ) -> Verdict:
        """An Application that needs a sync fails if a sync window forbids one for the rest of the wait."""
        held_since = self._held_since.pop(uid_of(obj), time.monotonic())
        is_usual = key_of(obj).group_kind == _APPLICATION and not (expect.rule or expect.override)
        if not is_usual or verdict.state is not State.PROGRESSING:
            return verdict
        windows, cleared = self._windows, without_old_sync_error(obj)
        if cleared is not obj and windows.why_closed(obj, manual=False):
            return self._judge.verdict(cleared, expect, deadline)
        window = windows.why_closed(obj, manual=False) if awaits_auto_sync(obj) else windows.why_held(obj)
        if not window:
            return verdict
        message = f"{verdict.message}; {window} blocks the sync"
        self._held_since[uid_of(obj)] = held_since
        if self._is_interim or time.monotonic() < held_since + WINDOW_GRACE_SECONDS:
            view.look_again = min(view.look_again, time.monotonic() + 1)
        elif not windows.opens_within(obj, (self._until or deadline).remaining):
            return failed(message)
        return progressing(message)

    def _children(
        self, view: View, of: Finding, pinned: set[tuple[str, ...]], visited: set[Key], deadline: Deadline
    ) -> list[Finding]:
        """`pinned` has the branches on which the root is at the awaited revision. So must be all who follow those."""
        parent, revision = of.obj or {}, view.target.expect.revision if pinned else ""
        lookup = Deadline(_LOOKUP_SECONDS, deadline.stop)
        findings: list[Finding] = []
        try:
            keys = [key for key in self._child_keys(parent, lookup) if key not in visited]
            if of.settled:
                self.freshness.catch_up(parent, keys, revision, lookup)
        except Unavailable as error:
            view.look_again = min(view.look_again, time.monotonic() + 1)
            return [Finding(f"the children of {of.subject}", progressing(str(error)))]
        for key in keys:
            if key in visited:
                continue
            visited.add(key)
            resource = self.cluster.resource(parent["apiVersion"], key.kind, deadline)
            cache = self._observer.follow(view, resource, Selection(key.namespace))
            if deadline.expired and not (cache.synced or cache.fault):  # there will be no second look
                with contextlib.suppress(ClusterError):
                    cache.wait_synced(lookup)
            if cache.final and cache.fault:
                raise cache.fault
            if child := cache.synced and cache.get(key.namespace, key.name):
                is_pinned = key.group_kind != _APPLICATION or pinned & branches(child)
                self.freshness.prompt(child, revision if is_pinned or may_follow(child, pinned) else "")
                finding = self._child(view, child, Expectation(revision=revision if is_pinned else ""), deadline)
                findings += [finding, *self._children(view, finding, pinned, visited, deadline)]
            else:
                findings.append(Finding(str(key), progressing(str(cache.fault or "it has not been seen yet"))))
        return findings

    def _child(self, view: View, child: Object, expect: Expectation, deadline: Deadline) -> Finding:
        try:
            verdict = self._judged(view, child, expect, deadline.within(1))
        except Unavailable as error:
            view.look_again = min(view.look_again, time.monotonic() + 1)
            verdict = progressing(str(error))
        verdict = self._with_windows(view, child, expect, verdict, deadline)
        if self.freshness.is_behind(child):
            verdict = progressing(f"waiting for its latest version (last seen: {verdict.message})")
        return Finding(str(key_of(child)), verdict, child)

    def _child_keys(self, parent: Object, deadline: Deadline) -> list[Key]:
        place = Place.HERE
        named = [("Application", *it) for it in child_applications(parent, place)]
        named += [("ApplicationSet", *it) for it in child_sets(parent, place)]
        if named and key_of(parent).group_kind == _APPLICATION and not is_mirror(parent):
            place = self._destinations.place(parent, deadline)
        if is_set(parent) and not is_listing_whole(parent):
            generated = self._judge.generated.by(parent, deadline) or []
            named += [("Application", key_of(parent).namespace, it["metadata"]["name"]) for it in generated]
        keys = [Key(key_of(parent).group, *it) for it in dict.fromkeys(named)]
        return [key for key in keys if place is Place.HERE or self._is_found_here(key, parent, place, deadline)]

    def _is_found_here(self, key: Key, parent: Object, place: Place, deadline: Deadline) -> bool:
        """Once a parent is Synced, a child that is not here must be elsewhere.

        A foreign address may be this cluster's too. Then only the parent's mark tells a child from a namesake.
        """
        version = parent["metadata"]["resourceVersion"]
        if key not in self._found_here and self._absent.get(key) != version:
            mark = f"{instance_name(parent)}:{key.group}/{key.kind}:{key.namespace}/{key.name}"
            with contextlib.suppress(Forbidden, KindMissing):
                resource = self.cluster.resource(parent["apiVersion"], key.kind, deadline)
                found = self.cluster.list(resource, Selection(key.namespace, key.name, metadata_only=True), deadline)
                if any(place is Place.UNKNOWN or annotations_of(it).get(TRACKING_ID) == mark for it in found.objects):
                    self._found_here.add(key)
            self._absent[key] = version
        return key in self._found_here


def _absence(target: Target) -> Verdict:
    if target.uid:
        return progressing("something deleted it after it was applied")
    if target.name:
        return progressing("the object does not exist yet")
    return ready("nothing matches") if target.allow_empty else progressing("no object matches yet")
