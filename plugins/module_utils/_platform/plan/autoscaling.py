# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether an autoscaler decides a workload's replicas."""

from __future__ import annotations

from collections.abc import Iterable

from ..._client.cluster import Selection
from ..._client.deadline import Deadline
from ..._client.discovery import Resource
from ..._client.errors import Forbidden
from ..._client.objects import Key, Object, dig, key_of
from ..model import fieldsets
from ..run import Run

_AUTOSCALERS = Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True)


def is_autoscaled(run: Run, live: Object, deadline: Deadline) -> bool:
    """Any manager but kubectl that uses the `scale` subresource counts as an autoscaler, since there are many."""
    others = [entry for entry in fieldsets.replica_managers(live) if entry["manager"] != run.manager]
    if any(it.get("subresource") == "scale" and not it["manager"].startswith("kubectl") for it in others):
        return True
    return bool(others) and has_autoscaler(run, key_of(live), (), deadline)


def has_autoscaler(run: Run, workload: Key, desired: Iterable[Object], deadline: Deadline) -> bool:
    """Whether one targets the workload, among the `desired` objects or on the cluster."""

    def targets(obj: Object) -> bool:
        target = dig(obj, "spec", "scaleTargetRef")
        named = (dig(target, "kind") or "Deployment", key_of(obj).namespace, dig(target, "name"))  # KEDA's default
        return named == workload[1:]

    try:
        selection = Selection(workload.namespace)
        return any(map(targets, desired)) or any(
            map(targets, run.cluster.list(_AUTOSCALERS, selection, deadline).objects)
        )
    except Forbidden:
        return True  # shrinking a loaded service is the worse mistake
