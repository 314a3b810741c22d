# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's keys as a revision has them: all that says how it is applied and removed, and no sources."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..record.format import Record

#: The record has these, without any secret that they name.
_RECORDED = ("namespace", "timeout", "wait", "ready", "wait_for", "keep", "handover", "discard", "cascade")
_GIVEN = ("create_namespace", "adopt", "replace", "ignore_fields", "allow_breaking", "outputs", "after_ready")


def terms_of(record: Record, component: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` is the component as it was written, as far as that is known."""
    settings = record.components[component].settings
    terms = {"name": component, **{key: getattr(settings, key) for key in _RECORDED}}
    terms |= {key: given[key] for key in _GIVEN if key in given}
    return terms | ({"before_delete": given.get("before_delete") or "unknown"} if settings.before_delete else {})
