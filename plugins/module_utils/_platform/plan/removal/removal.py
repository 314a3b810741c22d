# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Teardown and prune: the components in reverse, each gone before what it needs is touched."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ...._client.deadline import Deadline
from ...._client.discovery import API_SERVICES, NAMESPACES
from ...._client.errors import Forbidden
from ...._client.objects import Key, Object, annotations_of, is_terminating, key_of, uid_of
from ...._kinds.rules import judge
from ...._readiness.verdict import State
from ...model import graph, marks
from ...model.kinds import API_SERVICE, NAMESPACE, STATEFUL_SET, SYSTEM_NAMESPACES, namespace_key
from ...model.stages import supplied_groups
from ...render.sources import ComponentSources
from ...store.format import IMPLICIT, LEFT, Entry, Record
from ...store.working_record import WorkingRecord
from ..change import Action, metadata_change
from ..context import Context
from ..live import LiveObjects
from ..output_values import present_outputs
from ..result import GONE, KEPT, PAUSED, Report
from ..steps.flow import Announce, EachComponent, Pause, Plan
from ..steps.writes import Delete
from .component_decisions import ComponentDecisions
from .component_removal import ComponentRemoval
from .conversion_webhooks import ConversionWebhooks, with_remedy
from .decisions import Decision, RemovalRequest
from .leftovers import mark, settle
from .search import CLAIMS, Place


