# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders templates for a module that runs in another process, and that returns whenever it needs some."""

from __future__ import annotations

from secrets import token_hex
from typing import Any

from ...module_utils._errors import SlipwayError
from ...module_utils._secrets.sealing import unsealed
from .base import Call

_ROUNDS_FOR_A_COMPONENT = 8


def call_until_rendered(options: dict[str, Any], payload: dict[str, Any], call: Call) -> dict[str, Any]:
    prepared = payload["prepared"]
    rendered: list[Any] = []
    earlier: dict[str, list[Any]] = {"history": [], "diff": []}
    for _round in range(_ROUNDS_FOR_A_COMPONENT * (len(prepared.get("components", ())) + 1)):
        seal = token_hex(32)
        result = call(options, {**payload, "prepared": {**prepared, "rendered": rendered, "seal": seal}})
        if "to_render" not in result:
            return result | {key: [*entries, *result.get(key, [])] for key, entries in earlier.items() if entries}
        requests = unsealed(result["to_render"], seal)
        rendered += [(name, requests[name], sources) for name, sources in prepared["render"](requests).items()]
        if "token" in result:  # it has paused, and does not start again
            options = {**options, "resume": {"token": result["token"]}}
            earlier = {key: [*entries, *result.get(key, [])] for key, entries in earlier.items()}
    raise SlipwayError(f"an output that {', '.join(requests)} uses keeps changing, so it cannot be rendered with it")
