# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Packs: compressed text in ConfigMaps or Secrets. One is never changed, and several revisions may share it."""

from __future__ import annotations

import base64
import gzip
import hashlib
import secrets
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ..._client.cluster import Selection
from ..._client.discovery import CONFIG_MAPS, NAMESPACES, SECRETS, Resource
from ..._client.errors import Conflict, Forbidden
from ..._client.objects import Object, dig, is_terminating, key_of, labels_of, uid_of
from ..._errors import SlipwayError
from ..model.marks import HISTORY_LABEL
from ..record.store import stored_name
from ..run import Run

_HOME_LABEL = "slipway.dev/record-namespace"
_PART_SIZE = 900_000  # an object holds 1 MiB

#: What the record knows of a pack: `name`, `namespace`, the number of `parts`, `sha256`, `at`, and if it is a `secret`.
Pack = dict[str, Any]


class DamagedPack(SlipwayError):
    """It is missing, or is not what was written."""


class LostPack(DamagedPack):
    """It has gone with its Namespace."""


class Packs:
    """The packs of one platform."""

    def __init__(self, run: Run, home: str, known: Iterable[Pack]) -> None:
        """`home` is the record's namespace."""
        self._run, self.home = run, home
        self.known = {it["name"]: it for it in known}
        self._labels = {HISTORY_LABEL: run.name, _HOME_LABEL: home}
        self._read: dict[str, bytes] = {}

    def new_name(self, revision: int) -> str:
        return f"{stored_name(self._run.name)}.r{revision}-{secrets.token_hex(4)}"

    def write(self, name: str, text: str, secret_in: str | None = None) -> None:
        """With `secret_in` it is a Secret in that namespace."""
        run = self._run
        # The first line is random, or the checksum in the record would let anyone guess a secret.
        data = gzip.compress(f"{secrets.token_hex(16)}\n{text}".encode(), 3, mtime=0)
        parts = [data[start : start + _PART_SIZE] for start in range(0, len(data), _PART_SIZE)]
        pack = {"name": name, "namespace": secret_in or self.home, "secret": bool(secret_in), "parts": len(parts)}
        pack = {**pack, "sha256": hashlib.sha256(data).hexdigest(), "at": run.timestamp(later=2)}
        resource, field = _kind_of(pack)
        for part, part_name in zip(parts, _part_names(pack), strict=True):
            metadata = {"name": part_name, "namespace": pack["namespace"], "labels": self._labels}
            body = {"apiVersion": "v1", "kind": resource.kind, "metadata": metadata}
            body |= {"type": "slipway.dev/revision.v1"} if secret_in else {}
            with suppress(Conflict):  # the answer to our first try was lost
                run.cluster.create(resource, {**body, field: {"pack": base64.b64encode(part).decode()}}, run.brief())
            self.known[name] = pack
        self._read[name] = data

    def read(self, name: str) -> str:
        return gzip.decompress(self._verified(name)).decode().partition("\n")[2]

    def is_intact(self, name: str) -> bool:
        with suppress(DamagedPack, Forbidden):
            return bool(self._verified(name))
        return False

    def delete(self, name: str) -> None:
        run, pack = self._run, self.known[name]
        resource = _kind_of(pack)[0]
        for part in _part_names(pack):
            found = run.cluster.get(resource, pack["namespace"], part, run.brief(), metadata_only=True)
            if found and self._labels.items() <= labels_of(found).items():
                self._delete(resource, found)
        del self.known[name]

    def sweep(self, kept: Collection[str]) -> None:
        """Delete all other packs that we may list, also those that a killed run or a lost record has left."""
        run, labels = self._run, ",".join(f"{label}={value}" for label, value in self._labels.items())
        parts = {part for name in kept for part in _part_names(self.known[name])}
        others = {name: _kind_of(it)[0] for name, it in self.known.items() if name not in kept}

        def sweep_kind(resource: Resource) -> None:
            selection = Selection(self.home if resource == CONFIG_MAPS else "", labels=labels, metadata_only=True)
            with suppress(Forbidden):
                found = run.cluster.list(resource, selection, run.brief()).objects
                run.each(partial(self._delete, resource), (it for it in found if key_of(it).name not in parts))
                for name in (name for name, kind in others.items() if kind == resource):
                    del self.known[name]

        run.each(sweep_kind, (CONFIG_MAPS, SECRETS))

    def _delete(self, resource: Resource, obj: Object) -> None:
        key = key_of(obj)
        self._run.cluster.delete(resource, key.namespace, key.name, self._run.brief(), uid=uid_of(obj))

    def _verified(self, name: str) -> bytes:
        """The checksum also keeps whoever may write in a pack's namespace from slipping objects into a rollback."""
        if name not in self.known:
            raise DamagedPack(f"the record does not list {name}")
        if name not in self._read:
            run, pack = self._run, self.known[name]
            resource, field = _kind_of(pack)
            where = f"{resource.kind} {pack['namespace']}/{name}"
            parts = [run.cluster.get(resource, pack["namespace"], it, run.brief()) for it in _part_names(pack)]
            if None in parts:
                raise (LostPack if self._has_lost_its_namespace(pack) else DamagedPack)(f"{where} is missing")
            data = b"".join(base64.b64decode(dig(part, field, "pack") or "") for part in parts)
            if hashlib.sha256(data).hexdigest() != pack["sha256"]:
                raise DamagedPack(f"{where} is damaged")
            self._read[name] = data
        return self._read[name]

    def _has_lost_its_namespace(self, pack: Pack) -> bool:
        with suppress(Forbidden):
            found = self._run.cluster.get(NAMESPACES, None, pack["namespace"], self._run.brief(), metadata_only=True)
            return not found or is_terminating(found) or found["metadata"]["creationTimestamp"] > pack["at"]
        return False


def _kind_of(pack: Mapping[str, Any]) -> tuple[Resource, str]:
    return (SECRETS, "data") if pack["secret"] else (CONFIG_MAPS, "binaryData")


def _part_names(pack: Mapping[str, Any]) -> list[str]:
    return [pack["name"], *(f"{pack['name']}.{number}" for number in range(1, pack["parts"]))]
