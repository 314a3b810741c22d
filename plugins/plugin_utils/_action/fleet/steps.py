# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The steps of playbooks/internal/fleet.yml. They keep their notes in a ledger, and _fleet/waves.py decides."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ....module_utils._ansible.results import message_for_people
from ....module_utils._errors import InputError
from ....module_utils._platform.model.component import parse_count
from ....module_utils._values import format_duration, parse_duration
from ..._fleet import waves
from ..._fleet.waves import Outcome, Progress, Survey
from ..base import Call, TaskAction
from ..display import show
from ..failure import fail
from ..fetched import Fetched
from ..files import Files
from ..plain import plain
from ..platform import prepare_platform
from ..platform_file import DefinitionReader
from ..project import COLLECTION
from ..roles import RoleRun, platform_artifact
from ..rounds import call_until_rendered
from .connections import MissingConnection
from .ledger import Ledger
from .reports import ReportStep

_LOOK_SECONDS = 0.1
#: What the watch may take besides the soak itself: to start, and to read the platform before and after.
_SECONDS_AROUND_A_SOAK = 300


class Notes:
    """The ledger of the fleet that is running. The last step clears it for the next one."""

    def __init__(self) -> None:
        self.ledger = Ledger("fleet")

    def survey(self, host: str) -> Survey:
        """A host leaves no note if it has failed in an earlier play, or if Ansible cannot start a task for it."""
        noted = self.ledger.get("survey", host)
        return Survey(**noted) if noted else waves.DROPPED

    def progress(self) -> Progress:
        return Progress(**self.ledger.get("progress", ""))

    def outcome(self, host: str, progress: Progress) -> Outcome:
        noted = self.ledger.get("outcome", host)
        return waves.standing(host, progress, Outcome(**noted) if noted else None)

    def set_outcome(self, host: str, outcome: Outcome) -> None:
        self.ledger.put("outcome", host, asdict(outcome))

    def failed_in_last_wave(self, progress: Progress) -> list[str]:
        return [host for wave in progress.waves[-1:] for host in wave if self.outcome(host, progress).is_failure]


class SurveyStep(TaskAction):
    """Finds out which platform a host would put on which cluster, and compares the run with its plan if it has one.

    It writes nothing to the cluster. It notes a failure and succeeds, since the fleet decides what follows.
    """

    _survey = Survey()

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            result = super().run(tmp, task_vars)
        except AnsibleConnectionFailure as error:
            result = {"failed": True, "msg": f"the host is unreachable: {error}"}
        if result.get("failed"):
            survey = replace(self._survey, error=str(result.get("msg") or "the check gave no reason"))
            for line in f"the check has failed: {survey.error}".splitlines():
                self._show(line)
        else:
            survey = replace(self._survey, uid=result["uid"], address=result["address"])
        Notes().ledger.put("survey", self._host, asdict(survey))
        return {"changed": False}

    def arguments(self, files: Files) -> dict[str, Any]:
        role = str(files.variable("__slipway_role"))
        defaults, constants = (_variables_of(role, folder, files) for folder in ("defaults", "vars"))
        files.variables = {**defaults, **files.variables, **constants}
        run = RoleRun(role, self._task, files)
        try:
            options = run.start()
        except MissingConnection:
            self._survey = Survey(is_fatal=True)
            raise
        self._survey = Survey(action=run.action, has_plan=options.get("approved_plan") not in (None, ""))
        return super().arguments(files) | options

    def prepare(self, options: dict[str, Any], files: Files) -> dict[str, Any]:
        known = _identity({**options}, files)
        home = options.get("record_namespace") or known.get("record_namespace")
        self._survey = replace(self._survey, platform=str(known.get("name", "")), record_namespace=home)
        if not self._survey.platform:
            raise InputError("no platform was given: set `platform_file`, or `platform_name` to remove or roll back")
        if self._survey.has_plan and not self._task.check_mode:
            options["resume"] = {"survey": "approval"}
            return prepare_platform(options, files)
        for name in ("definition", "definition_file", "extra_components", "approved_plan"):
            options.pop(name, None)
        options["resume"] = {"survey": "cluster"}
        options.setdefault("timeout", known.get("timeout"))
        return {}

    def converse(self, options: dict[str, Any], payload: dict[str, Any], call: Call) -> dict[str, Any]:
        if "render" in payload["prepared"] and options.get("state") != "absent":
            return call_until_rendered(options, payload, call)
        return call(options, payload)


def _variables_of(role: str, folder: str, files: Files) -> dict[str, Any]:
    path = COLLECTION / "roles" / role / folder / "main.yml"
    return dict(files.load_variables(path.read_text(encoding="utf-8"), str(path))) if path.exists() else {}


def _identity(options: dict[str, Any], files: Files) -> dict[str, Any]:
    """The platform's own keys. A mistake in its components is left to the run, which notes it in the history."""
    reader = DefinitionReader(files, Fetched(None), False)
    try:
        definition = reader.read(options)
    except InputError:
        if not reader.identity:
            raise
        return reader.identity
    return definition.content if definition else {"name": options.get("name", "")}


