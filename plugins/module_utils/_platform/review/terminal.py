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
            lines.append(f"  {item.text}{':' * bool(item.subjects)}")
            lines += [f"    {it}" for it in shorten(item.subjects, _MOST_SUBJECTS, "\0").split("\0") if it]
    for section in outline.sections(plan):
        lines += [
            "",
            f"Component {section.name}: {outline.tally(section.counts)}",
            *(f"  = {it}" for it in section.folded),
        ]
        for heading, diff in section.entries:
            cut = [f"  {len(diff) - _MOST_DIFF_LINES} more lines {rest}"] if diff[_MOST_DIFF_LINES:] else []
            lines += [f"  {heading}", *(f"      {it}" for it in [*diff[:_MOST_DIFF_LINES], *cut])]
    if images := outline.image_lines(plan):
        lines += ["", "Images:", *(f"  {it}" for it in images)]
    ending = ["", f"{outline.title(plan)}: {outline.summary(plan)}"] if plan["changes"] else []
    return [printable(line) for line in [*lines, *ending]]
