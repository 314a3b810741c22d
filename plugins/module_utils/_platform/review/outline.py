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
from typing import Any, NamedTuple

from ..._values import counted, shorten
from ..model.kinds import NOT_TAKEN_BACK
from ..model.texts import shared_start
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


def is_clean_adoption(plan: SavedPlan) -> bool:
    """Whether all that the plan does is to adopt objects as they are."""
    changes = plan["changes"]
    return bool(changes) and not plan.get("omitted") and all(change.get("only_adopts") for change in changes)


def summary(plan: SavedPlan) -> str:
    counts = plan["counts"]
    if not plan["changes"]:
        return f"No object will change ({counts['unchanged']} unchanged)."
    if is_clean_adoption(plan):
        adopted = counted(len(plan["changes"]), "object")
        return f"{adopted} will be adopted. Nothing else changes, and no Pods will restart."
    lasting = len(_outlasting_a_rollback(plan))
    risks = [f"{counts['restarts']} will restart Pods" if counts["restarts"] else "no Pods will restart"]
    if counts["irreversible"]:
        risks.append(f"{counts['irreversible']} cannot be undone")
    if lasting:
        risks.append(f"{lasting} would outlast a rollback")
    if not (counts["irreversible"] or lasting):
        risks.append("all can be undone")
    if counts["drift"]:
        risks.append(f"{counts['drift']} will repair drift")
    return f"{tally(counts)}, {counts['unchanged']} unchanged. Of these changes, {', '.join(risks)}."


def warnings(plan: SavedPlan) -> dict[str, list[Finding]]:
    """What a reviewer must notice, by heading, with the most dangerous first."""
    changes = plan["changes"]
    found = {
        "Cannot be undone": _irreversible(changes),
        "Pods will restart": _grouped(
            (change["component"], _subject(change)) for change in changes if change["restarts"]
        ),
        "Will be deleted": _grouped(
            (change["component"], _subject(change))
            for change in changes
            if change["action"] == "delete" and not change["irreversible"]
        ),
        "Would outlast a rollback": _grouped(_outlasting_a_rollback(plan)),
        "Drift that will be repaired": _grouped(
            (f"changed by {change['changed_by']}", _subject(change))
            for change in changes
            if change["cause"] != "definition"
        ),
        "Will be kept": _grouped((kept["reason"], kept["object"]) for kept in plan["kept"]),
        "Notes": [Finding([], note) for note in plan["notes"]],
        "Images that no mirror reaches": [Finding([left["image"]], left["where"]) for left in plan["images_left"]],
        "Not validated by the server": _grouped(
            (found[1], _subject(change)) for change in changes if (found := _UNVALIDATED.search(change["note"]))
        ),
        "Not bound by an approval": [Finding(unbound["subjects"], unbound["reason"]) for unbound in plan["unbound"]],
    }
    return {heading: items for heading, items in found.items() if items}


def image_lines(plan: SavedPlan) -> list[str]:
    """A line for each image. For an image on a mirror, it also has the name to copy it from."""
    if is_clean_adoption(plan):
        return []
    lines = []
    for entry in plan["images"]:
        image, source = entry["image"], entry["source"]
        lines.append(image if source == full_name(image) else f"{image} (from {source})")
    return lines


def _irreversible(changes: list[PlannedChange]) -> list[Finding]:
    """Deleted data comes first. The diffs have the details of each reason."""
    ranked = sorted(
        (change for change in changes if change["irreversible"]),
        key=lambda change: change["action"] not in ("delete", "replace"),
    )
    return _grouped((change["irreversible"].partition(" at ")[0], _subject(change)) for change in ranked)


