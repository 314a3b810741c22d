# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `render`: reads the platform, has it rendered and checked, writes its folder and reports."""

from __future__ import annotations

import re
import time
from copy import deepcopy
from pathlib import Path
from typing import Any

from ....module_utils._client.objects import Key
from ....module_utils._errors import InputError
from ....module_utils._platform.commands.offline import OfflinePlatform
from ....module_utils._platform.commands.render import RenderCommand
from ....module_utils._platform.model.capture import Capture
from ....module_utils._platform.model.definition import is_selected
from ....module_utils._platform.model.mistakes import Mistakes
from ....module_utils._platform.model.problems import ERROR, WARNING, Problem
from ....module_utils._platform.plan.checks import check_only
from ....module_utils._platform.problems.check import settled
from ....module_utils._platform.render.sources import ComponentSources
from ....module_utils._platform.review.terminal import problem_lines
from ....module_utils._values import counted, parse_names
from ..files import Files, first_existing
from ..plans import host_of
from ..platform import prepare_platform
from ..vault import raw_texts
from .folder import file_of, write_folder
from .inputs import desired_state, offline_platform, target_of, without_any_cluster
from .places import placed
from .run import OfflineRun

#: The rule of a mistake in the files. `ignore_problems` does not take it, since an install would refuse them.
INVALID_INPUT = "invalid-input"
_DRAWS = re.compile(r"\{[{%][^}]*?\b(random\w*|shuffle|now|strftime|password_hash|dev/null)\b")


def carry_out(run: OfflineRun) -> dict[str, Any]:
    mistakes = run.files.shared.mistakes = Mistakes(collects=True)
    result: dict[str, Any] = {
        "changed": False,
        "files": [],
        "removed": [],
        "not_fully_rendered": [],
        "report": [],
        "problems": [],
        "problem_counts": {ERROR: 0, WARNING: 0},
        "unchecked": [],
    }
    with without_any_cluster(run.files.redactor):
        capture, capabilities = target_of(run.options.get("capture"), run.options.get("kube_version"), run.files)
        result["kube_version"] = capabilities.kube_version()
        prepared = {}
        with mistakes.noting():
            prepared = prepare_platform(_subject(run), run.files)
        if prepared:
            result |= _render(run, offline_platform(run, prepared, capabilities), capture)
    return _concluded(run, result)


def _subject(run: OfflineRun) -> dict[str, Any]:
    return {key: deepcopy(run.options[key]) for key in ("definition", "definition_file") if key in run.options}


def _render(run: OfflineRun, offline: OfflinePlatform, capture: Capture | None) -> dict[str, Any]:
    platform, mistakes = offline.platform, offline.mistakes
    only = parse_names(run.options.get("only"), "render_only")
    if not mistakes.found:  # a component may be missing because of one
        check_only(platform, only)
        with mistakes.noting():
            if not platform.components:
                raise InputError(f"platform {platform.name} has no components")
    scope = [component.name for component in platform.enabled if is_selected(component.name, only)]
    reread = _read_again(run) if "to" in run.options and not mistakes.found else {}
    command = RenderCommand(offline, scope, capture, reread)
    result = {"name": platform.name, **settled(platform, command.check(), run.files.redactor.text)}
    gaps, counts = command.gaps(), command.counts()
    result["not_fully_rendered"] = [{"component": name, "reason": gap} for name in gaps for gap in gaps[name]]
    if mistakes.found:
        return result
    target = f"Kubernetes {offline.tools.capabilities.kube_version()}{', as captured' if capture else ''}"
    size = f"{counted(sum(counts.values()), 'object')} in {counted(len(scope), 'component')}"
    result["msg"] = f"{platform.name}: {size}, for {target}"
    lines = {name: f"{name}: {counted(count, 'object')}" for name, count in counts.items()}
    if "to" not in run.options:
        return {**result, "report": list(lines.values())}
    folder = _folder(str(run.options["to"]), run.files)
    others = [path.stem for path in folder.glob("*.yaml") if not is_selected(path.stem, only)]
    changed, removed = write_folder(folder, platform.name, command.texts(), others, run.check_mode)
    report = [f"{lines[name]} in {file_of(folder, name)}{'' if name in changed else ', unchanged'}" for name in scope]
    return result | {
        "changed": bool(changed or removed),
        "files": [str(file_of(folder, name)) for name in scope],
        "removed": list(map(str, removed)),
        "report": [*report, *(f"{path.stem}: removed {path}" for path in removed)],
    }


