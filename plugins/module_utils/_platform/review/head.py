# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a report says before the changes: where the plan was made, its problems, and the graph. It is pure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._client.objects import Key
from ..._values import counted
from ..model import graph
from ..model.problems import ERROR, RULES, WARNING
from .outline import tally
from .saved_plan import SavedPlan

#: A plan, or another result with the keys `problems`, `problem_counts` and `unchecked`.
Checked = Mapping[str, Any]

_LONGEST_MESSAGE = 1000
#: GitHub draws no larger graph than this.
_MOST_NODES, _MOST_EDGES = 150, 500


class ProblemText(NamedTuple):
    """One problem, in words."""

    component: str
    subject: str
    message: str


class RuleGroup(NamedTuple):
    """The problems of one rule and one severity."""

    severity: str
    rule: str
    meaning: str
    remedy: str
    problems: list[ProblemText]


def problem_tally(document: Checked) -> str:
    """As "1 error, 2 warnings". It is empty if there are none."""
    counts = document.get("problem_counts", {})
    return ", ".join(counted(counts[severity], severity) for severity in (ERROR, WARNING) if counts.get(severity))


def rule_groups(document: Checked) -> list[RuleGroup]:
    groups = defaultdict(list)
    for problem in document.get("problems", []):
        subject = str(Key("", problem["kind"], problem["namespace"], problem["name"])).strip()
        message = problem["message"][:_LONGEST_MESSAGE] + ("…" if problem["message"][_LONGEST_MESSAGE:] else "")
        groups[problem["severity"], problem["rule"]].append(ProblemText(problem["component"], subject, message))
    return [RuleGroup(severity, rule, *RULES[rule], listed) for (severity, rule), listed in groups.items()]


def cluster_of(plan: SavedPlan) -> str:
    server, name = plan["cluster"]["server"], plan.get("cluster_name")
    return f"{name} ({server})" if name else str(server)


def versions_of(plan: SavedPlan) -> list[str]:
    versions = {"Kubernetes": plan.get("kubernetes_version"), "helm": plan.get("helm_version")}
    return [f"{program} {version}" for program, version in versions.items() if version]


def chart_versions(plan: SavedPlan) -> list[tuple[str, str, str]]:
    """Each component with a chart, the version that it has, and the one that it will have."""
    return [
        (
            chart["component"],
            "(not known)" if chart["before"] is None else chart["before"] or "(none)",
            chart["after"] or "(none)",
        )
        for chart in plan.get("charts", [])
    ]


def flowchart(plan: SavedPlan) -> list[str]:
    """The lines of the graph as Mermaid, or none if it is too large. The arrows show the order of an install."""
    actions: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for change in plan["changes"]:
        actions[change["component"]][change["action"]] += 1
    needs = plan.get("graph") or {}
    if not 0 < len(needs) <= _MOST_NODES or sum(map(len, needs.values())) > _MOST_EDGES:
        return []
    failing = {problem["component"] for problem in plan.get("problems", []) if problem["severity"] == ERROR}
    labels = {name: f"{name}<br>{tally(actions[name])}" if name in actions else name for name in needs}
    lines = ["flowchart LR", *graph.mermaid(needs, labels, "c")]
    styles = {"changes": (actions, "fill:#fff3bf,color:#000"), "error": (failing, "stroke:#c92a2a,stroke-width:4px")}
    for style, (names, looks) in styles.items():
        if marked := [f"c{index}" for index, name in enumerate(needs) if name in names]:
            lines += [f"classDef {style} {looks}", f"class {','.join(marked)} {style}"]
    return lines
