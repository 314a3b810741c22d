# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads a platform's files on the controller, runs the module, and prints its closing report."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action.bytecode import cached_bytecode

with cached_bytecode():
    from ..modules.platform import TASK
    from ..plugin_utils._action.base import TaskAction
    from ..plugin_utils._action.files import Files
    from ..plugin_utils._action.platform import prepare_platform


class ActionModule(TaskAction):
    TASK = TASK

    def prepare(self, options: dict[str, Any], files: Files) -> dict[str, Any]:
        return prepare_platform(options, files)

    def closing_lines(self, result: dict[str, Any]) -> list[str]:
        return list(result.get("report") or [])

    def follow_up(self, result: dict[str, Any]) -> dict[str, Any] | None:
        """No module runs while task files do, so something else must renew the lock."""
        if not result.get("pending"):
            return None
        return {"name": result["name"], "resume": {"token": result["token"], "hold": True}}
