# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the revision that a rollback goes to: from its Secrets, or for a plan that may not, from the record."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from ...._client.errors import Forbidden, Unreadable
from ...._client.objects import Key
from ...._errors import InputError
from ...run import Run
from ..format import Record
from ..upgrade import separate_pack_names
from . import index, inventory
from .index import Revision
from .manifest import Content, Listing, Manifest, RevisionReader
from .packs import DamagedPack, Packs


class StoredRevision(NamedTuple):
    """A revision, and how the later ones differ from it."""

    manifest: Manifest
    contents: dict[str, Content]
    #: The components of the newest revision that can be read.
    latest: dict[str, Listing]
    #: The components whose objects differ from those of the latest install.
    differing: set[str]
    #: None if the objects are known by name only. Then `unseen` tells for each whether it has changed since.
    reader: RevisionReader | None
    unseen: dict[Key, bool]


def read_revision(run: Run, record: Record, home: str, revision: Revision) -> StoredRevision:
    later = [other for other in index.revisions_in(record.history) if other["number"] > revision["number"]]
    # The live objects have the secrets of the later revisions, which diffs and errors may quote.
    run.redactor.uses_vault |= any(other.get("uses_vault") for other in (revision, *later))
    try:
        return _from_packs(RevisionReader(run, Packs(run, home, record.history["packs"])), revision, later)
    except Forbidden as error:
        if not (isinstance(error, Unreadable) and record.history.get("inventory")):
            raise InputError(f"its revisions are Secrets, and {error}") from error
        return _from_inventory(record, revision)


def _from_packs(reader: RevisionReader, revision: Revision, later: list[Revision]) -> StoredRevision:
    manifest = reader.manifest(revision["manifest"])
    listings = latest = manifest["components"]
    differing = set()
    contents = {name: reader.content(listings[name]) for name, _needs in manifest["needs"]}
    for newer in later:
        if not newer.get("manifest"):
            continue
        with suppress(DamagedPack):
            newer_manifest = reader.manifest(newer["manifest"])
            reader.learn_secrets(newer_manifest)
            latest = newer_manifest["components"]
            if newer["action"] == "install":
                differing = {name for name, listing in listings.items() if _ids(listing) != _ids(latest.get(name, {}))}
    return StoredRevision(manifest, contents, latest, differing, reader, {})


def _ids(listing: Listing) -> set[str]:
    names = {name for listed in listing.get("objects", {}).values() for name in listed}
    return names | separate_pack_names(listing)


def _from_inventory(record: Record, revision: Revision) -> StoredRevision:
    listed = record.history["inventory"]
    revisions = index.revisions_in(record.history)
    lines = inventory.lines_at(listed, revision["number"])
    manifest, contents = inventory.outline(lines)
    # After a run that failed, an object may be as any revision since the last good one has it.
    good = index.last_good(revisions)
    recent = [other for other in revisions if other["number"] >= (good["number"] if good else 0)]
    digests = [
        inventory.digests(inventory.lines_at(listed, other["number"])) if other.get("manifest") else {}
        for other in recent
    ]
    unseen = {
        key: any(found.get(key) != digest for found in digests) for key, digest in inventory.digests(lines).items()
    }
    latest = inventory.outline(inventory.lines_at(listed, revisions[-1]["number"]))[0]["components"]
    return StoredRevision(manifest, contents, latest, set(), None, unseen)
