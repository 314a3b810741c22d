# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans on the control node: reading an approved one, and saving and judging a new one."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from ...module_utils._errors import InputError
from ...module_utils._platform.model.problems import ERROR
from ...module_utils._platform.review.markdown import markdown_report
from ...module_utils._platform.review.saved_plan import SavedPlan, read_plan, sealed, shortened
from ...module_utils._platform.review.terminal import terminal_report
from ...module_utils._values import counted, parse_names, shorten, suggestion
from .files import Files, first_existing

#: What `plan_fail_on` takes, each with the noun that is counted and the words after it.
_FAULTS = {
    "problems": ("problem", "of severity error"),
    "changes": ("change", "to make"),
    "drift": ("change", "that would repair drift"),
    "irreversible": ("change", "that cannot be undone"),
}
#: What is published in the place of a plan that failed. An empty value would count as "no approval is needed".
FAILED_PLAN = {"result": "failed"}
_PLAN_AGAIN = "Plan that host too, or leave it out with --limit."
_PUBLISHED = ("format", "platform", "action", "cluster", "approval", "checksum")


class Review(NamedTuple):
    """What the role `plan` asks for."""

    file: str
    report: str
    fail_on: list[str]


def read_approved_plan(given: Any, files: Files) -> SavedPlan:
    """From the value, from its JSON as text, or from the name of its file. The value may have a plan for each host."""
    where, host = "the approved plan", host_of(files)
    if isinstance(given, str):
        text: str | bytes = given
        if not given.lstrip().startswith("{"):
            name, path = _find_plan(given, host, files)
            where, text = f"the approved plan {name}", files.read(path)
        try:
            given = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{where} is damaged, or is not a plan: {error}. Nothing was changed") from None
    if given and isinstance(given, dict) and all(isinstance(plan, dict) for plan in given.values()):
        if given.get(host, FAILED_PLAN) == FAILED_PLAN:
            why = "its plan has failed" if host in given else f"there are plans only for {shorten(given, 5)}"
            raise InputError(f"host {host} has no approved plan: {why}. Nothing was changed", advice=_PLAN_AGAIN)
        given = given[host]
    return read_plan(given, where)


def _find_plan(given: str, host: str, files: Files) -> tuple[str, str]:
    """The name and the path of the host's own file, or else of the one that was named."""
    names = list(dict.fromkeys([with_host(given, host), given]))
    for folder in files.places_for_named("files"):
        for name in names:
            if path := first_existing(name, [folder]):
                return name, path
    if host == "localhost" or len(names) == 1:
        raise InputError(f"the approved plan {given} does not exist (looked from {os.getcwd()}). Nothing was changed")
    raise InputError(
        f"host {host} has no approved plan: {names[0]} does not exist (looked from {os.getcwd()}), and nor does "
        f"{given}. Nothing was changed",
        advice=_PLAN_AGAIN,
    )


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
    is_shared = len(files.variables.get("ansible_play_hosts_all", ())) > 1
    name = os.path.expanduser(name)
    return with_host(name, host_of(files)) if name and is_shared else name


def host_of(files: Files) -> str:
    return str(files.variables.get("inventory_hostname", "localhost"))


def with_host(name: str, host: str) -> str:
    """As plan.edge1.json. Only a whole word counts as the host's name, since "plan.json" also has an "a"."""
    stem, extension = os.path.splitext(name)
    has_it = re.search(rf"(?<![A-Za-z0-9]){re.escape(host)}(?![A-Za-z0-9])", stem)
    return name if has_it else f"{stem}.{host}{extension}"


def forget_earlier_plan(files: Files) -> None:
    """Removes the files that an earlier run has saved under this host's name.

    An install prefers such a plan to the file that was named, so none may outlive a plan that fails or replaces it.
    """
    for name in filter(None, (str(files.variable(key) or "") for key in ("plan_file", "plan_report"))):
        own = with_host(os.path.expanduser(name), host_of(files))
        try:
            if os.path.isfile(own):
                os.remove(own)
        except OSError as error:
            raise InputError(f"cannot remove the earlier {own}: {error.strerror}") from None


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
        lines.append(save(review.file, json.dumps(plan, indent=1, ensure_ascii=False) + "\n"))
    if review.report:
        lines.append(save(review.report, markdown_report(plan, rest)))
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


def save(name: str, text: str) -> str:
    path = Path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}") from None
    return f"Saved {name}"
