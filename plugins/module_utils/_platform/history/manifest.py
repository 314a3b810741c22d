# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What one revision holds, and how that is laid out in packs.

A revision's manifest lists its components. Each refers to its objects, which may lie in the pack of an earlier
revision. An object that holds a secret lies in a pack that is a Secret in the object's own namespace.

Each line of a ConfigMap's pack is a name and JSON: the `manifest`, or an object under its digest. A Secret's pack has
one component's `objects` and `hooks` of one namespace, and the `texts` in them that must be masked.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from ..._client.errors import Forbidden, NotFound
from ..._client.objects import Key, Object, key_of
from ..._redaction import is_secret
from ..model.kinds import CRD
from ..run import Run
from .packs import DamagedPack, LostPack, Packs

#: A component in a manifest: its `terms` and `sources`, references to its `objects`, `hooks` and `secret` packs, a
#: chart's `details`, the `revision` that wrote it, and which other objects were `recorded`.
Listing = dict[str, Any]
#: `format`, `protect`, the graph as `needs`, the `components`, and as `last_ready` the earlier state of those that did
#: not become ready.
Manifest = dict[str, Any]
_SECTIONS = ("objects", "hooks")
_MANIFEST = "manifest"


@dataclass(frozen=True)
class Content:
    """The finished objects of one component, and its hooks."""

    objects: list[Object] = field(default_factory=list)
    hooks: list[Object] = field(default_factory=list)
    #: Those that came from a Secret's pack.
    private: set[Key] = field(default_factory=set)
    #: Those that cannot be read, each with the reason.
    lost: dict[Key, str] = field(default_factory=dict)


def packs_of(manifest: Manifest) -> set[str]:
    listings = filter(None, [*manifest["components"].values(), *manifest["last_ready"].values()])
    return {
        name
        for it in listings
        for name in [*it["objects"], *it["hooks"], *(one["pack"] for one in it["secret"])]
        if name
    }


class Reader:
    """Reads revisions. It raises DamagedPack for whatever is not as it was written."""

    def __init__(self, run: Run, packs: Packs) -> None:
        self._run, self._packs = run, packs
        self._lines: dict[str, dict[str, str]] = {}

    def manifest(self, pack: str) -> Manifest:
        return dict(self._value(pack, _MANIFEST))

    def content(self, listing: Listing) -> Content:
        public = ([self._value(pack, it) for pack, ids in listing[name].items() for it in ids] for name in _SECTIONS)
        content = Content(*public)  # type: ignore[arg-type]
        for group in listing["secret"]:
            keys = [Key(*key) for key in group["keys"]]
            try:
                stored = self.secret_group(group)
            except LostPack:
                content.lost.update(dict.fromkeys(keys, f"its copy has gone with the Namespace {group['namespace']}"))
                continue
            except Forbidden:
                if not self._run.is_plan:
                    raise
                content.lost.update(dict.fromkeys(keys, "this account may not read the Secret that holds its copy"))
                continue
            content.objects.extend(stored["objects"])
            content.hooks.extend(stored["hooks"])
            content.private.update(key_of(obj) for name in _SECTIONS for obj in stored[name])
        return content

    def secret_group(self, group: Mapping[str, Any]) -> dict[str, Any]:
        """Reading it also teaches the run its secrets, since a rollback has no vault password."""
        if not group["pack"]:
            raise LostPack("its Namespace did not exist")
        stored: dict[str, Any] = json.loads(self._packs.read(group["pack"]))
        self._run.redactor.add(*stored["texts"])
        for obj in (obj for name in _SECTIONS for obj in stored[name]):
            self._run.redactor.add_secret(obj)
        return stored

    def learn_secrets(self, manifest: Manifest) -> None:
        def learn(group: Mapping[str, Any]) -> None:
            with suppress(DamagedPack, Forbidden):
                self.secret_group(group)

        self._run.each(learn, (group for it in manifest["components"].values() for group in it["secret"]))

    def _value(self, pack: str, name: str) -> Any:
        if pack not in self._lines:
            self._lines[pack] = dict(line.split(" ", 1) for line in self._packs.read(pack).split("\n"))
        return json.loads(self._lines[pack][name])


class Writer:
    """Writes one revision. Only what its `base` lacks takes space."""

    def __init__(self, run: Run, packs: Packs, number: int, base: Manifest) -> None:
        self._run, self._packs, self.number, self._base = run, packs, number, base["components"]
        shared = [(pack, ids) for it in self._base.values() for name in _SECTIONS for pack, ids in it[name].items()]
        names = list({pack for pack, _ids in shared})
        intact = {name for name, is_intact in zip(names, run.each(packs.is_intact, names), strict=True) if is_intact}
        self._where = {it: pack for pack, ids in shared if pack in intact for it in ids}
        self._new: dict[str, str] = {}
        #: The name of the pack that gets the manifest and the new objects.
        self.name = packs.new_name(number)

    def add(self, component: str, content: Content) -> Listing:
        """Returns the references to this content. Its Secrets are written at once. Safe between threads."""
        public: dict[str, dict[str, list[str]]] = {name: defaultdict(list) for name in _SECTIONS}
        private: dict[str, dict[str, list[Object]]] = defaultdict(lambda: {name: [] for name in _SECTIONS})
        texts: dict[str, set[str]] = defaultdict(set)
        listed = list(_sectioned(content))
        spellings = self._run.redactor.spellings_in([self._searched(obj) for _section, obj in listed])
        for (section, obj), found in zip(listed, spellings, strict=True):
            if found or is_secret(obj) or key_of(obj) in content.private:
                private[namespace := key_of(obj).namespace or self._packs.home][section].append(obj)
                texts[namespace] |= found
                continue
            text = _encoded(obj)
            name = sha256(text.encode()).hexdigest()[:20]
            if name not in self._where:
                self._new[name] = text
            public[section][self._where.get(name, self.name)].append(name)
        return {**public, "secret": [self._secret_group(component, it, private[it], texts[it]) for it in private]}

    def finish(self, manifest: Manifest) -> None:
        lines = {_MANIFEST: _encoded(manifest), **self._new}
        self._packs.write(self.name, "\n".join(f"{name} {text}" for name, text in lines.items()))

    def _searched(self, obj: Object) -> Object:
        """A CRD's schemas are huge, and only a template with vaulted variables could put a secret in one."""
        if is_secret(obj):
            return {}
        if key_of(obj).group_kind != CRD or self._run.redactor.uses_vault:
            return obj
        return {**obj, "spec": {**obj["spec"], "versions": None}}

    def _secret_group(
        self, component: str, namespace: str, sections: dict[str, list[Object]], texts: set[str]
    ) -> dict[str, Any]:
        text = _encoded({**sections, "texts": sorted(texts)})
        group = {"namespace": namespace, "keys": list(map(key_of, sections["objects"]))}
        for pack in _packs_in(namespace, self._base.get(component, {}).get("secret", [])):
            if self._packs.is_intact(pack) and self._packs.read(pack) == text:
                return {**group, "pack": pack}
        try:
            self._packs.write(name := self._packs.new_name(self.number), text, namespace)
            return {**group, "pack": name}
        except NotFound:  # the run failed before it made that Namespace
            return {**group, "pack": None}


def _packs_in(namespace: str, groups: Iterable[Mapping[str, Any]]) -> list[str]:
    return [it["pack"] for it in groups if it["namespace"] == namespace and it["pack"]]


def _sectioned(content: Content) -> Iterator[tuple[str, Object]]:
    return ((section, obj) for section in _SECTIONS for obj in getattr(content, section))


def _encoded(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