def _read_again(run: OfflineRun) -> dict[str, ComponentSources]:
    """A template of Ansible's may draw a value or read the clock too. A second reading shows where that goes."""
    files = run.files
    variables = {name: value for name, value in files.variables.items() if name not in ("hostvars", "vars")}
    used = {word for text in (*files.shared.templates, *raw_texts(variables)) for word in _DRAWS.findall(text)}
    if not used:
        return {}
    if used & {"now", "strftime"}:
        time.sleep(1)
    subject = _subject(run)
    if "definition" in subject:
        subject["definition"] = files.variable("render_platform") or subject["definition"]
    prepared = prepare_platform(subject, files)
    files.redactor.add_vaulted(prepared["secrets"])
    return dict(desired_state(prepared).sources)


def _folder(name: str, files: Files) -> Path:
    """With several hosts, each has a folder of its own inside it."""
    folder, host = Path(name).expanduser(), host_of(files)
    is_shared = len(files.variables.get("ansible_play_hosts_all", ())) > 1
    return folder / host if is_shared and folder.name != host else folder


def _concluded(run: OfflineRun, result: dict[str, Any]) -> dict[str, Any]:
    """Puts the mistakes before the other problems, and fails if there is any error."""
    mistakes = _as_problems(run)
    lines = [*result["report"]]
    if mistakes:
        lines += ["Mistakes:", *(f"  {': '.join(filter(None, (it.component, it.message)))}" for it in mistakes)]
    if gaps := result["not_fully_rendered"]:
        lines += ["", "Not fully rendered:", *(f"  {gap['component']}: {gap['reason']}" for gap in gaps)]
    lines += problem_lines(result)
    errors = result["problem_counts"][ERROR]
    result["problems"] = [*(problem.as_data() for problem in mistakes), *result["problems"]]
    result["problem_counts"] = {**result["problem_counts"], ERROR: errors + len(mistakes)}
    if not (mistakes or errors):
        return {**result, "report": [*lines, "", result["msg"]]}
    first = result["problems"][0]
    subject = ": ".join(filter(None, (first["component"] and f"component {first['component']}", first["message"])))
    advice = "Correct what the report above lists, and run again."
    advice += " No file was written." if mistakes and "to" in run.options else ""
    message = f"the platform has {counted(errors + len(mistakes), 'error')}, of which the first is in {subject}"
    return {**result, "report": lines, "failed": True, "msg": message, "advice": advice}


def _as_problems(run: OfflineRun) -> list[Problem]:
    files, name = run.files, str(run.options.get("definition_file", ""))
    mistakes, problems = files.shared.mistakes, []
    main = (name and first_existing(name, files.places_for_named("files", "vars"))) or ""
    starting_at = {origin: component for component, origin in mistakes.origins.items() if origin}
    order = {component: index for index, component in enumerate(mistakes.origins)}
    for mistake in mistakes.found:
        component = starting_at.get(mistake.origin) or mistake.component
        origin = mistake.origin or (mistakes.origins.get(component, "") if component else main)
        message = files.redactor.text(
            placed(mistake._replace(message=files.redactor.text(mistake.message)), origin, files)
        )
        problems.append(Problem.of(INVALID_INPUT, ERROR, component, mistake.subject or Key("", "", "", ""), message))
    return sorted(dict.fromkeys(problems), key=lambda problem: order.get(problem.component, -1))
