# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A plan's report as lines for a terminal."""

from __future__ import annotations

from ..._values import printable, shorten
from . import outline
from .saved_plan import SavedPlan

_MOST_SUBJECTS = 20
_MOST_DIFF_LINES = 60


def terminal_report(plan: SavedPlan, rest: str) -> list[str]:
    """`rest` says where to find what is cut."""
    lines = [f"{outline.title(plan)} on {plan['cluster']['server']}", outline.summary(plan)]
    for heading, items in outline.warnings(plan).items():
        lines += ["", f"{heading}:"]
        for item in items:
            lines.append(f"  {item.text}:" if item.subjects else f"  {item.text}")
            subjects = shorten(item.subjects, _MOST_SUBJECTS, "\0").split("\0")
            lines += [f"    {subject}" for subject in subjects if subject]
    for section in outline.sections(plan):
        lines += ["", *_section_lines(section, rest)]
    if images := outline.image_lines(plan):
        lines += ["", "Images:", *(f"  {image}" for image in images)]
    if plan["changes"] and not outline.is_clean_adoption(plan):
        lines += ["", f"{outline.title(plan)}: {outline.summary(plan)}"]
    return [printable(line) for line in lines]


def _section_lines(section: outline.Section, rest: str) -> list[str]:
    lines = [f"Component {section.name}: {outline.tally(section.counts)}"]
    lines += [f"  = {line}" for line in section.folded]
    for heading, diff in section.entries:
        lines.append(f"  {heading}")
        lines += [f"      {line}" for line in diff[:_MOST_DIFF_LINES]]
        if len(diff) > _MOST_DIFF_LINES:
            lines.append(f"        {len(diff) - _MOST_DIFF_LINES} more lines {rest}")
    return lines
