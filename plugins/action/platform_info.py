# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs platform_info, and prints its report for the role `status`."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action.bytecode import cached_bytecode

with cached_bytecode():
    from ..module_utils._values import parse_boolean
    from ..modules.platform_info import TASK
    from ..plugin_utils._action.base import TaskAction
    from ..plugin_utils._action.files import Files
    from ..plugin_utils._action.fleet.reports import note_status
    from ..plugin_utils._action.platform import identify_platform
    from ..plugin_utils._action.roles import RoleRun


class ActionModule(TaskAction):
    """The role `status` sets `__status_problems` on its task, to the lines that it wants after the report."""

    TASK = TASK
    _role: RoleRun | None = None
    _problems: list[str]
    _must_be_ready = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        if self._role is None:
            return result
        note_status(self._task, task_vars or {}, result)
        return {**result, "run": self._role.outcome(result)}

    def arguments(self, files: Files) -> dict[str, Any]:
        given = super().arguments(files)
        if "__status_problems" not in files.variables:
            return given
        role = self._role = RoleRun("status", self._task, files)
        options = role.start()
        self._problems = role.value("__status_problems")
        self._must_be_ready = parse_boolean(options["require_ready"] or False, "status_require_ready")
        return {**given, **identify_platform(options, files), "connection": options["connection"]}

    def conclude(self, result: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        if self._role is None or result.get("failed"):
            return result, []
        result["webhook_problems"] = self._problems
        unready = [platform["name"] for platform in result["platforms"] if not platform["ready"]] + result["unreadable"]
        if self._must_be_ready and unready:
            advice = "The report above says what each component is waiting for."
            result |= {"failed": True, "msg": f"not ready: {', '.join(unready)}", "advice": advice}
        elif self._must_be_ready and not result["platforms"]:
            advice = f"Check the platform's name, and that {result['server']} is the cluster that you mean."
            result |= {"failed": True, "msg": "nothing is installed to be ready", "advice": advice}
        return result, [*result["report"], *self._problems]
