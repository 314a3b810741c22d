# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The one-time move of a history of format 1 into Secrets beside the record.

The packs are copied, then the record is saved, and only then are the originals deleted. So the next run can go on
after a kill at any point. In between, the key `former` of a pack says where its original is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress

from ...._errors import SlipwayError
from ..backend import Backend
from ..upgrade import former_copy
from .archive import Archive
from .packs import DamagedPack, PackWriter


def migrate_history(backend: Backend, archive: Archive) -> None:
    """Does nothing if the history is up to date, or if this account may not store revisions."""
    misplaced = archive.packs.misplaced()
    lacks_inventory = not archive.inventory and any(revision.get("manifest") for revision in archive.revisions)
    if not (misplaced or lacks_inventory) or archive.obstacle:
        return
    failures = _try_each(_copy_beside_record, archive.packs, misplaced)
    if lacks_inventory:
        _fill_inventory(archive)
    archive.enter()
    backend.save()
    failures += _try_each(_delete_original, archive.packs, misplaced)
    archive.tidy(has_orphans=True)
    archive.enter()
    if failures:
        backend.run.warn(
            f"some revisions could not be moved into Secrets yet, so the next run tries again: {failures[0]}"
        )


def _try_each(action: Callable[[PackWriter, str], None], packs: PackWriter, names: Iterable[str]) -> list[str]:
    """Returns the messages of the failures."""
    failures = []
    for name in names:
        try:
            action(packs, name)
        except SlipwayError as error:
            failures.append(str(error))
    return failures


def _copy_beside_record(packs: PackWriter, name: str) -> None:
    pack = packs.known[name]
    if former_copy(pack):
        return  # an earlier run has copied it
    with suppress(DamagedPack):  # it cannot be copied, but what is left of it must still be deleted
        packs.create_parts(pack, packs.verified_data(name))
    former = {"namespace": pack["namespace"], "secret": pack["secret"]}
    packs.known[name] = {**packs.beside_record(pack), "former": former}


def _delete_original(packs: PackWriter, name: str) -> None:
    pack = packs.known[name]
    if original := former_copy(pack):
        packs.delete_parts(original)
        packs.known[name] = {key: value for key, value in pack.items() if key != "former"}


def _fill_inventory(archive: Archive) -> None:
    for revision in archive.revisions:
        if revision.get("manifest"):
            with suppress(DamagedPack):
                archive.list_objects(revision["number"], archive.reader.manifest(revision["manifest"]), {})
