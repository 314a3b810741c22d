# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A plan's report as Markdown that fits a pull-request comment. Users' text stays text in it."""

from __future__ import annotations

import re

from ..._values import printable
from . import head, outline
from .outline import ChangeText, Finding, Section
from .saved_plan import SavedPlan

LONGEST = 65_000
_MOST_SUBJECTS, _MOST_ITEMS, _MOST_ROWS = 8, 15, 40
#: The lines that each diff may have, tried in turn until the report fits.
DIFF_LINES = (None, 200, 100, 60, 40, 30, 20, 15, 10, 6, 3, 0)
_FOLDED_HEADINGS = ("Not validated by the server", "Not bound by an approval")


def markdown_report(plan: SavedPlan, rest: str, longest: int = LONGEST) -> str:
    """`rest` says where to find what is cut."""
    sections = outline.sections(plan)
    opening = _opening(plan, sections)
    for most in DIFF_LINES:
        blocks = [*(_section(section, most) for section in sections), *_images(plan)]
        notes = []
        if most is not None:
            notes.append(f"Diffs of more than {most} lines are cut, to fit a comment. They are whole {as_text(rest)}.")
        report = "\n\n".join([*opening, *notes, *blocks]) + "\n"
        if len(report) <= longest:
            return report
    parts: list[str] = []
    ending = f"The rest does not fit a comment. It is {as_text(rest)}.\n"
    for block in [*opening, *blocks]:
        if sum(len(part) + 2 for part in (*parts, block, ending)) <= longest:
            parts.append(block)
    return "\n\n".join([*parts, ending])


def problem_blocks(document: head.Checked) -> list[str]:
    """The problems of a plan or of another result, and what was not checked."""
    blocks = [f"### Problems: {tally}"] if (tally := head.problem_tally(document)) else []
    for group in head.rule_groups(document):
        lines = [
            "- "
            + ": ".join([*map(as_code, filter(None, (problem.component, problem.subject))), as_text(problem.message)])
            for problem in group.problems
        ]
        heading = f"**{group.severity.capitalize()} {as_code(group.rule)}.** {as_text(group.meaning)}."
        blocks.append("\n\n".join([heading, _list(lines), as_text(group.remedy)]))
    if unchecked := [_item(Finding(entry["subjects"], entry["reason"])) for entry in document.get("unchecked", [])]:
        blocks.append(details("Not checked for problems", _list(unchecked)))
    return blocks


def _opening(plan: SavedPlan, sections: list[Section]) -> list[str]:
    where = ", ".join([f"On {as_code(head.cluster_of(plan))}", *map(as_text, head.versions_of(plan))])
    blocks = [f"## {outline.title(plan)}", f"**{outline.summary(plan)}**", f"{where}.", *problem_blocks(plan)]
    if charts := head.chart_versions(plan):
        lines = [
            f"| {as_code(name)} | {as_text(before)} | {'the same' if before == after else as_text(after)} |"
            for name, before, after in sorted(charts, key=lambda chart: chart[1] == chart[2])
        ]
        more = [f"| and {len(lines) - _MOST_ROWS} more | | |"] if lines[_MOST_ROWS:] else []
        table = ["| component | installed | planned |", "| --- | --- | --- |", *lines[:_MOST_ROWS], *more]
        blocks.append("### Charts\n\n" + "\n".join(table))
    for heading, items in outline.warnings(plan).items():
        body = _list([_item(item) for item in items])
        blocks.append(details(heading, body) if heading in _FOLDED_HEADINGS else f"### {heading}\n\n{body}")
    if sections:
        columns = (*outline.ACTIONS, "restarts", "irreversible")
        rows = [["component", *columns], ["---", *["---:"] * len(columns)]]
        for section in sections[:_MOST_ROWS]:
            rows.append([as_code(section.name), *(str(section.counts[name] or "") for name in columns)])
        blocks.append("### Changes\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows))
    if lines := head.flowchart(plan):
        blocks.append("\n".join(["```mermaid", *lines, "```"]))
    return blocks


def _list(items: list[str]) -> str:
    more = [f"- and {len(items) - _MOST_ITEMS} more"] if items[_MOST_ITEMS:] else []
    return "\n".join([*items[:_MOST_ITEMS], *more])


def _images(plan: SavedPlan) -> list[str]:
    lines = [f"- {as_code(line)}" for line in outline.image_lines(plan)]
    return [details(f"Images: {len(lines)}", "\n".join(lines))] if lines else []


def _item(item: Finding) -> str:
    subjects = [as_code(subject) for subject in item.subjects[:_MOST_SUBJECTS]]
    if len(item.subjects) > _MOST_SUBJECTS:
        subjects.append(f"and {len(item.subjects) - _MOST_SUBJECTS} more")
    line = f"- {as_text(item.text)}"
    return f"{line}: {', '.join(subjects)}" if subjects else line


def _section(section: Section, most: int | None) -> str:
    lines = [f"# {line}" for line in section.folded]
    for entry in section.entries:
        lines += _entry(entry, most)
    return details(f"<b>{section.name}</b>: {outline.tally(section.counts)}", as_diff(lines))


def as_diff(lines: list[str]) -> str:
    text = "\n".join(map(printable, lines))
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}diff\n{text}\n{fence}"


def _entry(entry: ChangeText, most: int | None) -> list[str]:
    cut = len(entry.diff) - most if most is not None and len(entry.diff) > most + 1 else 0
    shown = [*entry.diff[:most], f"  … {cut} more lines"] if cut else entry.diff
    return [f"@@ {entry.heading[2:]} @@", *shown]


def details(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def as_code(text: str) -> str:
    ticks = "`" * (_longest_run(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def as_text(text: str) -> str:
    """Backslashes do not stop GitHub from linking mentions and addresses, but an invisible space does."""
    parts = re.split(r"`([\w .,:\[\]-]+)`", printable(text))  # our own messages quote settings
    plain = (re.sub(r"[\\`*_\[\]<>|~&!$#]|^[-+=]|(?<=^\d)\.", r"\\\g<0>", part) for part in parts[::2])
    unlinked = (re.sub(r"@|#(?=\d)|:(?=//)|www(?=\.)", "\\g<0>\u200b", part) for part in plain)
    return "".join(f"{words}{code and as_code(code)}" for words, code in zip(unlinked, [*parts[1::2], ""], strict=True))


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
