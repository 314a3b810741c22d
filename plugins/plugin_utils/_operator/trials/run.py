# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Takes one Trial from creation to its outcome. Each step starts from what exists, so any step may be repeated.

The job has the Trial's name, so it cannot be started twice while it exists. It is deleted only when the cache shows
the outcome, and a cache never goes back, so it cannot be started again afterwards.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import Resource
from ....module_utils._client.errors import ApiError, ClusterError, Conflict, KindMissing, NotServed, Unavailable
from ....module_utils._client.objects import Object, annotations_of, dig, is_terminating, labels_of, uid_of
from ....module_utils._trials.conditions import EARLY_STOPPED, KILLED, OUTCOMES, holding, outcome_of
from ....module_utils._trials.kinds import JOB, JobKind
from ..manager.controller import Controller, name_of
from ..manager.events import timestamp
from ..settings import Settings
from . import progress, status
from .attempts import Attempt, Ending, attempts_of, sidecar_fault
from .autopsy import Autopsy, describe_crash
from .checks import InvalidTrial
from .collector import Collector
from .defaults import with_defaults
from .job import TRIAL_LABEL, build_job, has_ended, is_rejection, owning_trial, retention
from .katib import has_experiment
from .observation import Result, observe
from .samples import NANOSECONDS, split_time
from .spec import FINISH_ON_PRIMARY_EXIT, KILL, TrialSpec, is_set, parse_trial
from .status import Event, Transition
from .store import COMPONENT, Store
from .watches import Watches

_SAVE_SECONDS = 5.0
_POLL_SECONDS = 2.0
_DRAIN_SECONDS = 1.0
# A controller that we do not know may report the end of its job in more than one write.
_ENDED_SECONDS, _ENDED_SECONDS_IF_JOB = 60.0, 2.0


@dataclass(frozen=True)
class Tools:
    controller: Controller
    settings: Settings
    watches: Watches
    store: Store


