# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The workloads and claims of which an install has not shown that they can work."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._client.objects import Object, dig
from ...module_utils._kinds.rules import judge
from ...module_utils._platform.model.kinds import CLAIM, JOB, WORKLOADS
from ...module_utils._platform.problems.pods import CRON_JOB, is_switched_off
from ...module_utils._platform.store.format import Record
from ...module_utils._readiness.verdict import State
from .cluster import ThrowAwayCluster


def unproven(cluster: ThrowAwayCluster, record: Record) -> Iterator[tuple[str, Object]]:
    """Each with its component. They are the CronJobs, and whatever is not ready although it is switched on."""
    for entry in record.listed():
        key = entry.key
        if entry.role or entry.state or key.group_kind not in (*WORKLOADS, JOB, CLAIM):
            continue
        resource = cluster.client.resource(entry.api_version, key.kind, cluster.brief())
        obj = cluster.client.get(resource, key.namespace, key.name, cluster.brief())
        if not obj or is_switched_off(obj) or dig(obj, "spec", "paused") is True:
            continue
        if key.group_kind == CRON_JOB or judge(obj).state is State.PROGRESSING:
            yield entry.component, obj
