# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads a platform's files on the control node, runs the module, and prints its closing report."""

from __future__ import annotations

import gc
from contextlib import suppress
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..plugin_utils._action.bytecode import cached_bytecode

with cached_bytecode():
    from ..module_utils._errors import InputError
    from ..modules.platform import TASK
    from ..plugin_utils._action.base import Call, TaskAction
    from ..plugin_utils._action.failure import explain_failure, fail
    from ..plugin_utils._action.files import Files
    from ..plugin_utils._action.fleet.reports import note_plan, note_status
    from ..plugin_utils._action.fleet.steps import STEPS
    from ..plugin_utils._action.offline.run import OFFLINE_ROLES, run_offline
    from ..plugin_utils._action.plain import plain
    from ..plugin_utils._action.plans import Review, conclude_review, forget_earlier_plan, read_review
    from ..plugin_utils._action.platform import UnreadableFiles, prepare_platform
    from ..plugin_utils._action.roles import RoleRun
    from ..plugin_utils._action.rounds import call_until_rendered
    from ..plugin_utils._action.worker import environment_of

# All that is loaded by now stays until the playbook ends. Left to the collector, it would be walked when Python exits,
# and in each worker that Ansible forks, which then has to copy its pages.
gc.freeze()

_SECONDS_TO_NOTE_A_REFUSAL = 3


def _ignore(_line: str) -> None:
    """For a task with `no_log`."""


class ActionModule(TaskAction):
    """The tasks of roles/runner set `resume` to the name of their role and to one of these steps:

    check   before Ansible validates the role's variables
    start   the first call of the module
    resume  a call after task files, with `failed` if one of their tasks has failed
    stop    fail with the cause. Ansible prints a failed result whole, so no other step may fail.

    The steps of a fleet have classes of their own, in `STEPS`.
    """

    TASK = TASK
    _review: Review | None = None
    _role: RoleRun | None = None
    _refusal: InputError | None = None
    _options: dict[str, Any] | None = None
    #: The plan of a review, before it is shortened for the result.
    _whole_plan: dict[str, Any] | None = None

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        resume = self._task.args.get("resume")
        self._request = plain(resume) if isinstance(resume, dict) and "step" in resume else {}
        if self._request.get("step") == "stop":
            return self._stop(task_vars or {})
        if step_class := STEPS.get(self._request.get("step", "")):
            step = step_class(
                self._task, self._connection, self._play_context, self._loader, self._templar, self._shared_loader_obj
            )
            step.TASK = TASK  # type: ignore[misc]
            return step.run(tmp, task_vars)
        try:
            result = super().run(tmp, task_vars)
        except AnsibleConnectionFailure as error:
            if self._role is None:
                raise
            # No rescue runs for an unreachable host, so in a fleet it is one more failure.
            dropped = {} if "__slipway_fleet" in (task_vars or {}) else {"unreachable": True}
            result, _lines = self.conclude({**dropped, "failed": True, "changed": False, "msg": str(error)})
            self._note_for_reports(self._role, task_vars or {}, result)
            return {**result, "failed": False, "run": self._role.outcome(result)}
        if self._role is None:
            return result
        self._note_for_reports(self._role, task_vars or {}, result)
        has_only_checked = self._request["step"] == "check" and not result.get("failed")
        return {**result, "run": self._role.not_started() if has_only_checked else self._role.outcome(result)}

    def _note_for_reports(self, role: RoleRun, variables: dict[str, Any], result: dict[str, Any]) -> None:
        if role.role == "plan":
            note_plan(self._task, variables, result, self._whole_plan)
        elif role.role == "status":
            note_status(self._task, variables, result)

    def _stop(self, variables: dict[str, Any]) -> dict[str, Any]:
        self._host = str(variables["inventory_hostname"])
        failure, lines = explain_failure(plain(variables["__runner_run"]))
        if not self._task.no_log:
            for line in lines:
                self._show(line)
        return fail(failure)

    def _run(self, variables: dict[str, Any], files: Files) -> dict[str, Any]:
        if self._request:
            self._role = RoleRun(self._request["role"], self._task, files)
            if self._request["step"] == "check":
                self._role.check()
                if self._role.role == "plan":
                    forget_earlier_plan(files)
                return {"changed": False}
            if self._role.role in OFFLINE_ROLES:
                return self._run_offline(self._role, files)
        return super()._run(variables, files)

    def _run_offline(self, role: RoleRun, files: Files) -> dict[str, Any]:
        show, warn = (_ignore, _ignore) if self._task.no_log else (self._show, self._warn)
        with environment_of(plain(self.task_environment())):
            return run_offline(role.role, role.offline_options(), files, bool(self._task.check_mode), show, warn)

    def arguments(self, files: Files) -> dict[str, Any]:
        given = super().arguments(files)
        if self._role is None:
            return given
        if self._request["step"] == "resume":
            return given | self._role.resume(self._request.get("failed"))
        return given | self._role.start()

    def prepare(self, options: dict[str, Any], files: Files) -> dict[str, Any]:
        self._options = options
        if self._role and self._role.role == "plan":
            if not self._task.check_mode:
                raise InputError("the role plan must run in check mode, or it would change the cluster")
            self._review = read_review(files)
        try:
            return {**prepare_platform(options, files), "review": bool(self._review)}
        except UnreadableFiles as refusal:
            if self._task.check_mode or self._task.async_val:
                raise
            self._refusal = refusal
            return refusal.prepared

    def converse(self, options: dict[str, Any], payload: dict[str, Any], call: Call) -> dict[str, Any]:
        if self._refusal:
            # Without a note of this in the history, a rollback would undo the install before it.
            with suppress(Exception):  # the mistake in the files is what the user must see
                call({**options, "timeout": _SECONDS_TO_NOTE_A_REFUSAL, "preflight": False}, payload)
            raise self._refusal
        if "render" not in payload["prepared"] or options.get("state") == "absent":
            return call(options, payload)
        if self._task.async_val:
            raise InputError("a platform whose templates use outputs or generated values cannot be run with `async`")
        return call_until_rendered(options, payload, call)

    def conclude(self, result: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        lines = list(result.get("report") or [])
        try:
            if self._review and "plan" in result:
                self._whole_plan = result["plan"]
                result, lines = conclude_review(result, self._review)
        except InputError as error:
            result = {**result, "plan": {}, "failed": True, "msg": str(error)}
        if result.get("failed"):
            name = self._options.get("name") if self._options else self._role and self._role.platform_name()
            named = {"platform": name} if name else {}
            result["summary"] = {**named, **result.get("summary", {}), "result": "failed"}
        return result, lines

    def follow_up(self, result: dict[str, Any]) -> dict[str, Any] | None:
        """No module runs while task files do, so something else must renew the lock."""
        if not result.get("pending"):
            return None
        return {"name": result["name"], "resume": {"token": result["token"], "hold": True}}