class Removal:
    """The removal of some components or objects, and of the Namespaces that they were the last to use."""

    def __init__(
        self,
        context: Context,
        requests: Mapping[str, RemovalRequest],
        sources: Mapping[str, ComponentSources],
        live: LiveObjects | None = None,
    ) -> None:
        """`sources` supplies task files. `live` has lists of metadata that the caller has made already."""
        self._context, self._sources, self._result = context, sources, context.result
        self._run, self._record, self._reports = context.run, context.record, context.result.removals
        self._live = live or LiveObjects(self._run.cluster, self._run.name, metadata_only=True)
        self._requests = _with_used_namespaces(self._record, requests)
        self._scope = context.removal_scope()
        for request in self._requests.values():
            self._scope.add(request, request.entries)
        self._conversion_webhooks = ConversionWebhooks(self._scope)
        self._home = namespace_key(self._record.namespace)
        self._lock = threading.Lock()
        self._emptied = {name for name, report in self._reports.items() if report.verdict in (GONE, KEPT)}
        entries = (entry for request in self._requests.values() for entry in request.entries)
        self._namespaces = [entry for entry in entries if entry.key.group_kind == NAMESPACE and entry.key != self._home]
        #: What waits for what, which is the install order reversed.
        self.graph = graph.reverse(graph.among(_with_definitions(self._record), self._requests))

    def steps(self) -> Plan[None]:
        for name in graph.ordered(self.graph):
            self._reports.setdefault(name, Report(name))
        yield EachComponent(self.graph, self._reports, self._remove, set(self._emptied))
        if not (self._result.pending or self._result.failures() or self._run.stop.is_set()):
            yield from self._remove_passwords()
            self._name_claims_of_stateful_sets()

    def _name_claims_of_stateful_sets(self) -> None:
        """Reports the claims of deleted StatefulSets as kept. Kubernetes made them, so the record lacks them."""
        scope, deleted = self._scope, set(self._scope.deleted.values())
        owners = {entry.key: name for name, request in self._requests.items() for entry in request.entries}
        sets = [key for key in deleted & owners.keys() if key.group_kind == STATEFUL_SET]
        for namespace in sorted({key.namespace for key in sets if namespace_key(key.namespace) not in deleted}):
            for claim in scope.search.list_if_allowed(Place(CLAIMS, namespace), self._run.brief()) or []:
                key = key_of(claim)
                makers = [owner for owner in sets if _is_claim_of(key, owner)]
                is_going = is_terminating(claim) or uid_of(claim) in scope.taken_along or key in self._record.entries
                if makers and not is_going:
                    reason = f"it holds the data of {makers[0]}. It goes with its Namespace, or when you delete it"
                    self._result.keep(owners[makers[0]], key, reason)

    def _remove_passwords(self) -> Plan[None]:
        """Deletes each Secret that was left because of data, if a later component has taken that data along."""
        scope = self._scope
        for key, secret in list(scope.passwords.items()):
            if key not in self._record.entries or scope.data_in(key.namespace):
                continue
            name = self._record.entries[key].component
            decisions, report = ComponentDecisions(scope, self._live, self._requests[name]), self._reports[name]
            yield from decisions.delete([secret], report, "the data that it opened has gone")
            self._result.unkeep(key)
            self._record.drop(key)
            if report.verdict == KEPT:
                report.verdict = GONE

    def tidy_record(self) -> None:
        record = self._record
        gone = [name for name in self._emptied if name in self._requests and self._requests[name].whole]
        for name in gone:
            record.set_settings(name, before_delete=False)
            record.set_component(name, extensions={})
        used = {entry.component for entry in record.listed()}
        record.forget_components([name for name in gone if name not in used])

    def remove_home(self, is_needed: bool) -> Plan[bool]:
        """The Namespace of the record goes last, and takes the record along. False if it stays."""
        run, record, key = self._run, self._record, self._home
        entry = record.entries.get(key) or Entry(key, "v1", "record", role=IMPLICIT)
        own = RemovalRequest(entry.component, [], True, False, run.patience, run.options.discard)
        request = replace(self._requests[entry.component], entries=[]) if key in record.entries else own
        self._scope.add(request, [entry])
        decisions = ComponentDecisions(self._scope, self._live, request)
        [(live, decision)] = yield from self._plan_namespaces(decisions, {key: request}, [entry])
        passwords = {
            secret
            for secret in self._scope.passwords
            if secret.namespace == key.name and self._scope.may_go_with_its_namespace(secret)
        }
        if decision.action is Action.DELETE and (is_needed or record.entries.keys() - {key} - passwords):
            decision = Decision(Action.LEAVE, "it holds the record of what was left. It goes once that has gone")
        if decision.action is not Action.DELETE or live is None:
            if decision.action is Action.LEAVE:
                record.set_component(request.name)
            yield from settle(self._context, request, entry, None, decision)
            return False
        report = self._reports.get(request.name)
        yield Delete(request.name, decisions.deletions_of([live]), decisions.deadline, report, ends_the_record=True)
        for kept in self._result.kept_objects():
            if kept.namespace == key.name:
                self._result.unkeep(kept)
        return True

    def _remove(self, name: str) -> Plan[str]:
        """Returns the component's verdict."""
        request, report = self._requests[name], self._reports[name]
        decisions = ComponentDecisions(self._scope, self._live, request)
        removal = ComponentRemoval(self._context, decisions, report)
        with with_remedy():
            decisions.make(self._conversion_webhooks)
            removal.additions = [kind.remove(removal) for kind in self._context.kinds]
            decisions.finish(self._conversion_webhooks)
            if (yield from self._pause_for_tasks(decisions)):
                return PAUSED
            yield from removal.steps()
            yield from self._remove_namespaces(removal)
        kept = sum(found["component"] == name for found in list(self._result.kept.values()))
        verdict = KEPT if kept and not report.changed else GONE
        if request.whole or report.changed or kept:
            counts = f"{report.counts['deleted']} deleted" + (f", {kept} kept" if kept else "")
            yield Announce(name, f"{verdict if request.whole else 'pruned'}: {counts}")
        return verdict

    def _pause_for_tasks(self, decisions: ComponentDecisions) -> Plan[bool]:
        """Returns whether the component's before_delete tasks must run first."""
        request, name = decisions.request, decisions.request.name
        file = self._sources[name].task_files.get("before_delete") if name in self._sources else None
        # There is nothing to back up once an earlier run has removed all that it could.
        if not (file and request.whole) or request.lets_go or (decisions.entries and not decisions.deletions()):
            return False
        if not (yield Pause("before_delete", name, file, request.timeout, True, decisions.is_partial)):
            return False
        if request.component:
            own = [(entry.key, entry.api_version) for entry in request.entries]
            self._result.outputs.update(present_outputs(self._run, request.component, own))
        return True

    def _remove_namespaces(self, removal: ComponentRemoval) -> Plan[None]:
        entries = self._due_namespaces(removal.decisions)
        requests = {entry.key: self._requests[entry.component] for entry in entries}
        planned = yield from self._plan_namespaces(removal.decisions, requests, entries)
        yield from removal.delete(live for live, decision in planned if live and decision.action is Action.DELETE)
        for entry, (live, decision) in zip(entries, planned, strict=True):
            yield from settle(self._context, self._requests[entry.component], entry, live, decision)

    def _due_namespaces(self, emptied: ComponentDecisions) -> list[Entry]:
        """A Namespace goes with its last user, whichever component made it."""

        def is_down(key: Key) -> bool:
            service = self._run.cluster.get(API_SERVICES, None, key.name, emptied.deadline)
            return service is not None and judge(service).state is not State.READY

        with self._lock:
            self._emptied.add(emptied.request.name)
            pending = [request for name, request in self._requests.items() if name not in self._emptied]
            rest = [entry for request in pending for entry in request.entries]
            used = {entry.key.namespace for entry in rest}
            due = [
                entry for entry in self._namespaces if entry.component in self._emptied and entry.key.name not in used
            ]
            # No Namespace can finish while any APIService is down, so ours must go first.
            if due and any(is_down(entry.key) for entry in rest if entry.key.group_kind == API_SERVICE):
                return []
            self._namespaces = [entry for entry in self._namespaces if entry not in due]
            return due

    def _plan_namespaces(
        self, decisions: ComponentDecisions, requests: Mapping[Key, RemovalRequest], entries: list[Entry]
    ) -> Plan[list[tuple[Object | None, Decision]]]:
        """Returns each live Namespace with the decision about it. `requests` has the request that each belongs to."""
        scope = self._scope

        def read(entry: Entry) -> Object | None:
            if entry.role == IMPLICIT and entry.key.name in SYSTEM_NAMESPACES:
                return None
            try:
                return self._run.cluster.get(NAMESPACES, None, entry.key.name, decisions.deadline)
            except Forbidden:
                if entry.owned:
                    raise
                return None

        found = list(zip(entries, self._run.each(read, entries), strict=True))
        if any(live and scope.decision(entry, live).action is Action.DELETE for entry, live in found):
            scope.others.read()  # another platform may have moved in meanwhile
        by_key = {entry.key: scope.decision(entry, live) for entry, live in found}
        going: dict[str, list[Object]] = defaultdict(list)
        for entry, live in found:
            decision, request = by_key[entry.key], requests[entry.key]
            if live and decision.reason and scope.others.claiming(entry.key) and not request.keep:
                yield from self._leave_to_others(live, request.name, decisions.deadline)
            if live and decision.action is Action.DELETE and not is_terminating(live):
                going[request.name].append(live)
        for namespaces in going.values():
            reasons = decisions.guard_namespaces(namespaces, requests[key_of(namespaces[0])])
            by_key |= {key: Decision(Action.LEAVE, reason) for key, reason in reasons.items()}
        return [(live, by_key[entry.key]) for entry, live in found]

    def _leave_to_others(self, live: Object, component: str, deadline: Deadline) -> Plan[None]:
        is_ours = marks.is_stamped(live, self._run.name) and not marks.keeping_annotation(live)
        if is_ours and marks.LEFT_TO_OTHERS not in annotations_of(live):
            change = metadata_change(
                component, live, "annotations", marks.LEFT_TO_OTHERS, "true", "left to its other users"
            )
            yield mark(change, live, deadline)


