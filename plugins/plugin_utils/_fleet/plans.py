# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The plans of many clusters as one: what they share, and where they differ. It is pure."""

from __future__ import annotations

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...module_utils._platform.model.problems import ERROR, WARNING
from ...module_utils._platform.render.restarts import ANNOTATION
from ...module_utils._platform.review import head, outline
from ...module_utils._platform.review.saved_plan import SavedPlan
from ...module_utils._values import counted
from .layout import one_line
from .waves import Survey, duplicates

#: In the order of their weight: each count of a plan, and the words after its number.
_RISKS = {
    ERROR: "will not work",
    "irreversible": "cannot be undone",
    "delete": "deleted",
    "restarts": "will restart Pods",
    "drift": "drifted",
    WARNING: "may not work",
}
ERRORS, WARNINGS, CHARTS, UNCHECKED = "Errors", "Warnings", "Charts", "Not checked for problems"
_CHECKSUM_KEY = rf"{re.escape(ANNOTATION)}|[^\"]*checksum[^\"]*"
_CHECKSUM_PATH = re.compile(rf"template\.metadata\.annotations(?:\.|\[\")(?:{_CHECKSUM_KEY})(?:\"\])?$")
_DIGEST = re.compile(r"\b[0-9a-f]{12,}\b")
#: It stands for each cluster's own name, in a text that is otherwise the same on several.
HOST = "<host>"
_LEAST_LINES_TO_COMPARE, _LEAST_LINES_TO_FOLD = 12, 4

Hosts = tuple[str, ...]
#: Each finding or diff, as its parts, with the hosts that have it.
_Shared = dict[tuple[str, ...], dict[str, None]]


@dataclass(frozen=True)
class ClusterPlan:
    """As much of one host's plan as the summary shows. It is JSON data."""

    #: Why the role has failed. With `plan_fail_on` there is a plan all the same.
    error: str = ""
    #: Empty if there is no plan.
    platform: str = ""
    action: str = ""
    #: The cluster's name, address and version, in words.
    where: str = ""
    server: str = ""
    uid: str = ""
    changes: str = ""
    risks: Mapping[str, int] = field(default_factory=dict)
    #: Each as its heading, its text and its subject.
    findings: list[list[str]] = field(default_factory=list)
    #: Each as its component, its heading, and then its lines. What several objects share has no heading.
    diffs: list[list[str]] = field(default_factory=list)


def cluster_plan(plan: SavedPlan, is_changed: bool, error: str) -> ClusterPlan:
    """`plan` is masked already."""
    comparable = {**plan, "changes": [_without_checksums(change) for change in plan["changes"]]}
    diffs = []
    for section in outline.sections(comparable):
        diffs += [[section.name, "", line] for line in section.folded]
        diffs += [[section.name, entry.heading, *entry.diff] for entry in section.entries]
    if outline.is_clean_adoption(plan):
        changes = f"{len(plan['changes'])} to adopt"
    else:
        changes = outline.tally(plan["counts"]) if plan["changes"] else "no object changes" * is_changed
    counts = {**plan["counts"], **plan["problem_counts"]}
    return ClusterPlan(
        error=error,
        platform=plan["platform"],
        action=plan["action"],
        where=", ".join([head.cluster_of(plan), *head.versions_of(plan)]),
        server=plan["cluster"]["server"],
        uid=plan["cluster"]["uid"],
        changes=changes,
        risks={name: counts[name] for name in _RISKS if counts.get(name)},
        findings=list(_findings(plan)),
        diffs=diffs,
    )


def _findings(plan: SavedPlan) -> Iterable[list[str]]:
    for group in head.rule_groups(plan):
        heading = ERRORS if group.severity == ERROR else WARNINGS
        yield from ([heading, f"{group.rule}: {one_line(it.message)}", it.subject] for it in group.problems)
    for component, before, after in head.chart_versions(plan):
        if before != after:
            yield [CHARTS, f"{before} → {after}", component]
    unchecked = [outline.Finding(entry["subjects"], entry["reason"]) for entry in plan["unchecked"]]
    for heading, items in {**outline.warnings(plan), UNCHECKED: unchecked}.items():
        yield from ([heading, one_line(item.text), subject] for item in items for subject in item.subjects or [""])


