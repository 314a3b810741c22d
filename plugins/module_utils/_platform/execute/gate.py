# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's gate: what must be ready before anything that needs it starts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ..._client.deadline import Backoff, Deadline
from ..._client.discovery import Resource
from ..._client.errors import KindMissing, Unavailable
from ..._client.objects import Key, Object, dig, key_of, labels_of
from ..._errors import SlipwayError
from ..._invocation import Progress
from ..._kinds.rules import RULES, judge
from ..._readiness.paths import MISSING, lookup
from ..._readiness.rules import is_built_in
from ..._readiness.verdict import State, Verdict, progressing, ready
from ..._waiting.kinds import await_kind, served_kinds
from ..._waiting.ready import ReadyWait
from ..._waiting.target import Expectation, Target
from ..._waiting.wait import View, WaitFailed
from ..model.component import Component
from ..model.kinds import CRD, JOB, RUN_ONCE
from ..model.marks import PLATFORM_LABEL
from ..model.pausing import expectation_of
from ..plan.change import ObjectChange
from ..render.objects import DesiredObject
from ..run import Run
from ..store.working_record import WorkingRecord

_USUAL_ESTABLISHING_SECONDS = 5.0


def can_be_unready(key: Key, expect: Expectation) -> bool:
    return expect != Expectation() or key.group_kind in RULES or not is_built_in(key.group)


