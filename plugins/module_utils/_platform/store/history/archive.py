# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A platform's stored revisions while a run holds the lock: their list, their packs and their inventory."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

from ...._client.discovery import SECRETS
from ...._errors import SlipwayError
from ...rights import Right, lacking_rights
from ..backend import Backend
from ..key import make_key, read_key
from . import index, inventory
from .index import Revision
from .inventory import Lines
from .manifest import Manifest, RevisionReader
from .packs import DamagedPack, PackWriter


class Archive:
    """Keeps the record's key `history` in step with the packs. The caller saves the record."""

    def __init__(self, backend: Backend, limit: int | None = None) -> None:
        run, record = backend.run, backend.record
        self._backend, self._run, self._record = backend, run, record
        history = record.history if index.is_readable(record.history) else {}
        self.limit: int = history.get("limit", 0) if limit is None else limit
        self.revisions: list[Revision] = index.revisions_in(history)
        self.packs = PackWriter(backend, history.get("packs", []))
        self.reader = RevisionReader(run, self.packs)
        self.inventory: inventory.Inventory = history.get("inventory", {})

    @cached_property
    def obstacle(self) -> str:
        """Why this account must store no revision. One that it could not remove would outlive the platform."""
        rights = (Right(verb, SECRETS, self.packs.home) for verb in ("create", "get", "delete"))
        lacking = lacking_rights(self._run, rights)
        return f"this account may not {', '.join(lacking)}" if lacking else ""

    @cached_property
    def key(self) -> bytes:
        make_key(self._backend)
        return read_key(self._run, self._record)

    def enter(self) -> None:
        stored = [revision["number"] for revision in self.revisions if revision.get("manifest")]
        history = {
            "format": index.FORMAT,
            "limit": self.limit,
            "revisions": list(self.revisions),
            "packs": list(self.packs.known.values()),
            "inventory": inventory.only_for(self.inventory, stored),
        }
        is_empty = not (self.revisions or self.packs.known)
        self._record.set_platform(history={} if is_empty else {**self._record.history, **history})

    def list_objects(self, number: int, manifest: Manifest, known: dict[str, Lines]) -> None:
        """Add a revision to the inventory. `known` has the lines of the components that need not be read."""
        lines = inventory.graph_lines(manifest)
        for name, listing in manifest["components"].items():
            lines |= known.get(name) or inventory.lines_of(name, listing, self.reader.content(listing), self.key)
        self.inventory = inventory.with_revision(self.inventory, number, lines)

    def migrate(self) -> None:
        """Move the packs of format 1 into Secrets beside the record. After a kill, the next run goes on with it."""
        lacks_inventory = not self.inventory and any(revision.get("manifest") for revision in self.revisions)
        if not (self.packs.misplaced() or lacks_inventory) or self.obstacle:
            return
        misplaced, failures = self.packs.misplaced(), []
        for name in misplaced:
            try:
                self.packs.copy_home(name)
            except SlipwayError as error:
                failures.append(str(error))
        for revision in self.revisions if lacks_inventory else ():
            with suppress(DamagedPack):
                if revision.get("manifest"):
                    self.list_objects(revision["number"], self.reader.manifest(revision["manifest"]), {})
        self.enter()
        self._backend.save()
        for name in misplaced:
            try:
                self.packs.delete_former(name)
            except SlipwayError as error:
                failures.append(str(error))
        self.tidy(has_orphans=True)
        self.enter()
        if failures:
            self._run.warn(
                f"some revisions could not be moved into Secrets yet, so the next run tries again: {failures[0]}"
            )

    def tidy(self, has_orphans: bool = False) -> None:
        """Delete the packs that no revision uses. One that cannot be deleted stays listed, for a later run."""
        used = index.packs_of(self.revisions) & self.packs.known.keys()
        for name in self.packs.known.keys() - used:
            with suppress(SlipwayError):
                self.packs.delete(name)
        if has_orphans:
            with suppress(SlipwayError):
                self.packs.sweep(used)

    def give_way(self) -> None:
        """Delete all revisions but the last good one."""
        self.revisions = index.without_expendable(self.revisions)
        self.enter()
        self._backend.save()  # first, so that no kill leaves a revision listed whose pack has gone
        self.tidy()
        self.enter()
        self._run.warn(f"a quota in {self.packs.home} is short, so only the last good revision was kept")