def _without_checksums(change: Mapping[str, Any]) -> dict[str, Any]:
    """A Pod template's checksum of a Secret differs on each cluster, and would make each cluster an odd one."""

    def blanked(value: Any, path: str, word: str) -> Any:
        if isinstance(value, dict):
            return {key: blanked(item, _joined(path, key), word) for key, item in value.items()}
        return _DIGEST.sub(word, value) if isinstance(value, str) and _CHECKSUM_PATH.search(path) else value

    words = {"before": "(old checksum)", "after": "(new checksum)"}
    fields = [
        {**it, **{side: blanked(it[side], it["path"], word) for side, word in words.items() if side in it}}
        for it in change.get("fields", [])
    ]
    return {**change, "fields": fields}


def _joined(path: str, key: str) -> str:
    return f"{path}.{key}" if re.fullmatch(r"[\w-]+", key) else f'{path}["{key}"]'


class Row(NamedTuple):
    """One cluster in the table."""

    host: str
    changes: str
    risks: str
    where: str


class Finding(NamedTuple):
    """What there is to say of some objects on some clusters."""

    text: str
    subjects: list[str]
    hosts: Hosts


class Diff(NamedTuple):
    """One change, as it is on some clusters."""

    component: str
    heading: str
    lines: tuple[str, ...]


