# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs platform_info, and prints its report for the playbook `status`."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action.bytecode import cached_bytecode

with cached_bytecode():
    from ..modules.platform_info import TASK
    from ..plugin_utils._action.base import TaskAction
    from ..plugin_utils._action.files import Files


class ActionModule(TaskAction):
    TASK = TASK
    #: The lines that the playbook wants after the report. None if nothing is to be printed.
    _more: list[str] | None = None

    def prepare(self, options: dict[str, Any], files: Files) -> dict[str, Any]:
        self._more = files.template(files.variables.get("__slipway_show"), "the status")
        return {}

    def conclude(self, result: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        return result, [] if self._more is None else [*result.get("report", []), *self._more]
