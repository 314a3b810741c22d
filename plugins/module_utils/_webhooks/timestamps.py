# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The times in a Lease, as seconds since the epoch."""

from __future__ import annotations

from datetime import datetime, timezone

_MICRO_TIME = "%Y-%m-%dT%H:%M:%S.%fZ"


def parse_time(text: str | None) -> float:
    """A time that is not set is long ago."""
    return datetime.strptime(text, _MICRO_TIME).replace(tzinfo=timezone.utc).timestamp() if text else 0.0


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime(_MICRO_TIME)
