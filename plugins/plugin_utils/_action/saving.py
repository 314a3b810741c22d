# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes a file on the control node, whole or not at all."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ...module_utils._errors import InputError


def save(path: Path, text: str, check_mode: bool) -> bool:
    """Returns whether the file changes. One that has this text already is not touched."""
    path = Path(os.path.realpath(path))  # a link stays a link
    data = text.encode(errors="replace")
    try:
        # Git may check a file out with the line ends of Windows.
        if path.exists() and path.read_bytes().replace(b"\r\n", b"\n") == data:
            return False
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    if not check_mode:
        write_whole(path, data)
    return True


def write_whole(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise InputError(f"cannot write {path}: {error.strerror}") from None