class SoakStep(TaskAction):
    """Starts the watch of one cluster in the background, which leaves its verdict in the ledger."""

    _request: dict[str, Any] | None = None

    def arguments(self, files: Files) -> dict[str, Any]:
        notes = Notes()
        progress, survey = notes.progress(), notes.survey(self._host)
        outcome = notes.outcome(self._host, progress)
        if not outcome.is_failure:
            soak = {"seconds": progress.soak, "components": outcome.ready}
            self._request = {
                "name": survey.platform,
                "record_namespace": survey.record_namespace,
                "resume": {"soak": soak},
            }
            notes.ledger.put("soak", self._host, {"due": time.time() + progress.soak + _SECONDS_AROUND_A_SOAK})
        return {**super().arguments(files), "connection": files.variable("slipway_connection")}

    def converse(self, options: dict[str, Any], payload: dict[str, Any], call: Call) -> dict[str, Any]:
        return {"changed": False}

    def follow_up(self, result: dict[str, Any]) -> dict[str, Any] | None:
        return self._request

    def followed_up(self, result: dict[str, Any]) -> None:
        error = str(result.get("msg") or "the watch gave no reason") if result.get("failed") else ""
        Notes().ledger.put("soak", self._host, {"error": error})


class WaveSteps(TaskAction):
    """The steps that need no cluster. Each is the method of its name."""

    _files: Files
    _notes: Notes

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result = super().run(tmp, task_vars)
        return fail(result) if result.get("failed") else result

    def _run(self, variables: dict[str, Any], files: Files) -> dict[str, Any]:
        self._files, self._notes = files, Notes()
        step: Callable[[], dict[str, Any]] = getattr(self, str(self._task.args["resume"]["step"]))
        return {"changed": False, **step()}

    def start_wave(self) -> dict[str, Any]:
        notes, batch = self._notes, plain(self._files.variables["ansible_play_batch"])
        progress = notes.progress() if notes.ledger.get("progress", "") else self._begin()
        progress.start_wave(batch, notes.failed_in_last_wave(progress))
        notes.ledger.put("progress", "", vars(progress))
        return {"stop": bool(progress.stopped), "refused": [host for host in batch if host in progress.refused]}

    def _begin(self) -> Progress:
        most, soak = (self._files.variable(name) or 0 for name in ("slipway_max_failures", "slipway_soak"))
        return waves.begin(
            self._surveys(), parse_count(most, "slipway_max_failures"), parse_duration(soak, "slipway_soak")
        )

    def _surveys(self) -> dict[str, Survey]:
        hosts = plain(self._files.variables["ansible_play_hosts_all"])
        return {host: self._notes.survey(host) for host in hosts}

    def succeeded(self) -> dict[str, Any]:
        self._notes.set_outcome(self._host, waves.outcome_of_success(self._result_of_the_role()))
        return {}

    def failed(self) -> dict[str, Any]:
        failure = self._files.variables["ansible_failed_result"]
        cause = message_for_people(str(failure.get("msg") or "a task has failed"), self._files.redactor)
        self._notes.set_outcome(self._host, waves.outcome_of_failure(self._result_of_the_role(), cause))
        return {}

    def _result_of_the_role(self) -> dict[str, Any]:
        return dict(plain(self._files.variables.get(f"{self._files.variable('__slipway_role')}_result", {})))

    def end_wave(self) -> dict[str, Any]:
        """A soak only decides whether the next wave starts, so there is none if that is settled."""
        progress = self._notes.progress()
        failed = self._notes.failed_in_last_wave(progress)
        surveys = (self._notes.survey(host) for host in set(progress.waves[-1]).difference(failed))
        is_open = progress.waiting and not progress.reason_to_stop(failed) and not self._task.check_mode
        soaks = bool(progress.soak and is_open and any(it.action != "teardown" for it in surveys))
        if soaks:
            show(f"wave {len(progress.waves)} must stay ready for {format_duration(progress.soak)}")
        return {"soak": soaks}

    def end_soak(self) -> dict[str, Any]:
        notes = self._notes
        if (outcome := notes.outcome(self._host, notes.progress())).is_failure:
            return {}
        while (soak := notes.ledger.get("soak", self._host) or {}).get("due", 0) > time.time():
            time.sleep(_LOOK_SECONDS)
        if error := soak.get("error", "the watch has ended without a verdict, so it is not known to have stayed ready"):
            error = message_for_people(error, self._files.redactor)
            notes.set_outcome(self._host, replace(outcome, result=waves.FAILED, detail=error, is_published=False))
        self._show(error or "it has stayed ready")
        return {}

    def judge(self) -> dict[str, Any]:
        """A host that was not started fails too, or the later plays of an importing playbook would take it for done."""
        progress = self._notes.progress()
        outcome = self._notes.outcome(self._host, progress)
        if outcome.result in (waves.DONE, waves.UNCHANGED):
            return {}
        reason = f": {outcome.detail}" if outcome.detail else f", because {progress.stopped}"
        return {"failed": True, "msg": outcome.result + reason}

    def sum_up(self) -> dict[str, Any]:
        progress, surveys = self._notes.progress(), self._surveys()
        outcomes = {host: self._notes.outcome(host, progress) for host in surveys}
        self._notes.ledger.clear()
        for line in waves.closing_table(outcomes, progress, bool(self._task.check_mode)):
            show(line)
        artifacts: dict[str, dict[str, Any]] = {}
        for host, survey in surveys.items():
            if outcomes[host].is_failure and not outcomes[host].is_published:
                summary = {"platform": survey.platform, "action": survey.action, "result": "failed"}
                for name in filter(None, ("slipway", platform_artifact("slipway_platform", survey.platform))):
                    artifacts.setdefault(name, {})[host] = summary
        return {"artifacts": artifacts}


STEPS: dict[str, type[TaskAction]] = {
    "report": ReportStep,
    "survey": SurveyStep,
    "start_soak": SoakStep,
    **dict.fromkeys(("start_wave", "succeeded", "failed", "end_wave", "end_soak", "judge", "sum_up"), WaveSteps),
}
