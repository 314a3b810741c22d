# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a Trial has measured, and how that stands to its objective."""

from __future__ import annotations

from dataclasses import dataclass

from .numbers import finite_number, parse_number
from .status import Object, dig, mappings

UNAVAILABLE = "unavailable"
STRATEGIES = ("min", "max", "latest")
#: The strategy of a metric that has none, by the objective's type.
DEFAULT_STRATEGY = {"minimize": "min", "maximize": "max"}
#: The operator ends a Trial's message with these words if it could not read the whole log.
LOG_GAP = "may have been missed, and samples with it"

#: One metric's values as text, by strategy.
Values = dict[str, str]


def metrics_of(trial: Object) -> dict[str, Values]:
    return {
        str(entry.get("name")): {key: str(entry.get(key, UNAVAILABLE)) for key in STRATEGIES}
        for entry in mappings(trial, "status", "observation", "metrics")
    }


def has_diverged(values: Values) -> bool:
    """Whether its last sample was NaN or infinite. Katib reports that sample, and the operator reports none."""
    if values["latest"] == UNAVAILABLE:
        return any(value != UNAVAILABLE for value in values.values())
    return parse_number(values["latest"]) is not None and finite_number(values["latest"]) is None


def has_log_gap(trial: Object) -> bool:
    return any(LOG_GAP in str(condition.get("message")) for condition in mappings(trial, "status", "conditions"))


@dataclass(frozen=True)
class Objective:
    type: str
    metric: str
    strategy: str
    goal: float | None

    def value_in(self, metrics: dict[str, Values]) -> str | None:
        """A run that ended diverged has no value, however good it once was."""
        values = metrics.get(self.metric)
        if values is None or has_diverged(values):
            return None
        texts = (values.get(key, UNAVAILABLE) for key in (self.strategy, "latest"))
        return next((text for text in texts if text != UNAVAILABLE), None)

    def is_reached_by(self, score: float | None) -> bool | None:
        if score is None or self.goal is None:
            return None
        return score <= self.goal if self.type == "minimize" else score >= self.goal


def objective_of(trial: Object) -> Objective:
    objective = dig(trial, "spec", "objective")
    direction, metric = str(dig(objective, "type") or ""), str(dig(objective, "objectiveMetricName") or "")
    chosen = (entry.get("value") for entry in mappings(objective, "metricStrategies") if entry.get("name") == metric)
    strategy = str(next(chosen, None) or DEFAULT_STRATEGY.get(direction, "latest"))
    return Objective(direction, metric, strategy, finite_number(dig(objective, "goal")))
