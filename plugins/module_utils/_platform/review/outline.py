# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a plan's report says, and in which order: the summary, what is dangerous, then the diffs. It is pure.

Repeated differences are folded into one line. The terminal and Markdown only lay this out.
"""

from __future__ import annotations

import difflib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from ..._values import counted, shorten
from ..model.kinds import NOT_TAKEN_BACK
from ..model.yaml_text import as_yaml
from ..render.images import full_name
from .saved_plan import SavedPlan

ACTIONS = ("create", "update", "replace", "delete", "run")
_MARKS = {"create": "+", "update": "~", "replace": "±", "delete": "-", "run": ">"}
VERBS = {"install": "install", "teardown": "tear down", "rollback": "roll back"}
_LEAST_FOLDED = 3
_LONGEST_LINE, _CONTEXT = 200, 40
_LABEL = re.compile(r"(?:^|\.)(label|annotation)s(\..*|\[.*\])$")
_UNVALIDATED = re.compile(r"(?:; )?not validated by the server: ([^;]*)")

PlannedChange = dict[str, Any]


class Finding(NamedTuple):
    """Some objects, and what there is to say of them."""

    subjects: list[str]
    text: str = ""


class ChangeText(NamedTuple):
    """One change: its heading, and the lines of its diff."""

    heading: str
    diff: list[str]


class Section(NamedTuple):
    """The changes of one component."""

    name: str
    counts: Counter[str]
    #: What is the same in several objects.
    folded: list[str]
    entries: list[ChangeText]


def title(plan: SavedPlan) -> str:
    return f"Plan to {VERBS[plan['action']]} platform {plan['platform']}"


def tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{counts[action]} to {action}" for action in ACTIONS if counts.get(action)) or "no changes"


def summary(plan: SavedPlan) -> str:
    counts, lasting = plan["counts"], len(_outlasting_a_rollback(plan))
    undoing = [
        *([f"{counts['irreversible']} cannot be undone"] if counts["irreversible"] else []),
        *([f"{lasting} would outlast a rollback"] if lasting else []),
    ]
    risks = [
        f"{counts['restarts']} will restart Pods" if counts["restarts"] else "no Pods will restart",
        *(undoing or ["all can be undone"]),
        *([f"{counts['drift']} will repair drift"] if counts["drift"] else []),
    ]
    if not plan["changes"]:
        return f"No object will change ({counts['unchanged']} unchanged)."
    return f"{tally(counts)}, {counts['unchanged']} unchanged. Of these changes, {', '.join(risks)}."


def warnings(plan: SavedPlan) -> dict[str, list[Finding]]:
    """By heading, the most dangerous first."""
    changes = plan["changes"]
    found = {
        "Cannot be undone": _irreversible(changes),
        "Pods will restart": _grouped((it["component"], _subject(it)) for it in changes if it["restarts"]),
        "Will be deleted": _grouped(
            (it["component"], _subject(it)) for it in changes if it["action"] == "delete" and not it["irreversible"]
        ),
        "Would outlast a rollback": _grouped(_outlasting_a_rollback(plan)),
        "Drift that will be repaired": _grouped(
            (f"changed by {it['changed_by']}", _subject(it)) for it in changes if it["cause"] != "definition"
        ),
        "Will be kept": _grouped((it["reason"], it["object"]) for it in plan["kept"]),
        "Notes": [Finding([], note) for note in plan["notes"]],
        "Images that no mirror reaches": [Finding([it["image"]], it["where"]) for it in plan["images_left"]],
        "Not validated by the server": _grouped(
            (found[1], _subject(it)) for it in changes if (found := _UNVALIDATED.search(it["note"]))
        ),
        "Not bound by an approval": [Finding(it["subjects"], it["reason"]) for it in plan["unbound"]],
    }
    return {heading: items for heading, items in found.items() if items}


def image_lines(plan: SavedPlan) -> list[str]:
    """Each image, and for a mirror's the name to copy it from."""
    return [it["image"] + f" (from {it['source']})" * (it["source"] != full_name(it["image"])) for it in plan["images"]]


def _irreversible(changes: list[PlannedChange]) -> list[Finding]:
    """Deleted data comes first. The diffs have the details of each reason."""
    ranked = sorted(
        (it for it in changes if it["irreversible"]), key=lambda it: it["action"] not in ("delete", "replace")
    )
    return _grouped((it["irreversible"].partition(" at ")[0], _subject(it)) for it in ranked)


def _outlasting_a_rollback(plan: SavedPlan) -> list[tuple[str, str]]:
    """The reason and the subject of each update that only another install can undo."""
    reasons = {kind: reason for (_group, kind), reason in NOT_TAKEN_BACK.items()}
    updates = (it for it in plan["changes"] if it["action"] == "update" and not it["irreversible"])
    return [
        (reasons[it["kind"]], _subject(it)) for it in updates if it["kind"] in reasons and plan["action"] == "install"
    ]


def _grouped(pairs: Iterable[tuple[str, str]]) -> list[Finding]:
    groups = defaultdict(list)
    for text, subject in pairs:
        groups[text].append(subject)
    return [Finding(subjects, text) for text, subjects in groups.items()]


