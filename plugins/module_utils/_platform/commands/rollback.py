# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A rollback: an install of a stored desired state, with the dependants first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ..._client.objects import Key, key_of
from ..._errors import InputError
from ..model import graph
from ..model.fields import input_digest
from ..model.graph import Graph
from ..model.kinds import API_SERVICE
from ..model.stages import Stage, stage_of
from ..plan.apply.rollback import Blockers, RollbackPlanner, rollback_order
from ..plan.context import Context
from ..plan.observer import Observer
from ..plan.preflight import rights_to_apply, rights_to_remove
from ..plan.removal.decisions import RemovalRequest
from ..plan.removal.removal import Removal
from ..plan.removal.requests import prune_requests
from ..plan.rendered import RenderedPlatform
from ..plan.result import NOT_STARTED, SKIPPED, Report, Result
from ..plan.steps.bookkeeping import BeginRevision, SaveRecord
from ..plan.steps.flow import Announce, Plan
from ..plan.steps.waits import FindFailing
from ..render.state import DesiredState
from ..revision.outputs import RollbackOutputs
from ..revision.restoration import Restoration
from ..revision.tenancy import require_own_objects
from ..rights import Right
from ..run import Run
from ..store.entries import enter_desired_state, keep_default_namespace
from ..store.format import Entry, Record
from ..store.history import index
from ..store.history.index import Revision
from ..store.history.packs import DamagedPack
from ..store.working_record import WorkingRecord
from .command import Command, Needs, Rendered, change_settings, installed_instead, render_platform


