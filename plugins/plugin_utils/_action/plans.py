# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans on the controller: reading an approved one, and saving and judging a new one."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from ...module_utils._errors import InputError
from ...module_utils._platform.model.problems import ERROR
from ...module_utils._platform.review.markdown import markdown_report
from ...module_utils._platform.review.saved_plan import SavedPlan, read_plan, sealed, shortened
from ...module_utils._platform.review.terminal import terminal_report
from ...module_utils._values import counted, parse_names, suggestion
from .files import Files, first_existing

#: What `plan_fail_on` takes, each with the noun that is counted and the words after it.
_FAULTS = {
    "problems": ("problem", "of severity error"),
    "changes": ("change", "to make"),
    "drift": ("change", "that would repair drift"),
    "irreversible": ("change", "that cannot be undone"),
}
_PUBLISHED = ("format", "platform", "action", "cluster", "approval", "checksum")


class Review(NamedTuple):
    """What the role `plan` asks for."""

    file: str
    report: str
    fail_on: list[str]


def read_approved_plan(given: Any, files: Files) -> SavedPlan:
    """From the value, from its JSON as text, or from the name of its file."""
    where = "the approved plan"
    if isinstance(given, str):
        text: str | bytes = given
        if not given.lstrip().startswith("{"):
            path = first_existing(given, files.places_for_named("files"))
            if path is None:
                raise InputError(
                    f"the approved plan {given} does not exist (looked from {os.getcwd()}). Nothing was changed"
                )
            where, text = f"the approved plan {given}", files.read(path)
        try:
            given = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{where} is damaged, or is not a plan: {error}. Nothing was changed") from None
    return read_plan(given, where)


def read_review(files: Files) -> Review:
    """From the variables of the role `plan`. With several hosts, each gets files of its own."""
    fail_on = parse_names(files.variable("plan_fail_on") or None, "plan_fail_on")
    for word in fail_on:
        if word not in _FAULTS:
            raise InputError(f"plan_fail_on: unknown value '{word}'{suggestion(word, _FAULTS)}")
    file, report = (own_file(str(files.variable(name) or ""), files) for name in ("plan_file", "plan_report"))
    return Review(file, report, fail_on)


def own_file(name: str, files: Files) -> str:
    """The name of a file to write. With several hosts it gets this host's name, unless it has that already."""
    host = str(files.variables.get("inventory_hostname"))
    is_shared = len(files.variables.get("ansible_play_hosts_all", ())) > 1
    stem, extension = os.path.splitext(os.path.expanduser(name))
    return f"{stem}.{host}{extension}" if name and is_shared and host not in name else stem + extension


def published_plan(plan: SavedPlan) -> SavedPlan:
    """As much of a plan as a later job needs in order to run with it."""
    return {key: plan[key] for key in _PUBLISHED if key in plan}


def conclude_review(result: dict[str, Any], review: Review) -> tuple[dict[str, Any], list[str]]:
    """Save the plan, which is masked by now. Returns the result with the plan shortened, and the lines to print."""
    # Before 2.19, ansible-core gives a remote module's text a type of its own, which PyYAML cannot write.
    plan = sealed(json.loads(json.dumps(result["plan"])))
    rest = f"in {os.path.basename(review.file)}" if review.file else "in the file that `plan_file` saves"
    lines = terminal_report(plan, rest)
    if review.file:
        lines.append(_save(review.file, json.dumps(plan, indent=1, ensure_ascii=False) + "\n"))
    if review.report:
        lines.append(_save(review.report, markdown_report(plan, rest)))
    result = {**result, "plan": shortened(plan)}
    counts = {**plan["counts"], "changes": len(plan["changes"]) or int(result["changed"])}
    counts["problems"] = plan["problem_counts"][ERROR]
    if faults := [fault for fault in review.fail_on if counts[fault]]:
        found = [f"{counted(counts[fault], _FAULTS[fault][0])} {_FAULTS[fault][1]}" for fault in faults]
        advice = "Each problem has its remedy." if "problems" in faults else "If its changes are wanted, install it."
        result |= {
            "failed": True,
            "msg": f"plan_fail_on: the plan has {' and '.join(found)}",
            "advice": f"Read the plan above. {advice}",
        }
    return result, lines


def _save(name: str, text: str) -> str:
    path = Path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}") from None
    return f"Saved {name}"
