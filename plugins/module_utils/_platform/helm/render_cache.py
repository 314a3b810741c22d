# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps the results of a component's renderings between runs, in a file that only its platform's key opens.

A rendering has secret values, and it decides what is sent to the cluster. So the file is encrypted and authenticated
with a key that stays in the cluster. A file that does not open counts as empty, and without a key nothing is stored.
"""

from __future__ import annotations

import hmac
import json
import os
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import download_cache

try:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM
except ImportError:  # a host that runs the module needs no such package
    HAS_CRYPTOGRAPHY = False
else:
    HAS_CRYPTOGRAPHY = True

#: The collection's version. Another version may read a chart differently, and does not open this one's files.
VERSION = "0.1.0"
_NONCE_BYTES = 12


@dataclass(frozen=True)
class RenderStore:
    """Where renderings are kept, and the key that opens them."""

    key: bytes = field(repr=False)
    folder: Path = field(default_factory=lambda: download_cache.folder_of("renderings"))


class RenderCache:
    """Values by a digest of all that they were made from. Safe to share between threads."""

    def __init__(self, store: RenderStore, component: str) -> None:
        #: If not, its values last only for this run.
        self.is_stored = bool(store.key) and HAS_CRYPTOGRAPHY
        self._folder = store.folder
        self._name = hmac.digest(store.key, f"name of the renderings of {component}".encode(), "sha256").hex()
        self._key = hmac.digest(store.key, f"key of {VERSION} for the renderings of {component}".encode(), "sha256")
        #: What the file has, as JSON. A value is decoded only if this run asks for it.
        self._stored = self._load() if self.is_stored else {}
        self._used: dict[str, Any] = {}
        self._lock = threading.Lock()

    def get(self, digest: str) -> Any:
        """None if there is no such value."""
        if digest not in self._used and (text := self._stored.get(digest)):
            self._used[digest] = json.loads(text)
        return self._used.get(digest)

    def __setitem__(self, digest: str, value: Any) -> None:
        self._used[digest] = value

    def save(self) -> None:
        """If this run has added a value, the file gets those that it has used, and loses the others."""
        with self._lock:
            used = dict(self._used)
            if not self.is_stored or used.keys() <= self._stored.keys():
                return
            self._stored = {digest: self._stored.get(digest) or json.dumps(used[digest]).encode() for digest in used}
            lines = b"\n".join(part for digest, text in self._stored.items() for part in (digest.encode(), text))
            nonce = os.urandom(_NONCE_BYTES)
            download_cache.save(self._name, nonce + AESGCM(self._key).encrypt(nonce, lines, None), self._folder)

    def _load(self) -> dict[str, bytes]:
        data = download_cache.load(self._name, self._folder) or b""
        with suppress(InvalidTag, ValueError):
            lines = AESGCM(self._key).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None).split(b"\n")
            return {digest.decode(): text for digest, text in zip(lines[::2], lines[1::2], strict=True)}
        return {}
