# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Files for credentials, for the programs and libraries that take nothing but a path. A kill leaves none behind."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

# The script removes the folder once its input ends, which happens when we close the pipe or die. It ignores signals.
_CLEANER = 'trap "" HUP INT TERM; read -r line; rm -rf -- "$1"'


@contextmanager
def private_file(content: bytes) -> Iterator[str]:
    """A path at which this process and its children can read `content`, as often as they like."""
    with tempfile.TemporaryFile() as file:
        path = _path_of(file.fileno())
        if path:
            file.write(content)
            file.flush()
        with ExitStack() as stack:
            yield path or stack.enter_context(_watched_file(content))


def _path_of(descriptor: int) -> str | None:
    """Linux gives a path to an open file that has no name."""
    folder = f"/proc/{os.getpid()}/fd"
    with suppress(OSError):
        # The folder is root's where the kernel would keep our children out of it.
        is_ours = os.stat(folder).st_uid == os.geteuid()
        if is_ours and os.path.samestat(os.stat(f"{folder}/{descriptor}"), os.fstat(descriptor)):
            return f"{folder}/{descriptor}"
    return None


@contextmanager
def _watched_file(content: bytes) -> Iterator[str]:
    """A named file, and a process that removes it when we end. On macOS, /dev/fd could be read only once."""
    with tempfile.TemporaryDirectory(prefix="slipway-") as folder:
        reading, writing = os.pipe()
        with open(reading, "rb"), open(writing, "wb") as lifeline:
            cleaner = os.posix_spawn(
                "/bin/sh",
                ["sh", "-c", _CLEANER, "sh", folder],
                {"PATH": os.defpath},
                file_actions=[(os.POSIX_SPAWN_DUP2, reading, 0)],
                setpgroup=0,  # so that a kill of our whole group spares it
            )
            try:
                path = os.path.join(folder, "content")
                with open(path, "wb") as file:
                    file.write(content)
                yield path
            finally:
                lifeline.write(b"\n")
                lifeline.close()
                os.waitpid(cleaner, 0)
