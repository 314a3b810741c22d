# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Stands between the engine and its steps that wait.

A wait ends early once the run is stuck. If what it lacks may come from something that does not run here, that is
assumed and the wait goes on. Otherwise it fails, and the cause is noted as a problem.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ...module_utils._client.deadline import Deadline
from ...module_utils._client.errors import KindMissing, Unavailable
from ...module_utils._client.objects import Key, Object, key_of
from ...module_utils._errors import SlipwayError
from ...module_utils._platform.execute.waiting import await_step
from ...module_utils._platform.model.definition import Platform
from ...module_utils._platform.model.problems import ERROR, WARNING, Findings, Problem
from ...module_utils._platform.plan.context import Context
from ...module_utils._platform.plan.steps.flow import EachComponent, Gated, Pause, Plan, Step
from ...module_utils._platform.plan.steps.waits import AwaitKind, AwaitOutputs, AwaitReady, AwaitTarget, Linger
from ...module_utils._platform.plan.steps.writes import Apply, Delete, DeleteApplications, Put, Replace
from ...module_utils._platform.problems.pods import CRON_JOB
from ...module_utils._readiness.verdict import State
from ...module_utils._waiting.target import Target
from ...module_utils._waiting.wait import WaitFailed
from . import assumptions
from .activity import UntilStill
from .cluster import ThrowAwayCluster
from .holds import Hold, Holds
from .makers import Makers
from .obstacles import Obstacle, Obstacles
from .unawaited import unproven

# How long a run must have been stuck before something is assumed, and before it fails for a known cause or for none.
# A failure waits longer, since what is assumed for one component may set another free.
_ASSUME_AFTER, _FAIL_AFTER, _GIVE_UP_AFTER = 1.0, 3.0, 30.0
# A write may wait for a deletion, and the garbage collector can take 40 s to learn of a new kind.
_GIVE_UP_WRITING_AFTER = 60.0

Take = Callable[[Any], Any]


