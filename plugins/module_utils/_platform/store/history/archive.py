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
from .packs import PackWriter


class Archive:
    """Keeps the record's key `history` in step with the packs. The caller saves the record."""

    def __init__(self, backend: Backend, limit: int | None = None) -> None:
        run, record = backend.run, backend.record
        self._backend = backend
        self._run = run
        self._record = record
        history = {} if index.is_from_newer_version(record.history) else record.history
        self.limit: int = history.get("limit", 0) if limit is None else limit
        self.revisions: list[Revision] = index.revisions_in(history)
        self.packs = PackWriter(backend, history.get("packs", []))
        self.reader = RevisionReader(run, self.packs)
        self.inventory: inventory.Inventory = history.get("inventory", {})

    @cached_property
    def obstacle(self) -> str:
        """Why this account must not store revisions, if so. One that it cannot delete would outlive the platform."""
        rights = (Right(verb, SECRETS, self.packs.home) for verb in ("create", "get", "delete"))
        lacking = lacking_rights(self._run, rights)
        return f"this account may not {', '.join(lacking)}" if lacking else ""

    @cached_property
    def key(self) -> bytes:
        make_key(self._backend)
        return read_key(self._run, self._record)

    def enter(self) -> None:
        """Write the list of revisions, the packs and the inventory into the record in memory."""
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
        """Make room under a quota, by deleting the objects of all revisions but the last good one."""
        self.revisions = index.without_expendable(self.revisions)
        self.enter()
        self._backend.save()  # first, so that no kill leaves a revision listed whose pack has gone
        self.tidy()
        self.enter()
        self._run.warn(f"a quota in {self.packs.home} is short, so only the last good revision was kept")
