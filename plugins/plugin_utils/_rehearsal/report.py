# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A rehearsal's result in words: as Markdown that fits a pull-request comment, and for the terminal. It is pure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._platform.model.problems import ERROR
from ...module_utils._platform.review.head import problem_tally
from ...module_utils._platform.review.markdown import LONGEST, as_code, as_text, markdown_report, problem_blocks
from ...module_utils._platform.review.terminal import problem_lines, terminal_report
from ...module_utils._values import counted, printable, shorten
from .assumptions import IN_WORDS

#: What the role registers. It is masked.
Result = Mapping[str, Any]

_ASSUMED = "Assumed, or not tested"
_REST = "in the file that the playbook slipway.k8s.plan saves"
_MOST_IN_MARKDOWN, _MOST_IN_A_LINE = 20, 4
_LONGEST_SUBJECT = 200
_ROOM_FOR_THE_ENDING = 100


def verdict(result: Result) -> str:
    outcome = "failed" if result["problem_counts"][ERROR] else "passed"
    assumed = counted(sum(entry["count"] for entry in result["unchecked"]), "thing")
    return f"{outcome}, with {problem_tally(result) or 'no problem'}; {assumed} assumed or not tested"


def markdown(result: Result, plan: Mapping[str, Any] | None) -> str:
    rows = [f"| {step['name']} | {_strong(step['result'])} | {as_text(step['message'])} |" for step in result["steps"]]
    blocks = [
        f"## Rehearsal of platform {result['name']}",
        f"**It {verdict(result)}.**",
        f"On a throw-away cluster with Kubernetes {as_text(result['kube_version'])}.",
        "\n".join(["| step | result | |", "| --- | --- | --- |", *rows]),
        *problem_blocks({**result, "unchecked": []}),
        f"### {_ASSUMED}",
        *map(_assumed_item, result["unchecked"]),
    ]
    text = ""
    for block in blocks:
        if len(text) + len(block) > LONGEST - _ROOM_FOR_THE_ENDING:
            return f"{text}\n\nThe rest does not fit a comment. It is in `rehearse_result`.\n"
        is_next_item = block.startswith("- ") and text.rpartition("\n")[2].startswith("- ")
        text += ("\n" if is_next_item else "\n\n" if text else "") + block
    return f"{text}\n\n{markdown_report(_for_readers(plan), _REST, LONGEST - len(text) - 2)}" if plan else f"{text}\n"


def markdown_of_an_error(message: str) -> str:
    """For a rehearsal that could not be carried out, so that no earlier report passes for its own."""
    return f"## Rehearsal\n\n**It failed, and has tested nothing.**\n\n{as_text(' '.join(message.split())[:5000])}\n"


def terminal_lines(result: Result, plan: Mapping[str, Any] | None) -> list[str]:
    lines = [*terminal_report(_for_readers(plan), _REST), ""] if plan else []
    width = max(len(step["name"]) for step in result["steps"])
    lines.append(f"Rehearsal of platform {result['name']} on Kubernetes {result['kube_version']}:")
    lines += [f"  {step['name']:{width}}  {step['result']:7}  {step['message']}" for step in result["steps"]]
    lines += ["", f"{_ASSUMED}:"]
    for entry in result["unchecked"]:
        lines += [f"  {entry['reason']}:", f"    {shorten(entry['subjects'], _MOST_IN_A_LINE, '; ')}"]
    return [*map(printable, lines), *problem_lines({**result, "unchecked": []}), ""]


def _strong(word: str) -> str:
    return f"**{word}**" if word == "failed" else word


def _assumed_item(entry: Mapping[str, Any]) -> str:
    quote, separator = (as_text, "; ") if entry["reason"] in IN_WORDS else (as_code, ", ")
    subjects = [quote(subject[:_LONGEST_SUBJECT]) for subject in entry["subjects"][:_MOST_IN_MARKDOWN]]
    more = [f"and {entry['count'] - len(subjects)} more"] if entry["count"] > len(subjects) else []
    return f"- {as_text(entry['reason'][:1].upper() + entry['reason'][1:])}: {separator.join([*subjects, *more])}"


def _for_readers(plan: Mapping[str, Any]) -> dict[str, Any]:
    """Its problems are among the rehearsal's, and nobody can approve it or reach its cluster."""
    told_already: dict[str, Any] = {"problems": [], "problem_counts": {}, "unchecked": [], "unbound": []}
    return {**plan, **told_already, "cluster": {"server": "a throw-away cluster"}, "cluster_name": ""}
