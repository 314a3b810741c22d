# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Background programs and scratch folders that cannot outlive their owner."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .errors import CommandError, SandboxError

Command = Sequence[str | Path]


class Supervisor:
    """Starts named programs in the janitor's process group, each with a log file in `directory`."""

    def __init__(self) -> None:
        self._programs: dict[str, subprocess.Popen[bytes]] = {}
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("janitor.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            **_in_group(0),
        )
        self.directory = self.scratch()

    def scratch(self, parent: str | None = None) -> Path:
        path = Path(tempfile.mkdtemp(prefix="slipway-", dir=parent))
        self.remove_later(path)
        return path

    def remove_later(self, path: Path) -> None:
        print(path, file=self._janitor.stdin, flush=True)

    def start(self, name: str, command: Command, env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        if name in self._programs:
            raise SandboxError(f"{name} is already running")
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
        return self._programs[name]

    def run(self, name: str, command: Command, env: Mapping[str, str]) -> None:
        """Run a long job to its end."""
        status = self.start(name, command, env).wait()
        self.stop(name)
        if status:
            raise SandboxError(f"{name} ended with status {status}:\n{self.log(name)[-3000:]}")

    def stop(self, name: str) -> None:
        if program := self._programs.pop(name, None):
            program.kill()
            program.wait()

    def pid(self, name: str) -> int:
        return self._programs[name].pid

    def log(self, name: str) -> str:
        return (self.directory / f"{name}.log").read_text(errors="replace")

    def wait_until(self, what: str, condition: Callable[[], object], timeout: float = 180) -> None:
        """Wait for `condition`, but no longer than every program lives."""
        deadline = time.monotonic() + timeout
        while not condition():
            for name, program in self._programs.items():
                if program.poll() is not None:
                    raise SandboxError(f"{name} ended with status {program.returncode}:\n{self.log(name)[-3000:]}")
            if time.monotonic() > deadline:
                logs = "".join(f"\n--- {name}\n{self.log(name)[-1500:]}" for name in self._programs)
                raise SandboxError(f"waited {timeout:g} s for {what}{logs}")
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


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    input: str | None = None,
    check: bool = True,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end and capture its output as text."""
    done = subprocess.run(command, env=env, cwd=cwd, input=input or "", capture_output=True, text=True, check=False)
    if check and done.returncode:
        raise CommandError(done.returncode, " ".join(map(str, command)), done.stdout, done.stderr)
    return done
