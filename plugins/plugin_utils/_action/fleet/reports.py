# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""`plan_summary` and `status_report`: each host leaves its part in a ledger, and one task joins them."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from ....module_utils._platform.review.saved_plan import SavedPlan
from ..._fleet.plan_summary import markdown_summary, terminal_summary
from ..._fleet.plans import ClusterPlan, FleetPlan, cluster_plan
from ..._fleet.status import cluster_status, markdown_status, terminal_status
from ..base import TaskAction
from ..failure import fail
from ..files import Files
from ..plain import plain
from ..plans import save
from .ledger import Ledger

_NEVER_CAME = "the role did not run on this host, or did not end"


def note_plan(task: Any, variables: Mapping[str, Any], result: Mapping[str, Any], plan: SavedPlan | None) -> None:
    """`plan` is whole, and masked as the result is."""
    if not variables.get("plan_summary"):
        return
    error = str(result.get("msg") or "the run gave no reason") if result.get("failed") else ""
    if plan and result.get("plan"):
        # Before 2.19, ansible-core gives a remote module's text a type of its own, which PyYAML cannot write.
        part = cluster_plan(json.loads(json.dumps(plan)), bool(result.get("changed")), error)
    else:
        part = ClusterPlan(error or _NEVER_CAME)
    Ledger.of_play(task).put("plan", str(variables["inventory_hostname"]), vars(part))


def note_status(task: Any, variables: Mapping[str, Any], result: Mapping[str, Any]) -> None:
    if variables.get("status_report") or len(variables["ansible_play_hosts_all"]) > 1:
        part = cluster_status(result) if result.get("failed") or "platforms" in result else {"error": _NEVER_CAME}
        Ledger.of_play(task).put("status", str(variables["inventory_hostname"]), part)


class ReportStep(TaskAction):
    """It runs once for all the hosts of the play, whether they have failed or not."""

    _lines: list[str]

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self._lines = []
        result = super().run(tmp, task_vars)
        return fail(result) if result.get("failed") else result

    def _run(self, variables: dict[str, Any], files: Files) -> dict[str, Any]:
        self._host = "localhost"  # the lines belong to no one host, so they get no host's name
        ledger, hosts = Ledger.of_play(self._task), plain(variables["ansible_play_hosts_all"])
        if self._task.args["resume"]["role"] == "plan":
            self._report_plans(ledger, hosts, files)
        else:
            self._report_status(ledger, hosts, files)
        return {"changed": False}

    def conclude(self, result: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        return result, self._lines

    def _report_plans(self, ledger: Ledger, hosts: list[str], files: Files) -> None:
        fleet = FleetPlan((host, ClusterPlan(**ledger.get("plan", host) or {"error": _NEVER_CAME})) for host in hosts)
        rest = "in the file that `plan_file` saves for each host"
        self._lines += terminal_summary(fleet) if hosts[1:] else []
        self._lines.append(save(_path(files, "plan_summary"), markdown_summary(fleet, rest)))

    def _report_status(self, ledger: Ledger, hosts: list[str], files: Files) -> None:
        noted = {host: ledger.get("status", host) for host in hosts}
        clusters = {host: status or {"error": _NEVER_CAME} for host, status in noted.items()}
        # A play for many servers may have called the role for only one of them, with `run_once`.
        if sum(map(bool, noted.values())) > 1:
            self._lines += terminal_status(clusters)
        if path := _path(files, "status_report"):
            self._lines.append(save(path, markdown_status(clusters)))


def _path(files: Files, variable: str) -> str:
    return os.path.expanduser(str(files.variable(variable) or ""))
