# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Carries out a role that uses no cluster. It runs on the control node, and is given no connection.

Each such role has a file of its name in this folder, with a function `carry_out` that takes an OfflineRun and returns
the result. The lines under the result's key `report` are printed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ....module_utils._ansible.journal import Journal
from ....module_utils._ansible.results import failure_of, mask_result
from ....module_utils._errors import InputError
from ....module_utils._invocation import Progress, RunProgram
from ..bytecode import cached_bytecode
from ..files import Files
from ..worker import run_program as run_on_the_control_node

OFFLINE_ROLES = ("render", "rehearse", "deps")
#: The options that name a file or a folder to write.
_OUTPUTS = ("to", "report", "vendor", "images")


@dataclass(frozen=True)
class OfflineRun:
    """What such a role has to work with."""

    #: The role's variables that are set, without its prefix. The platform is `definition` or `definition_file`.
    options: dict[str, Any]
    files: Files
    check_mode: bool
    progress: Progress
    warn: Callable[[str], None]
    run_program: RunProgram = run_on_the_control_node


def run_offline(
    role: str, given: dict[str, Any], files: Files, check_mode: bool, show: Progress, warn: Progress
) -> dict[str, Any]:
    """Any error becomes a failed result, and all text is masked."""
    # An AWX survey sends an unanswered question as empty text.
    options = {name: value for name, value in given.items() if value not in (None, "")}
    warned: set[str] = set()

    def warn_once(text: str) -> None:
        if text not in warned:
            warned.add(text)
            warn(journal.redact(text))

    with Journal(files.redactor, show) as journal:
        try:
            if not options.keys() & {"definition", "definition_file"}:
                raise InputError(f"no platform was given: set `platform_file`, or `{role}_platform`")
            _refuse_switches(role, options)
            # Only the role that runs is imported, so that an install does not wait for the others.
            with cached_bytecode():
                carry_out = import_module(f"{__name__.rpartition('.')[0]}.{role}").carry_out
            result = carry_out(OfflineRun(options, files, check_mode, journal.say, warn_once))
        except Exception as error:
            result = failure_of(error)
    return mask_result({"changed": False, **result, "history": journal.history()}, files.redactor)


def _refuse_switches(role: str, options: dict[str, Any]) -> None:
    """`deps_vendor=false` would otherwise fill a folder of that name."""
    for name in _OUTPUTS:
        if str(options.get(name)).lower() in ("true", "false", "yes", "no"):
            raise InputError(f"{role}_{name} takes a path, and not {options[name]}. To write nothing, leave it unset")
