# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Notices that somebody has run `helm uninstall`, so that the next run is an install."""

from __future__ import annotations

from contextlib import suppress

from ..._client.errors import Unreadable
from ..._client.objects import Object, annotations_of, is_terminating
from ..._waiting.kinds import resource_or_none
from ..model import marks
from ..run import Run
from ..store.format import Entry
from ..store.working_record import WorkingRecord
from .manifest import is_of_release
from .state import chart_of, set_chart
from .storage import UNINSTALLED, Storage, status_of


def note_if_uninstalled(run: Run, record: WorkingRecord, component: str, storage: Storage) -> None:
    """The objects must have gone with the release. The release alone may be missing after a restore."""
    state = chart_of(record, component)
    has_release = storage.secrets and status_of(storage.secrets[-1]) != UNINSTALLED
    if has_release or not (state.installed and state.revision):
        return

    def read(entry: Entry) -> Object | None:
        resource = resource_or_none(run.cluster, entry.api_version, entry.key.kind, run.brief())
        live = run.cluster.get(resource, entry.key.namespace, entry.key.name, run.brief()) if resource else None
        return None if live and is_terminating(live) else live

    entries = [entry for entry in record.listed() if entry.component == component and entry.uid and not entry.role]
    with suppress(Unreadable):
        found = run.each(read, entries)
        of_release = [live for live in found if live and is_of_release(live, storage.name, storage.namespace)]
        if None in found and all(marks.HELM_POLICY in annotations_of(live) for live in of_release):
            set_chart(record, component, state.as_uninstalled_by_helm())
