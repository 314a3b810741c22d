# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Prometheus metrics about Trials, under Katib's names."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator

from ....module_utils._client.objects import Object
from ....module_utils._trials.conditions import (
    CREATED,
    FAILED,
    METRICS_UNAVAILABLE,
    OUTCOMES,
    RUNNING,
    SUCCEEDED,
    conditions_of,
)

with contextlib.suppress(ImportError):  # the image has it; Ansible's import check does not
    import prometheus_client as prometheus
    from prometheus_client.core import GaugeMetricFamily

DELETED = "Deleted"
_COUNTERS = {
    CREATED: ("created", "Trials that were taken up"),
    SUCCEEDED: ("succeeded", "Trials that succeeded"),
    FAILED: ("failed", "Trials that failed"),
    METRICS_UNAVAILABLE: ("metrics_unavailable", "Trials whose job succeeded without reporting the objective"),
    DELETED: ("deleted", "Trials that were deleted"),
}


class TrialMetrics:
    """Only the leader has Trials to count, so a sum over the replicas is right."""

    def __init__(self, registry: prometheus.CollectorRegistry) -> None:
        self.current: Callable[[], list[Object]] = list
        self._counters = {
            change: prometheus.Counter(f"katib_trial_{name}", text, ["namespace"], registry=registry)
            for change, (name, text) in _COUNTERS.items()
        }
        registry.register(self)

    def count(self, change: str, trial: Object) -> None:
        for name, counter in self._counters.items():  # rate() misses the first step of a series that starts at 1
            counter.labels(trial["metadata"]["namespace"]).inc(1 if name == change else 0)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily("katib_trials_current", "Trials by last condition", labels=["namespace", "status"])
        for labels, number in Counter(map(_labels, self.current())).items():
            gauge.add_metric(labels, number)
        yield gauge


def _labels(trial: Object) -> tuple[str, str]:
    last = (conditions_of(trial) or [{}])[-1].get("type")
    return trial["metadata"]["namespace"], last if last in (CREATED, RUNNING, *OUTCOMES) else "Unknown"
