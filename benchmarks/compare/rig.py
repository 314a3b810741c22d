# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A sandbox that measures commands. Requests are counted in the API server's audit log, so nothing sits between."""

from __future__ import annotations

import json
import secrets
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from tools.sandbox import ControlPlane
from tools.sandbox.processes import run

from .contenders import Command
from .delay import DistantPort

_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "users": ["contender"]}, {"level": "None"}],
}
_CACHES = ("XDG_CACHE_HOME", "HELM_CACHE_HOME", "HELMFILE_CACHE_HOME", "KUBECACHEDIR")
_WRITES = ("create", "update", "patch", "delete", "deletecollection")


class BenchmarkError(Exception):
    """A contender failed, or did not do the work."""


class Measurement(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process
    requests: float
    writes: float


class Rig(ControlPlane):
    #: When the command last measured began, and its audit events.
    last_start: float
    last_requests: list[dict[str, str]]

    def __init__(self, delay: float = 0) -> None:
        """`delay` is the seconds that are added to each of a contender's round trips."""
        super().__init__()
        self._delay = delay
        self._distant: DistantPort | None = None

    def close(self) -> None:
        if self._distant:
            self._distant.close()
        super().close()

    def prepare(self, command: Command) -> None:
        """Runs a command as a contender's, without counting it."""
        self._run(command)

    def empty_caches(self) -> None:
        shutil.rmtree(self.directory / "caches", ignore_errors=True)

    def measure(self, command: Command) -> Measurement:
        return self._run(command)

    def _run(self, command: Command) -> Measurement:
        log = self.directory / "contender.log"
        env = {name: value for name, value in self.env().items() if not name.startswith(("ANSIBLE_", "PYTHON"))}
        env |= {
            "KUBECONFIG": str(self._contenders_kubeconfig),
            "ANSIBLE_HOME": str(self.directory / "ansible"),
            "ANSIBLE_CONFIG": str(self.directory / "ansible.cfg"),
            "TMPDIR": str(self.directory),  # where kubernetes.core keeps what it has discovered
            **{name: str(self.directory / "caches" / name.lower()) for name in _CACHES},
            **command.variables,
        }
        stopwatch = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py")), str(log)]
        with self._audit_log.open() as audit:
            audit.seek(0, 2)
            status, start, seconds, megabytes = run(
                [*stopwatch, *command.arguments], env=env, cwd=self.directory
            ).stdout.split()
            events = self.last_requests = [json.loads(line) for line in audit]
        self.last_start = float(start)
        if status != "0":
            raise BenchmarkError(f"{command.arguments[0]} ended with status {status}:\n{log.read_text()[-3000:]}")
        return Measurement(float(seconds), float(megabytes), len(events), sum(map(_is_write, events)))

    def _prepare(self) -> None:
        super()._prepare()
        token = secrets.token_hex(16)
        with (self.directory / "tokens.csv").open("a") as tokens:
            tokens.write(f"{token},contender,contender,system:masters\n")
        self._distant = DistantPort(self.port, self._delay) if self._delay else None
        server = f"https://127.0.0.1:{self._distant.port if self._distant else self.port}"
        self._contenders_kubeconfig = self.write_kubeconfig(user={"token": token}, server=server)
        self._audit_log = self.directory / "audit.jsonl"
        self._audit_log.touch()
        (self.directory / "ansible.cfg").touch()
        (self.directory / "audit.json").write_text(json.dumps(_POLICY))

    def _apiserver_flags(self) -> list[str]:
        audit = [f"--audit-policy-file={self.directory / 'audit.json'}", f"--audit-log-path={self._audit_log}"]
        return [*super()._apiserver_flags(), *audit, "--audit-log-maxsize=10000"]


def _is_write(event: dict[str, str]) -> bool:
    """Dry runs and access reviews store nothing."""
    path = event["requestURI"]
    return event["verb"] in _WRITES and "dryRun=" not in path and not path.startswith("/apis/authorization.k8s.io/")


def require(condition: bool, fault: str) -> None:
    if not condition:
        raise BenchmarkError(fault)
