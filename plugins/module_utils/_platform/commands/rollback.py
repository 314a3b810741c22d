# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A rollback: an install of a stored desired state, with the dependants first."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import chain

from ..._client.objects import key_of
from ..._errors import InputError
from ..._readiness.verdict import State
from ..._values import suggestion
from ..model import graph
from ..model.fields import input_digest
from ..model.graph import Graph
from ..model.kinds import API_SERVICE
from ..model.stages import Stage, stage_of
from ..plan.apply.reversal import Reversal, rollback_order
from ..plan.inspection import Inspection
from ..plan.live import LiveObjects
from ..plan.observer import Planner
from ..plan.preflight import preflight, rights_to_apply, rights_to_remove
from ..plan.removal.decisions import RemovalRequest
from ..plan.removal.removal import Removal
from ..plan.removal.requests import prune_requests
from ..plan.result import NOT_STARTED, SKIPPED, Report
from ..render.builder import DesiredStateBuilder
from ..revision.restoration import Restoration
from ..revision.tenancy import require_own_objects
from ..revision.values import StoredOutputs
from ..store.entries import enter_desired_state, keep_default_namespace
from ..store.format import Entry, Record
from ..store.history import index
from ..store.history.former_secrets import learn_former_secrets
from ..store.history.index import Revision
from ..store.history.packs import DamagedPack
from .parts import Parts
from .settings import settle_settings