def _outlasting_a_rollback(plan: SavedPlan) -> list[tuple[str, str]]:
    """The reason and the subject of each update that only another install can undo."""
    reasons = {kind: reason for (_group, kind), reason in NOT_TAKEN_BACK.items()}
    updates = (change for change in plan["changes"] if change["action"] == "update" and not change["irreversible"])
    return [
        (reasons[change["kind"]], _subject(change))
        for change in updates
        if change["kind"] in reasons and plan["action"] == "install" and not change.get("only_adopts")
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
    if is_clean_adoption(plan):
        return []
    by_component = defaultdict(list)
    for change in plan["changes"]:
        by_component[change["component"]].append(change)
    return [_section(name, changes) for name, changes in by_component.items()]


def _section(name: str, changes: list[PlannedChange]) -> Section:
    shown = [change for change in changes if not change.get("only_adopts")]
    updates = [change for change in shown if change["action"] == "update"]
    repeats = Counter(pattern for update in updates for pattern in set(map(_pattern, update.get("fields", []))))
    common = {pattern: count for pattern, count in repeats.items() if count >= _LEAST_FOLDED and pattern}
    folded = [f"{pattern} on {counted(count, 'object')}" for pattern, count in sorted(common.items())]
    if adopted := len(changes) - len(shown):
        folded.insert(0, f"{counted(adopted, 'object')} adopted without a change")
    entries = []
    alike = Counter[str]()
    for change in shown:
        is_update = change["action"] == "update"
        own = [field for field in change.get("fields", []) if not (is_update and _pattern(field) in common)]
        diff = [*_schema_lines(change.get("schema", {})), *(line for field in own for line in _field_lines(field))]
        if is_update and change.get("fields") and not (diff or _remarks(change)):
            alike[change["kind"]] += 1
        else:
            remarks = f" ({_remarks(change)})" if _remarks(change) else ""
            entries.append(
                ChangeText(f"{_MARKS[change['action']]} {change['action']} {_subject(change)}{remarks}", diff)
            )
    if alike:
        folded.append(f"nothing else changes in {', '.join(f'{count} {kind}' for kind, count in alike.items())}")
    counts = Counter(change["action"] for change in changes)
    counts += Counter(
        restarts=sum(change["restarts"] for change in changes),
        irreversible=sum(bool(change["irreversible"]) for change in changes),
    )
    return Section(name, counts, folded, entries)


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
        for name, verb in words.items():
            if paths[name]:
                yield f"{verb}, in {version}: {shorten(paths[name], 20 if name == 'lost' else 4)}"
        if not any(paths.values()):
            yield f"  {version} changes only descriptions, defaults, or rules that allow more"


def _field_lines(field: dict[str, Any]) -> list[str]:
    path = field["path"]
    old, new = _lines_of(field.get("before")), _lines_of(field.get("after"))
    if len(old) <= 1 and len(new) <= 1:
        old, new = _trimmed(old, new)
        return [*(f"- {path}: {line}" for line in old), *(f"+ {path}: {line}" for line in new)]
    lines = [f"  {path}:"]
    for number, hunk in enumerate(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(1)):
        if number > 0:
            lines.append("    ...")
        for tag, start, end, new_start, new_end in hunk:
            removed, added = _trimmed(old[start:end], new[new_start:new_end])
            if tag == "equal":
                lines += [f"    {line}" for line in removed]
            else:
                lines += [f"-   {line}" for line in removed]
                lines += [f"+   {line}" for line in added]
    return lines


def _lines_of(value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str) and "\n" in value.strip():
        return value.splitlines()
    if value and isinstance(value, (dict, list)):
        return as_yaml(value).splitlines()
    return [json.dumps(value, ensure_ascii=False)]


def _trimmed(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """A long line is shown from just before its first difference."""
    start = 0
    if len(old) == len(new) == 1 and old != new and max(len(old[0]), len(new[0])) > _LONGEST_LINE:
        start = max(len(shared_start(old[0], new[0])) - _CONTEXT, 0)

    def trim(line: str) -> str:
        rest = len(line) - start - _LONGEST_LINE
        opening = "…" if start else ""
        ending = f"… ({rest} more characters)" if rest > 0 else ""
        return opening + line[start : start + _LONGEST_LINE] + ending

    return list(map(trim, old)), list(map(trim, new))
