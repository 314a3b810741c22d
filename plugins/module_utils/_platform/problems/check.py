# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the problems that a platform's objects show, and puts findings into the form that results have. It is pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..._client.objects import Key, key_of
from ..._values import shorten
from ..model.definition import Platform
from ..model.kinds import NAMESPACE
from ..model.placeholders import PLACEHOLDER
from ..model.problems import ERROR, RULES, WARNING, Findings, Problem
from ..render.bundle import Bundle
from .existing import Existing
from .references import references_of
from .rules import REFERENCE_RULES, CannotTell, Use, World
from .supply import Supply

_MOST_OTHERS = 5


def find_problems(
    platform: Platform,
    bundles: Mapping[str, Bundle],
    existing: Existing,
    *,
    scope: Collection[str] | None = None,
    unknown: Collection[str] = (),
    leaving: Collection[Key] = (),
    dormant: Collection[Key] | None = None,
) -> Findings:
    """`bundles` has every enabled component, of which those in `scope` are checked.

    The objects of the components in `unknown` cannot be known yet. The run deletes the objects in `leaving`, and does
    not start the Jobs and hooks in `dormant`, whose problems are therefore only warnings.
    """
    world, findings = World(platform, Supply(platform, bundles, unknown), existing, leaving, dormant), Findings()
    checked = [name for name in platform.components if scope is None or name in scope]
    for name in checked:
        if name in unknown:
            findings.note_unchecked("these components' objects are not known yet", name)
    for use in _uses(world.supply, checked):
        if PLACEHOLDER in f"{use.reference.target} {use.reference.entry}":
            findings.note_unchecked("these refer to names that are not known yet", str(use.user))
            continue
        for rule, judge in REFERENCE_RULES.items():
            verdict = judge(world, use)
            if isinstance(verdict, CannotTell):
                findings.note_unchecked("it cannot be told whether the cluster has these", verdict.subject)
            elif verdict:
                severity = ERROR if verdict.is_certain and use.user not in (dormant or ()) else WARNING
                cause = use.reference.target
                findings.problems.append(Problem.of(rule, severity, use.component, use.user, verdict.message, cause))
    return findings


def _uses(supply: Supply, components: Collection[str]) -> Iterator[Use]:
    for name in components:
        for obj in supply.objects.get(name, []):
            key = key_of(obj)
            for reference in references_of(obj):
                is_assumed = reference.target.group_kind == NAMESPACE and supply.may_have_no_namespace(key)
                if not (is_assumed or supply.is_given(reference.target)):
                    yield Use(name, key, reference)


def settled(platform: Platform, findings: Findings, mask: Callable[[str], str]) -> dict[str, Any]:
    """The keys `problems`, `problem_counts` and `unchecked` of a result. `mask` hides the secrets in a text."""
    unchecked = {reason: list(subjects) for reason, subjects in findings.unchecked.items()}
    alike: defaultdict[tuple[str, ...], dict[str, Problem]] = defaultdict(dict)
    for problem in sorted(findings.problems, key=lambda problem: problem.severity != ERROR):
        component = platform.mentioned(problem.component)
        if component and any(entry.matches(problem) for entry in component.ignore_problems):
            hidden = f"{problem.rule} of {problem.subject}{f', about {problem.cause}' if problem.cause else ''}"
            unchecked.setdefault("`ignore_problems` hides these", []).append(hidden)
        else:
            alike[problem.rule, problem.component, problem.message].setdefault(problem.subject, problem)
    rank = {rule: index for index, rule in enumerate(RULES)}
    problems = sorted(
        (_as_one(list(group.values()), mask) for group in alike.values()),
        key=lambda problem: (problem.severity != ERROR, rank[problem.rule]),
    )
    subjects = {reason: list(dict.fromkeys(listed)) for reason, listed in unchecked.items()}
    return {
        "problems": [problem.as_data() for problem in problems],
        "problem_counts": {word: sum(problem.severity == word for problem in problems) for word in (ERROR, WARNING)},
        "unchecked": [
            {"reason": mask(reason), "count": len(listed), "subjects": list(map(mask, listed))}
            for reason, listed in subjects.items()
        ],
    }


def _as_one(problems: list[Problem], mask: Callable[[str], str]) -> Problem:
    """One cause is one problem, however many objects of a component it stops."""
    first, *others = problems
    names = shorten((other.subject for other in others), _MOST_OTHERS)
    message = f"{first.message.removesuffix('.')}. The same goes for {names}" if others else first.message
    return replace(first, name=mask(first.name), message=mask(message))  # the key of a value may be a secret
