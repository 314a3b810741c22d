# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What one revision holds, and how that is laid out in packs.

A revision's manifest lists its components. Each refers to its objects, which may lie in the pack of an earlier
revision. Each line of a pack is a name and JSON: the `manifest`, or an object or an attachment under its digest.
"""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from ...._client.errors import Forbidden
from ...._client.objects import Key, Object, key_of
from ...model.kinds import CRD
from ...run import Run
from ..upgrade import read_separate_packs, separate_pack_names
from .packs import DamagedPack, Packs, PackWriter

#: A component in a manifest. It has its `terms` and `sources`, the outputs and generated `values` that it used, a
#: chart's `details`, references to its `objects`, `hooks` and `attachments`, the secret `texts` in those, the
#: `revision` that wrote it, and which other objects were `recorded`.
Listing = dict[str, Any]
#: `format`, `protect`, the graph as `needs`, the `components`, and as `last_ready` the earlier state of those that did
#: not become ready.
Manifest = dict[str, Any]

_SECTIONS = ("objects", "hooks", "attachments")
_MANIFEST = "manifest"


@dataclass(frozen=True)
class Content:
    """The finished objects of one component, and its hooks."""

    objects: list[Object] = field(default_factory=list)
    hooks: list[Object] = field(default_factory=list)
    #: Large values that a source needs in a rollback, such as a chart's values.
    attachments: list[Any] = field(default_factory=list)
    #: The objects that cannot be read, because their pack lay in a Namespace that has gone since.
    lost: list[Key] = field(default_factory=list)


def packs_of(manifest: Manifest) -> set[str]:
    listings = [*manifest["components"].values(), *filter(None, manifest["last_ready"].values())]
    shared = {pack for listing in listings for section in _SECTIONS for pack in listing.get(section, ())}
    return shared | {pack for listing in listings for pack in separate_pack_names(listing) if pack}


class RevisionReader:
    """Reads revisions. It raises DamagedPack for whatever is not as it was written.

    Reading also teaches the run the secrets in a revision, since a rollback has no vault password.
    """

    def __init__(self, run: Run, packs: Packs) -> None:
        self._run = run
        self._packs = packs
        self._lines: dict[str, dict[str, str]] = {}

    def manifest(self, pack: str) -> Manifest:
        return dict(self._value(pack, _MANIFEST))

    def content(self, listing: Listing) -> Content:
        self._run.redactor.add(*listing.get("texts", ()))
        content = Content()
        for section in _SECTIONS:
            for pack, names in listing.get(section, {}).items():
                getattr(content, section).extend(self._value(pack, name) for name in names)
        self._add_separate_packs(listing, content)
        self._learn_secret_objects(content)
        return content

    def learn_secrets(self, manifest: Manifest) -> bool:
        """Returns whether all of the revision's secrets could be read."""
        is_complete = True
        for listing in manifest["components"].values():
            self._run.redactor.add(*listing.get("texts", ()))
            content = Content()
            try:
                self._add_separate_packs(listing, content)
            except Forbidden:
                is_complete = False
            self._learn_secret_objects(content)
            is_complete = is_complete and not content.lost
        return is_complete

    def _add_separate_packs(self, listing: Listing, content: Content) -> None:
        for pack in read_separate_packs(listing, self._text_or_none):
            self._run.redactor.add(*pack.texts)
            content.objects.extend(pack.objects)
            content.hooks.extend(pack.hooks)
            content.lost.extend(pack.lost)

    def _learn_secret_objects(self, content: Content) -> None:
        for obj in [*content.objects, *content.hooks]:
            self._run.redactor.add_secret(obj)

    def _text_or_none(self, pack: str) -> str | None:
        try:
            return self._packs.read(pack)
        except DamagedPack:
            return None

    def _value(self, pack: str, name: str) -> Any:
        if pack not in self._lines:
            self._lines[pack] = dict(line.split(" ", 1) for line in self._packs.read(pack).split("\n"))
        return json.loads(self._lines[pack][name])


class RevisionWriter:
    """Writes one revision. An object that the earlier revision `base` has too is referred to, not stored again."""

    def __init__(self, run: Run, packs: PackWriter, number: int, base: Manifest) -> None:
        self._run = run
        self._packs = packs
        self.number = number
        shared = [
            (pack, names)
            for listing in base["components"].values()
            for section in _SECTIONS
            for pack, names in listing.get(section, {}).items()
        ]
        candidates = list({pack for pack, _names in shared} - set(packs.misplaced()))
        intact = {pack for pack, ok in zip(candidates, run.each(packs.is_intact, candidates), strict=True) if ok}
        self._where = {name: pack for pack, names in shared if pack in intact for name in names}
        self._new: dict[str, str] = {}
        #: The name of the pack that gets the manifest and the new objects.
        self.name = packs.new_name(number)

    def add(self, content: Content) -> Listing:
        """Returns the references to this content."""
        listing: Listing = {section: defaultdict(list) for section in _SECTIONS}
        for section in _SECTIONS:
            for value in getattr(content, section):
                text = encoded(value)
                name = sha256(text.encode()).hexdigest()[:20]
                if name not in self._where:
                    self._new[name] = text
                listing[section][self._where.get(name, self.name)].append(name)
        searched = [self._searched(obj) for obj in [*content.objects, *content.hooks]]
        return {**listing, "texts": sorted(self._run.redactor.secrets_within([searched, content.attachments]))}

    def finish(self, manifest: Manifest) -> None:
        lines = {_MANIFEST: encoded(manifest), **self._new}
        self._packs.write(self.name, "\n".join(f"{name} {text}" for name, text in lines.items()))

    def _searched(self, obj: Object) -> Object:
        """The part of an object that is searched for secrets.

        A CRD's schemas are huge, and only a template with vaulted variables could put a secret in one.
        """
        if key_of(obj).group_kind != CRD or self._run.redactor.uses_vault:
            return obj
        return {**obj, "spec": {**obj["spec"], "versions": None}}


def encoded(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