class Gate:
    """All the waiting of one component. It opens no watch if everything is ready at first sight."""

    def __init__(self, run: Run, record: WorkingRecord, component: Component) -> None:
        self._run, self._record, self._component = run, record, component
        self._progress = run.progress_of(component.name)
        #: Each is called with every object that is seen unready, and may help it along.
        self.helpers: list[Callable[[Object], None]] = []
        self.wait = self._new_wait(self._progress)
        self._objects: dict[Key, Object] = {}
        self._views: dict[Key, View] = {}
        self._awaited: list[View] | None = None

    def resource_for(self, obj: DesiredObject, deadline: Deadline) -> Resource | None:
        """The object's kind, once the cluster serves it."""
        return await_kind(self._run.cluster, obj.api_version, obj.key.kind, deadline, self._progress)

    def await_served(self, crds: list[ObjectChange], deadline: Deadline) -> None:
        pending = [it.live for it in crds if it.live and (it.action.value or judge(it.live).state is not State.READY)]
        # Poll discovery first. A watch would send each large CRD again for every change of its status.
        usual, backoff = deadline.within(_USUAL_ESTABLISHING_SECONDS), Backoff(0.01, 0.15)
        while pending and not usual.expired:
            if self._is_served(pending[-1], deadline):
                pending.pop()
            else:
                usual.pause(backoff.next())
        if pending:
            with self._new_wait(self._progress) as wait:
                wait.add(map(Target.of, pending))
                wait.finish(deadline)

    def admit(self, objects: list[Object], deadline: Deadline) -> None:
        """Add these objects to what the gate waits for."""
        if not self._component.wait:
            return
        for obj in objects:
            key, expect = key_of(obj), self._expectation(obj)
            # `await_served` waits for CRDs.
            if can_be_unready(key, expect) and (key.group_kind != CRD or expect != Expectation()):
                self._objects[key] = obj
        # A TTL may remove a Job before the rest has been applied.
        self._watch([obj for obj in objects if key_of(obj).group_kind == JOB and not self._is_ready(obj, deadline)])

    def linger(self, keys: list[Key] | None, deadline: Deadline) -> None:
        """Give some objects, or all, until the deadline. Only a final failure among them is an error."""
        objects = [obj for key, obj in self._objects.items() if keys is None or key in keys]
        if all(self._is_ready(obj, deadline) for obj in objects):
            return
        self._watch(objects)
        self.wait.settle(deadline, only=[self._views[key_of(obj)] for obj in objects])
        if any(finding.verdict.state is State.FAILED for finding in self.wait.findings()):
            self.pass_through(deadline)

    def pass_through(self, deadline: Deadline) -> None:
        if self._awaited is None:
            self._awaited = self.wait.add(self._component.wait_for)
        if self._views or self._awaited or not all(self._is_ready(obj, deadline) for obj in self._objects.values()):
            self._watch(list(self._objects.values()))
        try:
            self.wait.finish(deadline)
        except WaitFailed as error:
            first = error.pending[0]
            key = key_of(first.obj) if first.obj and first.verdict.state is State.FAILED else None
            if key and key in self._objects and key.group_kind in RUN_ONCE and not self._component.replace:
                remedy = f"To run the {key.kind} again, delete it, or set `replace: true` on the component"
                raise SlipwayError(f"{error}\n{remedy}") from error
            raise
        finally:
            self._remember_completed_jobs()
        for line in self.wait.warnings():
            self._run.warn(line)

    def await_outputs(self, own: list[tuple[Key, str]], deadline: Deadline) -> dict[str, Any]:
        return self.read_outputs(own, deadline)

    def read_outputs(self, own: list[tuple[Key, str]], deadline: Deadline | None) -> dict[str, Any]:
        """`own` has the component's objects with their API versions. Without a deadline, only what is there now."""
        # A plan's account may be kept from Secrets, and only a later component needs a sensitive output.
        outputs = {name: it for name, it in self._component.outputs.items() if deadline or not it.sensitive}
        if not outputs:
            return {}
        targets = [
            replace(it.located(own), expect=Expectation(rule=partial(_has_path, it.path))) for it in outputs.values()
        ]
        with self._new_wait(self._progress if deadline else lambda line: None) as wait:
            views = wait.add(targets)
            if not wait.settle(deadline or Deadline(0)) and deadline:
                raise SlipwayError(f"an output is missing, {wait.failure(deadline)}")
        seen = zip(outputs.items(), views, strict=True)
        found = {name: it.value_in(view.findings[0].obj if view.findings else None) for (name, it), view in seen}
        return {name: value for name, value in found.items() if value is not MISSING}

    def _new_wait(self, progress: Progress) -> ReadyWait:
        def attend(obj: Object) -> None:
            for helper in self.helpers:
                helper(obj)

        run = self._run
        return ReadyWait(run.cluster, progress, redactor=run.redactor, judge=run.judge, quiet_start=True, attend=attend)

    def _is_served(self, crd: Object, deadline: Deadline) -> bool:
        try:
            resources = [self._run.cluster.resource(*kind, deadline.within(0)) for kind in served_kinds(crd)]
        except (KindMissing, Unavailable):
            return False
        return all(resource.plural == dig(crd, "spec", "names", "plural") for resource in resources)

    def _expectation(self, obj: Object) -> Expectation:
        return expectation_of(obj, self._component.ready, self._run.manager)

    def _is_ready(self, obj: Object, deadline: Deadline) -> bool:
        expect = self._expectation(obj)
        verdict = self._run.judge.verdict(obj, expect, deadline)
        # Only the watch gives a note or a warning and looks at children, so each means that it is needed.
        return verdict.state is State.READY and not (verdict.note or verdict.warning or expect.children)

    def _watch(self, objects: list[Object]) -> None:
        new = [obj for obj in objects if key_of(obj) not in self._views and key_of(obj) in self._objects]
        name = self._run.name
        targets = [
            Target.of(
                obj,
                expect=self._expectation(obj),
                hint=f"{PLATFORM_LABEL}={name}" if labels_of(obj).get(PLATFORM_LABEL) == name else "",
            )
            for obj in new
        ]
        self._views.update(zip(map(key_of, new), self.wait.add(targets), strict=True))

    def _remember_completed_jobs(self) -> None:
        record, done = self._record, False
        for key, obj in self._objects.items():
            has_ttl = key.group_kind == JOB and dig(obj, "spec", "ttlSecondsAfterFinished") is not None
            if not has_ttl or key not in record.entries or record.entries[key].done:
                continue
            view = self._views.get(key)
            if any(it.settled for it in view.findings) if view else self._is_ready(obj, Deadline(0)):
                record.amend(key, done=True)
                done = True
        if done:
            record.save()


def _has_path(path: str, obj: Object) -> Verdict:
    """False and 0 are values too."""
    found = lookup(obj, path)
    return progressing(f"{path} is not set yet") if found is MISSING or found in (None, "") else ready(f"{path} is set")
