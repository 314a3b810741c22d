# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the record remembers of a component's chart. docs/record.md lists the keys."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...record.format import Record
from ...record.writer import RecordWriter

KEY = "chart"


def chart_of(record: Record, component: str) -> Mapping[str, Any]:
    return record.extension(component, KEY) or {}


def update_chart(record: RecordWriter, component: str, **changes: Any) -> None:
    """A value of None removes its key."""
    with record.transaction:
        changed = {**chart_of(record, component), **changes}
        record.set_extension(component, KEY, {key: value for key, value in changed.items() if value is not None})
