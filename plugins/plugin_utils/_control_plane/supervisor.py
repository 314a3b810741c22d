# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Background programs and scratch folders that cannot outlive their owner."""

from __future__ import annotations

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .errors import ControlPlaneError

Command = Sequence[str | Path]


class Supervisor:
    """Starts named programs in the janitor's process group, each with a log file in `directory`."""

    def __init__(self) -> None:
        self._programs: dict[str, subprocess.Popen[bytes]] = {}
        # The script's path stays off the command line, or whoever kills everything named "ansible" would kill it too.
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", "janitor.py"],
            cwd=Path(__file__).parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            **_in_group(0),
        )
        self.directory = self.scratch()

    def scratch(self, parent: str | None = None) -> Path:
        """A folder that only this user can enter. The janitor hears of it first, so that no kill can leave it."""
        path = Path(parent or tempfile.gettempdir(), f"slipway-{secrets.token_hex(5)}").absolute()
        self.remove_later(path)
        path.mkdir(mode=0o700)
        return path

    def remove_later(self, path: Path) -> None:
        print(path, file=self._janitor.stdin, flush=True)

    def start(self, name: str, command: Command, env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        if name in self._programs:
            raise ControlPlaneError(f"{name} is already running")
        try:
            with (self.directory / f"{name}.log").open("ab") as log:
                self._programs[name] = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self.directory,
                    env=env,
                    **_in_group(self._janitor.pid),
                )
        except OSError as error:  # as for a program that is built for another kind of machine
            raise ControlPlaneError(f"cannot start {command[0]}: {error.strerror}") from error
        return self._programs[name]

    def run(self, name: str, command: Command, env: Mapping[str, str]) -> None:
        """Run a long job to its end."""
        status = self.start(name, command, env).wait()
        self.stop(name)
        if status:
            raise ControlPlaneError(f"{name} ended with status {status}:\n{self.log(name)[-3000:]}")

    def stop(self, name: str) -> None:
        if program := self._programs.pop(name, None):
            program.kill()
            program.wait()

    def pid(self, name: str) -> int:
        return self._programs[name].pid

    def log(self, name: str) -> str:
        return (self.directory / f"{name}.log").read_text(errors="replace")

    def require_running(self) -> None:
        for name, program in self._programs.items():
            if program.poll() is not None:
                raise ControlPlaneError(f"{name} ended with status {program.returncode}:\n{self.log(name)[-3000:]}")

    def wait_until(self, what: str, condition: Callable[[], object], timeout: float = 180) -> None:
        """Wait for `condition`, but no longer than every program lives."""
        deadline = time.monotonic() + timeout
        while not condition():
            self.require_running()
            if time.monotonic() > deadline:
                logs = "".join(f"\n--- {name}\n{self.log(name)[-1500:]}" for name in self._programs)
                raise ControlPlaneError(f"waited {timeout:g} s for {what}{logs}")
            time.sleep(0.1)

    def close(self) -> None:
        for name in reversed(list(self._programs)):
            self.stop(name)
        if self._janitor.returncode is None:
            self._janitor.communicate()  # its output closes when the clearing up is done


def _in_group(group: int) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        return {"process_group": group}
    return {"preexec_fn": lambda: os.setpgid(0, group)}