class Rollback:
    """Takes a platform, or some of its components, back to a revision."""

    _before: Record
    _builder: DesiredStateBuilder
    _restoration: Restoration
    _needs: Graph
    _missing: list[str]
    #: None if there is nothing to take back.
    _planner: Planner | None

    def __init__(self, parts: Parts, wanted: int | None, validate: Callable[[], Collection[str]]) -> None:
        """`validate` dry-runs the whole rollback, and returns the components that a dead webhook keeps out."""
        self._parts, self._wanted, self._validate = parts, wanted, validate
        self._executor, self._run, self._result = parts.executor, parts.executor.run, parts.executor.result
        self._unadmitted: Collection[str] = ()
        self._failing: set[str] | None = None
        self._looking = threading.Lock()
        #: The number of the revision that it goes back to.
        self.number = 0
        self.graph: Graph = {}

    def run(self) -> str:
        executor, result, run = self._executor, self._result, self._run

        # 1. Read the revision, check that the cluster would take it, then take the lock and save the record.
        if executor.backend.open(self._prepare) is None:
            hint = suggestion(run.name, executor.backend.others.names).replace("known:", "installed:")
            raise InputError(f"platform {run.name} is not installed, so there is nothing to roll back{hint}")
        if self._planner is None:
            return (
                f"the latest install of platform {run.name} failed before it changed anything, so there is nothing "
                "to take back. To go further back, set `rollback_to`"
            )
        planner = self._planner
        platform, record, before = self._builder.state.platform, executor.record, self._before
        needs = graph.among(platform.graph, {it.name for it in platform.enabled})
        present = {entry.component for entry in before.listed() if not (entry.state or entry.role)}
        missing = self._missing = [name for name in needs if name not in present and not self._was_installed(name)]
        newer = [(name, need) for name, listed in graph.among(before.graph, needs).items() for need in listed]
        self._needs = graph.with_edges(needs, newer)
        self.graph = rollback_order(self._needs, missing)
        result.reports.update((it, Report(it, NOT_STARTED if it in needs else SKIPPED)) for it in platform.components)
        result.notes += self._restoration.notes
        settle_settings(executor, before)
        executor.unless_check_mode(lambda: self._parts.history.watch(before, self._builder, to=self.number))
        executor.announce("rollback", f"going back to revision {self.number}")
        record.save()

        # 2. Clear the way, and bring back what is missing.
        extensions, mode = self._parts.extensions, self._parts.mode
        outputs = StoredOutputs(
            executor, self._builder, extensions, self._outputs, self._sources, self._restoration.latest_of
        )
        reversal = Reversal(executor, self._builder, planner, extensions, mode.applier, mode.gate, outputs)
        was_cut_short = index.revisions_in(before.history)[-1]["action"] == "rollback"
        reversal.start(self._is_blocked, [*missing, *(self._restoration.differing if was_cut_short else ())])
        self._prune_early(self._added_webhooks())
        reversal.supply(needs)
        reversal.take_back({name: self.graph[name] for name in missing})

        # 3. Remove the components that came later, take the others back, and see that all is ready.
        if reversal.finished == set(missing):
            self._prune_early(self._unneeded_components())
        reversal.take_back(
            self.graph, [it for it in missing if result.reports[it].finished and not result.reports[it].message]
        )
        if not result.failures():
            executor.unless_check_mode(lambda: reversal.confirm(needs))
        self._note_skipped_tasks()

        # 4. Prune the rest.
        if not result.failures():
            self._prune(self._prune_requests())
            self._enter_finished_jobs()
        return ""

    def _prepare(self) -> bool:
        """All that comes before the first write."""
        run, executor, record = self._run, self._executor, self._executor.record
        self._before = record.copy()
        learn_former_secrets(self._executor)
        try:
            if not record.installed:
                raise InputError("it was torn down")
            if self._wanted is None and index.has_nothing_to_undo(record.history):
                self._planner = None
                return True
            revision = index.choose(record.history, self._wanted)
            self.number = revision["number"]
            self._restoration = Restoration(run, self._before, record.namespace, revision)
            wanted = self._restoration.desired_state()
        except (InputError, DamagedPack) as error:
            cause = f"revision {self.number} cannot be read: {error}" if isinstance(error, DamagedPack) else error
            raise InputError(f"platform {run.name} cannot be rolled back: {cause}. Nothing was changed") from error
        self._outputs, self._sources = self._restoration.outputs(), wanted.sources
        require_own_objects(executor.backend.trust, wanted, self._outputs)
        self._bind(revision)
        executor.rehearse()
        self._unadmitted = self._validate()
        keep_default_namespace(run, record)
        extensions, scope = self._parts.extensions, wanted.platform.enabled
        builder = self._builder = DesiredStateBuilder(
            run, wanted, record, executor.backend.others, [], executor.last_manifest
        )
        builder.build({it.name: [] for it in scope})
        for extension in extensions:
            extension.render(builder, record, [it.name for it in scope])
        moves = enter_desired_state(run, record, builder.state, scope)
        self._enter_finished_jobs()
        for extension in extensions:
            extension.entered(builder.state, record, moves)
        applying = (rights_to_apply(run, record, builder.state.objects[it.name], it.handover) for it in scope)
        removing = self._prune_requests().values()
        preflight(run, executor.backend, lambda: chain(*applying, rights_to_remove(run, removing)))
        self._planner = Planner(run, record, executor.backend.others, builder, executor.approved)
        return True

    def _bind(self, revision: Revision) -> None:
        """The checksum of a revision's manifest covers its objects and settings, also where a plan cannot see them."""
        executor = self._executor
        checksums = {pack["name"]: pack["sha256"] for pack in executor.record.history["packs"]}
        executor.bind(None, {"the revision to go back to": checksums[revision["manifest"]]})
        if self._restoration.is_unseen and executor.recorder:
            executor.recorder.has_seen_contents = False
            executor.result.notes.append(
                f"this account may not read the Secrets that hold revision {self.number}. The plan binds that revision "
                "and names its objects, but has not seen their contents, so it cannot tell which Pods will restart"
            )

    def _was_installed(self, name: str) -> bool:
        """Under this name or another. A component that was removed may have left a claim or a Namespace."""
        entries, objects = self._before.entries, self._builder.state.objects[name]
        if name in self._before.components and not objects:
            return True
        return any(it.key in entries and not (entries[it.key].state or it.implicit) for it in objects)

    def _is_blocked(self, name: str, back: Collection[str], anew: bool) -> bool:
        if name in self._unadmitted and not anew:
            return True
        if anew:
            return bool(self._suspects(graph.reach(self._needs, self._needs[name]) - set(back)))
        with self._looking:
            if self._failing is None:
                self._failing = self._suspects({need for needs in self._needs.values() for need in needs})
        if not (suspects := self._failing.difference(back)):
            return False
        return not suspects.isdisjoint(self._needs[name]) or not suspects.isdisjoint(
            graph.reach(self._needs, self._needs[name])
        )

    def _suspects(self, names: Collection[str]) -> set[str]:
        """Those that are failing, or that were missing and so are not ready until they are back."""
        holders = {name: self._holders_of(name) for name in names if name not in self._missing}
        failing = self._failing_among(set().union(*holders.values()))
        return {name for name in names if name not in holders or holders[name] & failing}

    def _holders_of(self, name: str) -> set[str]:
        """The components that had its objects before the rollback. It may have been renamed."""
        before, objects = self._before, self._builder.state.objects[name]
        others = (before.entries[it.key].component for it in objects if it.key in before.entries and not it.implicit)
        return {name, *others} & before.components.keys()

    def _failing_among(self, names: Collection[str]) -> set[str]:
        run = self._run
        inspection = Inspection(run.cluster, LiveObjects(run.cluster, run.name), self._before, run.brief().within(5))
        states = run.each(lambda name: inspection.component(name)["state"], names)
        return {name for name, state in zip(names, states, strict=True) if state != State.READY.value}

    def _prune_requests(self) -> dict[str, RemovalRequest]:
        platform = self._builder.state.platform
        return prune_requests(self._run, self._executor.record, platform, [it.name for it in platform.enabled])

    def _added_webhooks(self) -> dict[str, RemovalRequest]:
        """These go first, since a broken one would refuse the rollback itself.

        One that may only have been renamed stays until its predecessor is back, unless it is known to be broken.
        """

        def is_webhook(entry: Entry) -> bool:
            return stage_of(entry.key, ()) is Stage.WEBHOOKS and entry.key.group_kind != API_SERVICE

        record = self._executor.record
        returning = {key.kind for key in record.added if not self._unadmitted}
        early = {}
        for name, request in self._prune_requests().items():
            if entries := [it for it in request.entries if is_webhook(it) and it.key.kind not in returning]:
                early[name] = replace(request, entries=entries, whole=False)
        return early

    def _unneeded_components(self) -> dict[str, RemovalRequest]:
        """Those that came later, that nothing which stays has needed, and whose needs can still finalize them."""
        needs, requests = self._before.graph, self._prune_requests()
        whole = [name for name, it in requests.items() if it.whole and name in needs]
        needed = graph.reach(needs, needs.keys() - set(whole))
        unneeded = [name for name in whole if name not in needed]
        below = graph.reach(needs, unneeded) - set(unneeded)
        is_held = bool(self._unadmitted) or self._executor.unless_check_mode(lambda: bool(self._failing_among(below)))
        return {} if is_held else {name: requests[name] for name in unneeded}

    def _prune_early(self, requests: Mapping[str, RemovalRequest]) -> None:
        """A failure here must not hold the rollback up. The last step tries again."""
        self._prune(requests)
        for name, request in requests.items():
            report = self._result.removals[name]
            if report.message or not request.whole:
                report.verdict, report.message = NOT_STARTED, ""

    def _prune(self, requests: Mapping[str, RemovalRequest]) -> None:
        if requests:
            live = LiveObjects(self._run.cluster, self._run.name, metadata_only=True)
            removal = Removal(self._executor, self._parts.extensions, dict(requests), {}, live)
            removal.run()
            removal.tidy_record()

    def _enter_finished_jobs(self) -> None:
        """They are recorded as completed, so that no install of this revision's definition runs them again."""
        record, state = self._executor.record, self._builder.state
        for name, job in ((name, job) for name, jobs in state.completed.items() for job in jobs):
            key = key_of(job)
            if key not in record.entries or key in state.held:
                digest = input_digest(job, state.platform.components[name].ignored(key))
                record.put(Entry(key, job["apiVersion"], name, owned=True, input=digest, done=True))

    def _note_skipped_tasks(self) -> None:
        for component in self._builder.state.platform.enabled:
            if (file := component.given.get("after_ready")) and self._result.reports[component.name].changed:
                self._result.notes.append(
                    f"component {component.name}: its after_ready tasks ({file}) are not stored, so they are skipped"
                )