class Run:
    """What is remembered of a Trial between steps. A new leader does without it."""

    def __init__(self, tools: Tools, trial: Object) -> None:
        self.uid = uid_of(trial)
        #: The job as last seen, in case it is deleted between its end and our next look.
        self.last_job: Object | None = None
        self._tools = tools
        self._name = name_of(trial)
        self._collector: Collector | None = None
        self._closing_pods: list[Object] = []
        self._outdated_version = ""
        self._deleted_job = ""
        self._saved_at = time.monotonic()
        self._reported_hold = ""
        self._reported_crashes: set[str] = set()
        self._slow_admission = False
        self._autopsy = Autopsy(tools.controller.cluster)
        self._ended_at: float | None = None
        self._left_because = ""

    def step(self, trial: Object, deadline: Deadline) -> float | None:
        """Returns the seconds after which to look again, if no change is sure to come."""
        if trial["metadata"]["resourceVersion"] == self._outdated_version:
            return None  # our own write is still on its way to the cache
        if outcome_of(trial):
            return self._clean_up(trial, deadline) if status.is_settled(trial) else self._settle(trial, deadline)
        if is_set(trial, KILL):
            self._advance(trial, status.killed(), deadline)
            return None
        try:
            spec = self._parse(trial)
            job = self._ensure_job(trial, spec, deadline)
        except InvalidTrial as error:
            if has_experiment(trial):
                self._leave(trial, str(error))
            else:
                self._advance(trial, status.refused(error.reason, str(error)), deadline)
            return None
        except ClusterError:
            self._advance(trial, status.created(), deadline)
            raise
        if job is None:
            self._advance(trial, status.created(), deadline)
            return _POLL_SECONDS
        again = self._judge(trial, spec, job, deadline)
        return again if TRIAL_LABEL in labels_of(job) else min(again or _POLL_SECONDS, _POLL_SECONDS)

    def save(self, trial: Object, deadline: Deadline) -> None:
        if self._collector and not outcome_of(trial):
            self._saved_at = time.monotonic()
            encoded = progress.encode(self._collector.job_uid, self._collector.records())
            self._tools.store.save_progress(trial, encoded, deadline)

    def stop(self) -> None:
        if self._collector:
            self._collector.stop()

    def _parse(self, trial: Object) -> TrialSpec:
        return parse_trial(trial, self._tools.settings.trial_kinds, self._tools.settings.namespace)

    def _advance(self, trial: Object, transition: Transition, deadline: Deadline) -> None:
        if self._tools.store.advance(trial, transition, deadline):
            self._outdated_version = trial["metadata"]["resourceVersion"]

    def _leave(self, trial: Object, problem: str) -> None:
        """An Experiment's Trial is not failed for what only we lack: Katib may come back for it."""
        if problem != self._left_because:
            self._left_because = problem
            self._tools.store.warn(trial, "LeftForKatib", f"The Trial is left as it is, for Katib: {problem}")

    def _ensure_job(self, trial: Object, spec: TrialSpec, deadline: Deadline) -> Object | None:
        """Our job, or None while that of an earlier Trial of this name is still there."""
        cluster, jobs = self._tools.controller.cluster, self._tools.watches.jobs(spec.kind, deadline)
        job = jobs.get(*self._name)
        if job and owning_trial(job) == self.uid:
            return job
        last = self.last_job
        if last and (has_ended(last) or spec.failure.match(last) is not None or spec.success.match(last) is not None):
            return last
        if job or last or not status.is_due(trial, status.running("")):
            job = cluster.get(jobs.resource, *self._name, deadline)
        job = job or self._create_job(trial, spec, jobs.resource, deadline)
        if job and owning_trial(job) == self.uid:
            if not self.last_job or uid_of(self.last_job) != uid_of(job):
                self.last_job = job
            return job
        if job and not owning_trial(job) and not is_terminating(job):
            problem = f"{spec.kind.kind} {self._name[1]} already exists and does not belong to this Trial"
            raise InvalidTrial([problem], "JobConflict")
        return None

    def _create_job(self, trial: Object, spec: TrialSpec, resource: Resource, deadline: Deadline) -> Object | None:
        cluster = self._tools.controller.cluster
        try:
            # The queue retries without holding a worker, which one namespace's broken webhook must not do.
            patience = deadline if self._slow_admission else deadline.within(0)
            wanted = build_job(trial, spec, self._tools.settings.trial_sidecar_image)
            job = cluster.create(resource, wanted, patience, manager=COMPONENT)
        except Conflict:
            return cluster.get(resource, *self._name, deadline)
        except Unavailable as error:
            self._slow_admission = "timed out" in str(error)
            raise
        except ApiError as error:
            if is_rejection(error):
                raise InvalidTrial([f"the job was refused: {error.server_message}"], "JobRejected") from error
            raise
        self._tools.store.tell(trial, Event("JobCreated", f"Job {self._name[1]} has been created"))
        return job

    def _judge(self, trial: Object, spec: TrialSpec, job: Object, deadline: Deadline) -> float | None:
        name = self._name[1]
        pods = self._tools.watches.pods(spec.kind, self._name)
        attempts = attempts_of(pods, job, spec)
        if fault := sidecar_fault(pods):
            self._tools.store.tell(trial, _sidecar_warning(fault))
        self._report_crashes(trial, spec, attempts)
        if (failure := spec.failure.match(job)) is not None:
            self._advance(trial, status.failed(name, failure, self._explain(trial, spec, job, deadline)), deadline)
            return None
        self._autopsy.note(trial, attempts, deadline)
        collector = self._collector_for(trial, spec, job)
        success = spec.success.match(job)
        if (
            success is None
            and spec.finish_on_primary_exit
            and any(attempt.ending is Ending.SUCCEEDED for attempt in attempts)
        ):
            success = {}
        if success is not None:
            return self._finish(trial, spec, job, success, deadline)
        collector.follow(attempts)
        if collector.stopped_early:
            self._advance(trial, status.finished(name, {}, observe(collector.records().values(), spec)), deadline)
            return None
        if has_ended(job):
            return self._give_up(trial, spec, job, deadline)
        self._ended_at = None
        held = collector.held(attempts)
        if held and spec.finish_on_primary_exit:
            detail = self._explain(trial, spec, job, deadline)
            self._advance(trial, status.failed(name, {"reason": "PrimaryContainerFailed"}, detail), deadline)
            return None
        if held and self._reported_hold != held.uid:
            self._reported_hold = held.uid
            self._tools.store.tell(trial, _hold_warning(held))
        self._advance(trial, status.running(name), deadline)
        save_in = self._save_in_time(trial, deadline) if attempts or collector.records() else None
        return _DRAIN_SECONDS if not held and any(attempt.held_by for attempt in attempts) else save_in

    def _finish(self, trial: Object, spec: TrialSpec, job: Object, success: Object, deadline: Deadline) -> float | None:
        if not (result := self._result(trial, spec, job, deadline)):
            self._save_in_time(trial, deadline)
            return _DRAIN_SECONDS
        if result.missing and has_experiment(trial) and TRIAL_LABEL not in labels_of(job):
            self.stop()
            self._leave(trial, "Katib started its job, and sent the metrics to its own database")
        else:
            self._advance(trial, status.finished(self._name[1], success, result), deadline)
        return None

    def _give_up(self, trial: Object, spec: TrialSpec, job: Object, deadline: Deadline) -> float | None:
        """The job is over, and neither condition matches it."""
        self._ended_at = self._ended_at or time.monotonic()
        patience = _ENDED_SECONDS_IF_JOB if spec.kind == JOB else _ENDED_SECONDS
        if (wait := self._ended_at + patience - time.monotonic()) > 0:
            return wait
        self._advance(trial, status.unmatched(self._name[1], self._explain(trial, spec, job, deadline)), deadline)
        return None

    def _explain(self, trial: Object, spec: TrialSpec, job: Object, deadline: Deadline) -> str:
        pods = self._tools.watches.live_pods(spec.kind, self._name, deadline)  # their watch may be behind the job's
        attempts = attempts_of(pods, job, spec)
        self._report_crashes(trial, spec, attempts)
        self._autopsy.note(trial, attempts, deadline, job_failed=True)
        return self._autopsy.report(trial, spec)

    def _report_crashes(self, trial: Object, spec: TrialSpec, attempts: list[Attempt]) -> None:
        """A job says only that it gave up, and its Pods are deleted with it."""
        failed = (
            attempt
            for attempt in attempts
            if attempt.ending is Ending.FAILED and (attempt.exit_code or attempt.start_error)
        )
        crashes = {describe_crash(attempt, spec) for attempt in failed}
        if news := crashes - self._reported_crashes:
            self._tools.store.tell(trial, Event("ContainerFailed", min(news), warning=True))
        self._reported_crashes = crashes

    def _collector_for(self, trial: Object, spec: TrialSpec, job: Object) -> Collector:
        if self._collector is None or self._collector.job_uid != uid_of(job):
            self.stop()
            controller, saved = self._tools.controller, annotations_of(trial).get(progress.PROGRESS, "")
            self._collector = Collector(
                controller.cluster, uid_of(job), spec.wanted, saved, lambda: controller.enqueue(self._name)
            )
        return self._collector

    def _result(self, trial: Object, spec: TrialSpec, job: Object, deadline: Deadline) -> Result | None:
        """None while logs are still being read."""
        collector = self._collector_for(trial, spec, job)
        watches = self._tools.watches
        cached = watches.pods(spec.kind, self._name)
        if not collector.closing or cached != self._closing_pods:  # the Pods' watch may be behind the job's
            collector.follow(attempts_of(watches.live_pods(spec.kind, self._name, deadline), job, spec))
            self._closing_pods = cached
        if not collector.drain(self._tools.settings.trial_log_timeout):
            return None
        return observe(collector.records().values(), spec)

    def _save_in_time(self, trial: Object, deadline: Deadline) -> float | None:
        """Save the progress, or say when that is next allowed."""
        wait = self._saved_at + _SAVE_SECONDS - time.monotonic()
        if wait > 0:
            return wait
        self.save(trial, deadline)
        return None

    def _settle(self, trial: Object, deadline: Deadline) -> float | None:
        """Another writer set the outcome. An early-stopped Trial still gets its observation."""
        observation = None
        if outcome_of(trial) == EARLY_STOPPED and not dig(trial, "status", "observation"):
            try:
                spec = self._parse(trial)
                job = self._tools.watches.jobs(spec.kind, deadline).get(*self._name)
            except InvalidTrial:
                job = None
            if job and owning_trial(job) == self.uid:
                if not (result := self._result(trial, spec, job, deadline)):
                    return _DRAIN_SECONDS
                observation = result.observation
        self._tools.store.write_status(trial, status.settled(trial, observation, timestamp(time.time())), deadline)
        return None

    def _clean_up(self, trial: Object, deadline: Deadline) -> float | None:
        self.stop()
        self._collector = None
        self._tools.store.save_progress(trial, "", deadline)
        run_spec = dig(with_defaults(trial), "spec", "runSpec")
        kind = JobKind(dig(run_spec, "apiVersion"), dig(run_spec, "kind"))
        if kind not in self._tools.settings.trial_kinds:
            return None
        try:
            jobs = self._tools.watches.jobs(kind, deadline)
        except (InvalidTrial, KindMissing, NotServed):
            return None
        job, self.last_job = jobs.get(*self._name) or self.last_job, None
        if job is None or owning_trial(job) != self.uid or is_terminating(job) or uid_of(job) == self._deleted_job:
            return None
        ended = (split_time(str(trial["status"]["completionTime"]).encode())[0] or 0) / NANOSECONDS
        keep = 0 if _must_stop(trial, job) else retention(trial)
        if keep and (left := ended + keep - time.time()) > 0:
            return left if left < float("inf") else None
        self._tools.controller.cluster.delete(
            jobs.resource, *self._name, deadline, uid=uid_of(job), propagation="Foreground"
        )
        self._deleted_job = uid_of(job)
        self._tools.store.tell(trial, Event("JobDeleted", f"Job {self._name[1]} has been deleted"))
        return None


def _must_stop(trial: Object, job: Object) -> bool:
    """Deleting a job is the one way to stop every kind. One that Katib made is stopped by Katib's sidecar."""
    by_rules = dig(holding(trial, *OUTCOMES), "reason") == status.STOPPED_BY_RULES
    ours = dig(trial, "spec", "earlyStoppingRules") and TRIAL_LABEL in labels_of(job)
    return outcome_of(trial) == KILLED or bool(by_rules and ours and not has_ended(job))


def _sidecar_warning(fault: str) -> Event:
    message = (
        f"The File collector's sidecar does not run ({fault}). It needs an image with BusyBox that the node can pull: "
        "set operator_trial_sidecar_image, and delete the job to have it made anew"
    )
    return Event("SidecarFailed", message, warning=True)


def _hold_warning(held: Attempt) -> Event:
    message = (
        f"Container {held.container} of Pod {held.pod} has exited, but {', '.join(held.held_by)} keeps the Pod "
        f'running. Make that a native sidecar, or annotate the Trial with {FINISH_ON_PRIMARY_EXIT}: "true"'
    )
    return Event("PodHeldOpen", message, warning=True)
