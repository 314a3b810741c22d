# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `rehearse`: reads both versions of a platform and the capture, rehearses the change, and reports."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ....module_utils._ansible.results import failure_of, message_for_people
from ....module_utils._ansible.task import missing_library
from ....module_utils._client.objects import Key, key_of
from ....module_utils._errors import InputError, SlipwayError
from ....module_utils._platform.commands.task import OPTIONS
from ....module_utils._platform.helm.render_cache import RenderStore
from ....module_utils._platform.model.capture import Capture
from ....module_utils._platform.model.problems import ERROR
from ....module_utils._platform.problems.check import settled
from ....module_utils._platform.render.capabilities import StatedCapabilities
from ....module_utils._platform.review.saved_plan import shortened
from ..._control_plane.programs import find_programs
from ..._control_plane.supervisor import Supervisor
from ..._rehearsal import assumptions, report
from ..._rehearsal.engine import Surroundings
from ..._rehearsal.imitation import Imitation
from ..._rehearsal.rehearsal import Change, Prepared, Rehearsal
from ..files import Files
from ..plans import own_file
from ..platform import prepare_platform
from ..saving import save
from ..worker import environment_of
from .inputs import offline_platform, read_capture_file, without_any_cluster
from .old_variables import OldCheckout
from .run import OfflineRun

#: The variables of the role `install` that decide what a change does, without their prefix.
_AS_THE_INSTALL = (
    *("record_namespace", "only", "rotate", "prune", "force_conflicts"),
    *("discard", "adopted", "skip_delete_hooks", "confirm_deletion"),
)
_MOST_SUBJECTS = 200


def carry_out(run: OfflineRun) -> dict[str, Any]:
    name = own_file(str(run.options.get("report", "")), run.files)

    def save_report(text: str) -> None:
        if name:
            save(Path(name), text, check_mode=False)

    save_report(report.markdown_of_an_error("It has not ended."))
    try:
        with without_any_cluster(run.files.redactor), _leaving_no_file():
            rehearsal = _rehearse(run)
    except Exception as error:
        save_report(report.markdown_of_an_error(message_for_people(failure_of(error)["msg"], run.files.redactor)))
        raise
    result = _result(run, rehearsal)
    upgrade = rehearsal.plan if "from" in run.options else None
    save_report(report.markdown(result, upgrade))
    lines = [*report.terminal_lines(result, None if name else upgrade), *([f"Saved {name}"] if name else [])]
    result["unchecked"] = [{**entry, "subjects": entry["subjects"][:_MOST_SUBJECTS]} for entry in result["unchecked"]]
    message = f"the rehearsal of platform {result['name']} {report.verdict(result)}"
    if not result["problem_counts"][ERROR]:
        return {**result, "msg": message, "report": [*lines, message]}
    first = result["problems"][0]
    subject = str(Key("", first["kind"], first["namespace"], first["name"])).strip()
    cause = ": ".join(
        filter(None, (first["component"] and f"component {first['component']}", subject, first["message"]))
    )
    advice = "Correct what the report above lists, and run again. No real cluster was touched."
    return {**result, "failed": True, "msg": f"the rehearsal failed: {cause}", "advice": advice, "report": lines}


@contextmanager
def _leaving_no_file() -> Iterator[None]:
    """Every temporary file of ours, and of the programs that we start, goes into a folder that no kill can leave."""
    with closing(Supervisor()) as supervisor, environment_of({"TMPDIR": supervisor.directory}):
        before, tempfile.tempdir = tempfile.tempdir, str(supervisor.directory)
        try:
            yield
        finally:
            tempfile.tempdir = before


def _rehearse(run: OfflineRun) -> Rehearsal:
    if library := missing_library():
        raise SlipwayError(f"a rehearsal runs on the control node, whose Python lacks the package {library}")
    capture = read_capture_file(str(run.options["capture"]), run.files) if "capture" in run.options else None
    old_file, new_file = run.options.get("from"), run.options.get("definition_file")
    checkout = OldCheckout(run.files, old_file, new_file) if old_file else None
    change = _read_change(run, checkout)
    programs = find_programs(str(run.options.get("programs", "")), capture.version if capture else "", run.progress)
    old, new = (set(_keys_of(run, it, capture) if it and capture else ()) for it in (change.old, change.new))
    imitation = Imitation(capture, change.new["definition"]["name"], old | new, old if change.old else new)
    render_store = RenderStore(os.urandom(32), Path(tempfile.mkdtemp(prefix="renderings-")))
    surroundings = Surroundings(run.files.redactor, run.progress, run.warn, run.run_program, render_store)
    rehearsal = Rehearsal(change, imitation, programs, surroundings)
    for name in checkout.changed_inventories() if checkout else ():
        rehearsal.findings.note_unchecked(assumptions.INVENTORIES, name)
    rehearsal.carry_out()
    return rehearsal


def _read_change(run: OfflineRun, checkout: OldCheckout | None) -> Change:
    def read(subject: Mapping[str, Any], files: Files = run.files) -> Prepared:
        extra = files.variable("install_extra_components") or None
        return prepare_platform(deepcopy({**subject, "extra_components": extra}), files)

    read_new = partial(read, {key: run.options[key] for key in ("definition", "definition_file") if key in run.options})
    new, old = read_new(), None
    if checkout:
        try:
            old = read(
                {"definition_file": run.options["from"]}, checkout.with_its_variables(run.files.extra_variables())
            )
        except InputError as error:
            advice = "Correct the old version or its path. If there is none yet, leave `rehearse_from` unset."
            raise InputError(f"rehearse_from: {error}", advice=advice) from None
        names = [it["definition"]["name"] for it in (old, new)]
        if names[0] != names[1]:
            raise InputError(
                f"rehearse_from: that is platform {names[0]}, and this is {names[1]}. A new name is a new platform, "
                "so there is no upgrade to rehearse"
            )
    return Change(new, read_new, old, _options_of_the_install(run))


def _options_of_the_install(run: OfflineRun) -> dict[str, Any]:
    given = {
        name: value for name in _AS_THE_INSTALL if (value := run.files.variable(f"install_{name}")) not in (None, "")
    }
    checked = ArgumentSpecValidator({name: OPTIONS[name] for name in _AS_THE_INSTALL}).validate(given)
    if checked.error_messages:
        raise InputError(f"a variable of the role install: {checked.errors.msg}")
    return dict(checked.validated_parameters)


def _keys_of(run: OfflineRun, prepared: Prepared, capture: Capture) -> list[Key]:
    """A platform's objects. If it cannot be rendered, its plan will say why."""
    with suppress(InputError):
        quiet = replace(run, warn=lambda text: None)
        components = offline_platform(quiet, prepared, StatedCapabilities(capture)).render()
        return [key_of(body) for rendered in components.values() for body in rendered.bodies]
    return []


def _result(run: OfflineRun, rehearsal: Rehearsal) -> dict[str, Any]:
    mask = partial(message_for_people, redactor=run.files.redactor)
    result = {
        "name": rehearsal.platform.name,
        "kube_version": rehearsal.version,
        "steps": [{**asdict(step), "message": mask(step.message)} for step in rehearsal.steps.values()],
        **settled(rehearsal.platform, rehearsal.findings, mask),
    }
    if rehearsal.plan:  # without its approval, which binds it to a cluster that is gone
        result["plan"] = {key: value for key, value in shortened(rehearsal.plan).items() if key != "approval"}
    return result
