# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which sync windows of an AppProject keep an Application from syncing."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone
from fnmatch import fnmatchcase
from zoneinfo import ZoneInfo

from ..._readiness.status import Object, dig, mapping, mappings, text
from .cron import fires_between

_SECONDS = {"h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_DURATION_PART = r"(\d+\.?\d*|\.\d+)(h|ms|m|s)"


def closing_windows(
    windows: list[Object], app: Object, now: datetime, *, manual: bool, started: datetime | None = None
) -> list[Object] | None:
    """The windows that forbid a sync, or None if one cannot be read. `started` is for a sync that is running."""
    try:
        matching = [window for window in windows if _applies(window, app)]
        closing = _closing(matching, now, manual)
        may_overrun = all(window.get("syncOverrun") for window in closing)
        return [] if started and may_overrun and not _closing(matching, started, manual) else closing
    except (ValueError, LookupError, OSError, OverflowError):
        return None


def describe(window: Object) -> str:
    """Such as "deny '0 22 * * *' for 8h". A window has no name."""
    notes = ", ".join(filter(None, (text(window, "timeZone"), text(window, "description"))))
    words = f"{text(window, 'kind')} '{text(window, 'schedule')}' for {text(window, 'duration')}"
    return f"{words} ({notes})" if notes else words


def is_reported_blocked(app: Object) -> bool:
    """Argo CD has no field for this, only a message."""
    message = text(app, "status", "operationState", "message")
    return app.get("operation") is not None and message.startswith("Sync operation blocked by sync window")


def has_running_hooks(app: Object) -> bool:
    results = mappings(app, "status", "operationState", "syncResult", "resources")
    return any(result.get("hookType") and result.get("hookPhase") == "Running" for result in results)


def _closing(windows: list[Object], now: datetime, manual: bool) -> list[Object]:
    """An active deny window closes. Otherwise allow windows do, while none of them is active."""
    closing = [window for window in windows if window.get("kind") == "deny" and _is_active(window, now)]
    allowing = [window for window in windows if window.get("kind") == "allow"]
    if not closing and not any(_is_active(window, now) for window in allowing):
        closing = allowing
    return [window for window in closing if not (manual and window.get("manualSync"))]


def _applies(window: Object, app: Object) -> bool:
    destination = mapping(app, "spec", "destination")
    subjects = {
        "applications": [dig(app, "metadata", "name")],
        "clusters": list(filter(None, (destination.get("name"), destination.get("server")))),
        "namespaces": [destination.get("namespace") or ""],
    }
    hits = [
        any(_matches(pattern, subject) for pattern in window[field] for subject in subjects[field])
        for field in subjects
        if window.get(field)
    ]
    return any(hits) and (all(hits) or not window.get("andOperator"))


def _matches(pattern: str, subject: str) -> bool:
    if "{" in pattern or "\\" in pattern:
        raise ValueError(f"{pattern} means something else to Argo CD than to fnmatch")
    return fnmatchcase(subject, pattern)


def _is_active(window: Object, now: datetime) -> bool:
    duration = text(window, "duration")
    if not re.fullmatch(f"({_DURATION_PART})+", duration):
        raise ValueError(f"{duration} is no duration")
    seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, duration))
    zone = text(window, "timeZone")
    # Argo CD counts back in the zone's present offset, also across a change of the clocks.
    local = now.astimezone(timezone.utc if zone in ("", "UTC") else ZoneInfo(zone)).replace(tzinfo=None)
    return fires_between(str(window.get("schedule")), local - timedelta(seconds=seconds), local)
