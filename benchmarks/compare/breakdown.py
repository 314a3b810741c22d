# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Where a command's time goes: before, during and after its requests, and on whose CPU."""

from __future__ import annotations

import os
import statistics
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from .contenders import Command
from .rig import Measurement, Rig

COLUMNS = ("before the first request", "first to last", "after the last", "client CPU", "control plane CPU")
_SERVERS = ("etcd", "kube-apiserver", "kube-controller-manager")


class Breakdown(NamedTuple):
    before: float
    during: float
    after: float
    client_cpu: float
    server_cpu: float


class BreakdownRig(Rig):
    """Keeps a breakdown of each command that it measures."""

    def __init__(self, delay: float = 0) -> None:
        super().__init__(delay)
        self.breakdowns: list[Breakdown] = []

    def measure(self, command: Command) -> Measurement:
        client, server = _children_cpu(), self._server_cpu()
        measured = super().measure(command)
        # Python 3.10 does not read a trailing Z.
        stamps = [event["requestReceivedTimestamp"].replace("Z", "+00:00") for event in self.last_requests]
        first, last = (datetime.fromisoformat(pick(stamps)).timestamp() - self.last_start for pick in (min, max))
        cpu = _children_cpu() - client, self._server_cpu() - server
        self.breakdowns.append(Breakdown(first, last - first, measured.seconds - last, *cpu))
        return measured

    def _server_cpu(self) -> float:
        stats = [Path(f"/proc/{self.supervisor.pid(name)}/stat").read_text().rpartition(")")[2] for name in _SERVERS]
        return sum(int(ticks) for stat in stats for ticks in stat.split()[11:13]) / os.sysconf("SC_CLK_TCK")


def median_breakdown(runs: list[Breakdown]) -> Breakdown:
    return Breakdown(*map(statistics.median, zip(*runs, strict=True)))


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
