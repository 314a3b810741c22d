# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading a Trial's conditions. Katib's CRD has no schema, so the status may have any shape."""

from __future__ import annotations

from .._client.objects import Object
from .._readiness.status import mappings

CREATED, RUNNING = "Created", "Running"
KILLED, FAILED, SUCCEEDED = "Killed", "Failed", "Succeeded"
EARLY_STOPPED, METRICS_UNAVAILABLE = "EarlyStopped", "MetricsUnavailable"
#: In the order in which Katib lets one outrank another.
OUTCOMES = (KILLED, FAILED, SUCCEEDED, EARLY_STOPPED, METRICS_UNAVAILABLE)
GOOD_OUTCOMES = (SUCCEEDED, EARLY_STOPPED)


def conditions_of(trial: Object) -> list[Object]:
    return mappings(trial, "status", "conditions")


def holding(trial: Object, *types: str) -> Object | None:
    """The condition of the first of these types that is True."""
    true = [entry for entry in conditions_of(trial) if entry.get("status") == "True"]
    return next((entry for name in types for entry in true if entry.get("type") == name), None)


def outcome_of(trial: Object) -> str:
    """How the Trial ended; empty while it has not."""
    return str((holding(trial, *OUTCOMES) or {}).get("type", ""))