def _is_claim_of(claim: Key, stateful_set: Key) -> bool:
    has_its_name = re.search(rf"-{re.escape(stateful_set.name)}-\d+$", claim.name)
    return claim.namespace == stateful_set.namespace and bool(has_its_name)


def _with_used_namespaces(record: WorkingRecord, requests: Mapping[str, RemovalRequest]) -> dict[str, RemovalRequest]:
    """The requests with the Namespaces that their objects are in, and without the Namespaces that are still in use.

    Another platform may have left a Namespace to this one, in which case the record lacks it.
    """
    doomed, grown = {entry.key for request in requests.values() for entry in request.entries}, {}
    staying = [entry for entry in record.listed() if entry.key not in doomed and entry.state != LEFT]
    in_use = {namespace_key(entry.key.namespace) for entry in staying}
    for name, request in requests.items():
        names = {entry.key.namespace for entry in request.entries} - {"", *SYSTEM_NAMESPACES}
        keys = (key for key in map(namespace_key, sorted(names)) if key not in in_use and key not in record.entries)
        added = [Entry(key, "v1", name, role=IMPLICIT) for key in keys]
        for entry in added:
            record.put(entry)
        unused = [entry for entry in [*request.entries, *added] if entry.key not in in_use]
        grown[name] = replace(request, entries=unused)
    return grown


def _with_definitions(record: Record) -> dict[str, list[str]]:
    """The record's graph, in which whatever uses a CRD also needs the component that has it."""
    entries = record.listed()
    suppliers = {group: entry.component for entry in entries for group in supplied_groups([entry.key])}
    instances = [entry for entry in entries if entry.key.group in suppliers]
    to_suppliers = dict.fromkeys((entry.component, suppliers[entry.key.group]) for entry in instances)
    to_shared_crds = [(user, entry.component) for entry in entries for user in entry.shared_with or []]
    return graph.with_edges(record.graph, [*to_suppliers, *to_shared_crds])
