# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether an autoscaler decides a workload's replicas, and what an autoscaler needs to change its API version."""

from __future__ import annotations

from collections.abc import Iterable

from ..._client.deadline import Deadline
from ..._client.discovery import Resource
from ..._client.errors import Forbidden
from ..._client.objects import Key, Object, annotations_of, dig, key_of, with_metadata
from ..._client.reader import ClusterReader, Selection
from ..model import fieldsets

_AUTOSCALERS = Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True)
#: autoscaling/v1 has no field for any metric but the CPU's, and shows the others here.
_OTHER_METRICS = "autoscaling.alpha.kubernetes.io/metrics"


def without_former_metrics(body: Object, live: Object) -> Object:
    """For a move to autoscaling/v1. The server would keep the metrics that v2 has set, beside the CPU target."""
    if body["apiVersion"] != "autoscaling/v1" or _OTHER_METRICS not in annotations_of(live):
        return body
    return with_metadata(body, annotations={_OTHER_METRICS: "[]", **annotations_of(body)})


def scales_itself(live: Object) -> bool:
    """Any manager but kubectl that uses the `scale` subresource counts as an autoscaler, since there are many."""
    scalers = [entry for entry in fieldsets.replica_managers(live) if entry.get("subresource") == "scale"]
    return any(not entry["manager"].startswith("kubectl") for entry in scalers)


def is_autoscaled(cluster: ClusterReader, manager: str, live: Object, deadline: Deadline) -> bool:
    if scales_itself(live):
        return True
    others = [entry for entry in fieldsets.replica_managers(live) if entry["manager"] != manager]
    return bool(others) and has_autoscaler(cluster, key_of(live), (), deadline)


def has_autoscaler(cluster: ClusterReader, workload: Key, desired: Iterable[Object], deadline: Deadline) -> bool:
    """Whether an autoscaler targets the workload, among the `desired` objects or on the cluster."""

    def targets(obj: Object) -> bool:
        target = dig(obj, "spec", "scaleTargetRef")
        named = (dig(target, "kind") or "Deployment", key_of(obj).namespace, dig(target, "name"))  # KEDA's default
        return named == workload[1:]

    try:
        selection = Selection(workload.namespace)
        return any(map(targets, desired)) or any(map(targets, cluster.list(_AUTOSCALERS, selection, deadline).objects))
    except Forbidden:
        return True  # shrinking a loaded service is the worse mistake
