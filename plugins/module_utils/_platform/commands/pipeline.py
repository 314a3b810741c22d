# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The one pipeline of an install, a rollback and a teardown.

read the record -> render and check -> plan the steps -> forecast (check mode ends here) -> lock -> Writer -> record
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from ..._client.cluster import Cluster
from ..._errors import InputError, SlipwayError
from ..._values import shorten
from ..execute.bookkeeper import Bookkeeper
from ..execute.dry_run import DryRun
from ..execute.forecast import Forecast
from ..execute.history import History
from ..execute.writer.writer import Writer
from ..helm.derived_secrets import learn_derived, learn_derived_outputs
from ..helm.kind import Releases
from ..helm.source import remember_recorded
from ..helm.suspect_words import mask_in_messages
from ..kinds.argocd.kind import Applications
from ..kinds.webhooks.kind import Webhooks
from ..model.undo import undoing
from ..plan.checks import check_cluster
from ..plan.context import Context
from ..plan.preflight import ask_ahead, for_reading, preflight, rights_to_keep_a_record, without_granted
from ..plan.protocols import Kind
from ..plan.result import Report, Result
from ..plan.steps.writes import NotApproved
from ..review.approval import ApprovedPlan, PlanRecorder
from ..review.saved_plan import SavedPlan, require_fitting
from ..rights import Right
from ..run import Run
from ..store.backend import Backend
from ..store.history import index
from ..store.history.earlier_runs import EarlierRuns
from ..store.key import read_key
from ..store.stored_state import home_namespace, lacks_home, load
from .command import Command, Needs
from .review import Review

#: To add a kind, write a Kind and list it here. The steps of a later one enclose those of an earlier one.
KINDS: tuple[Kind, ...] = (Releases(), Applications(), Webhooks())
_MOST_REFUSALS = 20


@dataclass(frozen=True)
class Circumstances:
    """How a run was called, besides its options."""

    #: The namespace in which the record is expected.
    home: str | None
    #: The saved plan that the run is held to.
    approved_plan: SavedPlan | None = None
    #: The run goes on after a pause.
    is_resumed: bool = False
    #: The caller can run task files.
    is_in_role: bool = False


