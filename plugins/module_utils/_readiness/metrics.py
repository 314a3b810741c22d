# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Gates on what a Trial has measured. They judge a Trial that has ended, so a miss is final."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import InputError
from .._values import require_mapping, shorten
from .numbers import BOUND_KEYS, Bounds, finite_number, parse_bounds
from .observation import STRATEGIES, UNAVAILABLE, Values, has_diverged, has_log_gap, metrics_of, objective_of
from .status import Object, text
from .verdict import State, Verdict, failed, ready

METRIC_KEYS = (*BOUND_KEYS, "of")


@dataclass(frozen=True)
class MetricTest:
    name: str
    bounds: Bounds
    of: str = "latest"

    def judge(self, trial: Object) -> Verdict:
        metrics, wanted = metrics_of(trial), f"must be {self.bounds}"
        values = metrics.get(self.name)
        if values is None:
            collected = text(shorten(metrics, 5)) or "nothing"
            hint = "list it in spec.objective.additionalMetricNames"
            return failed(f"{self.name} {wanted}, but the Trial collected only {collected}: {hint}")
        if fault := self._why_no_number(values):
            return failed(f"{self.name} {wanted}, but {fault}")
        found = f"the {self.of} {self.name} is {text(values[self.of])}"
        if not self.bounds.admit(values[self.of]):
            return failed(f"{found}, and {wanted}")
        if self._is_about_every_sample and has_log_gap(trial):
            return failed(f"{found} and {wanted}, but part of the log was missed, which may have had a worse one")
        return ready(f"{found}, which is {self.bounds}")

    def _why_no_number(self, values: Values) -> str:
        if has_diverged(values):
            return "it diverged: its last sample was not a finite number"
        if values["latest"] == UNAVAILABLE:
            return "the job reported no number for it"
        if finite_number(values["latest"]) is None:
            return f"its last sample, {text(values['latest'])}, is not a number"
        if finite_number(values[self.of]) is None:
            return f"one of its samples, {text(values[self.of])}, is not a number"
        return ""

    @property
    def _is_about_every_sample(self) -> bool:
        worst = {"min": self.bounds.at_least, "max": self.bounds.at_most}
        return finite_number(worst.get(self.of)) is not None


def judge_metrics(trial: Object, tests: tuple[MetricTest, ...]) -> Verdict:
    """A run whose objective diverged passes no gate, whatever its other metrics say."""
    verdicts = [test.judge(trial) for test in tests]
    misses = [verdict.message for verdict in verdicts if verdict.state is not State.READY]
    name = objective_of(trial).metric
    if (values := metrics_of(trial).get(name)) and has_diverged(values) and name not in (test.name for test in tests):
        misses.append(f"its objective {text(name)} diverged: the last sample was not a finite number")
    return failed("; ".join(misses)) if misses else ready("; ".join(verdict.message for verdict in verdicts))


def parse_metrics(given: Any) -> tuple[MetricTest, ...]:
    if given is None:
        return ()
    if not isinstance(given, Mapping) or not given:
        raise InputError("`metrics` must map names to bounds, as in {accuracy: {at_least: 0.9}}")
    return tuple(_parse_metric(str(name), entry) for name, entry in given.items())


def _parse_metric(name: str, entry: Any) -> MetricTest:
    where = f"metrics.{name}"
    section = entry if isinstance(entry, Mapping) else {}
    of = require_mapping(section, METRIC_KEYS, f"`{where}`").get("of", "latest")
    if not (bounds := parse_bounds(section, where)):
        raise InputError(f"`{where}` needs `at_least` or `at_most`, as in {{at_least: 0.9}}")
    if of not in STRATEGIES:
        raise InputError(f"`{where}.of` must be one of {', '.join(STRATEGIES)}")
    return MetricTest(name, bounds, str(of))
