# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps downloads between runs, each under its SHA-256.

Nothing in the folder is trusted, since every read checks the digest. So a damaged file is only a miss, and runs side by
side need no lock. A run also works where the folder cannot be written, and then downloads again.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_UNFINISHED = ".unfinished-"
_SECONDS_UNTIL_ABANDONED = 3600


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read(digest: str) -> bytes | None:
    """The bytes that have this digest, if the cache has them whole."""
    data = load(digest)
    return data if data is not None and sha256(data) == digest else None


def write(data: bytes) -> None:
    if load(digest := sha256(data)) != data:
        save(digest, data)


def load(name: str) -> bytes | None:
    """Whatever is stored under this name. The caller must check it."""
    try:
        return (_folder() / name).read_bytes()
    except OSError:
        return None


def save(name: str, data: bytes) -> None:
    """Only the user can read the file. It gets its name once it is whole, so that a reader never sees a part of it."""
    with suppress(OSError):
        folder = _folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, unfinished = tempfile.mkstemp(prefix=_UNFINISHED, dir=folder)
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(unfinished, folder / name)
        for left_by_a_kill in folder.glob(f"{_UNFINISHED}*"):
            if time.time() - left_by_a_kill.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                left_by_a_kill.unlink()


def _folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "slipway", "downloads")
