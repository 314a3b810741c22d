# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The step through which every result leaves: messages are masked, and data for playbooks keeps its values."""

from __future__ import annotations

import traceback
from typing import Any

from .._errors import SlipwayError
from .._redaction import Redactor, mask_diff, mask_fields
from .._values import printable

# The keys of text for people, at any depth of a result. Any other key has a name, a word of ours, or data.
_MESSAGES = frozenset(
    (
        *("msg", "message", "reason", "note", "notes", "problems", "report", "changes", "history", "errors"),
        *("advice", "subjects", "warnings", "warning_conditions", "exception", "module_stdout", "module_stderr"),
        *("irreversible", "changed_by"),
    )
)
# An Application's URL may hold a password, and kubectl keeps a copy of what it applied.
_ALSO_MASKED = frozenset(("repoURL", "kubectl.kubernetes.io/last-applied-configuration"))
# What the roles hand on after a pause, what the user asked for by name, and what was masked as it was made.
_UNTOUCHED = frozenset(("outputs", "pending", "token", "to_render", "diff", "fields", "approval"))
# What a playbook registers the result for.
_DATA = ("outputs", "resource", "resources", "applications")


def failure_of(error: Exception) -> dict[str, Any]:
    """The result of a task that raised. Ansible would print a bug's message and traceback unmasked."""
    if isinstance(error, SlipwayError):
        return {**error.result, "failed": True, "msg": str(error)}
    trace = "".join(traceback.format_exception(error))
    return {"failed": True, "msg": f"unexpected {type(error).__name__}: {error}", "exception": trace}


def mask_result(result: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    if "diff" in result:  # first, since a diff tells the redactor which old values were secrets
        result = {**result, "diff": _masked_diff(result["diff"], redactor)}
    shown: dict[str, Any] = _with_messages_masked(result, redactor)
    # The Application only repeats what the task was given. Ansible prints a failed result whole, even without -v.
    for key in ("application", *(_DATA if shown.get("failed") else ())):
        if key in shown:
            shown[key] = mask_fields(shown[key], redactor)
    summary = shown.get("summary")
    if isinstance(summary, dict) and "outputs" in summary:  # the roles publish the summary, and AWX stores it
        shown["summary"] = {**summary, "outputs": mask_fields(summary["outputs"], redactor)}
    if _has_secret_data(shown, redactor):
        shown["holds_secrets"] = True  # the action plugin keeps Ansible from printing such a result
    return shown


def mask_again(result: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    """For the result of a module on another host, which was not told these secrets."""
    shown = mask_result(result, redactor)
    if isinstance(shown.get("diff"), list):
        shown["diff"] = redactor.everywhere(shown["diff"])
    for change in shown.get("plan", {}).get("changes", ()):
        if "fields" in change:
            change["fields"] = [_masked_field_change(field, redactor) for field in change["fields"]]
    return shown


def message_for_people(text: str, redactor: Redactor) -> str:
    """Masked, and with no character that a terminal would obey."""
    return printable(redactor.text(text), keeping="\n\t")


def _has_secret_data(result: dict[str, Any], redactor: Redactor) -> bool:
    return any(mask_fields(result[key], redactor) != result[key] for key in _DATA if key in result)


def _masked_diff(diff: Any, redactor: Redactor) -> Any:
    if isinstance(diff, list):
        return [_masked_diff(entry, redactor) for entry in diff]
    if not (isinstance(diff, dict) and isinstance(diff.get("after"), dict)):
        return diff
    before, after = mask_diff(diff.get("before", {}), diff["after"], redactor)
    return {**diff, "before": before, "after": after}


def _masked_field_change(field: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    before, after = mask_diff(field.get("before"), field.get("after"), redactor)
    return {**field, **{side: value for side, value in (("before", before), ("after", after)) if side in field}}


def _with_messages_masked(value: Any, redactor: Redactor, key: str = "") -> Any:
    """`key` is the one under which the value stands."""
    if key in _UNTOUCHED:
        return value
    if key == "problems" and isinstance(value, dict) and "name" in value:  # it may be the key of a chart's value
        value = {**value, "name": redactor.text(value["name"])}
    if isinstance(value, dict):
        return {name: _with_messages_masked(item, redactor, name) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_with_messages_masked(item, redactor, key) for item in value]
    if isinstance(value, str) and key in _MESSAGES:
        return message_for_people(value, redactor)
    return redactor.text(value) if isinstance(value, str) and key in _ALSO_MASKED else value
