# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Output under ansible-runner, where AWX shows only the start of each event. Each line that we print is one event."""

from __future__ import annotations

import json
import os
from typing import Any

from ansible.plugins.callback import CallbackBase

_LONGEST_EVENT = 1000  # AWX's limit is 1,024, and a line may end a colour


def _is_under_runner() -> bool:
    return os.environ.get("ANSIBLE_STDOUT_CALLBACK") == "awx_display"


def as_events(line: str) -> list[str]:
    """The line, in pieces if it is too long."""
    pieces, rest = [], line.encode(errors="replace")
    while len(rest) > _LONGEST_EVENT and _is_under_runner():
        pieces.append(rest[:_LONGEST_EVENT].decode(errors="ignore"))
        rest = rest[len(pieces[-1].encode()) :]
    return [*pieces, rest.decode()] if pieces else [line]


def fits_in_an_event(result: dict[str, Any]) -> bool:
    """Whether all of a result that Ansible prints will be shown."""
    return not _is_under_runner() or len(json.dumps(result, indent=4)) <= _LONGEST_EVENT


def spread_diff(result: dict[str, Any], always: bool = False) -> tuple[dict[str, Any], list[str]]:
    """Ansible prints all of a result's diffs as one event. If that is too long, they become lines for us to print.

    `always` is for a result that Ansible will not print at all.
    """
    if not (result.get("diff") and result.get("changed") and (always or _is_under_runner())):
        return result, []
    text = str(CallbackBase()._get_diff(result["diff"]))
    if len(text.encode(errors="replace")) <= _LONGEST_EVENT and not always:
        return result, []
    return {**result, "diff": {"prepared": "The diff is above."}}, text.splitlines()
