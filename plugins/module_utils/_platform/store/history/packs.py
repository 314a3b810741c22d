# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Packs: compressed text in Secrets beside the record. One is never changed, and several revisions may share it."""

from __future__ import annotations

import base64
import gzip
import hashlib
import secrets
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from ...._client.discovery import CONFIG_MAPS, SECRETS, Resource
from ...._client.errors import Conflict, Forbidden
from ...._client.objects import dig, key_of, labels_of
from ...._client.reader import Selection
from ...._errors import SlipwayError
from ...model.marks import HISTORY_LABEL, stored_name
from ...run import Run
from ..backend import Backend

_HOME_LABEL = "slipway.dev/record-namespace"
_TYPE = "slipway.dev/revision.v1"
_PART_SIZE = 900_000  # an object holds 1 MiB

#: What the record knows of a pack: its `name`, `namespace`, number of `parts` and `sha256`, and that it is a `secret`.
#: Format 1 also had packs in ConfigMaps and in other namespaces. While one is being moved, `former` is where it was.
Pack = dict[str, Any]


class DamagedPack(SlipwayError):
    """It is missing, or is not what was written."""


class Packs:
    """The packs of one platform."""

    def __init__(self, run: Run, home: str, known: Iterable[Pack]) -> None:
        """`home` is the record's namespace."""
        self._run, self.home = run, home
        self.known = {pack["name"]: pack for pack in known}
        self._labels = {HISTORY_LABEL: run.name, _HOME_LABEL: home}
        self._read: dict[str, bytes] = {}

    def read(self, name: str) -> str:
        return gzip.decompress(self._verified(name)).decode().partition("\n")[2]

    def is_intact(self, name: str) -> bool:
        with suppress(DamagedPack, Forbidden):
            return bool(self._verified(name))
        return False

    def misplaced(self) -> list[str]:
        """The packs that are not yet, or not only, Secrets beside the record."""
        return [name for name, pack in self.known.items() if "former" in pack or pack != self._at_home(pack)]

    def _at_home(self, pack: Pack) -> Pack:
        return {**pack, "namespace": self.home, "secret": True}

    def _verified(self, name: str) -> bytes:
        """The checksum also keeps whoever may write in a pack's namespace from slipping objects into a rollback."""
        if name not in self.known:
            raise DamagedPack(f"the record does not list {name}")
        if name not in self._read:
            run, pack = self._run, self.known[name]
            resource, field = _kind_of(pack)
            where = f"{resource.kind} {pack['namespace']}/{name}"
            parts = [run.cluster.get(resource, pack["namespace"], part, run.brief()) for part in _part_names(pack)]
            if not all(part and labels_of(part).get(HISTORY_LABEL) == run.name for part in parts):
                raise DamagedPack(f"{where} is missing")
            data = b"".join(base64.b64decode(dig(part, field, "pack") or "") for part in parts)
            if hashlib.sha256(data).hexdigest() != pack["sha256"]:
                raise DamagedPack(f"{where} is damaged")
            self._read[name] = data
        return self._read[name]


class PackWriter(Packs):
    """Also stores and deletes packs."""

    def __init__(self, backend: Backend, known: Iterable[Pack]) -> None:
        super().__init__(backend.run, backend.record.namespace, known)
        self._door = backend.door

    def new_name(self, revision: int) -> str:
        return f"{stored_name(self._run.name)}.r{revision}-{secrets.token_hex(4)}"

    def write(self, name: str, text: str) -> None:
        # The first line is random, or the checksum in the record would let anyone guess a secret.
        data = gzip.compress(f"{secrets.token_hex(16)}\n{text}".encode(), 3, mtime=0)
        parts = -(-len(data) // _PART_SIZE)
        self.known[name] = self._at_home({"name": name, "parts": parts, "sha256": hashlib.sha256(data).hexdigest()})
        self._create(self.known[name], data)
        self._read[name] = data

    def delete(self, name: str) -> None:
        pack = self.known[name]
        self.delete_former(name)
        self._delete_parts(pack)
        del self.known[name]

    def copy_home(self, name: str) -> None:
        """Store a pack of format 1 as a Secret beside the record. Save the record before `delete_former`."""
        pack = self.known[name]
        if "former" in pack:
            return
        with suppress(DamagedPack):  # what is left of it must go all the same
            self._create(pack, self._verified(name))
        self.known[name] = {**self._at_home(pack), "former": {key: pack[key] for key in ("namespace", "secret")}}

    def delete_former(self, name: str) -> None:
        pack = self.known[name]
        if "former" in pack:
            self._delete_parts({**pack, **pack["former"]})
            self.known[name] = {key: value for key, value in pack.items() if key != "former"}

    def sweep(self, kept: Collection[str]) -> None:
        """Delete all other packs that we may list, also those that a killed run or a lost record has left."""
        run, labels = self._run, ",".join(f"{label}={value}" for label, value in self._labels.items())
        wanted = {
            (_kind_of(pack)[0].kind, pack["namespace"], part)
            for pack in map(self.known.__getitem__, kept)
            for part in _part_names(pack)
        }

        def sweep_place(place: tuple[Resource, str]) -> bool:
            resource, namespace = place
            try:
                found = run.cluster.list(resource, Selection(namespace, labels=labels, metadata_only=True), run.brief())
            except Forbidden:
                return False
            for obj in found.objects:
                if key_of(obj)[1:] not in wanted and self._door.admits(resource, key_of(obj).name):
                    self._door.delete(resource, obj, run.brief())
            return True

        _config_maps, everywhere = run.each(sweep_place, [(CONFIG_MAPS, self.home), (SECRETS, "")])
        if not everywhere:
            sweep_place((SECRETS, self.home))

    def _create(self, pack: Pack, data: bytes) -> None:
        for number, name in enumerate(_part_names(pack)):
            part = base64.b64encode(data[number * _PART_SIZE : (number + 1) * _PART_SIZE]).decode()
            metadata = {"name": name, "namespace": self.home, "labels": self._labels}
            body = {"apiVersion": "v1", "kind": "Secret", "type": _TYPE, "metadata": metadata, "data": {"pack": part}}
            with suppress(Conflict):  # an earlier try has stored the same
                self._door.create(SECRETS, body, self._run.brief())

    def _delete_parts(self, pack: Pack) -> None:
        run, resource = self._run, _kind_of(pack)[0]
        for part in _part_names(pack):
            found = run.cluster.get(resource, pack["namespace"], part, run.brief(), metadata_only=True)
            if found and self._labels.items() <= labels_of(found).items():
                self._door.delete(resource, found, run.brief())


def _kind_of(pack: Mapping[str, Any]) -> tuple[Resource, str]:
    return (SECRETS, "data") if pack["secret"] else (CONFIG_MAPS, "binaryData")


def _part_names(pack: Mapping[str, Any]) -> list[str]:
    return [pack["name"], *(f"{pack['name']}.{number}" for number in range(1, pack["parts"]))]
