# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The step through which every result leaves: text is masked, and data that playbooks consume keeps its values."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from typing import Any

from .._errors import SlipwayError
from .._redaction import Redactor, mask_diff, mask_fields

# Text for people, at any depth of a result. The last two: an Application's URL may hold a password, and kubectl keeps
# a copy of what it applied.
_TEXT = frozenset(
    (
        *("msg", "message", "reason", "diff", "notes", "problems", "report", "changes", "history", "errors"),
        *("advice", "subjects", "warnings", "warning_conditions", "exception", "module_stdout", "module_stderr"),
        *("repoURL", "kubectl.kubernetes.io/last-applied-configuration"),
    )
)
# What the roles hand on after a pause, and what the user asked for by name.
_UNTOUCHED = ("outputs", "pending", "token", "to_render")
# Ansible prints a failed result whole, even without -v.
_HIDDEN_ON_FAILURE = ("outputs", "resource", "resources", "applications")


def failure_of(error: Exception) -> dict[str, Any]:
    """The result of a task that raised. Ansible would print a bug's message and traceback unmasked."""
    if isinstance(error, SlipwayError):
        return {**error.result, "failed": True, "msg": str(error)}
    trace = "".join(traceback.format_exception(error))
    return {"failed": True, "msg": f"unexpected {type(error).__name__}: {error}", "exception": trace}


def mask_result(result: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    shown = dict(result)
    if "diff" in shown:  # first, since a diff tells the redactor which old values were secrets
        shown["diff"] = _diff(shown["diff"], redactor)
    shown |= _texts({key: value for key, value in shown.items() if key not in _UNTOUCHED}, redactor)
    # The Application only repeats what the task was given.
    for key in ("application", *(_HIDDEN_ON_FAILURE if shown.get("failed") else ())):
        if key in shown:
            shown[key] = mask_fields(shown[key], redactor)
    summary = shown.get("summary")
    if isinstance(summary, dict) and "outputs" in summary:  # the roles publish the summary, and AWX stores it
        shown["summary"] = {**summary, "outputs": mask_fields(result["summary"]["outputs"], redactor)}
    return shown


def warn_of_secret_outputs(result: dict[str, Any], redactor: Redactor, warn: Callable[[str], None]) -> None:
    for name, value in (result.get("outputs") or {}).items():
        if not result.get("failed") and redactor.holds_secret(value):
            warn(f"the output {name} holds a secret. It is masked in `summary`, but -v shows it in `outputs`")


def _diff(diff: Any, redactor: Redactor) -> Any:
    if isinstance(diff, list):
        return [_diff(entry, redactor) for entry in diff]
    if not (isinstance(diff, dict) and isinstance(diff.get("after"), dict)):
        return diff
    before, after = mask_diff(diff.get("before", {}), diff["after"], redactor)
    return {**diff, "before": before, "after": after}


def _texts(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, list):
        return [_texts(item, redactor) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: redactor.everywhere(item) if _is_text(key, item) else _texts(item, redactor) for key, item in value.items()
    }


def _is_text(key: str, value: Any) -> bool:
    # An Application has a `history` of its own, which is data.
    return key in _TEXT and not (key == "history" and isinstance(value, list) and value and isinstance(value[0], dict))
