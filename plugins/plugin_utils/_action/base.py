# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The control node's side of every module.

With a local connection the task runs right here, which saves packing and starting a module (half a second) and lets
it print as it goes. Anywhere else the module runs as usual.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase

from ...module_utils._ansible.credentials import credentials_in
from ...module_utils._ansible.payload import pack, with_hidden
from ...module_utils._ansible.results import failure_of, mask_again, mask_result
from ...module_utils._ansible.task import Surroundings, Task, missing_library, perform
from ...module_utils._errors import InputError
from ...module_utils._redaction import Redactor
from .display import masking_display, show, silence, spread_diff, warn
from .files import Files
from .lookup_secrets import learning_from_lookups, template_options_again
from .plain import plain
from .vault import vaulted_variables
from .worker import (
    collecting_rarely,
    dying_with_the_playbook,
    environment_of,
    in_the_background,
    run_program,
    share_one_heap,
    tailing,
)

_HIDDEN = ("kubeconfig", "connection", "proxy")
#: Gets the options and the payload, and gives the result.
Call = Callable[[dict[str, Any], dict[str, Any]], dict[str, Any]]


class TaskAction(ActionBase):  # type: ignore[misc]
    TASK: ClassVar[Task]
    #: The options that would mean something far wider if they were unset.
    KEPT_EMPTY: ClassVar[tuple[str, ...]] = ()
    _supports_async = True

    def arguments(self, files: Files) -> dict[str, Any]:
        """The task's options, as they were given."""
        return dict(plain(self._task.args))

    def prepare(self, options: dict[str, Any], files: Files) -> dict[str, Any]:
        """Read what the task needs from the control node. It may take options out, to keep them from being logged."""
        return {}

    def converse(self, options: dict[str, Any], payload: dict[str, Any], call: Call) -> dict[str, Any]:
        """Run the task. A module on another host may have to be called more than once."""
        return call(options, payload)

    def conclude(self, result: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The final result, and what to print now that the task has ended, wherever it ran. `result` is masked."""
        return result, []

    def follow_up(self, result: dict[str, Any]) -> dict[str, Any] | None:
        """The options for one more call, which runs in the background beside the playbook's next tasks."""
        return None

    def followed_up(self, result: dict[str, Any]) -> None:
        """Gets the result of that call, still in the background."""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        self._host = str(variables.get("inventory_hostname", "localhost"))
        files = Files(self, variables)
        share_one_heap()
        try:
            with (
                dying_with_the_playbook(),
                collecting_rarely(),
                masking_display(files.redactor),
                learning_from_lookups(files),
            ):
                self._learn_secrets(variables, files)
                result = self._run(variables, files)
        except AnsibleConnectionFailure as error:
            raise AnsibleConnectionFailure(files.redactor.text(str(error))) from None  # the host is unreachable
        except Exception as error:
            result = mask_result({"changed": False, **failure_of(error)}, files.redactor)
        finally:
            if not self._task.async_val:
                self._remove_tmp_path(self._connection._shell.tmpdir)
        result.pop("invocation", None)
        result, lines = self.conclude(result)
        holds_secrets = result.pop("holds_secrets", False)
        if self._task.diff:
            result, diff_lines = spread_diff(result, always=holds_secrets)
            lines = [*diff_lines, *lines]
        if not self._task.no_log:
            for line in lines:
                self._show(line)
        if holds_secrets:
            # Ansible still registers the result, but gives it to no callback. Version 2.16 heeds only the task's flag.
            self._task.no_log = result["_ansible_no_log"] = True
        return result

    def task_environment(self) -> dict[str, Any]:
        """The variables of the task's keyword `environment`."""
        variables: dict[str, Any] = {}
        self._compute_environment_string(variables)
        return variables

    def _learn_secrets(self, variables: dict[str, Any], files: Files) -> None:
        task = self._task
        written = [task.get_ds(), task.args, task.module_defaults, task.environment]
        files.redactor.add_vaulted(vaulted_variables(self._loader, [variables, *written]))
        files.learn_credentials(variables)
        template_options_again(files, task)

    def _run(self, variables: dict[str, Any], files: Files) -> dict[str, Any]:
        redactor = files.redactor
        # An AWX survey sends an unanswered question as empty text.
        given = {name: value for name, value in self.arguments(files).items() if value is not None}
        options = {name: value for name, value in given.items() if value != "" or name in self.KEPT_EMPTY}
        self._environment = self.task_environment()
        redactor.add(*credentials_in(options, {**os.environ, **plain(self._environment)}))
        is_local = self._connection.transport.rpartition(".")[2] == "local"
        with environment_of(plain(self._environment) if is_local else {}):
            payload: dict[str, Any] = {"prepared": self.prepare(options, files)}
        payload["options"] = {name: options.pop(name) for name in _HIDDEN if name in options}
        if is_local:
            payload["kubeconfigs"] = files.kubeconfigs(payload["options"])
        call = partial(self._call, redactor=redactor, variables=variables, is_local=is_local)
        result = self.converse(options, payload, call)
        if more := self.follow_up(result):
            rest = {**payload, "prepared": {}}
            in_the_background(lambda: self._call_quietly({**options, **more}, rest, redactor, variables, is_local))
        return result

    def _call_quietly(
        self,
        options: dict[str, Any],
        payload: dict[str, Any],
        redactor: Redactor,
        variables: dict[str, Any],
        is_local: bool,
    ) -> None:
        """For a process of its own, which must neither print nor use the task's temporary folder."""
        silence()
        self._task.no_log, self._connection._shell.tmpdir = True, None
        try:
            result = self._call(options, payload, redactor, variables, is_local)
        except Exception as error:
            result = mask_result(failure_of(error), redactor)
        self.followed_up(result)

    def _call(
        self,
        options: dict[str, Any],
        payload: dict[str, Any],
        redactor: Redactor,
        variables: dict[str, Any],
        is_local: bool,
    ) -> dict[str, Any]:
        is_ours = is_local and not (self._task.async_val or self._connection.become)
        if is_ours and self._is_our_python(variables):
            return self._run_here(options, payload, redactor)
        payload = {
            **payload,
            "prepared": {key: value for key, value in payload["prepared"].items() if not callable(value)},
        }
        # Another host is told only the secrets that it gets anyway. The rest are masked here, in what it answers.
        told = redactor.secrets if is_local else redactor.secrets_within([options, payload])
        payload = {**payload, "secrets": sorted(told), "uses_vault": redactor.uses_vault}
        with tailing(self._show if is_ours and not self._task.no_log else None) as path:
            arguments = {**options, "prepared": pack({**payload, **({"progress_file": path} if path else {})})}
            result = dict(
                self._execute_module(module_args=arguments, task_vars=variables, wrap_async=self._task.async_val)
            )
        # From ansible-core 2.19 this is an object with a copy of `msg`. Ansible makes it again from the masked one.
        if not isinstance(result.get("exception", ""), str):
            del result["exception"]
        if "history" not in result:  # the task itself never ran, so nothing has been masked
            return mask_result(result, redactor)
        untold = redactor.without(told)
        if untold.secrets:
            result = mask_again(result, untold)
        if not (is_ours or self._task.no_log):  # the module could not show its progress as it went
            for line in result["history"]:
                self._show(line)
        return result

    def _is_our_python(self, variables: dict[str, Any]) -> bool:
        if self._task.delegate_to:
            variables = variables.get("ansible_delegated_vars", {}).get(self._task.delegate_to, variables)
        chosen = str(self._templar.template(variables.get("ansible_python_interpreter", "auto")))
        # Not the real path: every virtual environment links to the same program.
        same_folder = os.path.dirname(chosen) == os.path.dirname(sys.executable)
        is_ours = same_folder and os.path.realpath(chosen) == os.path.realpath(sys.executable)
        return (is_ours or chosen.startswith("auto")) and missing_library() is None

    def _run_here(self, options: dict[str, Any], payload: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
        checked = ArgumentSpecValidator(self.TASK.argument_spec, **self.TASK.constraints).validate(options)
        if checked.unsupported_parameters:
            raise InputError(f"Unsupported parameters for ({self._task.action}) module: {checked.errors.msg}")
        if checked.error_messages:
            raise InputError(checked.errors.msg)
        quiet = bool(self._task.no_log)
        surroundings = Surroundings(
            environment=os.environ,
            run_program=run_program,
            warn=(lambda text: None) if quiet else self._warn,
            show=None if quiet else self._show,
            check_mode=bool(self._task.check_mode),
            diff_mode=bool(self._task.diff),
            prepared=payload["prepared"],
            redactor=redactor,
        )
        with environment_of(plain(self._environment)):
            return perform(self.TASK, with_hidden(checked.validated_parameters, payload), surroundings)

    def _show(self, line: str) -> None:
        show(line if self._host == "localhost" else f"[{self._host}] {line}")

    def _warn(self, text: str) -> None:
        warn(text if self._host == "localhost" else f"[{self._host}] {text}")