def _subject(change: PlannedChange) -> str:
    kind = change["kind"].replace("CustomResourceDefinition", "CRD")
    return f"{kind} {'/'.join(filter(None, (change['namespace'], change['name'])))}" if kind else change["component"]


def sections(plan: SavedPlan) -> list[Section]:
    by_component = defaultdict(list)
    for change in plan["changes"]:
        by_component[change["component"]].append(change)
    return [_section(name, changes) for name, changes in by_component.items()]


def _section(name: str, changes: list[PlannedChange]) -> Section:
    updates = [it for it in changes if it["action"] == "update"]
    repeats = Counter(pattern for it in updates for pattern in set(map(_pattern, it.get("fields", []))))
    common = {pattern: count for pattern, count in repeats.items() if count >= _LEAST_FOLDED and pattern}
    folded = [f"{pattern} on {counted(count, 'object')}" for pattern, count in sorted(common.items())]
    entries, alike = [], Counter[str]()
    for change in changes:
        is_update = change["action"] == "update"
        own = [it for it in change.get("fields", []) if not (is_update and _pattern(it) in common)]
        diff = [*_schema_lines(change.get("schema", {})), *(line for it in own for line in _field_lines(it))]
        if is_update and change.get("fields") and not (diff or _remarks(change)):
            alike[change["kind"]] += 1
        else:
            remarks = f" ({_remarks(change)})" if _remarks(change) else ""
            entries.append(
                ChangeText(f"{_MARKS[change['action']]} {change['action']} {_subject(change)}{remarks}", diff)
            )
    if alike:
        folded.append(f"nothing else changes in {', '.join(f'{count} {kind}' for kind, count in alike.items())}")
    counts = Counter(it["action"] for it in changes) + Counter(restarts=sum(it["restarts"] for it in changes))
    return Section(
        name, counts + Counter(irreversible=sum(bool(it["irreversible"]) for it in changes)), folded, entries
    )


def _remarks(change: PlannedChange) -> str:
    drift = f"changed by {change['changed_by']}" if change["cause"] != "definition" else ""
    restarts = "Pods will restart" if change["restarts"] else ""
    return "; ".join(filter(None, (_UNVALIDATED.sub("", change["note"]).lstrip("; "), drift, restarts)))


def _pattern(field: dict[str, Any]) -> str:
    """One line for a difference, which is the same for a label wherever that stands. Empty if it is too long."""
    label = _LABEL.search(field["path"])
    where = f"{label[1]} {label[2].strip('.[]').strip(chr(34))}" if label else field["path"]
    before, after = (json.dumps(field[side]) if side in field else "(none)" for side in ("before", "after"))
    return line if len(line := f"{where}: {before} → {after}") <= _LONGEST_LINE else ""


def _schema_lines(schema: dict[str, dict[str, list[str]]]) -> Iterator[str]:
    words = {"lost": "- loses", "narrowed": "! narrows", "gained": "+ gains", "unchecked": "! changes validation"}
    for version, paths in schema.items():
        for name, verb in (it for it in words.items() if paths[it[0]]):
            yield f"{verb}, in {version}: {shorten(paths[name], 20 if name == 'lost' else 4)}"
        if not any(paths.values()):
            yield f"  {version} changes only descriptions, defaults, or rules that allow more"


def _field_lines(field: dict[str, Any]) -> list[str]:
    path, sides = field["path"], [field.get(side) for side in ("before", "after")]
    old, new = map(_lines_of, sides)
    if len(old) <= 1 and len(new) <= 1:
        old, new = _trimmed(old, new)
        return [*(f"- {path}: {it}" for it in old), *(f"+ {path}: {it}" for it in new)]
    lines, pairs = [f"  {path}:"], difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(1)
    for number, group in enumerate(pairs):
        lines += ["    ..."] * bool(number)
        for tag, start, end, new_start, new_end in group:
            gone, come = _trimmed(old[start:end], new[new_start:new_end])
            lines += (
                [f"    {it}" for it in gone]
                if tag == "equal"
                else [*(f"-   {it}" for it in gone), *(f"+   {it}" for it in come)]
            )
    return lines


def _lines_of(value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str) and "\n" in value.strip():
        return value.splitlines()
    return (
        as_yaml(value).splitlines()
        if value and isinstance(value, (dict, list))
        else [json.dumps(value, ensure_ascii=False)]
    )


def _trimmed(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """A long line is shown from just before its first difference."""
    is_pair = len(old) == len(new) == 1 and old != new and max(len(old[0]), len(new[0])) > _LONGEST_LINE
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(old[0], new[0], strict=False)) if is_pair else ()
    start = max(len(list(shared)) - _CONTEXT, 0)

    def trim(line: str) -> str:
        rest = len(line) - start - _LONGEST_LINE
        return (
            "…" * bool(start)
            + line[start : start + _LONGEST_LINE]
            + (f"… ({rest} more characters)" if rest > 0 else "")
        )

    return list(map(trim, old)), list(map(trim, new))
