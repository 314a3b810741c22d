# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The last lines of a role that has failed: the cause, the state of each component, and what to do next."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_LONGEST_CAUSE = 600
_AGAIN = "Mend the cause, and run the same command again."


def explain_failure(result: Mapping[str, Any]) -> tuple[list[str], str]:
    """The lines to print, and the cause in one line. `result` is masked already."""
    message, summary = str(result["msg"]).splitlines() or ["it gave no reason"], result["summary"]
    subject = f"The {summary['action']} of platform {summary['platform']}" if "action" in summary else "The run"
    lines = [f"{subject} failed.", *(f"  {line}" for line in message), f"Next: {result['advice'] or _AGAIN}"]
    cause = " ".join(line.strip() for line in message[:2] if line is message[0] or message[0].endswith(":"))
    return lines, cause if len(message) == 1 else cause[:_LONGEST_CAUSE]
