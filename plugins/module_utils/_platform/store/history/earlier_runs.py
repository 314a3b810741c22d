# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a run needs to know of the runs before it: their secrets, and the manifests that they applied."""

from __future__ import annotations

import threading
from contextlib import suppress

from ...._client.errors import Forbidden
from ...._client.objects import Key, Object, key_of
from ...model.fields import input_digest
from ...run import Run
from ..upgrade import has_secrets_beside_record
from ..working_record import WorkingRecord
from . import index
from .index import Revision
from .manifest import RevisionReader
from .packs import DamagedPack, Packs


class EarlierRuns:
    """Reads the revisions that a record lists. It is safe to share between threads."""

    def __init__(self, run: Run, record: WorkingRecord) -> None:
        self._run = run
        self._record = record
        self._revisions = index.revisions_in(record.history)
        packs = record.history.get("packs", []) if self._revisions else []
        self._reader = RevisionReader(run, Packs(run, record.namespace, packs))
        self._lock = threading.Lock()
        self._objects: dict[str, dict[Key, Object]] = {}

    def last_manifest(self, key: Key) -> Object | None:
        """The manifest with which an object was last applied, if a revision has it. The record has its digest."""
        entry = self._record.entries.get(key)
        if not (entry and entry.input):
            return None
        for revision in reversed(self._revisions):
            with self._lock, suppress(DamagedPack, Forbidden):
                found = self._objects_of(revision).get(key)
                if found and input_digest(found, entry.ignored or []) == entry.input:
                    return found
        return None

    def learn_secrets(self) -> None:
        """Live objects may hold secrets that the definition has no longer, so the redactor must know those too.

        An account that may not read revisions learns only that they used the vault.
        """
        record, redactor = self._record, self._run.redactor
        redactor.add_public([record.name, *record.components])
        redactor.add_public(text for key in record.entries for text in (key.kind, key.namespace, key.name))
        # After a run that failed, an object may be as any revision since the last good one has it.
        good = index.last_good(self._revisions)
        recent = [revision for revision in self._revisions if not good or revision["number"] >= good["number"]]
        stored = [revision for revision in recent if revision.get("manifest")]
        redactor.uses_vault |= any(revision.get("uses_vault") for revision in recent)
        # Other secrets stand in a Secret or under a credential's name, where a run without diffs finds them anyway.
        if not (redactor.uses_vault or self._run.shows_objects):
            return
        try:
            learned = [self._reader.learn_secrets(self._reader.manifest(revision["manifest"])) for revision in stored]
        except (DamagedPack, Forbidden):
            return
        # A snapshot was made from live objects, by a run that did not know which of their values had been secret.
        is_complete = good and stored == recent and all(learned) and good["action"] != "snapshot"
        redactor.knows_former_secrets = bool(is_complete and has_secrets_beside_record(record.history))

    def _objects_of(self, revision: Revision) -> dict[Key, Object]:
        if not (pack := revision.get("manifest")):
            return {}
        if pack not in self._objects:
            listings = self._reader.manifest(pack)["components"].values()
            contents = (self._reader.content(listing) for listing in listings)
            self._objects[pack] = {key_of(obj): obj for content in contents for obj in content.objects}
        return self._objects[pack]
