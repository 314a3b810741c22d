# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A platform's status as lines of text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._values import printable, shorten


def status_lines(platform: dict[str, Any]) -> list[str]:
    last, components = platform["last_run"], platform["components"]
    unseen = platform["not_checked"]
    rows = [
        [it["name"], it["state"], f"{it['ready_objects']}/{it['objects']}", str(it["drifted_objects"]), chart_text(it)]
        for it in components
    ]
    heading = ["COMPONENT", "STATE", "READY", "DRIFTED", "CHART" if any(row[-1] for row in rows) else ""]
    lines = [
        f"last run: {last.get('action')} {last.get('result')} at {last.get('at')}, by {last.get('by')}",
        *([f"locked by {platform['locked_by']}"] if platform["locked_by"] else []),
        *table([heading, *rows]),
        *(f"{it['name']}: {problem}" for it in components for problem in it["problems"]),
        *(
            f"{it['name']}: {one['object']} has drifted, changed by {one['changed_by']}"
            for it in components
            for one in it["drift"]
        ),
        *(f"ours, but missing from the record: {name}" for name in platform["unrecorded"]),
        *([f"not checked, because this account may not read them: {shorten(unseen)}"] if unseen else []),
        *(f"left in place: {name}" for name in platform["left"]),
        *_history(platform["revisions"]),
    ]
    return [
        f"platform {platform['name']}: {'ready' if platform['ready'] else 'not ready'}",
        *(f"  {it}" for it in lines),
    ]


def chart_text(component: dict[str, Any]) -> str:
    chart = "(not known)" if component["chart"] is None else printable(component["chart"])
    return f"{chart} (unfinished)" if component["chart_unfinished"] else chart


def _history(revisions: list[dict[str, Any]]) -> list[str]:
    rows, charts = [], dict[str, str]()
    for it in revisions:
        counts = [f"{count} {name}" for name, count in it["counts"].items() if name != "unchanged"]
        new = [chart for name, chart in it["charts"].items() if charts.get(name) != chart]
        changes = ", ".join(counts) + (f" in {shorten(it['components'], 3)}" if it["components"] else "")
        changes, charts = "; ".join(filter(None, (changes, shorten(new, 3)))), it["charts"] or charts
        result = f"{it['action']} {it['result']}" + ("" if it["stored"] else ", not stored")
        rows.append(
            [str(it["number"]), it["at"], it["by"].partition(" (")[0], result, changes, printable(it["description"])]
        )
    return table([["REVISION", "AT", "BY", "RESULT", "CHANGES", "DESCRIPTION"], *rows]) if rows else []


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
