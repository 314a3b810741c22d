# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's gate: what must be ready before anything that needs it starts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..._client.deadline import Backoff, Deadline
from ..._client.errors import KindMissing, Unavailable
from ..._client.objects import Key, Object, dig, key_of, labels_of
from ..._errors import SlipwayError
from ..._kinds.rules import RULES, judge
from ..._readiness.rules import is_built_in
from ..._readiness.verdict import State
from ..._waiting.kinds import served_kinds
from ..._waiting.ready import ReadyWait
from ..._waiting.target import Expectation, Target
from ..._waiting.wait import View, WaitFailed
from ..model.component import Component
from ..model.kinds import CRD, JOB, RUN_ONCE
from ..model.marks import PLATFORM_LABEL
from ..model.paused_objects import expectation_of
from ..plan.change import Action, ObjectChange
from ..run import Run

_USUAL_ESTABLISHING_SECONDS = 5.0


def can_be_unready(key: Key, expect: Expectation) -> bool:
    return expect != Expectation() or key.group_kind in RULES or not is_built_in(key.group)


class Gate:
    """All the waiting of one component. It opens no watch if everything is ready at first sight."""

    def __init__(
        self,
        run: Run,
        component: Component,
        on_unready: Callable[[Object], None],
        refresh: Callable[[Object], Object | None] | None,
    ) -> None:
        self._run, self._component, self._on_unready = run, component, on_unready
        #: Leaving its `with` block closes the gate's watches.
        self.wait = self._new_wait(refresh)
        self._views: dict[Key, View] = {}
        self._wait_for: list[View] | None = None

    def await_served(self, crds: Sequence[ObjectChange], deadline: Deadline) -> None:
        live = ((crd.live, crd.action is not Action.NONE) for crd in crds if crd.live)
        pending = [crd for crd, has_changed in live if has_changed or judge(crd).state is not State.READY]
        # Poll discovery first. A watch would send each large CRD again for every change of its status.
        usual, backoff = deadline.within(_USUAL_ESTABLISHING_SECONDS), Backoff(0.01, 0.15)
        while pending and not usual.expired:
            if self._is_served(pending[-1], deadline):
                pending.pop()
            else:
                usual.pause(backoff.next())
        if pending:
            with self._new_wait() as wait:
                wait.add(map(Target.of, pending))
                wait.finish(deadline)

    def watch_unready(self, objects: Sequence[Object], deadline: Deadline) -> None:
        self._watch([obj for obj in self._awaited_among(objects) if not self._is_ready(obj, deadline)])

    def linger(self, objects: Sequence[Object], deadline: Deadline) -> None:
        awaited = self._awaited_among(objects)
        if all(self._is_ready(obj, deadline) for obj in awaited):
            return
        self._watch(awaited)
        self.wait.settle(deadline, only=[self._views[key_of(obj)] for obj in awaited])
        if any(finding.verdict.state is State.FAILED for finding in self.wait.findings()):
            self.pass_through(awaited, deadline)

    def pass_through(self, objects: Sequence[Object], deadline: Deadline) -> None:
        awaited = self._awaited_among(objects)
        if self._wait_for is None:
            self._wait_for = self.wait.add(self._component.wait_for)
        if self._views or self._wait_for or not all(self._is_ready(obj, deadline) for obj in awaited):
            self._watch(awaited)
        try:
            self.wait.finish(deadline)
        except WaitFailed as error:
            first = error.pending[0]
            key = key_of(first.obj) if first.obj and first.verdict.state is State.FAILED else None
            if key and key in self._views and key.group_kind in RUN_ONCE and not self._component.replace:
                remedy = f"To run the {key.kind} again, delete it, or set `replace: true` on the component"
                raise SlipwayError(f"{error}\n{remedy}") from error
            raise
        for line in self.wait.warnings():
            self._run.warn(line)

    def completed_jobs(self, objects: Sequence[Object]) -> list[Key]:
        """Those that have completed, and that their TTL will remove."""

        def has_completed(job: Object) -> bool:
            view = self._views.get(key_of(job))
            return any(finding.settled for finding in view.findings) if view else self._is_ready(job, Deadline(0))

        jobs = self._awaited_among([obj for obj in objects if key_of(obj).group_kind == JOB])
        return [
            key_of(job)
            for job in jobs
            if dig(job, "spec", "ttlSecondsAfterFinished") is not None and has_completed(job)
        ]

    def _awaited_among(self, objects: Sequence[Object]) -> list[Object]:
        def is_awaited(obj: Object) -> bool:
            key, expect = key_of(obj), self._expectation(obj)
            # `await_served` waits for CRDs.
            return can_be_unready(key, expect) and (key.group_kind != CRD or expect != Expectation())

        return list(filter(is_awaited, objects)) if self._component.wait else []

    def _new_wait(self, refresh: Callable[[Object], Object | None] | None = None) -> ReadyWait:
        run, progress = self._run, self._run.progress_of(self._component.name)
        return ReadyWait(
            run.cluster,
            progress,
            redactor=run.redactor,
            judge=run.judge,
            quiet_start=True,
            attend=self._on_unready,
            refresh=refresh,
        )

    def _watch(self, objects: list[Object]) -> None:
        def target(obj: Object) -> Target:
            is_labelled = labels_of(obj).get(PLATFORM_LABEL) == self._run.name
            hint = f"{PLATFORM_LABEL}={self._run.name}" if is_labelled else ""
            return Target.of(obj, expect=self._expectation(obj), hint=hint)

        new = [obj for obj in objects if key_of(obj) not in self._views]
        self._views.update(zip(map(key_of, new), self.wait.add(map(target, new)), strict=True))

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
