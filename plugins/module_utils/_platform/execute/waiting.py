# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Carries out the steps that wait."""

from __future__ import annotations

from typing import Any

from ..._client.deadline import Backoff
from ..._client.objects import Key, Object, key_of
from ..._kinds.waits import wait_ready
from ..._readiness.verdict import State
from ..._waiting.kinds import await_kind
from ..plan.apply.stuck_pods import is_observed
from ..plan.inspection import Inspection
from ..plan.live import LiveObjects
from ..plan.output_values import await_outputs
from ..plan.steps.waits import (
    Assume,
    AwaitController,
    AwaitKind,
    AwaitOutputs,
    AwaitReady,
    AwaitServed,
    AwaitTarget,
    FindFailing,
    Linger,
    Outputs,
    Unknown,
    Wait,
    Watch,
)
from ..run import Run
from ..store.backend import Backend
from .gate import Gate


def await_step(run: Run, step: Wait) -> Any:
    """For the waits that need no gate."""
    match step:
        case AwaitKind():
            return await_kind(run.cluster, step.api_version, step.kind, step.deadline, run.progress_of(step.component))
        case AwaitTarget():
            return wait_ready(run.cluster, [step.target], step.deadline, run.progress_of(step.component), run.redactor)
        case AwaitController():
            return _await_controller(run, step)
        case AwaitOutputs():
            found = await_outputs(run, step.component, step.own, step.deadline)
            return Outputs(found, found)
        case FindFailing():
            return _find_failing(run, step)
        case Assume():
            return step.for_now
        case Unknown():
            raise step.error
    raise TypeError(f"{type(step).__name__} must be inside a Gated step")


def await_at_gate(gate: Gate, backend: Backend, step: Wait) -> Any:
    match step:
        case AwaitServed():
            return gate.await_served(step.crds, step.deadline)
        case Watch():
            return gate.watch_unready(step.objects, step.deadline)
        case Linger():
            return gate.linger(step.objects, step.deadline)
        case AwaitReady():
            try:
                return gate.pass_through(step.objects, step.deadline)
            finally:
                _remember_completed(backend, gate.completed_jobs(step.objects))
    return await_step(backend.run, step)


def _remember_completed(backend: Backend, jobs: list[Key]) -> None:
    """Or the next run would take a Job that its TTL has removed for drift, and run it again."""
    record = backend.record
    if new := [key for key in jobs if key in record.entries and not record.entries[key].done]:
        for key in new:
            record.amend(key, done=True)
        backend.save()


def _await_controller(run: Run, step: AwaitController) -> Object:
    key, backoff = key_of(step.obj), Backoff()
    while True:
        current = run.cluster.get(step.resource, key.namespace, key.name, run.brief()) or step.obj
        if is_observed(current) or step.deadline.expired:
            return current
        step.deadline.pause(backoff.next())


def _find_failing(run: Run, step: FindFailing) -> set[str]:
    inspection = Inspection(
        run.cluster, LiveObjects(run.cluster, run.name), step.record, run.brief().within(5), run.judge
    )
    states = run.each(lambda name: inspection.component(name)["state"], step.components)
    return {name for name, state in zip(step.components, states, strict=True) if state != State.READY.value}
