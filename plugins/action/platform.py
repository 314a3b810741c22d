# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads a platform's files on the controller, runs the module, and prints its closing report."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action.bytecode import cached_bytecode

with cached_bytecode():
    from ..module_utils._errors import InputError
    from ..modules.platform import TASK
    from ..plugin_utils._action.base import Call, TaskAction
    from ..plugin_utils._action.failure import explain_failure
    from ..plugin_utils._action.files import Files
    from ..plugin_utils._action.plans import Review, conclude_review, read_review
    from ..plugin_utils._action.platform import prepare_platform
    from ..plugin_utils._action.rounds import call_until_rendered


class ActionModule(TaskAction):
    TASK = TASK
    _review: Review | None = None

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        resume = self._task.args.get("resume")
        if not (isinstance(resume, dict) and "stop" in resume):
            return super().run(tmp, task_vars)
        # A role's last task. Ansible prints a failed result whole, so the run's own task was not let fail.
        self._host = str((task_vars or {}).get("inventory_hostname", "localhost"))
        lines, cause = explain_failure(resume["stop"])
        for line in [] if self._task.no_log else lines:
            self._show(line)
        return {"failed": True, "changed": False, "msg": cause}

    def prepare(self, options: dict[str, Any], files: Files) -> dict[str, Any]:
        self._review = read_review(files) if self._task.check_mode else None
        return {**prepare_platform(options, files), "review": bool(self._review)}

    def converse(self, options: dict[str, Any], payload: dict[str, Any], call: Call) -> dict[str, Any]:
        if "render" not in payload["prepared"] or options.get("state") == "absent":
            return call(options, payload)
        if self._task.async_val:
            raise InputError("a platform whose templates use outputs or generated values cannot be run with `async`")
        return call_until_rendered(options, payload, call)

    def conclude(self, result: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        lines = list(result.get("report") or [])
        try:
            if self._review and "plan" in result:
                result, lines = conclude_review(result, self._review)
        except InputError as error:
            result = {**result, "plan": {}, "failed": True, "msg": str(error)}
        if result.get("failed"):  # the roles tell a failure by this
            result["summary"] = {**result.get("summary", {}), "result": "failed"}
        return result, lines

    def follow_up(self, result: dict[str, Any]) -> dict[str, Any] | None:
        """No module runs while task files do, so something else must renew the lock."""
        if not result.get("pending"):
            return None
        return {"name": result["name"], "resume": {"token": result["token"], "hold": True}}