class FleetPlan:
    """Takes one cluster's plan at a time, and keeps each text once, however many clusters share it."""

    def __init__(self, plans: Iterable[tuple[str, ClusterPlan]]) -> None:
        self.hosts: list[str] = []
        #: Those that have a plan, each with its platform and its cluster.
        self.planned: dict[str, Survey] = {}
        self.changing: list[str] = []
        #: The hosts on which the role has failed, by the message.
        self.errors: defaultdict[str, list[str]] = defaultdict(list)
        #: How many clusters have each risk.
        self.risks: defaultdict[str, int] = defaultdict(int)
        self._rows: list[tuple[list[int], Row]] = []
        self._findings: _Shared = {}
        self._diffs: _Shared = {}
        for host, plan in plans:
            self._add(host, plan)
        before = len(self._findings) + len(self._diffs)
        self._findings, self._diffs = _joined_by_name(self._findings), _joined_by_name(self._diffs)
        #: Whether some text has `HOST` in the place of a name.
        self.has_placeholder = len(self._findings) + len(self._diffs) < before

    def _add(self, host: str, plan: ClusterPlan) -> None:
        self.hosts.append(host)
        if plan.error:
            self.errors[one_line(plan.error)].append(host)
        if plan.platform:
            self.planned[host] = Survey(plan.platform, plan.action, uid=plan.uid, address=plan.server)
        if plan.changes:
            self.changing.append(host)
        for name in plan.risks:
            self.risks[name] += 1
        risks = [f"{plan.risks[name]} {words}" for name, words in _RISKS.items() if name in plan.risks]
        if plan.platform:
            refusal = ["refused by plan_fail_on"] if plan.error else []
            row = Row(host, plan.changes or "no changes", ", ".join([*refusal, *risks]), plan.where)
        else:
            row = Row(host, "could not be planned", "not known", "")
        weight = [
            not plan.platform,
            bool(plan.error),
            *(plan.risks.get(name, 0) for name in _RISKS),
            bool(plan.changes),
        ]
        self._rows.append((weight, row))
        for finding in plan.findings:
            self._findings.setdefault(tuple(finding), {})[host] = None
        for diff in plan.diffs:
            self._diffs.setdefault(tuple(diff), {})[host] = None

    def rows(self) -> list[Row]:
        """The riskiest first, and otherwise in the inventory's order."""
        return [row for _weight, row in sorted(self._rows, key=lambda pair: pair[0], reverse=True)]

    def title(self) -> str:
        platforms = {survey.platform for survey in self.planned.values()}
        verbs = sorted({outline.VERBS[survey.action] for survey in self.planned.values()})
        what = f"platform {min(platforms)}" if len(platforms) == 1 else counted(len(platforms), "platform")
        aim = f" to {' and '.join(verbs)} {what}" if platforms else ""
        return f"Plan{aim} on {counted(len(self.hosts), 'cluster')}"

    def tally(self) -> str:
        counts = {
            "will change": len(self.changing),
            "will not change": len(self.planned) - len(self.changing),
            "could not be planned": len(self.hosts) - len(self.planned),
        }
        risks = {
            ERROR: "something that will not work",
            "irreversible": "changes that cannot be undone",
            "restarts": "Pods that will restart",
            "drift": "drift that will be repaired",
        }
        sentences = [", ".join(f"{count} {words}" for words, count in counts.items() if count)]
        for name, words in risks.items():
            if count := self.risks.get(name):
                sentences.append(f"{count} {'has' if count == 1 else 'have'} {words}")
        return ". ".join(sentences) + "."

    def duplicates(self) -> list[list[str]]:
        return duplicates(self.planned)

    def findings(self) -> dict[str, list[Finding]]:
        """By heading. What most clusters share comes first."""
        subjects: defaultdict[tuple[str, str, Hosts], list[str]] = defaultdict(list)
        for (heading, text, subject), hosts in self._findings.items():
            subjects[heading, text, tuple(hosts)] += filter(None, [subject])
        found = defaultdict(list)
        for (heading, text, sharing), listed in sorted(subjects.items(), key=lambda pair: -len(pair[0][2])):
            found[heading].append(Finding(text, listed, sharing))
        return dict(found)

    def diffs(self) -> dict[Hosts, list[Diff]]:
        """Each diff once, under the hosts that share it, and the largest group first."""
        groups: defaultdict[Hosts, list[Diff]] = defaultdict(list)
        usual: dict[tuple[str, str], tuple[Diff, str]] = {}
        for (component, heading, *lines), hosts in sorted(self._diffs.items(), key=lambda pair: -len(pair[1])):
            diff = Diff(component, heading, tuple(lines))
            model, host = usual.setdefault((diff.component, diff.heading), (diff, next(iter(hosts))))
            is_variant = diff.heading and model is not diff and len(diff.lines) >= _LEAST_LINES_TO_COMPARE
            groups[tuple(hosts)].append(_as_variant(diff, model, host) if is_variant else diff)
        return dict(groups)


def _joined_by_name(shared: _Shared) -> _Shared:
    """Texts of single hosts that differ only in those hosts' names become one. The first part is a name of ours."""
    alike: defaultdict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for parts, hosts in shared.items():
        general = parts
        if len(hosts) == 1 and not any(HOST in part for part in parts):
            name = re.compile(rf"(?<![A-Za-z0-9]){re.escape(next(iter(hosts)))}(?![A-Za-z0-9])")
            general = (parts[0], *(name.sub(HOST, part) for part in parts[1:]))
        alike[general].append(parts)
    return {
        general if texts[1:] else texts[0]: {host: None for parts in texts for host in shared[parts]}
        for general, texts in alike.items()
    }


def _as_variant(diff: Diff, model: Diff, host: str) -> Diff:
    """A long diff that differs from the usual one in a few lines, such as a region, shows only those."""
    lines: list[str] = []
    for tag, start, end, own_start, own_end in difflib.SequenceMatcher(None, model.lines, diff.lines).get_opcodes():
        own = diff.lines[own_start:own_end]
        if tag == "equal" and len(own) >= _LEAST_LINES_TO_FOLD:
            lines += [own[0], f"# {len(own) - 2} lines as on {host}", own[-1]]
        else:
            lines += own
        if tag == "delete":
            lines.append(f"# {counted(end - start, 'line')} that {host} has here, and this lacks")
    return diff._replace(lines=tuple(lines)) if len(lines) < len(diff.lines) else diff
