# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Ask one operation of many Applications at once, and follow each to its own answer."""

from __future__ import annotations

import contextlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from .._client.deadline import Deadline
from .._client.errors import Forbidden, Stopped
from .._client.objects import Object, key_of, uid_of
from .._errors import SlipwayError
from .._invocation import Progress
from .._readiness.verdict import failed, progressing, ready
from .._values import format_duration
from .._waiting.narration import Narrator
from .._waiting.target import Finding
from .feed import Feed, await_each
from .operations import Operation, Outcome
from .rules.application import errors, is_touched, why_untouched
from .writing import LEAST_SECONDS, WRITERS, Editor

_REMIND_SECONDS = 1.0
_FIRST_ANSWER_SECONDS = 10.0


@dataclass
class Job:
    """One Application's part. `requested` is the object as our request left it."""

    latest: Object
    requested: Object | None = None
    changed: bool = False
    outcome: Outcome | None = None
    #: Whether the feed has delivered our own write, so that what follows is newer.
    caught_up: bool = False
    #: Versions that are known to be older than our write.
    superseded: set[str] = field(default_factory=set)


class Runner:
    def __init__(self, writer: Editor, operation: Operation, applications: list[Object], progress: Progress) -> None:
        self.jobs = {key_of(obj): Job(obj) for obj in applications}
        self._writer, self._operation = writer, operation
        self._narrator = Narrator(progress, "done", quiet_start=False, patience=0)

    def request(self) -> None:
        """Ask, and wait for no result."""
        self._start_all()
        if not self._writer.dry_run:
            self._await_first_answers([job for job in self.jobs.values() if not job.outcome])
        for job in self.jobs.values():
            if job.requested and not job.outcome:
                job.outcome = self._operation.outcome(job.requested, job.requested) or Outcome(True, "requested")
            elif not job.outcome:
                queued = "; it would wait for that" if self._writer.dry_run else "; wait: true queues behind it"
                job.outcome = Outcome(self._writer.dry_run, self._state(job) + queued)
                job.changed = self._writer.dry_run

    def complete(self, deadline: Deadline) -> None:
        """Ask, and wait for each answer. The watches come first, so that no result can slip by."""
        with Feed(self._writer.cluster, self.jobs, self._writer.deadline) as feed:
            self._start_all()
            for job in self.jobs.values():
                if job.requested:
                    job.outcome = self._operation.outcome(job.requested, job.requested)
            waiting = {key: job for key, job in self.jobs.items() if not job.outcome}
            while waiting and not deadline.expired:
                for key, obj in feed.events(deadline.within(_REMIND_SECONDS)):
                    if key in waiting:
                        job = waiting[key]
                        self._advance(job, obj)
                        self._narrator.tell(self._finding(job))
                        if job.outcome:
                            del waiting[key]
                    if not waiting:
                        break
                self._narrator.remind(lambda: [self._finding(job) for job in self.jobs.values()])
            for job in waiting.values():
                hint = [] if is_touched(job.latest) else [why_untouched(job.latest)]
                causes = filter(None, [self._state(job), *errors(job.latest), *hint, feed.fault])
                job.outcome = Outcome(False, f"not done after {format_duration(deadline.seconds)}: {'; '.join(causes)}")

    def _await_first_answers(self, jobs: list[Job]) -> None:
        """Stay for the controller's first answer where it may call for an approval or a withdrawal."""
        writer, is_open = self._writer, self._operation.may_need_follow_up
        unanswered = [job for job in jobs if job.requested and is_open(job.latest)]
        objects = [job.latest for job in unanswered]
        with contextlib.suppress(Forbidden):
            await_each(writer.cluster, objects, lambda obj: not is_open(obj), writer.deadline, _FIRST_ANSWER_SECONDS)
            for job in unanswered:
                job.latest = writer.read_again(job.latest) or job.latest
        for job in jobs:
            self._follow_up(job)

    def _follow_up(self, job: Job) -> None:
        # The wait may have outlasted the writer's deadline.
        writer = replace(self._writer, deadline=Deadline(LEAST_SECONDS, self._writer.deadline.stop))
        try:
            edit = writer.edit(job.latest, self._operation.follow_up, atomic=True)
        except Stopped:
            raise
        except SlipwayError as error:
            job.outcome = Outcome(False, f"{self._state(job)}; {error}")
            return
        job.changed |= edit.changed
        if edit.after and (outcome := self._operation.conclusion(job.latest, edit.after)):
            job.latest, job.outcome = edit.after, outcome

    def _start_all(self) -> None:
        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(self._start, self.jobs.values()))

    def _start(self, job: Job) -> None:
        operation = self._operation

        def change(obj: Object) -> Object:
            held = operation.is_requested(obj) or operation.refusal(obj) or operation.is_blocked(obj)
            return obj if held else operation.request(obj)

        try:
            edit = self._writer.edit(job.latest, change, atomic=True)
        except Stopped:
            raise
        except SlipwayError as error:
            job.outcome = Outcome(False, str(error))  # the others go on, and the result tells what each one did
            return
        if edit.after is None:
            job.outcome = Outcome(False, "it was deleted meanwhile")
            return
        job.superseded |= {_version(job.latest), _version(edit.before)} - {_version(edit.after)}
        job.latest = edit.after
        if operation.is_requested(edit.after):
            job.requested, job.changed, job.caught_up = edit.after, job.changed or edit.changed, False
        elif reason := operation.refusal(edit.after):
            job.outcome = Outcome(False, reason)

    def _advance(self, job: Job, obj: Object | None) -> None:
        if job.requested and obj and not job.caught_up:
            job.caught_up = _version(obj) == _version(job.requested)
            if _version(obj) in job.superseded:
                return
            if not job.caught_up and self._operation.outcome(obj, job.requested):
                # Either this predates our write, or a new list skipped that version. Only the server can tell.
                obj = self._writer.read_again(job.latest)
        if obj is None or uid_of(obj) != uid_of(job.latest):
            job.outcome = Outcome(False, "it was deleted meanwhile")
            return
        job.latest = obj
        if job.requested:
            job.outcome = self._operation.outcome(obj, job.requested)
        if not job.outcome:
            self._follow_up(job)
        if not job.outcome and (job.requested is None or (job.caught_up and self._operation.has_lapsed(obj))):
            self._start(job)

    def _state(self, job: Job) -> str:
        words = self._operation.progress(job.latest)
        return words if job.requested else f"another operation comes first: {words}"

    def _finding(self, job: Job) -> Finding:
        if job.outcome is None:
            return Finding(str(key_of(job.latest)), progressing(self._state(job)))
        verdict = ready(job.outcome.message) if job.outcome.succeeded else failed(job.outcome.message)
        return Finding(str(key_of(job.latest)), verdict)


def _version(obj: Object) -> str:
    return str(obj["metadata"]["resourceVersion"])