class Pipeline:
    """Takes one command through the stages that all share."""

    #: A preview leaves it, for the plan's problems.
    review: Review

    def __init__(self, run: Run, result: Result, command: Command, circumstances: Circumstances) -> None:
        self.run, self.result, self.command, self._given = run, result, command, circumstances
        self._approved: ApprovedPlan | None = None
        self._checked_at = -math.inf
        #: It is there once the run has the lock.
        self.history: History | None = None

    @property
    def is_resumed(self) -> bool:
        return self._given.is_resumed

    def preview(self) -> tuple[str, PlanRecorder]:
        """Check mode: plan, dry-run and stop. Returns the command's message, and what makes the saved plan."""
        self._start()
        context = self._read()
        recorder = PlanRecorder(self.run, self.result.unknowns, lambda: read_key(self.run, context.record))
        if (message := self._without_record(context)) is not None:
            self.review = Review(context, None)
            return message, recorder
        needs = self._prepare(context)
        self._preflight(context, lambda: for_reading(without_granted(needs.rights())))
        context = self._with_expected_home(context)
        self.review = Review(context, self.command.rendered())
        forecast = Forecast(context, DryRun(context), recorder, self._approved)
        with self._learning_derived_secrets(context):
            message = forecast.list_steps(self.command.plan(context))
        _require_approved(forecast.refusals)
        return message, recorder

    def verify(self) -> None:
        """Makes the checks that come before a run's first write, and stops. It takes no lock and leaves no note."""
        self._start()
        context = self._read()
        if self._without_record(context) is None:
            self._check(context)

    def carry_out(self, cluster: Cluster, backend: Backend) -> str:
        """Returns the command's message if there was nothing to do. The caller ends the run, and frees the lock."""
        self._start()
        while True:
            context = self._read()
            backend.use(context.stored)
            if (message := self._without_record(context)) is not None:
                return message
            context = replace(context, new_home=backend.created_namespace)
            try:
                if locked := self._check_and_lock(context, backend):
                    break
            except SlipwayError:
                self._note_refusal(backend)
                raise
            self.run.cache.clear()  # the other run may have made what a chart looks up

        cluster.connection = self.run.cluster.connection  # it has the platform's default namespace by now
        self.history = History(backend, self.result, remember_recorded)
        writer = Writer(locked, cluster, Bookkeeper(backend, self.history), self._approved, self._checked_at)
        with self._learning_derived_secrets(locked):
            return str(writer.carry_out(self.command.plan(locked)))

    @contextmanager
    def _learning_derived_secrets(self, context: Context) -> Iterator[None]:
        """A run that fails or pauses shows its changes too."""
        before = context.stored.as_read
        try:
            yield
        finally:
            rendered = self.command.rendered()
            platform = rendered.platform if rendered else None
            learn_derived_outputs(self.run, platform, self.result)
            if self.run.shows_objects:
                learn_derived(self.run, before, platform, self.result)

    def _start(self) -> None:
        run, given = self.run, self._given
        if given.approved_plan and not given.is_resumed:
            require_fitting(run, given.approved_plan)
        check_cluster(run, self.command.platform.cluster if self.command.platform else "")
        if run.options.preflight and not given.is_resumed:
            ask_ahead(run)

    def _read(self) -> Context:
        run, given = self.run, self._given
        stored = load(run, given.home)
        if given.approved_plan:
            self._approved = ApprovedPlan(run, given.approved_plan["approval"], lambda: read_key(run, stored.record))
        earlier_runs = EarlierRuns(run, stored.record)
        return Context(run, stored, self.result, KINDS, earlier_runs, self._approved, given.is_resumed)

    def _without_record(self, context: Context) -> str | None:
        return None if context.stored.exists else self.command.without_record(context)

    def _prepare(self, context: Context) -> Needs:
        context.earlier_runs.learn_secrets()
        needs = self.command.prepare(context)
        if rendered := self.command.rendered():
            mask_in_messages(rendered.platform, self.run.redactor)
        return needs

    def _preflight(self, context: Context, rights: Callable[[], Iterable[Right]]) -> None:
        if self.run.options.preflight and not context.is_resumed:
            preflight(self.run, context.stored, rights)

    def _check_and_lock(self, context: Context, backend: Backend) -> Context | None:
        """All that comes before the first write. Returns None if another run has got in between."""
        if context.is_resumed:
            backend.resume()
            return self._check(context)
        try:
            checked = self._check(context)
        except SlipwayError:
            # The checks may have seen half of another run's work. They are then made again, once that run has ended.
            if not (self.command.checks_the_cluster and backend.has_met_another_run()):
                raise
            checked = None
        return checked if backend.acquire(may_create=self.run.action == "install") else None

    def _check(self, context: Context) -> Context:
        needs = self._prepare(context)
        for key, component in needs.task_files:
            if not self._given.is_in_role:
                raise InputError(
                    f"component {component} has {key} tasks, which only the install and teardown roles can run"
                )
        if context.is_resumed:
            return context
        for_the_record = rights_to_keep_a_record(self.run, context.stored)
        self._preflight(context, lambda: [*for_the_record, *without_granted(needs.rights())])
        if self._approved or needs.dry_run:
            context = replace(context, unadmitted=self._check_forecast(context, needs.dry_run))
        return context

    def _check_forecast(self, context: Context, asks_the_server: bool) -> Collection[str]:
        """Refuse the run unless the approval, and if it is asked the server, accepts all its steps.

        Returns the components whose objects a dead webhook keeps out.
        """
        quiet = replace(self.run, progress=lambda line: None, warn=lambda text: None)
        context = replace(context, run=quiet, result=self.result.scratch())
        dry_run = DryRun(context) if asks_the_server else None
        forecast = Forecast(context, dry_run, None, self._approved)
        with undoing([context.record, *self.command.working_state()]):
            forecast.list_steps(self.command.plan(context))
        self._checked_at = time.monotonic()

        if self._approved:
            _require_approved([*forecast.refusals, *_causes(context.result.all_reports())])
        # A prune that fails comes last, and is no reason to leave the components as they are.
        if failures := _causes(context.result.reports.values()):
            raise InputError(
                f"the cluster would not take that revision, so nothing was changed:\n{_indented(failures)}"
            )
        return dry_run.unadmitted if dry_run else ()

    def _with_expected_home(self, context: Context) -> Context:
        is_new = self.run.action == "install" and lacks_home(self.run, context.stored)
        return replace(context, new_home=home_namespace(context.record)) if is_new else context

    def _note_refusal(self, backend: Backend) -> None:
        """A refused install leaves a note in the history, or a rollback after it would undo the install before."""
        record = backend.stored.as_read
        revisions = index.revisions_in(record.history)
        noted = index.after_idle_failure(revisions)
        if self.run.action == "install" and not self._given.is_resumed and noted != revisions:
            with suppress(SlipwayError):  # the refusal is what the user must see
                backend.save_refusal(replace(record, history={**record.history, "revisions": noted}))


def _causes(reports: Iterable[Report]) -> list[str]:
    return [f"{report.name}: {report.message}" for report in reports if report.message]


def _require_approved(refusals: list[str]) -> None:
    if refusals:
        message = f"the run differs from the approved plan, so nothing was changed:\n{_indented(refusals)}"
        raise NotApproved(message, advice="Make a new plan, and run with that one.")


def _indented(lines: list[str]) -> str:
    return shorten((f"  {line}" for line in dict.fromkeys(lines)), _MOST_REFUSALS, "\n")
