# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The plans of a fleet as Markdown that fits a pull-request comment, and as a table for a terminal."""

from __future__ import annotations

import html
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from ...module_utils._platform.commands.status_table import table
from ...module_utils._platform.review.markdown import DIFF_LINES, LONGEST, as_code, as_diff, as_text, details
from ...module_utils._values import counted, printable, shorten
from .layout import code_list, markdown_table
from .plans import CHARTS, ERRORS, HOST, UNCHECKED, WARNINGS, Diff, Finding, FleetPlan, Hosts

#: With more clusters than this, those that would have equal rows share one.
_MOST_OWN_ROWS = 12
_MOST_ITEMS, _MOST_NAMED = 15, 8
_FIRST = (ERRORS, "Cannot be undone", WARNINGS, CHARTS, "Pods will restart", "Will be deleted")
_FOLDED = ("Not validated by the server", "Not bound by an approval", UNCHECKED)
#: For the note on what has been cut.
_ROOM_FOR_A_NOTE = 700


def terminal_summary(fleet: FleetPlan) -> list[str]:
    rows = [[printable(row.host), row.changes, row.risks] for row in fleet.rows()]
    return [fleet.title(), *table([["CLUSTER", "CHANGES", "RISKS"], *rows]), fleet.tally()]


def markdown_summary(fleet: FleetPlan, rest: str) -> str:
    """`rest` says where to find what is cut."""
    opening = _within([*_opening(fleet), *_findings(fleet), _whereabouts(fleet)], LONGEST * 2 // 3, rest)
    room = LONGEST - _size(opening)
    groups = fleet.diffs()
    # The shared changes have at least half of the room, however many clusters have changes of their own.
    own: dict[Hosts, list[Diff]] = {
        hosts: diffs for hosts, diffs in groups.items() if len(hosts) == 1 < len(fleet.planned)
    }
    shared = {hosts: diffs for hosts, diffs in groups.items() if hosts not in own}
    own_heading = "Changes that only one cluster has"
    wanted = _size(_changes(fleet, own_heading, own, room, rest))
    first = _changes(fleet, "Shared changes" if own else "Changes", shared, max(room // 2, room - wanted), rest)
    return "\n\n".join([*opening, *first, *_changes(fleet, own_heading, own, room - _size(first), rest)]) + "\n"


def _opening(fleet: FleetPlan) -> list[str]:
    rows: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for row in fleet.rows():
        rows[row.changes, row.risks, row.host if len(fleet.hosts) <= _MOST_OWN_ROWS else ""].append(row.host)
    # Among clusters with the same risks, an odd one must not get lost below the many that are alike.
    ranks = {risks: rank for rank, risks in enumerate(dict.fromkeys(risks for _changes, risks, _own in rows))}
    lines = [
        [
            (f"**{len(hosts)} clusters:** " if hosts[1:] else "") + code_list(hosts),
            changes if hosts[0] in fleet.planned else f"**{changes}**",
            as_text(risks),
        ]
        for (changes, risks, _own), hosts in sorted(rows.items(), key=lambda row: (ranks[row[0][1]], len(row[1])))
    ]
    blocks = [f"## {fleet.title()}", f"**{fleet.tally()}**", markdown_table(["cluster", "changes", "risks"], lines)]
    if fleet.has_placeholder:
        blocks.append(f"Below, {as_code(HOST)} stands for each cluster's own name.")
    items = [f"- {code_list(hosts, _MOST_NAMED)}: {as_text(error)}" for error, hosts in fleet.errors.items()]
    items += [
        f"- {code_list(hosts, _MOST_NAMED)} have the same platform on the same cluster, so an install will refuse them"
        for hosts in fleet.duplicates()
    ]
    return [*blocks, f"### Not ready to approve\n\n{_list(items)}"] if items else blocks


def _findings(fleet: FleetPlan) -> list[str]:
    found = fleet.findings()
    blocks = []
    for heading in sorted(found, key=lambda it: (it in _FOLDED, _FIRST.index(it) if it in _FIRST else len(_FIRST), it)):
        body = _list([_item(fleet, finding) for finding in found[heading]])
        blocks.append(details(heading, body) if heading in _FOLDED else f"### {heading}\n\n{body}")
    return blocks


def _item(fleet: FleetPlan, finding: Finding) -> str:
    subjects = f": {code_list(finding.subjects, _MOST_NAMED)}" if finding.subjects else ""
    return f"- **On {_named(fleet, finding.hosts, _MOST_NAMED)}:** {as_text(finding.text)}{subjects}"


def _named(fleet: FleetPlan, hosts: Hosts, most: int | None) -> str:
    """The shorter of two ways to name some clusters: by themselves, or by the others."""
    everyone = "all planned clusters" if len(fleet.planned) < len(fleet.hosts) else "all clusters"
    missing = len(fleet.planned) - len(hosts)
    if len(hosts) == 1 or missing >= min(len(hosts), _MOST_NAMED):
        return code_list(hosts, most)
    among = set(hosts)
    others = [host for host in fleet.planned if host not in among]
    return f"{everyone} but {code_list(others)}" if others else everyone


def _whereabouts(fleet: FleetPlan) -> str:
    rows = [[as_code(row.host), as_code(row.where)] for row in fleet.rows() if row.where]
    return details("Where each plan was made", markdown_table(["host", "cluster"], sorted(rows))) if rows else ""


def _changes(fleet: FleetPlan, heading: str, groups: Mapping[Hosts, list[Diff]], room: int, rest: str) -> list[str]:
    """The diffs get shorter until all fit. If none is short enough, the groups that do not fit are named."""
    if not groups:
        return []
    for most in DIFF_LINES:
        blocks = {hosts: _group(fleet, hosts, diffs, most) for hosts, diffs in groups.items()}
        notes = [] if most is None else [f"Diffs of more than {most} lines are cut. They are whole {as_text(rest)}."]
        if _size(whole := [f"### {heading}", *notes, *blocks.values()]) <= room:
            return whole
    fitting, left_out = [f"### {heading}", *notes], dict[str, None]()
    room -= _size(fitting) + _ROOM_FOR_A_NOTE + len(rest)
    for hosts, block in blocks.items():
        if len(block) + 2 <= room:
            fitting.append(block)
            room -= len(block) + 2
        else:
            left_out.update(dict.fromkeys(hosts))
    named = code_list([host[:64] for host in left_out], _MOST_NAMED)
    return [*fitting, f"**Not shown, to fit a comment:** more changes on {named}. They are {as_text(rest)}."]


def _group(fleet: FleetPlan, hosts: Hosts, diffs: list[Diff], most: int | None) -> str:
    """A cluster's own changes are one folded block. Shared ones have a block for each component."""
    ordered = sorted(diffs, key=lambda diff: (diff.component, bool(diff.heading)))
    components = {name: list(listed) for name, listed in groupby(ordered, key=lambda diff: diff.component)}
    if len(hosts) == 1 < len(fleet.planned):
        lines = [line for name, listed in components.items() for line in _lines(listed, most, f"{name}: ")]
        return details(f"<code>{html.escape(printable(hosts[0]))}</code>: {shorten(components, 5)}", as_diff(lines))
    blocks = [
        details(f"<b>{name}</b>: {_tally(listed)}", as_diff(_lines(listed, most, "")))
        for name, listed in components.items()
    ]
    count = f" ({len(hosts)})" if hosts[1:] else ""
    return "\n\n".join([f"**On {_named(fleet, hosts, None)}**{count}:", *blocks])


def _tally(diffs: list[Diff]) -> str:
    objects = sum(bool(diff.heading) for diff in diffs)
    parts = [counted(objects, "change")] * bool(objects) + ["what several objects share"] * (objects < len(diffs))
    return ", and ".join(parts)


def _lines(diffs: list[Diff], most: int | None, prefix: str) -> list[str]:
    lines = []
    for diff in diffs:
        if not diff.heading:
            lines.append(f"# {prefix}{diff.lines[0]}")
            continue
        cut = len(diff.lines) - most if most is not None and len(diff.lines) > most + 1 else 0
        lines.append(f"@@ {prefix}{diff.heading[2:]} @@")
        lines += [*diff.lines[:most], f"  … {cut} more lines"] if cut else diff.lines
    return lines


def _list(items: list[str]) -> str:
    return "\n".join(
        [*items[:_MOST_ITEMS], *([f"- and {len(items) - _MOST_ITEMS} more"] if items[_MOST_ITEMS:] else [])]
    )


def _within(blocks: Sequence[str], room: int, rest: str) -> list[str]:
    """The blocks in their order, without those that no longer fit."""
    wanted, fitting = list(filter(None, blocks)), list[str]()
    for block in wanted:
        if _size([*fitting, block]) <= room:
            fitting.append(block)
    if missing := len(wanted) - len(fitting):
        fitting.append(f"**Not shown, to fit a comment:** {counted(missing, 'more list')}. All is {as_text(rest)}.")
    return fitting


def _size(blocks: Sequence[str]) -> int:
    return sum(len(block) + 2 for block in blocks)
