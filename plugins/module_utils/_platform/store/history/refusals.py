# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An install that is refused leaves a note in the history, or a rollback after it would undo the install before."""

from __future__ import annotations

from contextlib import suppress

from ...._errors import SlipwayError
from ..backend import Backend
from ..format import Record
from . import index


def note_refusal(backend: Backend) -> None:
    """The refusal is what the user must see, so a failure here is not reported."""

    def amended(record: Record) -> dict[str, object] | None:
        revisions = index.revisions_in(record.history)
        noted = index.after_idle_failure(revisions)
        return {"history": {**record.history, "revisions": noted}} if noted != revisions else None

    with suppress(SlipwayError):
        backend.save_refusal(amended)
