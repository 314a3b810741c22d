# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run of the real engine on a throw-away cluster, and the problems that it shows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._ansible.results import mask_result
from ...module_utils._client.objects import Key, Object, key_of
from ...module_utils._errors import SlipwayError
from ...module_utils._invocation import Invocation, Progress, RunProgram
from ...module_utils._platform.commands.task import OPTIONS, run_platform
from ...module_utils._platform.helm.render_cache import RenderStore
from ...module_utils._platform.model.definition import Platform
from ...module_utils._platform.model.problems import ERROR, Findings, Problem
from ...module_utils._platform.plan.result import FAILED
from ...module_utils._platform.problems.references import kind_key
from ...module_utils._redaction import Redactor
from . import assumptions
from .client import EngineClient
from .cluster import ThrowAwayCluster
from .judge import AssumingJudge
from .stand_ins.finalizers import foreign_finalizers
from .supervisor import Supervisor, is_tolerated

#: A wait ends when the run is stuck. A component's own timeout is meant for another machine than this one.
_TIMEOUT = "30m"
#: How the engine names the object that a failure is about.
_OBJECT = re.compile(r"\b([A-Z][A-Za-z0-9]+) (?:([a-z0-9-]+)/)?([a-z0-9][\w.:@-]*?)(?: \([^)]*\))?(?::| failed)\s")
#: They tell how to use an install that is about to go.
_CHARTS_NOTES = re.compile(r"[\w.-]+: notes:")
_IMMUTABLE = re.compile("immutable|cannot be changed")


@dataclass(frozen=True)
class Surroundings:
    """What every run of a rehearsal is given."""

    redactor: Redactor
    progress: Progress
    warn: Callable[[str], None]
    run_program: RunProgram
    render_store: RenderStore


@dataclass(frozen=True)
class Outcome:
    #: What the module `platform` would return. It is masked.
    result: dict[str, Any]
    findings: Findings

    @property
    def has_failed(self) -> bool:
        return bool(self.result.get("failed"))


class Engine:
    def __init__(self, cluster: ThrowAwayCluster, platform: Platform, surroundings: Surroundings) -> None:
        """`platform` is the one whose change is rehearsed."""
        self._cluster, self._platform, self._given = cluster, platform, surroundings

    def run(
        self,
        rule: str,
        prepared: Mapping[str, Any],
        options: Mapping[str, Any],
        *,
        is_plan: bool = False,
        goes_on: bool = False,
        tries_all: bool = False,
    ) -> Outcome:
        """A failure becomes a problem of `rule`, unless it has a more telling one.

        With `goes_on`, no wait fails the run. With `tries_all`, the workloads that it has not waited for are tried too.
        """
        cluster, given, findings = self._cluster, self._given, Findings()

        def hear(obj: Object) -> None:
            for finalizer in foreign_finalizers(obj):
                findings.note_unchecked(assumptions.FINALIZERS, finalizer)
            if key_of(obj).group_kind in cluster.imitation.kinds_without_schema:
                findings.note_unchecked(assumptions.KINDS, kind_key(*key_of(obj).group_kind).name)
            for reason in assumptions.assumed_of(obj):
                findings.note_unchecked(reason, str(key_of(obj)))

        def progress(line: str) -> None:
            if not (is_plan or _CHARTS_NOTES.match(line)):
                given.progress(line)

        client = EngineClient(cluster, hear)
        client.transport.on_warning = given.warn
        defaults = {name: spec.get("default") for name, spec in OPTIONS.items()}
        invocation = Invocation(
            # With `resume`, the engine takes its caller for one that can run task files.
            options={**defaults, **options, "timeout": _TIMEOUT, "resume": {}},
            cluster=client,
            check_mode=is_plan,
            diff_mode=is_plan,
            progress=progress,
            warn=given.warn,
            run_program=given.run_program,
            redactor=given.redactor,
            prepared={**_without_its_cluster(prepared), "review": is_plan, "render_store": given.render_store},
        )
        judge = AssumingJudge(client, lambda key: findings.note_unchecked(assumptions.READY, str(key)))
        supervisor = Supervisor(cluster, self._platform, findings, goes_on)
        given.redactor.add_vaulted(prepared.get("secrets", ()))
        try:
            result = run_platform(invocation, judge, supervisor.around)
            if tries_all:
                supervisor.try_the_unawaited()
        except SlipwayError as error:
            cluster.plane.supervisor.require_running()  # or a program that was killed would count against the platform
            result = {**error.result, "failed": True, "msg": str(error)}
            findings.problems += list(self._failures(rule, result, findings))
        if not is_plan:
            cluster.let_time_pass()
        given.redactor.find_suspects_now()
        return Outcome(mask_result(result, given.redactor), findings)

    def _failures(self, rule: str, result: Mapping[str, Any], findings: Findings) -> Iterator[Problem]:
        explained = {it.component for it in findings.problems if not is_tolerated(self._platform, it)}
        failed = {it["name"]: it["message"] for it in result.get("components", []) if it["verdict"] == FAILED}
        for component, message in (failed or {self._named_in(result["msg"]): result["msg"]}).items():
            if not (failed and component in explained):
                yield failure_as_problem(rule, component, message)

    def _named_in(self, message: str) -> str:
        named = re.findall(r"(?m)(?:\bcomponent |^  )([\w.-]+)[: ]", message)
        return next((name for name in named if self._platform.mentioned(name)), "")


def failure_as_problem(rule: str, component: str, message: str) -> Problem:
    found = _OBJECT.search(message)
    key = Key("", found[1], found[2] or "", found[3]) if found else Key("", "", "", "")
    words = " ".join((message[found.end() :] if found and not found.start() else message).split())
    is_immutable = rule == "install-fails" and _IMMUTABLE.search(message)
    return Problem.of("immutable-field" if is_immutable else rule, ERROR, component, key, words)


def _without_its_cluster(prepared: Mapping[str, Any]) -> Mapping[str, Any]:
    """The key `cluster` would refuse every cluster but the real one."""
    if "definition" not in prepared:
        return prepared
    return {**prepared, "definition": {key: it for key, it in prepared["definition"].items() if key != "cluster"}}
