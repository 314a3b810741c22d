# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether an autoscaler decides a workload's replicas."""

from __future__ import annotations

from ..._client.cluster import Selection
from ..._client.deadline import Deadline
from ..._client.discovery import Resource
from ..._client.errors import Forbidden
from ..._client.objects import Object, dig, key_of
from ..model import fieldsets
from ..run import Run

_AUTOSCALERS = Resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", True)


def is_autoscaled(run: Run, live: Object, deadline: Deadline) -> bool:
    """Any manager but kubectl that uses the `scale` subresource counts as an autoscaler, since there are many."""
    others = [entry for entry in fieldsets.replica_managers(live) if entry["manager"] != run.manager]
    if any(it.get("subresource") == "scale" and not it["manager"].startswith("kubectl") for it in others):
        return True
    key = key_of(live)
    try:
        autoscalers = run.cluster.list(_AUTOSCALERS, Selection(key.namespace), deadline).objects if others else []
    except Forbidden:
        return True  # shrinking a loaded service is the worse mistake
    targets = (dig(autoscaler, "spec", "scaleTargetRef") for autoscaler in autoscalers)
    return any((target["kind"], target["name"]) == (key.kind, key.name) for target in targets)
