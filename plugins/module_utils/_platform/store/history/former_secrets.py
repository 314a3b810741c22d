# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Teaches a run what the last ones knew. Live objects may hold secrets that the definition has no longer."""

from __future__ import annotations

from ...._client.errors import Forbidden
from ...execute.executor import Executor
from . import index
from .archive import Archive
from .packs import DamagedPack


def learn_former_secrets(executor: Executor) -> None:
    """The recorded names are public. An account that may not read revisions learns only that they used the vault."""
    run, record, redactor = executor.run, executor.record, executor.run.redactor
    redactor.add_public([record.name, *record.components])
    redactor.add_public(text for it in record.listed() for text in (it.key.kind, it.key.namespace, it.key.name))

    archive = Archive(run, record)
    # After a run that failed, an object may be as any revision since the last good one has it.
    good = index.last_good(archive.revisions)
    recent = [it for it in archive.revisions if not good or it["number"] >= good["number"]]
    stored = [it for it in recent if it.get("manifest")]
    redactor.uses_vault |= any(it.get("uses_vault") for it in recent)
    # Other secrets stand in a Secret or under a credential's name, where a run that shows no diff finds them anyway.
    if not (redactor.uses_vault or run.is_plan or executor.result.keeps_objects):
        return
    try:
        for revision in stored:
            archive.reader.learn_secrets(archive.reader.manifest(revision["manifest"]))
    except (DamagedPack, Forbidden):
        return
    # A snapshot was made from live objects, by a run that did not know which of their values had been secret.
    is_complete = good and stored == recent and good["action"] != "snapshot"
    redactor.knows_former_secrets = bool(is_complete and record.history.get("format") == index.FORMAT)
