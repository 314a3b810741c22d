# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A Katib Trial is ready once it has a result. Every other outcome is final, so it fails at once."""

from __future__ import annotations

from dataclasses import replace

from .context import Context
from .metrics import judge_metrics
from .numbers import finite_number
from .observation import metrics_of, objective_of
from .override import Override
from .status import Object, holding, mappings, text
from .verdict import State, Verdict, failed, progressing, ready

TRIAL = ("kubeflow.org", "Trial")
_MOST_METRICS = 5


def trial(obj: Object, context: Context) -> Verdict:
    # Katib's own order, for a Trial that two writers have ended.
    outcome = holding(obj, "Killed", "Failed", "Succeeded", "EarlyStopped", "MetricsUnavailable")
    if outcome and outcome.type in ("Succeeded", "EarlyStopped"):
        metrics = mappings(obj, "status", "observation", "metrics")[:_MOST_METRICS]
        latest = ", ".join(f"{text(metric, 'name')}={text(metric, 'latest')}" for metric in metrics)
        message = f"{outcome.type}, latest {latest}" if latest else outcome.type
        return Verdict(State.READY, message, warning=_missed_goal(obj))
    if outcome:
        # Log lines may follow. Cut short, a secret in them could not be masked, so they are left to the diagnosis.
        said = {
            text(condition, "type"): str(condition.get("message") or "")
            for condition in mappings(obj, "status", "conditions")
        }
        return failed(replace(outcome, message=text(said.get(outcome.type, "").partition("\n")[0])).detail)
    if holding(obj, "Running"):
        return progressing("its job is running")
    if holding(obj, "Created"):
        return progressing("its job has not been created yet")
    return progressing("no controller has reported yet; is the operator, or Katib, running?")


def has_bounds(override: Override) -> bool:
    return bool(override.metrics or (override.field and override.field.bounds))


def within_bounds(obj: Object, usual: Verdict, override: Override) -> Verdict:
    """Bounds add to a Trial's rule: it must first have a result, and that result never changes."""
    if usual.state is not State.READY:
        return usual
    measured, asked = judge_metrics(obj, override.metrics), override.judge(obj)
    if measured.state is not State.READY:
        return measured
    if asked and asked.state is not State.READY:
        return failed(f"it has ended while {asked.message}")
    return ready("; ".join(filter(None, (measured.message, asked.message if asked else ""))))


def _missed_goal(obj: Object) -> str:
    objective, goal = objective_of(obj), text(obj, "spec", "objective", "goal")
    value = objective.value_in(metrics_of(obj))
    if not goal or objective.is_reached_by(finite_number(value)):
        return ""
    name, bound = text(objective.metric), "at_most" if objective.type == "minimize" else "at_least"
    if objective.goal is None:
        finding, goal = f"its goal, {goal}, is not a number", "NUMBER"
    else:
        finding = f"{name} missed its goal of {goal} with {text(value) or 'no final value'}"
    return f"{finding}, but a goal holds nothing back. For a gate, give `metrics: {{{name}: {{{bound}: {goal}}}}}`"
