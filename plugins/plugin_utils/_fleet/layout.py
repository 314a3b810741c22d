# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The pieces of Markdown that the reports of a fleet share. Users' text stays text in them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...module_utils._platform.review.markdown import as_code
from ...module_utils._values import printable, shorten

_LONGEST_MESSAGE = 400


def markdown_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already. A bar would end a cell even inside code."""
    lines = [heading, ["---"] * len(heading), *rows]
    cells = ([cell.replace("\\|", "|").replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def code_list(names: Sequence[str], most: int | None = None) -> str:
    return shorten(map(as_code, names), most or len(names))


def one_line(message: str, longest: int = _LONGEST_MESSAGE) -> str:
    line = printable(" ".join(message.split()))
    return f"{line[:longest]}…" if line[longest:] else line
