# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A platform's whole life on throw-away clusters.

the upgrade:   install the old version -> plan -> install -> install again -> roll back
from nothing:  install -> tear down

Without an old version there is one cluster, where the plan and the second install are those of the first install.
"""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...module_utils._platform.model.definition import parse_platform
from ...module_utils._platform.model.problems import ERROR, WARNING, Findings, Problem
from .._control_plane.programs import minor_of
from . import assumptions
from .cluster import ThrowAwayCluster, throw_away_cluster
from .engine import Engine, Outcome, Surroundings
from .imitation import Imitation
from .judgement import never_unchanged, problems_of_plan
from .supervisor import is_tolerated

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
OLD, PLAN, UPGRADE, AGAIN = "install the old version", "plan", "upgrade", "install again"
ROLLBACK, FROM_NOTHING, TEARDOWN = "roll back", "install from nothing", "tear down"
#: These options of an install are about one change of a platform that is installed.
_OF_THE_UPGRADE = ("only", "rotate")
_NO_OLD_VERSION = "`rehearse_from` is not set"

Prepared = Mapping[str, Any]


@dataclass(frozen=True)
class Change:
    """What is to be rehearsed. A platform is as the action plugin has read it for the module."""

    new: Prepared
    #: Reads the new version once more, as the next run would.
    read_again: Callable[[], Prepared]
    old: Prepared | None
    #: The options of the module `platform` with which the change will be installed.
    options: Mapping[str, Any]


@dataclass
class StepResult:
    name: str
    result: str = SKIPPED
    #: What it did, or why it did not run.
    message: str = "an earlier step has failed"
    elapsed: float = 0


class Rehearsal:
    def __init__(self, change: Change, imitation: Imitation, programs: Path, surroundings: Surroundings) -> None:
        self._change, self._imitation, self._programs, self._given = change, imitation, programs, surroundings
        self.platform = parse_platform(change.new["definition"])
        self._options = {name: it for name, it in change.options.items() if name not in _OF_THE_UPGRADE}
        self._by_name = {"name": self.platform.name, "record_namespace": change.options.get("record_namespace")}
        names = [OLD, PLAN, UPGRADE, AGAIN, ROLLBACK, FROM_NOTHING] if change.old else [PLAN, FROM_NOTHING, AGAIN]
        self.steps = {name: StepResult(name) for name in [*names, TEARDOWN]}
        self.findings = Findings()
        #: The upgrade's plan, or that of the first install.
        self.plan: dict[str, Any] | None = None
        self.version = ""
        self._planned: list[Problem] = []

    def carry_out(self) -> None:
        if self._change.old:
            with self._cluster() as cluster:
                self._upgrade(cluster, self._change.old)
        else:
            self.findings.note_unchecked(assumptions.STEPS, f"an upgrade and its rollback, since {_NO_OLD_VERSION}")
        with self._cluster() as cluster:
            self._from_nothing(cluster)
        self._conclude()

    @contextmanager
    def _cluster(self) -> Iterator[ThrowAwayCluster]:
        self._given.progress("starting a throw-away cluster")
        with throw_away_cluster(self._programs, self._imitation) as cluster:
            self.version = cluster.version()
            yield cluster

    def _upgrade(self, cluster: ThrowAwayCluster, old: Prepared) -> None:
        cluster.is_installed = True
        cluster.furnish(self._imitation.left_by_installs)
        is_old_whole = self._install_old(cluster, old)
        cluster.furnish(self._imitation.added_later)
        self.findings.note_unchecked(
            assumptions.CLUSTER, "what people and controllers have done since the last install"
        )
        options = self._change.options
        if not self._plan(cluster, options):
            return
        upgrade = self._step(UPGRADE, cluster, "install-fails", self._change.new, options)
        if upgrade.has_failed:
            return
        is_steady = self._install_again(cluster, {**options, "rotate": None})
        if not upgrade.result["changed"]:
            self.steps[ROLLBACK].message = "the upgrade changes nothing"
        elif self.platform.history < 2:
            self.steps[ROLLBACK].message = "`history` keeps no earlier revision"
        elif is_old_whole and is_steady:
            self._step(ROLLBACK, cluster, "rollback-fails", {}, {**self._by_name, "rollback_to": "previous"})

    def _from_nothing(self, cluster: ThrowAwayCluster) -> None:
        is_alone = not self._change.old
        if is_alone and not self._plan(cluster, self._options):
            return
        if self._step(FROM_NOTHING, cluster, "install-fails", self._change.new, self._options).has_failed:
            return
        if is_alone:
            self._install_again(cluster, self._options)
        options = {**self._by_name, "state": "absent", "confirm": self.platform.name, "discard": ["*"]}
        self._step(TEARDOWN, cluster, "teardown-fails", self._change.new, options)

    def _install_old(self, cluster: ThrowAwayCluster, old: Prepared) -> bool:
        """What is wrong with the old version is no fault of the change, which may be the very fix."""
        quiet = replace(self._given, warn=lambda text: None)
        with self._timed(OLD) as step:
            outcome = Engine(cluster, self.platform, quiet).run("install-fails", old, self._options, goes_on=True)
        problems = outcome.findings.problems
        errors = [problem for problem in problems if not is_tolerated(self.platform, problem)]
        is_whole = not (errors or outcome.has_failed)
        step.result, step.message = (PASSED, _tally(outcome)) if is_whole else (FAILED, _causes(errors or problems))
        self.findings.problems += [replace(it, rule="old-version-fails", severity=WARNING) for it in errors]
        if not is_whole:
            self.findings.note_unchecked(assumptions.STEPS, "an upgrade from the whole of the old version")
        return is_whole

    def _plan(self, cluster: ThrowAwayCluster, options: Mapping[str, Any]) -> bool:
        """Returns whether an install is worth trying. It shows what the other components do if one fails."""
        outcome = self._step(PLAN, cluster, "install-fails", self._change.new, options, is_plan=True)
        if outcome.has_failed:
            return "components" in outcome.result
        self.plan = outcome.result["plan"]
        found = problems_of_plan(outcome.result["plan"], self._imitation)
        self._planned, found.problems = found.problems, []
        self.findings.add(found)
        if errors := [problem for problem in self._planned if problem.severity == ERROR]:
            self.steps[PLAN].result, self.steps[PLAN].message = FAILED, _causes(errors)
        return True

    def _install_again(self, cluster: ThrowAwayCluster, options: Mapping[str, Any]) -> bool:
        """Returns whether it has left all as it was."""
        outcome = self._step(AGAIN, cluster, "install-fails", self._change.read_again(), options)
        if outcome.has_failed or not outcome.result["changed"]:
            return not outcome.has_failed
        engine = Engine(cluster, self.platform, self._given)
        plan = engine.run("install-fails", self._change.read_again(), options, is_plan=True).result.get("plan", {})
        problems = never_unchanged(outcome.result, plan)
        self.findings.problems += problems
        if errors := [problem for problem in problems if not is_tolerated(self.platform, problem)]:
            self.steps[AGAIN].result, self.steps[AGAIN].message = FAILED, _causes(errors)
        return False

    def _step(
        self,
        name: str,
        cluster: ThrowAwayCluster,
        rule: str,
        prepared: Prepared,
        options: Mapping[str, Any],
        is_plan: bool = False,
    ) -> Outcome:
        engine = Engine(cluster, self.platform, self._given)
        with self._timed(name) as step:
            outcome = engine.run(rule, prepared, options, is_plan=is_plan, tries_all=name in (UPGRADE, FROM_NOTHING))
        problems = outcome.findings.problems
        errors = [problem for problem in problems if not is_tolerated(self.platform, problem)]
        step.result, step.message = (
            (FAILED, _causes(errors or problems)) if errors or outcome.has_failed else (PASSED, _tally(outcome))
        )
        known = set(map(_identity, self.findings.problems))
        self.findings.problems += [self._placed(name, it) for it in problems if _identity(it) not in known]
        if name != ROLLBACK:  # what that assumes is about the old version
            self.findings.add(Findings(unchecked=outcome.findings.unchecked))
        return outcome

    def _placed(self, step: str, problem: Problem) -> Problem:
        """A problem says when it arose, unless that is the change itself."""
        if step == FROM_NOTHING and self.steps.get(UPGRADE, StepResult("")).result == PASSED:
            return replace(problem, message=f"only in an install from nothing: {problem.message}")
        if step in (AGAIN, ROLLBACK, TEARDOWN) and not problem.rule.startswith(("rollback", "teardown")):
            return replace(problem, message=f"in the step '{step}': {problem.message}")
        return problem

    @contextmanager
    def _timed(self, name: str) -> Iterator[StepResult]:
        self._given.progress(f"step: {name}")
        began = time.monotonic()
        yield self.steps[name]
        gc.collect()  # a run's objects refer to each other, and the action plugin collects rarely
        self.steps[name].elapsed = round(time.monotonic() - began, 1)

    def _conclude(self) -> None:
        # Where the plan foresaw what then happened, the run has the better words.
        happened = {_identity(problem) for problem in self.findings.problems if problem.severity == ERROR}
        self.findings.problems += [problem for problem in self._planned if _identity(problem) not in happened]
        for step in self.steps.values():
            if step.result == SKIPPED:
                self.findings.note_unchecked(assumptions.STEPS, f"{step.name}, since {step.message}")
        imitation, note = self._imitation, self.findings.note_unchecked
        if imitation.capture and minor_of(imitation.capture.version) != minor_of(self.version):
            note(assumptions.CLUSTER, f"its version, which is {imitation.capture.version} and not {self.version}")
        if imitation.is_installed and not self._change.old:
            note(
                assumptions.NOT_IMITATED,
                f"what others have put into the platform's Namespaces, since {_NO_OLD_VERSION}",
            )
        self.findings.add(imitation.gaps)


def _identity(problem: Problem) -> tuple[str, str, str]:
    return problem.rule, problem.component, problem.subject


def _tally(outcome: Outcome) -> str:
    """The engine's headline has the platform's name before its numbers."""
    headline: str = outcome.result["msg"]
    return headline.partition(": ")[2] or headline


def _causes(problems: list[Problem]) -> str:
    names = dict.fromkeys(f"{it.rule} in {it.component}" if it.component else it.rule for it in problems)
    return ", ".join(names)
