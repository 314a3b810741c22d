# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Teardown and prune: the components in reverse, each gone before what it needs is touched."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ...._client.deadline import Deadline
from ...._client.discovery import API_SERVICES, NAMESPACES
from ...._client.errors import Forbidden
from ...._client.objects import Key, Object, annotations_of, is_terminating, key_of, uid_of
from ...._kinds.rules import judge
from ...._readiness.verdict import State
from ...execute.executor import Executor
from ...execute.extension import Extension
from ...execute.gate import Gate
from ...execute.writer.deletion import Deleter
from ...model import graph, marks
from ...model.kinds import API_SERVICE, NAMESPACE, STATEFUL_SET, SYSTEM_NAMESPACES, namespace_key
from ...model.stages import supplied_groups
from ...render.sources import ComponentSources
from ...store.format import IMPLICIT, LEFT, Entry, Record
from ...store.working_record import WorkingRecord
from ..change import Action, marking
from ..live import LiveObjects
from ..result import GONE, KEPT, PAUSED, Report
from .component import RemovalPlan
from .converters import Converters, with_remedy
from .decisions import Decision, RemovalRequest
from .leftovers import mark, settle
from .order import ComponentRemoval
from .search import CLAIMS, Place


class Removal:
    """The removal of some components or objects, and of the Namespaces that they were the last to use."""

    def __init__(
        self,
        executor: Executor,
        extensions: Sequence[Extension],
        requests: dict[str, RemovalRequest],
        sources: Mapping[str, ComponentSources],
        live: LiveObjects,
    ) -> None:
        self._executor, self._extensions, self._sources, self._live = executor, extensions, sources, live
        self._run, self._record, self._reports = executor.run, executor.record, executor.result.removals
        self._requests = _with_used_namespaces(self._record, requests)
        self._scope = executor.new_scope()
        for request in self._requests.values():
            self._scope.add(request, request.entries)
        self._converters = Converters(self._scope)
        self._home = namespace_key(self._record.namespace)
        self._lock = threading.Lock()
        self._emptied = {name for name, report in self._reports.items() if report.verdict in (GONE, KEPT)}
        entries = (entry for request in self._requests.values() for entry in request.entries)
        self._namespaces = [it for it in entries if it.key.group_kind == NAMESPACE and it.key != self._home]
        #: What waits for what, which is the install order reversed.
        self.graph = graph.reverse(graph.among(_with_definitions(self._record), self._requests))

    def run(self) -> None:
        for name in graph.ordered(self.graph):
            self._reports.setdefault(name, Report(name))
        self._executor.run_components(self.graph, self._reports, self._remove, set(self._emptied))
        if not (self._executor.result.pending or self._executor.result.failures() or self._run.stop.is_set()):
            self._remove_passwords()
            self._name_claims_of_stateful_sets()

    def _name_claims_of_stateful_sets(self) -> None:
        """Kubernetes made these, so the record lacks them. Nobody must take them for destroyed."""
        scope, deleted = self._scope, set(self._scope.deleted.values())
        owners = {it.key: name for name, request in self._requests.items() for it in request.entries}
        sets = [key for key in deleted & owners.keys() if key.group_kind == STATEFUL_SET]
        for namespace in sorted({key.namespace for key in sets if namespace_key(key.namespace) not in deleted}):
            for claim in scope.search.list_if_allowed(Place(CLAIMS, namespace), self._run.brief()) or []:
                key = key_of(claim)
                makers = (
                    it
                    for it in sets
                    if it.namespace == namespace and re.search(rf"-{re.escape(it.name)}-\d+$", key.name)
                )
                is_going = is_terminating(claim) or uid_of(claim) in scope.taken_along or key in self._record.entries
                if not is_going and (maker := next(makers, None)):
                    reason = f"it holds the data of {maker}. It goes with its Namespace, or when you delete it"
                    self._executor.result.keep(owners[maker], key, reason)

    def _remove_passwords(self) -> None:
        """A Secret that was left for the sake of data goes after all, if a later component has taken that along."""
        scope, executor = self._scope, self._executor
        for key, secret in list(scope.passwords.items()):
            if key not in self._record.entries or scope.data_in(key.namespace):
                continue
            name = self._record.entries[key].component
            plan, report = RemovalPlan(scope, self._live, self._requests[name]), self._reports[name]
            Deleter(executor, plan, report).remove([secret], "the data that it opened has gone")
            executor.result.unkeep(key)
            self._record.drop(key)
            report.verdict = GONE if report.verdict == KEPT else report.verdict

    def tidy_record(self) -> None:
        record = self._record
        gone = [name for name in self._emptied if name in self._requests and self._requests[name].whole]
        for name in gone:
            record.set_settings(name, before_delete=False)
            record.set_component(name, extensions={})
        used = {entry.component for entry in record.listed()}
        record.forget_components([name for name in gone if name not in used])

    def remove_home(self, is_needed: bool) -> bool:
        """The Namespace of the record goes last, and takes the record along. False if it stays."""
        run, record, key = self._run, self._record, self._home
        entry = record.entries.get(key) or Entry(key, "v1", "record", role=IMPLICIT)
        own = RemovalRequest(entry.component, [], True, False, run.patience, run.options.discard)
        request = replace(self._requests[entry.component], entries=[]) if key in record.entries else own
        self._scope.add(request, [entry])
        plan = RemovalPlan(self._scope, self._live, request)
        [(live, decision)] = self._plan_namespaces(plan, {key: request}, [entry])
        passwords = {
            it for it in self._scope.passwords if it.namespace == key.name and self._scope.may_go_with_its_namespace(it)
        }
        if decision.action is Action.DELETE and (is_needed or record.entries.keys() - {key} - passwords):
            decision = Decision(Action.LEAVE, "it holds the record of what was left. It goes once that has gone")
        if decision.action is not Action.DELETE or live is None:
            if decision.action is Action.LEAVE:
                record.set_component(request.name)
            settle(self._executor, request, entry, None, decision)
            return False
        if lock := self._executor.backend.lock:
            lock.stop_renewing()
        Deleter(self._executor, plan, self._reports.get(request.name) or Report(request.name)).remove([live])
        for inside in (it for it in self._executor.result.kept_objects() if it.namespace == key.name):
            self._executor.result.unkeep(inside)
        return True

    def _remove(self, name: str) -> str:
        executor, request, report = self._executor, self._requests[name], self._reports[name]
        plan = RemovalPlan(self._scope, self._live, request)
        removal = ComponentRemoval(executor, plan, report)
        with with_remedy():
            plan.make(self._converters)
            removal.steps = [extension.plan_removal(removal) for extension in self._extensions]
            plan.finish(self._converters)
            if self._pauses(plan):
                return PAUSED
            removal.carry_out()
            self._remove_namespaces(removal)
        kept = sum(it["component"] == name for it in list(executor.result.kept.values()))
        verdict = KEPT if kept and not report.changed else GONE
        if request.whole or report.changed or kept:
            counts = f"{report.counts['deleted']} deleted" + (f", {kept} kept" if kept else "")
            executor.announce(name, f"{verdict if request.whole else 'pruned'}: {counts}")
        return executor.verdict(verdict)

    def _pauses(self, plan: RemovalPlan) -> bool:
        """Whether the component's before_delete tasks must run first."""
        executor, request, name = self._executor, plan.request, plan.request.name
        file = self._sources[name].task_files.get("before_delete") if name in self._sources else None
        # There is nothing to back up once an earlier run has removed all that it could.
        if not (file and request.whole) or request.lets_go or (plan.entries and not plan.deletions()):
            return False
        if not executor.pause_for("before_delete", name, file, request.timeout, True, plan.is_partial):
            return False
        if request.component:
            own = [(entry.key, entry.api_version) for entry in request.entries]
            executor.result.outputs.update(Gate(self._run, self._record, request.component).read_outputs(own, None))
        return True

    def _remove_namespaces(self, removal: ComponentRemoval) -> None:
        entries = self._due_namespaces(removal.plan)
        requests = {it.key: self._requests[it.component] for it in entries}
        planned = self._plan_namespaces(removal.plan, requests, entries)
        removal.deleter.remove(live for live, decision in planned if live and decision.action is Action.DELETE)
        for entry, (live, decision) in zip(entries, planned, strict=True):
            settle(self._executor, self._requests[entry.component], entry, live, decision)

    def _due_namespaces(self, emptied: RemovalPlan) -> list[Entry]:
        """A Namespace goes with its last user, whichever component made it."""

        def is_down(key: Key) -> bool:
            service = self._run.cluster.get(API_SERVICES, None, key.name, emptied.deadline)
            return service is not None and judge(service).state is not State.READY

        with self._lock:
            self._emptied.add(emptied.request.name)
            rest = [
                it for name, request in self._requests.items() if name not in self._emptied for it in request.entries
            ]
            used = {entry.key.namespace for entry in rest}
            due = [it for it in self._namespaces if it.component in self._emptied and it.key.name not in used]
            # No Namespace can finish while any APIService is down, so ours must go first.
            if due and any(is_down(it.key) for it in rest if it.key.group_kind == API_SERVICE):
                return []
            self._namespaces = [entry for entry in self._namespaces if entry not in due]
            return due

    def _plan_namespaces(
        self, plan: RemovalPlan, requests: Mapping[Key, RemovalRequest], entries: list[Entry]
    ) -> list[tuple[Object | None, Decision]]:
        """Each as it is now, with the decision. `requests` has that of the component which each goes with."""
        scope = self._scope

        def read(entry: Entry) -> Object | None:
            with suppress(*(() if entry.owned else (Forbidden,))):
                if not (entry.role == IMPLICIT and entry.key.name in SYSTEM_NAMESPACES):
                    return self._run.cluster.get(NAMESPACES, None, entry.key.name, plan.deadline)
            return None

        found = list(zip(entries, self._run.each(read, entries), strict=True))
        if any(live and scope.decision(entry, live).action is Action.DELETE for entry, live in found):
            scope.others.read()  # another platform may have moved in meanwhile
        decisions = {entry.key: scope.decision(entry, live) for entry, live in found}
        going: dict[str, list[Object]] = defaultdict(list)
        for entry, live in found:
            decision, request = decisions[entry.key], requests[entry.key]
            if live and decision.reason and scope.others.claiming(entry.key) and not request.keep:
                self._leave_to_others(live, request.name, plan.deadline)
            if live and decision.action is Action.DELETE and not is_terminating(live):
                going[request.name].append(live)
        for namespaces in going.values():
            reasons = plan.guard_namespaces(namespaces, requests[key_of(namespaces[0])])
            decisions |= {key: Decision(Action.LEAVE, reason) for key, reason in reasons.items()}
        return [(live, decisions[entry.key]) for entry, live in found]

    def _leave_to_others(self, live: Object, component: str, deadline: Deadline) -> None:
        is_ours = marks.is_stamped(live, self._run.name) and not marks.keeping_annotation(live)
        if is_ours and marks.LEFT_TO_OTHERS not in annotations_of(live):
            change = marking(component, live, "annotations", marks.LEFT_TO_OTHERS, "true", "left to its other users")
            mark(self._executor, change, live, deadline)


