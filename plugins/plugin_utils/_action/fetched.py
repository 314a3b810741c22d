# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps what a run has fetched across its pauses, so that it never mixes two versions of one URL."""

from __future__ import annotations

import fcntl
import hmac
import zlib
from collections.abc import Callable
from pathlib import Path

from ansible import constants
from ansible.parsing.vault import VaultLib, VaultSecret


class Fetched:
    """The copies lie in the playbook's temporary folder. A kill would leave them, so they are encrypted."""

    def __init__(self, key: str | None) -> None:
        """Without a key, for a run that cannot pause, nothing is written."""
        self._key = key
        self._known: dict[str, bytes] = {}

    def once(self, address: str, make: Callable[[], bytes]) -> bytes:
        """Only until the next pause, for a component that is read several times."""
        if address not in self._known:
            self._known[address] = make()
        return self._known[address]

    def get(self, address: str, fetch: Callable[[], bytes]) -> bytes:
        return self.once(address, lambda: self._kept(address, fetch))

    def put(self, address: str, data: bytes) -> None:
        self.get(address, lambda: data)

    def find(self, address: str) -> bytes | None:
        """What has been put there, by this task or by another that has the key."""

        def missing() -> bytes:
            raise KeyError(address)

        try:
            return self.get(address, missing)
        except KeyError:
            return None

    def _kept(self, address: str, fetch: Callable[[], bytes]) -> bytes:
        if not self._key:
            return fetch()
        name = hmac.new(self._key.encode(), address.encode(), "sha256").hexdigest()
        folder = Path(constants.DEFAULT_LOCAL_TMP)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # a task file may have removed it
        with open(folder / f"slipway-{name}", "a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # hosts that share a key fetch once, and so get the same
            file.seek(0)
            if kept := file.read():
                return decrypted(kept, self._key)
            data = fetch()
            file.write(encrypted(data, self._key))
            return data


def encrypted(data: bytes, key: str) -> bytes:
    return bytes(_vault(key).encrypt(zlib.compress(data, 1)))


def decrypted(data: bytes, key: str) -> bytes:
    return zlib.decompress(_vault(key).decrypt(data))


def _vault(key: str) -> VaultLib:
    return VaultLib([("default", VaultSecret(key.encode()))])