class Rollback(Command):
    """Takes a platform, or some of its components, back to a revision."""

    #: The record as the run found it.
    _before: Record
    #: None if there is nothing to take back.
    _revision: Revision | None
    _restoration: Restoration
    _stored: DesiredState
    _rendered: RenderedPlatform
    _observer: Observer

    def __init__(self, run: Run, number: int | None) -> None:
        """Without a `number` it goes to the previous revision."""
        self._run, self._number = run, number

    def without_record(self, context: Context) -> str:
        hint = installed_instead(context)
        raise InputError(f"platform {self._run.name} is not installed, so there is nothing to roll back{hint}")

    def prepare(self, context: Context) -> Needs:
        run, record = self._run, context.record
        self._before = record.copy()
        self._read_revision(record)
        if self._revision is None:
            return Needs()
        require_own_objects(context.stored.trust, self._stored, self._restoration.outputs())
        keep_default_namespace(run, record)
        scope = self._stored.platform.enabled
        names = [component.name for component in scope]
        self._rendered, self._observer = render_platform(context, self._stored, names, names, normalize=False)
        state = self._rendered.state
        moves = enter_desired_state(run, record, state, scope)
        self._enter_finished_jobs(record)
        context.entered(state, moves)
        requests = self._prune_requests(record)

        def rights() -> Iterator[Right]:
            for component in scope:
                yield from rights_to_apply(run, record, state.objects[component.name], component.handover)
            yield from rights_to_remove(run, requests.values())

        return Needs(rights, dry_run=True)

    def rendered(self) -> Rendered | None:
        return Rendered(self._rendered, list(self._rendered.sources)) if self._revision else None

    def plan(self, context: Context) -> Plan[str]:
        if self._revision is None:
            return (
                f"the latest install of platform {self._run.name} failed before it changed anything, so there is "
                "nothing to take back. To go further back, set `rollback_to`"
            )
        result, platform = context.result, self._rendered.state.platform
        needs = graph.among(platform.graph, {component.name for component in platform.enabled})
        missing = self._missing_among(needs)
        planner = self._planner(context, needs, missing)
        for name in platform.components:
            result.reports[name] = Report(name, NOT_STARTED if name in needs else SKIPPED)
        yield from self._begin(context, self._revision)

        # 1. Clear the way, and bring back what is missing.
        yield from self._prune_early(context, self._added_webhooks(context))
        yield from planner.supply(needs)
        yield from planner.take_back({name: self.graph[name] for name in missing})

        # 2. Remove the components that came later, take the others back, and see that all is ready.
        if planner.finished == set(missing):
            yield from self._prune_early(context, (yield from self._removable_first(context)))
        back = [name for name in missing if result.reports[name].finished and not result.reports[name].message]
        yield from planner.take_back(self.graph, back)
        if not result.failures():
            yield from planner.confirm(needs)
        self._note_skipped_tasks(result)

        # 3. Prune the rest.
        if not result.failures():
            yield from _prune(context, self._prune_requests(context.record))
            self._enter_finished_jobs(context.record)
        return ""

    def working_state(self) -> Iterable[object]:
        return self._rendered.working_state() if self._revision else ()

    def _read_revision(self, record: WorkingRecord) -> None:
        try:
            if not record.installed:
                raise InputError("it was torn down")
            if self._number is None and index.has_nothing_to_undo(record.history):
                self._revision = None
                return
            self._revision = index.choose(record.history, self._number)
            try:
                self._restoration = Restoration(self._run, self._before, record.namespace, self._revision)
                self._stored = self._restoration.desired_state()
            except DamagedPack as error:
                raise InputError(f"revision {self._revision['number']} cannot be read: {error}") from None
        except InputError as error:
            raise InputError(
                f"platform {self._run.name} cannot be rolled back: {error}. Nothing was changed"
            ) from error

    def _missing_among(self, names: Iterable[str]) -> list[str]:
        """The components that are not installed, under their name or another.

        One that was removed may have left a claim or a Namespace, which does not count.
        """
        entries = self._before.entries
        present = {entry.component for entry in entries.values() if not (entry.state or entry.role)}

        def is_installed(name: str) -> bool:
            objects = self._rendered.state.objects[name]
            if name in present or (name in self._before.components and not objects):
                return True
            return any(obj.key in entries and not (entries[obj.key].state or obj.implicit) for obj in objects)

        return [name for name in names if not is_installed(name)]

    def _planner(self, context: Context, needs: Graph, missing: list[str]) -> RollbackPlanner:
        before, restoration = self._before, self._restoration
        newer = [(name, need) for name, listed in graph.among(before.graph, needs).items() for need in listed]
        all_needs = graph.with_edges(needs, newer)
        self.graph = rollback_order(all_needs, missing)
        blockers = Blockers(context, self._rendered.state, before, all_needs, missing)
        outputs = RollbackOutputs(
            context, self._rendered, restoration.outputs(), self._stored.sources, restoration.latest_of
        )
        was_cut_short = index.revisions_in(before.history)[-1]["action"] == "rollback"
        awaited = {*missing, *(restoration.differing if was_cut_short else ())}
        return RollbackPlanner(context, self._rendered, self._observer, outputs, blockers, awaited)

    def _begin(self, context: Context, revision: Revision) -> Plan[None]:
        """The checksum of a revision's manifest binds its objects and settings, also where a plan cannot see them."""
        number, is_unseen = revision["number"], self._restoration.is_unseen
        if is_unseen:
            context.result.notes.append(
                f"this account may not read the Secrets that hold revision {number}. The plan binds that revision "
                "and names its objects, but has not seen their contents, so it cannot tell which Pods will restart"
            )
        context.result.notes += self._restoration.notes
        checksums = {pack["name"]: pack["sha256"] for pack in self._before.history["packs"]}
        settings = change_settings(context, self._before, None)
        yield replace(settings, revision=checksums[revision["manifest"]], has_seen_contents=not is_unseen)
        yield BeginRevision(self._before, self._rendered, to=number)
        yield Announce("rollback", f"going back to revision {number}")
        yield SaveRecord()

    def _prune_requests(self, record: Record) -> dict[str, RemovalRequest]:
        platform = self._rendered.state.platform
        return prune_requests(self._run, record, platform, [component.name for component in platform.enabled])

    def _added_webhooks(self, context: Context) -> dict[str, RemovalRequest]:
        """Returns the webhook configurations that came after the revision. A broken one would refuse the rollback.

        One that may only have been renamed stays until its predecessor is back, unless it is known to be broken.
        """
        returning = set() if context.unadmitted else {key.kind for key in context.record.added}

        def goes_first(key: Key) -> bool:
            is_webhook = stage_of(key, ()) is Stage.WEBHOOKS and key.group_kind != API_SERVICE
            return is_webhook and key.kind not in returning

        early = {}
        for name, request in self._prune_requests(context.record).items():
            if entries := [entry for entry in request.entries if goes_first(entry.key)]:
                early[name] = replace(request, entries=entries, whole=False)
        return early

    def _removable_first(self, context: Context) -> Plan[dict[str, RemovalRequest]]:
        """Returns the components that were added after the revision, and that nothing which stays needs.

        They can go first only while their controllers are running, so that their finalizers can finish.
        """
        needs, requests = self._before.graph, self._prune_requests(context.record)
        added = [name for name, request in requests.items() if request.whole and name in needs]
        needed = graph.reach(needs, needs.keys() - set(added))
        unneeded = [name for name in added if name not in needed]
        if context.unadmitted or (yield FindFailing(graph.reach(needs, unneeded) - set(unneeded), self._before)):
            return {}
        return {name: requests[name] for name in unneeded}

    def _prune_early(self, context: Context, requests: Mapping[str, RemovalRequest]) -> Plan[None]:
        """A failure here must not hold the rollback up. The last step tries again."""
        yield from _prune(context, requests)
        for name, request in requests.items():
            report = context.result.removals[name]
            if report.message or not request.whole:
                report.verdict, report.message = NOT_STARTED, ""

    def _enter_finished_jobs(self, record: WorkingRecord) -> None:
        """They are recorded as completed, so that no install of this revision's definition runs them again."""
        state = self._rendered.state
        for name, job in ((name, job) for name, jobs in state.completed.items() for job in jobs):
            key = key_of(job)
            if key not in record.entries or key in state.held:
                digest = input_digest(job, state.platform.components[name].ignored(key))
                record.put(Entry(key, job["apiVersion"], name, owned=True, input=digest, done=True))

    def _note_skipped_tasks(self, result: Result) -> None:
        for component in self._rendered.state.platform.enabled:
            if (file := component.given.get("after_ready")) and result.reports[component.name].changed:
                result.notes.append(
                    f"component {component.name}: its after_ready tasks ({file}) are not stored, so they are skipped"
                )


def _prune(context: Context, requests: Mapping[str, RemovalRequest]) -> Plan[None]:
    if requests:
        removal = Removal(context, requests, {})
        yield from removal.steps()
        removal.tidy_record()
