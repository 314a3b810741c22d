# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The modules webhook_owner and webhook_info."""

from __future__ import annotations

from typing import Any

from .._client.deadline import Deadline
from .._invocation import Invocation
from .._values import parse_duration, parse_names, shorten
from .audit import audit
from .owners import ensure_owners
from .request import OPTIONS, parse_request

_TIMEOUT: dict[str, dict[str, Any]] = {"timeout": {"type": "raw", "default": "60s"}}
OWNER_OPTIONS = {**OPTIONS, **_TIMEOUT}
INFO_OPTIONS: dict[str, dict[str, Any]] = {"names": {"type": "list", "elements": "str", "default": []}, **_TIMEOUT}


def run_webhook_owner(invocation: Invocation) -> dict[str, Any]:
    request = parse_request({name: invocation.options[name] for name in OPTIONS}, "webhook_owner")
    outcome = ensure_owners(invocation.cluster, request, _deadline(invocation), check_mode=invocation.check_mode)
    for text in outcome.warnings:
        invocation.warn(text)
    return {
        "changed": outcome.changed,
        "owners": outcome.owners,
        "anchor": outcome.anchor,
        "operator_running": outcome.operator_running,
        **({"diff": outcome.diff} if invocation.diff_mode else {}),
    }


def run_webhook_info(invocation: Invocation) -> dict[str, Any]:
    names = parse_names(invocation.options["names"], "names")
    found = audit(invocation.cluster, names, _deadline(invocation))
    if found.unaudited:
        invocation.warn(found.unaudited)
    # A misspelt name has no problems either.
    if missing := set(names) - {entry[key] for entry in found.webhooks for key in ("configuration", "name")}:
        invocation.warn(f"found no configuration or webhook named {shorten(sorted(missing))}")
    return {"webhooks": found.webhooks, "problems": found.problems}


def _deadline(invocation: Invocation) -> Deadline:
    return invocation.deadline(parse_duration(invocation.options["timeout"], "timeout"))
