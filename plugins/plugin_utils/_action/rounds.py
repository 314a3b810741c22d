# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders templates for a module that runs in another process, and that returns whenever it needs some."""

from __future__ import annotations

from secrets import token_hex
from typing import Any

from ...module_utils._platform.plan.inputs import request_id
from ...module_utils._secrets.sealing import unsealed
from .base import Call


def call_until_rendered(options: dict[str, Any], payload: dict[str, Any], call: Call) -> dict[str, Any]:
    prepared, rendered = payload["prepared"], dict[str, Any]()
    earlier: dict[str, list[Any]] = {"history": [], "diff": []}
    while True:
        seal = token_hex(32)
        result = call(options, {**payload, "prepared": {**prepared, "rendered": rendered, "seal": seal}})
        if "to_render" not in result:
            return result | {key: [*it, *result.get(key, [])] for key, it in earlier.items() if it}
        requests = unsealed(result["to_render"], seal)
        rendered |= {request_id(name, requests[name]): it for name, it in prepared["render"](requests).items()}
        if "token" in result:  # it has paused, and does not start again
            options = {**options, "resume": {"token": result["token"]}}
            earlier = {key: [*it, *result.get(key, [])] for key, it in earlier.items()}
