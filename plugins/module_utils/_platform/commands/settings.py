# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The settings that a run changes in the record: an approval must cover them, and the result names them."""

from __future__ import annotations

import secrets
from collections.abc import Collection

from ..execute.executor import Executor
from ..store.format import Record, changed_settings, changed_terms


def settle_settings(executor: Executor, before: Record, rotating: Collection[str] = ()) -> None:
    """Call this before the record is first saved. `before` is the record as the run found it."""
    record, result, approved = executor.record, executor.result, executor.approved
    # A rotation outdates the plans before it as a new setting does, or an old one could rotate again.
    changed = [*changed_settings(before, record), *(f"the passwords of component {name}" for name in sorted(rotating))]
    if executor.recorder:
        executor.recorder.changed_settings = changed
    if approved and not executor.backend.resumed:
        approved.check_record(before.settings_id, changed)
    if changed:
        record.set_platform(settings_id=approved.id if approved else secrets.token_hex(6))
    result.changed |= before.terms != record.terms
    result.notes += changed_terms(before, record)
