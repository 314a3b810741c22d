# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A plan's report as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterable

from ..._values import printable, shorten
from . import head, outline
from .saved_plan import SavedPlan

_MOST_SUBJECTS, _MOST_PROBLEMS = 20, 50
_MOST_DIFF_LINES = 60


def terminal_report(plan: SavedPlan, rest: str) -> list[str]:
    """`rest` says where to find what is cut."""
    lines = [", ".join([f"{outline.title(plan)} on {head.cluster_of(plan)}", *head.versions_of(plan)])]
    lines += [outline.summary(plan), *problem_lines(plan)]
    if charts := head.chart_versions(plan):
        lines += ["", "Charts:"]
        lines += [f"  {name}: {old if old == new else f'{old} → {new}'}" for name, old, new in charts]
    for heading, items in outline.warnings(plan).items():
        lines += ["", f"{heading}:"]
        lines += [line for item in items for line in _item_lines(item)]
    for section in outline.sections(plan):
        lines += ["", *_section_lines(section, rest)]
    if images := outline.image_lines(plan):
        lines += ["", "Images:", *(f"  {image}" for image in images)]
    if plan["changes"] and not outline.is_clean_adoption(plan):
        lines += ["", f"{outline.title(plan)}: {outline.summary(plan)}"]
        if tally := head.problem_tally(plan):
            lines.append(f"Problems, at the top of this plan: {tally}")
    return [printable(line) for line in lines]


def problem_lines(document: head.Checked) -> list[str]:
    """The problems of a plan or of another result, and what was not checked. Each part starts with an empty line."""
    lines = ["", f"Problems: {tally}"] if (tally := head.problem_tally(document)) else []
    for group in head.rule_groups(document):
        lines.append(f"  {group.severity} {group.rule}: {group.meaning}.")
        listed = (": ".join(filter(None, problem)) for problem in group.problems)
        lines += [f"    {line}" for line in _first(listed, _MOST_PROBLEMS)]
        lines.append(f"    Remedy: {group.remedy}")
    if unchecked := [outline.Finding(entry["subjects"], entry["reason"]) for entry in document.get("unchecked", [])]:
        lines += ["", "Not checked for problems:", *(line for item in unchecked for line in _item_lines(item))]
    return [printable(line) for line in lines]


def _item_lines(item: outline.Finding) -> list[str]:
    subjects = [f"    {subject}" for subject in _first(item.subjects, _MOST_SUBJECTS)]
    return [f"  {item.text}:" if item.subjects else f"  {item.text}", *subjects]


def _first(lines: Iterable[str], most: int) -> list[str]:
    return shorten(map(printable, lines), most, "\n").splitlines()


def _section_lines(section: outline.Section, rest: str) -> list[str]:
    lines = [f"Component {section.name}: {outline.tally(section.counts)}"]
    lines += [f"  = {line}" for line in section.folded]
    for heading, diff in section.entries:
        lines.append(f"  {heading}")
        lines += [f"      {line}" for line in diff[:_MOST_DIFF_LINES]]
        if len(diff) > _MOST_DIFF_LINES:
            lines.append(f"        {len(diff) - _MOST_DIFF_LINES} more lines {rest}")
    return lines
