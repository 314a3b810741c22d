# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the module capture, and saves what it has found on the control node."""

from __future__ import annotations

import base64
import zlib
from pathlib import Path
from typing import Any

from ..plugin_utils._action.bytecode import cached_bytecode

with cached_bytecode():
    from ..module_utils._errors import InputError
    from ..module_utils._platform.model.capture import looks_like_a_capture
    from ..modules.capture import TASK
    from ..plugin_utils._action.base import Call, TaskAction
    from ..plugin_utils._action.files import Files
    from ..plugin_utils._action.plans import own_file
    from ..plugin_utils._action.roles import RoleRun
    from ..plugin_utils._action.saving import save


class ActionModule(TaskAction):
    """The role `capture` sets `__capture_role` on its task."""

    TASK = TASK
    _supports_async = False
    _role: RoleRun | None = None
    _path: Path

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        return {**result, "run": self._role.outcome(result)} if self._role else result

    def arguments(self, files: Files) -> dict[str, Any]:
        given = super().arguments(files)
        if "__capture_role" not in files.variables:
            return given
        self._role = RoleRun("capture", self._task, files)
        options = self._role.start()
        return {**given, **{name: options[name] for name in ("file", "timeout", "connection")}}

    def prepare(self, options: dict[str, Any], files: Files) -> dict[str, Any]:
        if not options.get("file"):
            raise InputError("no file was given. Set `capture_file` (for the module, `file`)")
        self._path = Path(own_file(str(options["file"]), files))
        if self._path.exists() and not (self._path.is_file() and looks_like_a_capture(files.read(str(self._path)))):
            advice = "Move that file, or choose another name."
            raise InputError(f"{self._path} exists and is not a capture, so it was not replaced", advice=advice)
        return {}

    def converse(self, options: dict[str, Any], payload: dict[str, Any], call: Call) -> dict[str, Any]:
        result = call(options, payload)
        if result.get("failed"):
            return result
        text = zlib.decompress(base64.b64decode(result.pop("packed"))).decode()
        changed = save(self._path, text, bool(self._task.check_mode))
        ending = "is up to date" if not changed else "would change" if self._task.check_mode else "is saved"
        message = f"{self._path} {ending}"
        return {
            **result,
            "changed": changed,
            "file": str(self._path),
            "msg": message,
            "report": [*result["report"], message],
        }

    def conclude(self, result: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        return result, list(result.get("report", ())) if self._role else []
