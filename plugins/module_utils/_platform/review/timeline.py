# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The small text chart that ends a run."""

from __future__ import annotations

from collections.abc import Iterable

from ..model.graph import Graph, critical_path
from ..plan.result import Report

_WIDTH = 24


def timeline(reports: Iterable[Report], graph: Graph) -> list[str]:
    listed = sorted(reports, key=lambda report: (report.started is None, report.started))
    spans = {
        report.name: (report.started, report.finished)
        for report in listed
        if report.started is not None and report.finished is not None
    }
    if not spans:
        return []
    first, last = min(span[0] for span in spans.values()), max(span[1] for span in spans.values())
    scale = _WIDTH / max(last - first, 0.001)
    margin = max(len(report.name) for report in listed)
    lines = []
    for report in listed:
        chart = " " * _WIDTH
        words = report.verdict.replace("_", " ")
        if report.name in spans:
            start, end = spans[report.name]
            left = min(int((start - first) * scale), _WIDTH - 1)
            chart = (" " * left).ljust(max(round((end - first) * scale), left + 1), "#").ljust(_WIDTH)
            words = f"{start:5.1f}s to {end:5.1f}s  {words}: {report.tally()}"
        lines.append(f"{report.name:<{margin}} |{chart}| {words}")
    path = critical_path(graph, {name: span[1] for name, span in spans.items()})
    return [*lines, f"critical path: {' > '.join(path)}"]
