# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The status of a fleet as clusters by components, for a terminal and as Markdown. It is pure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils._platform.commands.status_table import chart_text, table
from ...module_utils._platform.review.markdown import as_code, as_text
from ...module_utils._values import counted, printable, shorten
from .layout import code_list, markdown_table, one_line

_WIDEST_TERMINAL = 150
_NOT_READ, _NOT_INSTALLED = "could not be read", "not installed"

#: What `cluster_status` gives.
ClusterStatus = Mapping[str, Any]


def cluster_status(result: Mapping[str, Any]) -> ClusterStatus:
    """As much of the role's result as the reports show. The result is masked already."""
    if "platforms" not in result:
        return {"error": str(result.get("msg") or "the run gave no reason")}
    notes = [f"the record of platform {name} cannot be read" for name in result["unreadable"]]
    for platform in result["platforms"]:
        for it in platform["components"]:
            notes += [f"{it['name']}: {problem}" for problem in it["problems"]]
            notes += [
                f"{it['name']}: {one['object']} has drifted, changed by {one['changed_by']}" for one in it["drift"]
            ]
        if unseen := platform["not_checked"]:
            notes.append(f"not checked, because this account may not read them: {shorten(unseen, 3)}")
    return {
        "platforms": {
            platform["name"]: {
                it["name"]: {"state": it["state"], "chart": chart_text(it), "drifted": it["drifted_objects"]}
                for it in platform["components"]
            }
            for platform in result["platforms"]
        },
        "has_unreadable": bool(result["unreadable"]),
        "notes": [one_line(note) for note in [*notes, *result.get("webhook_problems", ())]],
    }


class Row(NamedTuple):
    """One platform on one cluster."""

    host: str
    platform: str
    state: str
    components: Mapping[str, Mapping[str, Any]]


class Matrix(NamedTuple):
    """One table. Platforms that are on one cluster each, as when they are named after it, share one with no name."""

    platform: str
    components: list[str]
    rows: list[Row]


def terminal_status(clusters: Mapping[str, ClusterStatus]) -> list[str]:
    lines = []
    for matrix in _matrices(clusters):
        heading, rows = _cells(matrix)
        fixed = len(heading) - len(matrix.components)
        columns = list(zip([name.upper() for name in heading[:fixed]] + heading[fixed:], *rows, strict=True))
        lines += [f"platform {matrix.platform}"] if matrix.platform else []
        for part in _side_by_side(columns[:fixed], columns[fixed:]):
            lines += [*table([[printable(cell) for cell in line] for line in zip(*part, strict=True)]), ""]
    return [*lines, _tally(clusters)]


def _side_by_side(fixed: list[tuple[str, ...]], columns: list[tuple[str, ...]]) -> Iterator[list[tuple[str, ...]]]:
    """As many columns as fit a terminal, each time after those that name the cluster."""
    part = list(fixed)
    for column in columns:
        if len(part) > len(fixed) and sum(max(map(len, it)) + 3 for it in [*part, column]) > _WIDEST_TERMINAL:
            yield part
            part = list(fixed)
        part.append(column)
    yield part


def markdown_status(clusters: Mapping[str, ClusterStatus]) -> str:
    blocks = [f"## Status of {counted(len(clusters), 'cluster')}", f"**{_tally(clusters)}**"]
    for matrix in _matrices(clusters):
        heading, rows = _cells(matrix)
        fixed = len(heading) - len(matrix.components)
        lines = [[*map(as_code, row[: fixed - 1]), *map(_marked, row[fixed - 1 :])] for row in rows]
        blocks += [f"### Platform {matrix.platform}"] if matrix.platform else []
        blocks.append(markdown_table([*heading[:fixed], *map(as_code, heading[fixed:])], lines))
        if versions := _versions(matrix):
            blocks.append(markdown_table(["component", "chart", "clusters"], versions))
    notes = defaultdict(list)
    for host, status in clusters.items():
        for note in [one_line(status["error"])] if "error" in status else status["notes"]:
            notes[note].append(host)
    if notes:
        items = (f"- {code_list(hosts)}: {as_text(note)}" for note, hosts in notes.items())
        blocks.append("### Problems\n\n" + "\n".join(items))
    return "\n\n".join(blocks) + "\n"


def _marked(cell: str) -> str:
    is_well = cell == "-" or (cell.partition(",")[0] == "ready" and not cell.endswith("drifted"))
    return as_text(cell) if is_well else f"**{as_text(cell)}**"


def _versions(matrix: Matrix) -> list[list[str]]:
    """Which clusters have which version, for each component that has more than one."""
    rows = []
    for name in matrix.components:
        hosts = defaultdict(list)
        for row in matrix.rows:
            if chart := row.components.get(name, {}).get("chart"):
                hosts[chart].append(row.host)
        if len(hosts) > 1:
            rows += [[as_code(name), as_text(chart), code_list(listed)] for chart, listed in hosts.items()]
    return rows


def _matrices(clusters: Mapping[str, ClusterStatus]) -> list[Matrix]:
    counts = Counter(name for status in clusters.values() for name in status.get("platforms", ()))
    tables = {name: name if count > 1 or len(counts) == 1 else "" for name, count in counts.items()}
    matrices = []
    for title in dict.fromkeys(tables.values()) or [""]:
        rows = []
        for host, status in clusters.items():
            own = {name: it for name, it in status.get("platforms", {}).items() if tables[name] == title}
            rows += [Row(host, name, _state(components), components) for name, components in own.items()]
            is_unknown = "error" in status or status["has_unreadable"]
            if not own and (title or not status.get("platforms")):
                rows.append(Row(host, "", _NOT_READ if is_unknown else _NOT_INSTALLED, {}))
        matrices.append(Matrix(title, list(dict.fromkeys(name for row in rows for name in row.components)), rows))
    return matrices


def _cells(matrix: Matrix) -> tuple[list[str], list[list[str]]]:
    is_named = not matrix.platform and bool(matrix.components)
    rows = [
        [
            row.host,
            *[row.platform or "-"] * is_named,
            row.state,
            *(_cell(row.components.get(it)) for it in matrix.components),
        ]
        for row in matrix.rows
    ]
    return ["cluster", *["platform"] * is_named, "state", *matrix.components], rows


def _cell(component: Mapping[str, Any] | None) -> str:
    if component is None:
        return "-"
    drift = f"{component['drifted']} drifted" if component["drifted"] else ""
    return ", ".join(filter(None, (component["state"], component["chart"], drift)))


def _state(components: Mapping[str, Mapping[str, Any]]) -> str:
    return "ready" if all(it["state"] == "ready" for it in components.values()) else "not ready"


def _tally(clusters: Mapping[str, ClusterStatus]) -> str:
    counts = dict.fromkeys(("ready", "not ready", "with nothing installed", _NOT_READ), 0)
    drifted = 0
    for status in clusters.values():
        platforms = status.get("platforms", {}).values()
        if "error" in status or status["has_unreadable"]:
            counts[_NOT_READ] += 1
        elif not platforms:
            counts["with nothing installed"] += 1
        else:
            counts["ready" if all(_state(it) == "ready" for it in platforms) else "not ready"] += 1
        drifted += any(it["drifted"] for components in platforms for it in components.values())
    words = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    drift = f" {drifted} {'has' if drifted == 1 else 'have'} drifted." if drifted else ""
    return f"{counted(len(clusters), 'cluster')}: {words}.{drift}"
