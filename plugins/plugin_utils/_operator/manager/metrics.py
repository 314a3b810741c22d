# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The manager's own Prometheus metrics, under controller-runtime's names so that existing dashboards read them."""

from __future__ import annotations

import contextlib

from .election import LEASE_NAME

with contextlib.suppress(ImportError):  # the image has it; Ansible's import check does not
    import prometheus_client as prometheus


class Metrics:
    """Other parts add their own metrics to `registry`."""

    def __init__(self) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        leading = prometheus.Gauge("leader_election_master_status", "1 on the leader", ["name"], registry=registry)
        self.leader = leading.labels(LEASE_NAME)
        self.reconciles = prometheus.Counter(
            "controller_runtime_reconcile", "Reconciles, by how they ended", ["controller", "result"], registry=registry
        )
        self.queue_depth = prometheus.Gauge("workqueue_depth", "Objects waiting for work", ["name"], registry=registry)
        self.reconcile_time = prometheus.Histogram(
            "controller_runtime_reconcile_time_seconds", "Length of a reconcile", ["controller"], registry=registry
        )
        self.reconcile_errors = prometheus.Counter(
            "controller_runtime_reconcile_errors", "Reconciles that failed", ["controller"], registry=registry
        )

    def introduce(self, controller: str) -> None:
        """A counter that first appears at 1 has no rate for that first step."""
        self.reconcile_errors.labels(controller)
        for result in ("success", "error", "requeue", "requeue_after"):
            self.reconciles.labels(controller, result)

    def page(self) -> bytes:
        return prometheus.generate_latest(self.registry)
