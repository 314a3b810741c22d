# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is installed, and how it stands right now."""

from __future__ import annotations

from typing import Any

from ..._client.deadline import Deadline
from ..._client.discovery import LEASES
from ..._client.errors import Forbidden
from ..._client.lease import holder_of
from ..._client.objects import Object, key_of
from ..._invocation import Invocation
from ..._readiness.verdict import State
from ..._values import parse_duration, suggestion
from ..helm.state import chart_of, installed_chart
from ..model import graph
from ..model.kinds import CRD
from ..plan.inspection import Inspection
from ..plan.live import LiveObjects
from ..plan.unrecorded import find_unrecorded
from ..store import config_maps
from ..store.format import LEFT, Record
from ..store.history.index import revisions_in, shown
from ..store.lock import seconds_left
from .status_table import status_lines

OPTIONS: dict[str, dict[str, Any]] = {
    "name": {"type": "str"},
    "record_namespace": {"type": "str"},
    "timeout": {"type": "raw", "default": "1m"},
}
_MOST_LEFT = 100


def describe_platforms(invocation: Invocation) -> dict[str, Any]:
    options, cluster = invocation.options, invocation.cluster
    deadline = invocation.deadline(parse_duration(options["timeout"], "timeout"))
    heads = config_maps.find_heads(cluster, options["record_namespace"], deadline).found
    platforms, leftovers, unreadable, chart = [], [], [], ["flowchart LR"]
    for index, head in enumerate(sorted(heads, key=config_maps.platform_of)):
        if options["name"] not in (None, config_maps.platform_of(head)):
            continue
        try:
            record = config_maps.read(cluster, head, deadline)
        except config_maps.UnreadableRecord as error:
            if options["name"]:
                raise
            invocation.warn(str(error))
            unreadable.append(config_maps.platform_of(head))
            continue
        left = [str(key) for key, entry in record.entries.items() if entry.state == LEFT]
        common = {"name": record.name, "record_namespace": key_of(head).namespace, "left": left[:_MOST_LEFT]}
        if (definitions := _all_that_is_left(record, head)) or not record.installed:
            leftovers.append({**common, "left": [*definitions, *left][:_MOST_LEFT]})
            continue
        objects = LiveObjects(cluster, record.name)
        inspection = Inspection(cluster, objects, record, deadline)
        components = [it | _chart(record, it["name"]) for it in inspection.components()]
        unrecorded = [str(key) for key in find_unrecorded(cluster, objects, record, deadline)] if record.entries else []
        platforms.append(
            {
                **common,
                "protect": record.protect,
                "ready": all(component["state"] == State.READY.value for component in components),
                "components": components,
                "last_run": config_maps.last_run_of(head),
                "unrecorded": unrecorded[:_MOST_LEFT],
                "not_checked": sorted(inspection.unseen)[:_MOST_LEFT],
                "locked_by": (holder := _lock_holder(invocation, head, deadline)),
                "revisions": shown(revisions_in(record.history), holder),
            }
        )
        labels = {component["name"]: f"{component['name']}: {component['state']}" for component in components}
        nodes = graph.mermaid(record.graph, labels, f"p{index}c")
        chart += [f'  subgraph p{index}["{record.name}"]', *(f"    {line}" for line in nodes), "  end"]
    report = [line for platform in platforms for line in status_lines(platform)]
    report += [f"platform {it['name']} was torn down, and left: {', '.join(it['left'])}" for it in leftovers]
    hint = suggestion(options["name"], map(config_maps.platform_of, heads)).replace("known:", "installed:")
    nothing = f"platform {options['name']} is not installed{hint}" if options["name"] else "no platform is installed"
    found = {"platforms": platforms, "leftovers": leftovers, "unreadable": unreadable}
    return {**found, "graph": "\n".join(chart), "report": report or [nothing]}


def _chart(record: Record, component: str) -> dict[str, Any]:
    return {
        "chart": installed_chart(record, component),
        "chart_unfinished": bool(chart_of(record, component).unfinished),
    }


def _all_that_is_left(record: Record, head: Object) -> list[str]:
    """The CRDs, if a teardown has removed all else. They hold data and run nothing, so nothing is there to be ready."""
    keys = [key for key, entry in record.entries.items() if not entry.state]
    is_torn_down = record.removed and config_maps.last_run_of(head).get("action") == "teardown"
    return [str(key) for key in keys] if is_torn_down and all(key.group_kind == CRD for key in keys) else []


def _lock_holder(invocation: Invocation, head: Object, deadline: Deadline) -> str | None:
    cluster, key = invocation.cluster, key_of(head)
    try:
        lease = cluster.get(LEASES, key.namespace, key.name, deadline)
    except Forbidden:
        return None
    return holder_of(lease) if lease and seconds_left(lease, cluster.transport.server_time()) > 0 else None
