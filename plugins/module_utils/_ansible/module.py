# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a Task as an ordinary Ansible module, which is how it runs on an SSH host.

Each module imports `run_module` by its full name. Mitogen takes a module with only relative imports for a script.
"""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._redaction import Redactor
from .payload import unpack, with_hidden
from .task import Surroundings, Task, missing_library, perform

_PULSE_SECONDS = 0.25


class _Module(AnsibleModule):  # type: ignore[misc]
    def log(self, msg: str, log_args: Any = None) -> None:
        """Ansible writes a module's options to the host's system log, and any of them may hold a secret."""
        super().log("Invoked" if msg.startswith("Invoked with") else msg)


def run_module(task: Task) -> None:
    module = _Module(argument_spec=task.argument_spec, supports_check_mode=True, **task.constraints)
    _remove_payload(module)
    if library := missing_library():
        module.fail_json(msg=missing_required_lib(library))
    payload = unpack(module.params["prepared"])
    redactor = Redactor()
    redactor.add(*payload.get("secrets", ()))
    redactor.uses_vault = payload.get("uses_vault", False)
    surroundings = Surroundings(
        environment=os.environ,
        run_program=partial(_run_program, module),
        warn=module.warn,
        show=partial(_append, payload["progress_file"]) if "progress_file" in payload else None,
        check_mode=module.check_mode,
        diff_mode=module._diff,
        prepared=payload.get("prepared", {}),
        redactor=redactor,
    )
    with _dying_with_the_playbook():
        result = perform(task, with_hidden(module.params, payload), surroundings)
    result["invocation"] = {"module_args": {}}  # or Ansible would add the options, which SSH prints at -vvv
    if result.pop("failed", False):
        module.fail_json(**result)
    else:
        module.exit_json(**result)


def _remove_payload(module: AnsibleModule) -> None:
    """Without pipelining, Ansible starts a module from a file that has its credentials, and a kill would leave that."""
    script = sys.orig_argv[-1]
    if os.path.basename(script).startswith("AnsiballZ_") and not module._keep_remote_files:
        with suppress(OSError):  # after `become`, the file may be another user's
            os.remove(script)


def _append(path: str, line: str) -> None:
    with open(path, "a", encoding="utf-8") as file:
        file.write(f"{line}\n")


def _run_program(
    module: AnsibleModule, arguments: Sequence[str], data: bytes, environment: Mapping[str, str]
) -> tuple[int, bytes, bytes]:
    outcome: tuple[int, bytes, bytes] = module.run_command(
        list(arguments),
        data=data or None,
        binary_data=True,
        encoding=None,
        environ_update=dict(environment),
        expand_user_and_vars=False,
        handle_exceptions=False,
    )
    return outcome


@contextmanager
def _dying_with_the_playbook() -> Iterator[None]:
    """A killed ansible-playbook sends its modules no signal. A module finds out when a write to its output fails.

    Ansible skips the blanks that come before a result.
    """
    ended = threading.Event()

    def pulse() -> None:
        while not ended.wait(_PULSE_SECONDS):
            try:
                os.write(sys.stdout.fileno(), b" ")
            except io.UnsupportedOperation:  # Mitogen collects the output in memory, and ends its modules itself
                return
            except ConnectionError:
                os.kill(os.getpid(), signal.SIGKILL)

    thread = threading.Thread(target=pulse, name="pulse", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