def _with_used_namespaces(record: WorkingRecord, requests: dict[str, RemovalRequest]) -> dict[str, RemovalRequest]:
    """Add the Namespaces that the objects are in, which another platform may have left to us. Omit those still used."""
    doomed, grown = {entry.key for request in requests.values() for entry in request.entries}, {}
    in_use = {namespace_key(it.key.namespace) for it in record.listed() if it.key not in doomed and it.state != LEFT}
    for name, request in requests.items():
        names = {it.key.namespace for it in request.entries} - {"", *SYSTEM_NAMESPACES}
        keys = (key for key in map(namespace_key, sorted(names)) if key not in in_use and key not in record.entries)
        added = [Entry(key, "v1", name, role=IMPLICIT) for key in keys]
        for entry in added:
            record.put(entry)
        grown[name] = replace(request, entries=[it for it in [*request.entries, *added] if it.key not in in_use])
    return grown


def _with_definitions(record: Record) -> dict[str, list[str]]:
    """The record's graph, in which whatever uses a CRD also needs the component that has it."""
    entries = record.listed()
    suppliers = {group: entry.component for entry in entries for group in supplied_groups([entry.key])}
    edges = dict.fromkeys((it.component, suppliers[it.key.group]) for it in entries if it.key.group in suppliers)
    return graph.with_edges(
        record.graph, [*edges, *((user, it.component) for it in entries for user in it.shared_with or [])]
    )
