# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The problems that a plan and a second install show. It is pure."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils._client.objects import Key
from ...module_utils._platform.model.problems import ERROR, Findings, Problem
from ...module_utils._values import shorten
from . import assumptions
from .imitation import Imitation

_LACKING = re.compile(r"\b(Secret|ConfigMap) ([a-z0-9-]+)/([a-z0-9.-]+) lacks")
#: The install that follows tries all else that a plan cannot check.
_NOT_SHOWN_BY_AN_INSTALL = re.compile("`ignore_problems`|values are used")
_MOST_FIELDS = 3


def problems_of_plan(plan: Mapping[str, Any], imitation: Imitation) -> Findings:
    """The plan has seen the capture's Secrets and ConfigMaps as empty, which they are not."""
    open_still = (entry for entry in plan["unchecked"] if _NOT_SHOWN_BY_AN_INSTALL.search(entry["reason"]))
    findings = Findings(unchecked={entry["reason"]: list(entry["subjects"]) for entry in open_still})
    for problem in (Problem(**entry) for entry in plan["problems"]):
        found = _LACKING.search(problem.message) if problem.rule == "missing-key" else None
        if found and imitation.lacks_values(key := Key("", *found.groups())):
            findings.note_unchecked(assumptions.VALUES, str(key))
        else:
            findings.problems.append(problem)
    return findings


def never_unchanged(result: Mapping[str, Any], plan: Mapping[str, Any]) -> list[Problem]:
    """For a second install that has changed something. `plan` is that of a third, and may be empty."""
    changed = [component["name"] for component in result["components"] if component["changed"]]
    problems = []
    for change in plan.get("changes", []):
        if change["component"] in changed and change["kind"] and change["action"] != "run":
            fields = shorten((field["path"] for field in change.get("fields", [])), _MOST_FIELDS)
            message = f"every install would {change['action']} it" + (f", for {fields}" if fields else "")
            key = Key("", change["kind"], change["namespace"], change["name"])
            problems.append(Problem.of("never-unchanged", ERROR, change["component"], key, message))
    message = f"a second install has changed something: {shorten(result['changes'], 5) or 'its settings'}"
    unexplained = [name for name in changed or [""] if all(problem.component != name for problem in problems)]
    return problems + [Problem.of("never-unchanged", ERROR, name, Key("", "", "", ""), message) for name in unexplained]
