# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The module `platform`: from its options to an install or a teardown."""

from __future__ import annotations

from typing import Any

from ..._errors import InputError, SlipwayError
from ..._invocation import Invocation
from ..._values import parse_duration
from ..execute.task_files import hold_lock
from ..model.component import parse_label
from ..model.definition import DEFAULT_TIMEOUT, Platform, parse_platform
from ..record.backend import Session
from .install import Install
from .report import give_up, summary_of
from .teardown import Teardown

OPTIONS: dict[str, dict[str, Any]] = {
    "definition": {"type": "raw"},
    "definition_file": {"type": "str"},
    "extra_components": {"type": "list", "elements": "dict"},
    "name": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "record_namespace": {"type": "str"},
    "only": {"type": "raw"},
    "prune": {"type": "bool", "default": True},
    "force_conflicts": {"type": "bool", "default": False},
    "lock_timeout": {"type": "raw", "default": "5m"},
    "concurrency": {"type": "int", "default": 16},
    "preflight": {"type": "bool", "default": True},
    "timeout": {"type": "raw"},
    "discard": {"type": "raw"},
    "adopted": {"type": "bool", "default": False},
    "confirm": {"type": "str"},
    "remove_finalizers": {"type": "raw"},
    "skip_delete_hooks": {"type": "bool", "default": False},
    "confirm_deletion": {"type": "bool", "default": False},
    "resume": {"type": "dict"},
}


def run_platform(invocation: Invocation) -> dict[str, Any]:
    options, prepared = invocation.options, invocation.prepared
    platform = parse_platform(prepared["definition"]) if "definition" in prepared else None
    failed_task = (options["resume"] or {}).get("failed")
    holds_lock = (options["resume"] or {}).get("hold")
    installing = options["state"] == "present"
    name = parse_label(options["name"], "name") or (platform.name if platform else None)
    if name is None or (installing and not (platform or failed_task or holds_lock)):
        wanted = "`platform_file`, or `install_platform`" if installing else "`platform_name` or `platform_file`"
        raise InputError(f"no platform was given: set {wanted} (for the module, `definition` or `name`)")
    if platform and platform.name != name:
        raise InputError(f"the name is {name}, but the definition is that of platform {platform.name}")
    home = parse_label(options["record_namespace"], "record_namespace") or (
        platform.record_namespace if platform else None
    )
    session = Session(invocation, name, "install" if installing else "teardown", home, _patience(options, platform))
    invocation.redactor.add(*prepared.get("secrets", ()))
    if holds_lock:
        return hold_lock(session)
    try:
        if failed_task:
            result = give_up(session, str(failed_task))
        else:
            result = (Install(session, platform) if platform and installing else Teardown(session, platform)).run()
        return {"name": name, **result, "summary": summary_of(session, failed=False)}
    except SlipwayError as error:
        error.result = {"name": name, "changed": session.account.changed, **error.result}
        error.result["summary"] = summary_of(session, failed=True)
        raise
    finally:
        session.close()


def _patience(options: dict[str, Any], platform: Platform | None) -> float:
    if options["timeout"] is not None:
        return parse_duration(options["timeout"], "timeout")
    return max((it.timeout for it in platform.components.values()), default=0) if platform else DEFAULT_TIMEOUT
