# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A script that clears up after a control plane, however its owner ended.

It starts the process group that the programs join, and reads paths from its input, one a line. The input
closes when the owner leaves or dies. It then kills the group and removes the paths.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path


def remove(path: str) -> None:
    if path.startswith("/sys/fs/cgroup/"):
        # A cgroup's files cannot be unlinked. They go with the folder.
        for folder, _folders, files in os.walk(path, topdown=False):
            with contextlib.suppress(OSError):
                if "freezer.state" in files:  # a frozen process cannot die
                    Path(folder, "freezer.state").write_text("THAWED")
                os.rmdir(folder)
    else:
        shutil.rmtree(path, ignore_errors=True)


def main() -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    group = os.getpid()
    if os.fork():
        return  # the child goes on as an orphan, so that a kill of the owner with all its descendants misses it
    paths = sys.stdin.read().splitlines()
    os.setsid()
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    deadline = time.monotonic() + 30
    while any(map(os.path.exists, paths)) and time.monotonic() < deadline:
        time.sleep(0.05)  # a dying process may still write a file, or hold its cgroup
        for path in paths:
            remove(path)


if __name__ == "__main__":
    main()
