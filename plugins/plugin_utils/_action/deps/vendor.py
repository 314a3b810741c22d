# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The folder in the user's project that has a copy of every download."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ....module_utils._errors import InputError
from ....module_utils._platform.download_cache import sha256
from ..files import Files
from ..saving import write_whole
from .lock_file import CHART, Lock, Pin, Request, parse_lock

#: It lists the lock files that use the folder, so that none of them deletes what another needs.
_USERS = ".locks"
_OURS = re.compile(r".+-([0-9a-f]{12})\.(?:tgz|yaml)")


def file_name(request: Request, pin: Pin) -> str:
    last = "hidden" if request.name.startswith("sha256:") else request.name.partition("?")[0].rpartition("/")[2]
    stem = re.sub(r"\.(?:tgz|ya?ml|json)$|[:@].*", "", last) or "download"
    stem = stem if pin.version in stem else f"{stem}-{pin.version}"
    extension = "tgz" if request.kind == CHART else "yaml"
    return f"{re.sub(r'[^A-Za-z0-9._+-]', '_', stem)[:100].lstrip('.')}-{pin.sha256[:12]}.{extension}"


class Vendor:
    def __init__(self, files: Files, lock_file: str, lock: Lock) -> None:
        self._files, self._lock_file, self._lock = files, lock_file, lock
        self.folder = Path(os.path.normpath(os.path.join(os.path.dirname(lock_file), lock.vendor)))

    def path(self, request: Request) -> Path:
        return self.folder / file_name(request, self._lock.pins[request])

    def read(self, request: Request) -> bytes | None:
        """The copy, if it has the locked bytes. The user may have encrypted it with Ansible Vault."""
        path = self.path(request)
        data = self._files.read(str(path)) if path.is_file() else None
        return data if data is not None and sha256(data) == self._lock.pins[request].sha256 else None

    def lacking(self) -> list[Request]:
        return [request for request in self._lock.pins if self.read(request) is None]

    def find(self, digest: str) -> bytes | None:
        return next((self.read(request) for request, pin in self._lock.pins.items() if pin.sha256 == digest), None)

    @property
    def is_registered(self) -> bool:
        return os.path.relpath(self._lock_file, self.folder) in self._users()

    def fill(self, contents: Mapping[Request, bytes]) -> None:
        if not (self.folder.is_dir() and any(self.folder.iterdir())):
            write_whole(self.folder / ".gitattributes", b"# Other line endings would change the digests.\n* -text\n")
        if not self.is_registered:
            users = sorted([*self._users(), os.path.relpath(self._lock_file, self.folder)])
            write_whole(self.folder / _USERS, "".join(f"{user}\n" for user in users).encode())
        for request, content in contents.items():
            write_whole(self.path(request), content)

    def unused(self) -> list[Path]:
        """The copies that no lock file names. A file is taken for a copy only if its name has its own digest."""
        try:
            needed = {file_name(*entry) for lock in [self._lock, *self._other_locks()] for entry in lock.pins.items()}
        except (InputError, OSError):
            return []  # a lock file that is on another branch, or that cannot be read, may need any of them
        return [
            path
            for path in sorted(self.folder.glob("*"))
            if path.name not in needed
            and (named := _OURS.fullmatch(path.name))
            and path.is_file()
            and sha256(path.read_bytes()).startswith(named[1])
        ]

    def _users(self) -> list[str]:
        path = self.folder / _USERS
        return [line for line in path.read_text(encoding="utf-8").splitlines() if line] if path.is_file() else []

    def _other_locks(self) -> Iterable[Lock]:
        for user in self._users():
            if (path := os.path.normpath(self.folder / user)) != self._lock_file:
                yield parse_lock(Path(path).read_bytes(), path)
