# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A Trial in brief, and which of several is best."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict

from .._client.objects import Object, dig, labels_of
from .._readiness.numbers import finite_number
from .._readiness.observation import DEFAULT_STRATEGY, metrics_of, objective_of
from .._readiness.status import mappings
from .conditions import CREATED, GOOD_OUTCOMES, OUTCOMES, RUNNING, holding
from .kinds import JOB, JobKind


def summarize(trial: Object) -> Object:
    objective, metrics = objective_of(trial), metrics_of(trial)
    value = objective.value_in(metrics)
    condition = holding(trial, *OUTCOMES, RUNNING, CREATED) or {}
    score = finite_number(value)
    return {
        "name": trial["metadata"]["name"],
        "namespace": trial["metadata"]["namespace"],
        "labels": labels_of(trial),
        "state": condition.get("type", "Pending"),
        "reason": condition.get("reason", ""),
        "message": condition.get("message", ""),
        "parameters": {
            str(entry.get("name")): entry.get("value") for entry in mappings(trial, "spec", "parameterAssignments")
        },
        "job_kind": _job_kind(trial),
        "objective": asdict(objective),
        "metrics": metrics,
        "value": value,
        "score": score,
        "goal_reached": objective.is_reached_by(score),
        "rank": None,
        "start_time": dig(trial, "status", "startTime"),
        "completion_time": dig(trial, "status", "completionTime"),
    }


def rank(summaries: Iterable[Object]) -> list[Object]:
    """Each objective's Trials from best to worst, with their `rank`; then those that cannot be ranked, by name.

    Only a finished Trial with a numeric score has a rank. Of two equal scores, the one that came first wins.
    """
    ordered = sorted(summaries, key=lambda summary: (summary["namespace"], summary["name"]))
    groups: dict[str, list[Object]] = {}
    for summary in filter(_can_rank, ordered):
        groups.setdefault(aim_of(summary), []).append(summary)
    ranked = [
        {**summary, "rank": place}
        for aim in sorted(groups)
        for place, summary in enumerate(sorted(groups[aim], key=_badness), start=1)
    ]
    return ranked + [summary for summary in ordered if not _can_rank(summary)]


def aim_of(summary: Object) -> str:
    """Scores are comparable only under one aim, such as "minimize loss"."""
    return f"{summary['objective']['type']} {summary['objective']['metric']}"


def _job_kind(trial: Object) -> str:
    run_spec = dig(trial, "spec", "runSpec")
    return str(JobKind(str(dig(run_spec, "apiVersion") or JOB.api_version), str(dig(run_spec, "kind") or JOB.kind)))


def _can_rank(summary: Object) -> bool:
    has_aim = summary["objective"]["type"] in DEFAULT_STRATEGY
    return has_aim and summary["state"] in GOOD_OUTCOMES and summary["score"] is not None


def _badness(summary: Object) -> tuple[float, str]:
    sign = 1 if summary["objective"]["type"] == "minimize" else -1
    return sign * summary["score"], str(summary["completion_time"])
