# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Results as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .contenders import HASTY, OURS
from .rig import Measurement
from .rounds import PHASES

COSTS = ("seconds", "peak MB", "requests", "of them writes")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def costs(phases: Sequence[Measurement]) -> list[str]:
    """The cells under COSTS, each with the phases side by side."""
    columns = zip(zip(*phases, strict=True), (".2f", ".0f", ".0f", ".0f"), strict=True)
    return [" / ".join(format(value, style) for value in values) for values, style in columns]


def against(value: float, limit: float, style: str = ".2f") -> list[str]:
    """Three cells: the figure, its limit, and whether it holds."""
    return [format(value, style), f"{limit:g}", "met" if value <= limit else "**missed**"]


def comparison(results: dict[str, list[Measurement]], targets: Sequence[float], phases: Sequence[str] = PHASES) -> str:
    text = table(["contender", *COSTS], ([name, *costs(measured)] for name, measured in results.items()))
    for rival in (name for name in ("kubectl", HASTY, "helmfile") if {OURS, name} <= results.keys()):
        pairs = zip(phases, results[OURS], results[rival], targets, strict=True)
        shares = ([phase, *against(ours.seconds / theirs.seconds, target)] for phase, ours, theirs, target in pairs)
        text += f"\n\n{table(['phase', f'share of the time of {rival}', 'at most', 'target'], shares)}"
    return text