class Supervisor:
    """Serves one run of the engine, on all its threads."""

    def __init__(self, cluster: ThrowAwayCluster, platform: Platform, findings: Findings, goes_on: bool) -> None:
        """With `goes_on`, a wait that cannot succeed is noted as a problem, and then counts as over."""
        self._cluster, self._activity, self._platform = cluster, cluster.activity, platform
        self._findings, self._goes_on = findings, goes_on
        self._task_files: list[str] = []
        self._context: Context | None = None
        #: The engine gives each component a thread. Its `component` is the one whose gate that thread is in.
        self._thread = threading.local()

    def around(self, context: Context, step: Step, take: Take) -> Any:
        self._context = context
        match step:
            case EachComponent():
                step = replace(step, plan_of=partial(self._as_running, step.plan_of))
            case Gated():
                self._thread.component = step.component
            case Pause():
                self._task_files.append(f"the tasks of {step.component}")
                self._findings.note_unchecked(assumptions.TASKS, f"{step.hook} of {step.component}")
                return False
            case Delete() | DeleteApplications() | Apply() | Replace() | Put():
                until_quiet = UntilStill(step.deadline, self._activity.quiet_for, _GIVE_UP_WRITING_AFTER)
                outcome = take(replace(step, deadline=until_quiet))
                return step.deadline if outcome is until_quiet else outcome  # a deletion gives its deadline back
            case Linger():
                with self._activity.waiting(self._thread.component.name):
                    return take(self._until_stuck(step))
            case AwaitReady():
                return self._wait(context, self._thread.component.name, step, take)
            case AwaitTarget() | AwaitKind() | AwaitOutputs():
                name = step.component if isinstance(step.component, str) else step.component.name
                return self._wait(context, name, step, take)
        return take(step)

    def try_the_unawaited(self) -> None:
        """After an install: note why Pods cannot start for which it has not waited, as with `wait: false`."""
        if not (context := self._context):
            return
        client, reported = self._cluster.client, {problem.subject for problem in self._findings.problems}

        def attempt(component: str, obj: Object) -> None:
            if key_of(obj).group_kind == CRON_JOB:
                for rule, message, _missing in Obstacles(client, self._cluster.brief()).of(obj):
                    self._findings.problems.append(Problem.of(rule, ERROR, component, key_of(obj), message))
                return
            step = AwaitTarget(component, Target.of(obj), Deadline())
            with suppress(SlipwayError):  # it is among the problems by now
                self._wait(context, component, step, lambda it: await_step(replace(context.run, progress=_ignore), it))

        left = (it for it in unproven(self._cluster, context.record) if str(key_of(it[1])) not in reported)
        context.run.each(lambda pair: attempt(*pair), left)

    def _as_running(self, plan_of: Callable[[str], Plan[str]], name: str) -> Plan[str]:
        with self._activity.running(name):
            return (yield from plan_of(name))

    def _until_stuck(self, step: Any) -> Any:
        return replace(step, deadline=self._activity.until_stuck(step.deadline, _ASSUME_AFTER))

    def _wait(self, context: Context, component: str, step: Any, take: Take) -> Any:
        holds = Holds(self._cluster, Makers(self._cluster, context, self._task_files), self._findings, component)
        given_up: set[Key] = set()
        with self._activity.waiting(component):
            while True:
                try:
                    return take(self._until_stuck(step))
                except SlipwayError as error:
                    if step.deadline.expired or not _is_for_want_of_time(step, error):
                        raise
                    found = self._holds_of(step, error, holds)
                    given_up |= self._settle(component, [it for it in found if it.subject not in given_up], error)
                    if found and given_up.issuperset(hold.subject for hold in found):
                        if isinstance(step, AwaitKind):
                            raise
                        return holds.outputs(step) if isinstance(step, AwaitOutputs) else None

    def _holds_of(self, step: Step, error: SlipwayError, holds: Holds) -> list[Hold]:
        if isinstance(step, AwaitOutputs):
            return list(holds.of_outputs(step))
        if isinstance(step, AwaitKind):
            return holds.of_kind(step, error)
        wait_for = self._thread.component.wait_for if isinstance(step, AwaitReady) else ()
        return holds.of_readiness(error.pending if isinstance(error, WaitFailed) else [], wait_for)

    def _settle(self, component: str, holds: list[Hold], error: SlipwayError) -> set[Key]:
        """Assume what may be assumed, or else fail if it is time to. Returns what is no longer to be waited for."""
        if any(hold.assume for hold in holds):
            given_up = {hold.subject for hold in holds if hold.assume and not hold.assume()}
            self._activity.note_change()
            return given_up
        known = [hold for hold in holds if hold.obstacle]
        if not holds or self._activity.stuck_for() < (_FAIL_AFTER if known else _GIVE_UP_AFTER):
            return set()
        problems = [self._problem(component, hold, error) for hold in known or holds[:1]]
        self._findings.problems += problems
        if not (self._goes_on or all(is_tolerated(self._platform, problem) for problem in problems)):
            raise SlipwayError("\n".join(f"{problem.subject}: {problem.message}" for problem in problems)) from error
        return {hold.subject for hold in known or holds[:1]}

    def _problem(self, component: str, hold: Hold, error: SlipwayError) -> Problem:
        rule, message, missing = hold.obstacle or Obstacle("never-ready", " ".join(str(error).split()))
        if rule == "unschedulable" and self._cluster.imitation.adds_nodes:
            return Problem.of(rule, WARNING, component, hold.subject, f"{message} The autoscaler may add one")
        return Problem.of(rule, ERROR, component, hold.subject, message, missing.target if missing else None)


def _ignore(line: str) -> None:
    pass


def is_tolerated(platform: Platform, problem: Problem) -> bool:
    """Whether it is only a warning, or its component has it in `ignore_problems`."""
    component = platform.mentioned(problem.component)
    return problem.severity == WARNING or bool(
        component and any(it.matches(problem) for it in component.ignore_problems)
    )


def _is_for_want_of_time(step: Step, error: SlipwayError) -> bool:
    if isinstance(step, AwaitKind):
        return isinstance(error, (KindMissing, Unavailable))
    return isinstance(error, WaitFailed) and all(it.verdict.state is not State.FAILED for it in error.pending)
