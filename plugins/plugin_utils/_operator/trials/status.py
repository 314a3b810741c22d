# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A Trial's transitions, with Katib's conditions, reasons, order and Events."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ....module_utils._client.objects import Object, dig
from ....module_utils._trials.conditions import (
    CREATED,
    EARLY_STOPPED,
    FAILED,
    KILLED,
    METRICS_UNAVAILABLE,
    RUNNING,
    SUCCEEDED,
    conditions_of,
    holding,
)
from .observation import Result
from .spec import KILL

STOPPED_BY_RULES = "TrialEarlyStopped"
_LONGEST_QUOTE = 1024


class Event(NamedTuple):
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True)
class Transition:
    """A condition that turns True, and the Events that tell of it once that is stored."""

    type: str
    reason: str
    message: str
    events: tuple[Event, ...] = ()
    observation: Object | None = None
    #: Added to the condition's message. It may quote the job's log, so it goes into no Event and no log of ours.
    detail: str = ""


def created() -> Transition:
    return Transition(CREATED, "TrialCreated", "Trial is created")


def running(name: str) -> Transition:
    return Transition(RUNNING, "TrialRunning", "Trial is running", (Event("JobRunning", f"Job {name} is running"),))


def killed() -> Transition:
    message = f"Trial is killed by the annotation {KILL}"
    return Transition(KILLED, "TrialKilled", message, (Event("TrialKilled", message),))


def refused(reason: str, problem: str) -> Transition:
    """The Trial can never run."""
    problem = problem[: 2 * _LONGEST_QUOTE]
    return Transition(FAILED, reason, problem, (Event("ReconcileFailed", f"Failed to reconcile: {problem}", True),))


def failed(name: str, match: Object, detail: str) -> Transition:
    cause = " ".join(filter(None, (_quote(match, "message"), _quote(match, "reason"))))
    event = Event("JobFailed", f"Job {name} has failed" + (f". {cause}" if cause else ""))
    return Transition(FAILED, *_with_job("TrialFailed", "Trial has failed", match), (event,), detail=detail)


def unmatched(name: str, detail: str) -> Transition:
    message = (
        f"Job {name} has ended, but neither spec.successCondition nor spec.failureCondition matches it. A condition "
        "must give an object or a list, as status.[@this].#(succeeded>0) does; a number or a string never matches"
    )
    return Transition(FAILED, "ConditionsUnmatched", message, (Event("JobFailed", message, True),), detail=detail)


def finished(name: str, match: Object, result: Result) -> Transition:
    """The job has succeeded or met its early-stopping rules; whether the Trial has a result depends on its metrics."""
    gap = "" if result.missing else result.gap
    notes = (("SampleSkipped", result.skipped), ("MetricMisnamed", result.misnamed), ("LogGap", gap))
    warnings = tuple(Event(reason, text, True) for reason, text in notes if text)
    if result.stopped:
        lack = f"Metrics are not available: {result.missing}" if result.missing else ""
        message = ". ".join(filter(None, (f"Trial is early stopped: {result.stopped}", lack, gap)))
        told = (*warnings, Event(STOPPED_BY_RULES, message, bool(lack)))
        outcome = METRICS_UNAVAILABLE if lack else EARLY_STOPPED
        return Transition(outcome, STOPPED_BY_RULES, message, told, result.observation)
    if result.missing:
        event = Event(METRICS_UNAVAILABLE, f"Metrics are not available for Job {name}: {result.missing}", True)
        reason, message = _with_job(METRICS_UNAVAILABLE, f"Metrics are not available: {result.missing}", match)
        return Transition(METRICS_UNAVAILABLE, reason, message, (*warnings, event), result.observation)
    reason, message = _with_job("TrialSucceeded", "Trial has succeeded", match)
    events = (*warnings, Event("JobSucceeded", f"Job {name} has succeeded"))
    return Transition(SUCCEEDED, reason, ". ".join(filter(None, (message, result.gap))), events, result.observation)


def is_due(trial: Object, transition: Transition) -> bool:
    return holding(trial, transition.type) is None


def advanced(trial: Object, transition: Transition, now: str) -> Object:
    """The fields of the status that the transition sets. Nothing is ever added after an outcome."""
    conditions = conditions_of(trial)
    status: Object = {"startTime": dig(trial, "status", "startTime") or now}
    if transition.type != CREATED and is_due(trial, created()):
        conditions = _set(conditions, created(), now)
    if transition.type not in (CREATED, RUNNING):
        conditions = _not_running(conditions, now)
        status["completionTime"] = now
    if transition.observation:
        status["observation"] = transition.observation
    return {**status, "conditions": _set(conditions, transition, now)}


def is_settled(trial: Object) -> bool:
    return holding(trial, RUNNING) is None and bool(dig(trial, "status", "completionTime"))


def settled(trial: Object, observation: Object | None, now: str) -> Object:
    """Completes an outcome that another writer set, leaving it the last condition."""
    return {
        "conditions": _not_running(conditions_of(trial), now),
        "completionTime": dig(trial, "status", "completionTime") or now,
        **({"observation": observation} if observation else {}),
    }


def _set(conditions: list[Object], transition: Transition, now: str) -> list[Object]:
    message = ". ".join(filter(None, (transition.message, transition.detail)))
    entry = {"type": transition.type, "status": "True", "reason": transition.reason, "message": message}
    others = [condition for condition in conditions if condition.get("type") != transition.type]
    return [*others, {**entry, "lastUpdateTime": now, "lastTransitionTime": now}]


def _not_running(conditions: list[Object], now: str) -> list[Object]:
    stopped = {"status": "False", "lastUpdateTime": now, "lastTransitionTime": now}
    return [
        {**condition, **stopped} if (condition.get("type"), condition.get("status")) == (RUNNING, "True") else condition
        for condition in conditions
    ]


def _with_job(reason: str, message: str, match: Object) -> tuple[str, str]:
    job_reason, job_message = _quote(match, "reason"), _quote(match, "message")
    return (
        f"{reason}. Job reason: {job_reason}" if job_reason else reason,
        f"{message}. Job message: {job_message}" if job_message else message,
    )


def _quote(match: Object, key: str) -> str:
    value = match.get(key)
    return value[:_LONGEST_QUOTE] if isinstance(value, str) else ""
