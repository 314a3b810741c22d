# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps downloads between runs, each under its SHA-256.

Nothing in the folder is trusted, since every read checks the digest. So a damaged file is only a miss, and runs side by
side need no lock. A run also works where the folder cannot be written, and then downloads again.
Whenever a file is added, those that no run has used for long are deleted.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_DOWNLOADS = "downloads"
_UNFINISHED = ".unfinished-"
_SECONDS_UNTIL_ABANDONED = 3600
_SECONDS_UNTIL_UNUSED = 30 * 24 * 3600
_MOST_BYTES = 2**30


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read(digest: str) -> bytes | None:
    """The bytes that have this digest, if the cache has them whole."""
    data = load(digest)
    return data if data is not None and sha256(data) == digest else None


def write(data: bytes) -> None:
    if load(digest := sha256(data)) != data:
        save(digest, data)


def load(name: str, folder: Path | None = None) -> bytes | None:
    """Whatever is stored under this name, by default among the downloads. The caller must check it."""
    path = (folder or folder_of(_DOWNLOADS)) / name
    with suppress(OSError):
        os.utime(path)  # many file systems do not note a read
    try:
        return path.read_bytes()
    except OSError:
        return None


def save(name: str, data: bytes, folder: Path | None = None) -> None:
    """Only the user can read the file. It gets its name once it is whole, so that a reader never sees a part of it."""
    folder = folder or folder_of(_DOWNLOADS)
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, unfinished = tempfile.mkstemp(prefix=_UNFINISHED, dir=folder)
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(unfinished, folder / name)
        _prune(folder)


def _prune(folder: Path) -> None:
    """Deletes what a kill has left, what is unused, and the least recently used of what is over the limit."""
    files = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # another run may be saving or pruning too
            files.append((path.stat(), path))
    size = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        size += status.st_size
        lifetime = _SECONDS_UNTIL_ABANDONED if path.name.startswith(_UNFINISHED) else _SECONDS_UNTIL_UNUSED
        if time.time() - status.st_mtime > lifetime or size > _MOST_BYTES:
            path.unlink(missing_ok=True)


def folder_of(kind: str) -> Path:
    """Each kind of file has a folder of its own."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "slipway", kind)
