# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is known to go wrong before a change is made, and the table of the rules that find it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..._client.objects import Key

#: It cannot work.
ERROR = "error"
#: It may not work, or it does nothing.
WARNING = "warning"


class RuleText(NamedTuple):
    """What a report says of a rule, above and below its problems."""

    meaning: str
    remedy: str


#: docs/reference/problems.md has a row for each.
RULES = {
    "pod-refused": RuleText(
        "The server refuses a workload's Pods",
        "Change the Pod template, or the policy, quota or limit that refuses it.",
    ),
    "missing-reference": RuleText(
        "An object refers to something that neither the cluster nor the platform has",
        "Correct the name, or add what is missing. If something else makes it, put it in `wait_for` or "
        "`ignore_problems`.",
    ),
    "missing-key": RuleText(
        "A Pod reads a key that its ConfigMap or Secret lacks",
        "Correct the key, add it, or mark the reference `optional`.",
    ),
    "early-hook": RuleText(
        "A hook needs an object that its own chart makes only after that hook",
        "Make the object a hook with a lower weight, or move it to a component that comes earlier.",
    ),
    "missing-need": RuleText(
        "A component uses what another brings, without needing it",
        "Add the other component to `needs`, or move the object to a component that comes earlier.",
    ),
    "unused-value": RuleText(
        "A chart's value does nothing",
        "Correct its spelling or its place, or remove it. The chart may have renamed it.",
    ),
    "server-warning": RuleText(
        "The server accepts an object with a warning",
        "Do what the warning says, since a later version or a stricter policy may refuse the object.",
    ),
    # Only a rehearsal finds the rest.
    "unschedulable": RuleText(
        "A Pod fits no Node",
        "Change its requests, selectors, affinities or tolerations, or add a Node that it fits.",
    ),
    "unbound-claim": RuleText(
        "A claim gets no volume",
        "Name a StorageClass that makes volumes, or add a PersistentVolume that fits the claim.",
    ),
    "never-ready": RuleText(
        "A wait cannot end",
        "Correct the rule in `ready`, `wait_for` or `outputs`, or the object that it waits for.",
    ),
    "immutable-field": RuleText(
        "The change alters a field that cannot be altered",
        "Leave the field as it was, give the object a new name, or set `replace: true` on its component.",
    ),
    "install-fails": RuleText("The install fails", "Do what the message says, since a real install would end with it."),
    "never-unchanged": RuleText(
        "Every install changes something, also of the same files",
        "Take the time or the random value out of the template, put it in `generated`, or use `ignore_fields`.",
    ),
    "rollback-fails": RuleText(
        "The change cannot be rolled back",
        "Make the change in steps that can be taken back, or accept that with `ignore_problems`.",
    ),
    "teardown-fails": RuleText(
        "The platform cannot be torn down", "Do what the message says, since a real teardown would end with it."
    ),
    "old-version-fails": RuleText(
        "The old version does not install here, so the upgrade began from only a part of it",
        "If the change mends this, nothing is left to do. Otherwise make a new capture, or mend the old version first.",
    ),
}


@dataclass(frozen=True)
class Problem:
    """One finding of one rule. `kind`, `namespace` and `name` are those of the object that will not work."""

    rule: str
    severity: str
    component: str
    kind: str
    namespace: str
    name: str
    #: It does not repeat the object, so that the objects which have the same problem can be listed together.
    message: str
    #: The other object that the problem is about, such as a missing Secret. `ignore_problems` may name either.
    cause: Key | None = None

    @classmethod
    def of(cls, rule: str, severity: str, component: str, key: Key, message: str, cause: Key | None = None) -> Problem:
        return cls(rule, severity, component, key.kind, key.namespace, key.name, message, cause)

    @property
    def subject(self) -> str:
        return str(Key("", self.kind, self.namespace, self.name))

    def as_data(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if name != "cause"}


class IgnoredProblem(NamedTuple):
    """An entry of `ignore_problems`."""

    rule: str
    kind: str | None
    name: str | None

    def matches(self, problem: Problem) -> bool:
        objects = [Key("", problem.kind, problem.namespace, problem.name), *filter(None, [problem.cause])]
        return self.rule == problem.rule and any(
            (self.kind or obj.kind).lower() == obj.kind.lower() and self.name in (None, obj.name) for obj in objects
        )


@dataclass
class Findings:
    """What some checks have found, and what they could not check."""

    problems: list[Problem] = field(default_factory=list)
    #: The subjects, by the reason.
    unchecked: dict[str, list[str]] = field(default_factory=dict)

    def note_unchecked(self, reason: str, subject: str) -> None:
        self.unchecked.setdefault(reason, []).append(subject)

    def add(self, other: Findings) -> None:
        self.problems += other.problems
        for reason, subjects in other.unchecked.items():
            self.unchecked.setdefault(reason, []).extend(subjects)
