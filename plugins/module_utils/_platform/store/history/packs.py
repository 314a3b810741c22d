# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Packs: compressed text in Secrets beside the record. One is never changed, and several revisions may share it."""

from __future__ import annotations

import base64
import gzip
import hashlib
import math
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
from ..upgrade import former_copy, is_misplaced

_HOME_LABEL = "slipway.dev/record-namespace"
_TYPE = "slipway.dev/revision.v1"
_PART_SIZE = 900_000  # an object holds 1 MiB

#: What the record knows of a pack: its `name`, `namespace`, number of `parts` and `sha256`, and that it is a `secret`.
Pack = dict[str, Any]


class DamagedPack(SlipwayError):
    """It is missing, or is not what was written."""


class Packs:
    """The packs of one platform."""

    def __init__(self, run: Run, home: str, known: Iterable[Pack]) -> None:
        """`home` is the record's namespace."""
        self._run = run
        self.home = home
        self.known = {pack["name"]: pack for pack in known}
        self._labels = {HISTORY_LABEL: run.name, _HOME_LABEL: home}
        self._read: dict[str, bytes] = {}

    def read(self, name: str) -> str:
        return gzip.decompress(self.verified_data(name)).decode().partition("\n")[2]

    def is_intact(self, name: str) -> bool:
        with suppress(DamagedPack, Forbidden):
            return bool(self.verified_data(name))
        return False

    def misplaced(self) -> list[str]:
        """The packs that are not yet, or not only, Secrets beside the record."""
        return [name for name, pack in self.known.items() if is_misplaced(pack, self.home)]

    def beside_record(self, pack: Pack) -> Pack:
        return {**pack, "namespace": self.home, "secret": True}

    def verified_data(self, name: str) -> bytes:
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
        parts = math.ceil(len(data) / _PART_SIZE)
        self.known[name] = self.beside_record(
            {"name": name, "parts": parts, "sha256": hashlib.sha256(data).hexdigest()}
        )
        self.create_parts(self.known[name], data)
        self._read[name] = data

    def delete(self, name: str) -> None:
        pack = self.known[name]
        if original := former_copy(pack):
            self.delete_parts(original)
        self.delete_parts(pack)
        del self.known[name]

    def sweep(self, kept: Collection[str]) -> None:
        """Delete all packs but those in `kept`, including any that a killed run or a lost record has left."""
        run, labels = self._run, ",".join(f"{label}={value}" for label, value in self._labels.items())
        wanted = {
            (_kind_of(pack)[0].kind, pack["namespace"], part)
            for pack in (self.known[name] for name in kept)
            for part in _part_names(pack)
        }

        def sweep_place(place: tuple[Resource, str]) -> bool:
            resource, namespace = place
            try:
                found = run.cluster.list(resource, Selection(namespace, labels=labels, metadata_only=True), run.brief())
            except Forbidden:
                return False
            for obj in found.objects:
                key = key_of(obj)
                if (key.kind, key.namespace, key.name) not in wanted and self._door.admits(resource, key.name):
                    self._door.delete(resource, obj, run.brief())
            return True

        _config_maps, may_list_all_secrets = run.each(sweep_place, [(CONFIG_MAPS, self.home), (SECRETS, "")])
        if not may_list_all_secrets:
            sweep_place((SECRETS, self.home))

    def create_parts(self, pack: Pack, data: bytes) -> None:
        for number, name in enumerate(_part_names(pack)):
            part = base64.b64encode(data[number * _PART_SIZE : (number + 1) * _PART_SIZE]).decode()
            metadata = {"name": name, "namespace": self.home, "labels": self._labels}
            body = {"apiVersion": "v1", "kind": "Secret", "type": _TYPE, "metadata": metadata, "data": {"pack": part}}
            with suppress(Conflict):  # an earlier try has stored the same
                self._door.create(SECRETS, body, self._run.brief())

    def delete_parts(self, pack: Pack) -> None:
        run, resource = self._run, _kind_of(pack)[0]
        for part in _part_names(pack):
            found = run.cluster.get(resource, pack["namespace"], part, run.brief(), metadata_only=True)
            if found and self._labels.items() <= labels_of(found).items():
                self._door.delete(resource, found, run.brief())


def _kind_of(pack: Mapping[str, Any]) -> tuple[Resource, str]:
    return (SECRETS, "data") if pack["secret"] else (CONFIG_MAPS, "binaryData")


def _part_names(pack: Mapping[str, Any]) -> list[str]:
    return [pack["name"], *(f"{pack['name']}.{number}" for number in range(1, pack["parts"]))]
