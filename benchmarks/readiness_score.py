# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Score the custom-resource rules on objects that Argo CD's contributors labelled with their health.

Usage: python -m benchmarks.readiness_score [FILE], where each line of FILE is {"health": ..., "object": ...}.
"""

from __future__ import annotations

import json
import sys
import zlib
from pathlib import Path
from typing import Any

from ansible_collections.slipway.k8s.plugins.module_utils._kinds.rules import judge
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.verdict import State

from tools.collection import ROOT

DATA = ROOT.parent / "shared/data/custom-resource-health.jsonl"
Row = dict[str, Any]


def load(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def in_second_half(row: Row) -> bool:
    """Splits by API group, so that the kinds of one product fall on one side."""
    return zlib.crc32(row["object"].get("apiVersion", "").split("/")[0].encode()) % 2 == 1


def judged_ready(rows: list[Row], *labels: str) -> tuple[int, int]:
    """How many objects with these labels are judged ready, and how many there are."""
    states = [judge(row["object"]).state for row in rows if row["health"] in labels]
    return states.count(State.READY), len(states)


def main() -> None:
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else DATA
    if not path.exists():
        print(f"skipped: {path} is absent")
        return
    rows = load(path)
    parts = {
        "first half": [row for row in rows if not in_second_half(row)],
        "second half": [row for row in rows if in_second_half(row)],
        "all": rows,
    }
    print(f"{'judged ready':16}{'Healthy':20}Progressing or Degraded")
    for name, part in parts.items():
        scores = (judged_ready(part, "Healthy"), judged_ready(part, "Progressing", "Degraded"))
        cells = [f"{ready}/{total} ({ready / max(total, 1):.1%})" for ready, total in scores]
        print(f"{name:16}{cells[0]:20}{cells[1]}")


if __name__ == "__main__":
    main()
