# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a fleet asks of one cluster besides the run itself: which cluster it is, and whether it stays ready."""

from __future__ import annotations

import hashlib
import time
from typing import Any

from ..._client.deadline import Deadline
from ..._client.reader import ClusterReader
from ..._errors import SlipwayError
from ..._invocation import Invocation
from ..._kinds.waits import Judge
from ..._readiness.verdict import State
from ..._values import format_duration, parse_duration, shorten
from ..._waiting.ready import ReadyWait
from ..execute.gate import can_be_unready
from ..plan.inspection import Inspection
from ..plan.live import LiveObjects
from ..review.saved_plan import uid_of_cluster
from ..store import config_maps

_PATIENCE = 60.0


def identify_cluster(invocation: Invocation) -> dict[str, Any]:
    """Two hosts may reach different clusters at one address, so the address includes the certificate authority."""
    connection, timeout = invocation.cluster.connection, invocation.options["timeout"]
    patience = _PATIENCE if timeout is None else min(parse_duration(timeout, "timeout"), _PATIENCE)
    return {
        "uid": uid_of_cluster(invocation.cluster, invocation.deadline(patience)),
        "address": f"{connection.server} {hashlib.sha256(connection.ca).hexdigest()}",
    }


def soak(invocation: Invocation, seconds: float, components: list[str]) -> dict[str, Any]:
    """Watches these components, and fails as soon as one of their objects is not ready."""
    began = time.monotonic()
    cluster = ClusterReader(invocation.cluster.connection, sharing=invocation.cluster)
    try:
        inspection = _inspected(invocation, cluster, components)
        with ReadyWait(cluster, lambda line: None, judge=Judge(cluster), redactor=invocation.redactor) as wait:
            wait.add(target for key, target in inspection.found.items() if can_be_unready(key, target.expect))
            wait.add(inspection.awaited)
            if unready := wait.stay_settled(invocation.deadline(seconds)):
                raise SlipwayError(shorten(map(str, unready), 3, "; "))
        # A watch that has been cut off shows nothing new, and kinds without a status are not watched at all.
        _inspected(invocation, cluster, components)
    except SlipwayError as error:
        spent = format_duration(time.monotonic() - began)
        raise SlipwayError(f"it did not stay ready for {format_duration(seconds)}. After {spent}: {error}") from error
    return {}


def _inspected(invocation: Invocation, cluster: ClusterReader, components: list[str]) -> Inspection:
    """Reads the platform afresh, and raises unless the components are ready."""
    name, hint = invocation.options["name"], invocation.options["record_namespace"]
    deadline: Deadline = invocation.deadline(_PATIENCE)
    head = config_maps.head_of(config_maps.find_heads(cluster, hint, deadline).found, name, hint)
    if head is None:
        raise SlipwayError(f"platform {name} is no longer installed")
    record = config_maps.read(cluster, head, deadline)
    inspection = Inspection(cluster, LiveObjects(cluster, name), record, deadline)
    for component in components:
        if component not in record.components:
            raise SlipwayError(f"component {component} is no longer installed")
        if (found := inspection.component(component))["state"] != State.READY.value:
            raise SlipwayError(shorten(found["problems"], 3, "; "))
    return inspection
