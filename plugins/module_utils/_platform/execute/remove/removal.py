# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Teardown and prune: the components in reverse, each gone before what it needs is touched."""

from __future__ import annotations

import threading
from dataclasses import replace

from ...._client.discovery import API_SERVICES, NAMESPACES
from ...._client.errors import Forbidden
from ...._client.objects import Key, Object, annotations_of, is_terminating, uid_of
from ...._errors import InputError
from ...._readiness.rules import judge
from ...._readiness.verdict import State
from ...._values import parse_duration, parse_names
from ...model import graph, marks
from ...model.definition import Platform
from ...model.stages import supplied_groups
from ...plan.live import Survey
from ...plan.removal.component import Examination
from ...plan.removal.converters import Converters, with_remedy
from ...plan.removal.decisions import Action, Fate, Order
from ...plan.removal.guard import Guard
from ...plan.removal.scope import Ledger
from ...record.backend import Session
from ...record.format import IMPLICIT, LEFT, ComponentRecord, Entry, Settings, settings_of
from ..apply.gate import Gate
from ..result import GONE, KEPT, PAUSED, PLANNED, Report
from ..scheduler import run_graph
from ..task_files import ask_for, is_due
from .component import Dismantling
from .deleter import Deleter
from .leftovers import leave_behind


def make_order(session: Session, platform: Platform | None, name: str, entries: list[Entry], whole: bool) -> Order:
    """The definition's terms where it mentions the component, or else the record's; then the task's own."""
    options, pruning = session.invocation.options, session.action != "teardown"
    recorded = session.record.components[name].settings
    component = platform.mentioned(name) if platform else None
    settings: Settings = settings_of(component) if component else recorded
    stated = component.given if component else {}
    if whole and recorded.before_delete and "before_delete" not in stated:
        how = "list it with `state: absent`" if pruning else "give the platform's definition, with this component in it"
        raise InputError(
            f"component {name} has before_delete tasks, which only its definition can supply: {how} "
            'and its `before_delete`. To go without them, write `before_delete: ""`'
        )
    # `state: absent` alone goes by the terms that it was installed with. A whole definition has the last word.
    is_stub = component is None or component.absent
    was_adopting = session.record.components[name].adopts
    return Order(
        name=name,
        entries=entries,
        whole=whole,
        pruning=pruning,
        timeout=settings.timeout if options["timeout"] is None else parse_duration(options["timeout"], "timeout"),
        discard=(
            *(settings.discard if "discard" in stated or not is_stub else recorded.discard),
            *parse_names(options["discard"], "discard"),
        ),
        # `adopt` is a way to remove what existed before only when it is added for that, beside `state: absent`.
        adopted=options["adopted"] or bool(component and component.absent and component.adopt and not was_adopting),
        was_adopting=was_adopting,
        keep=settings.keep or recorded.keep,
        handover=settings.handover or recorded.handover,
        cascade=settings.cascade if "cascade" in stated or not is_stub else recorded.cascade,
        component=component,
    )


class Removal:
    def __init__(self, session: Session, orders: dict[str, Order], hook_files: dict[str, str], survey: Survey) -> None:
        self._session, self._hook_files = session, hook_files
        self._orders = _with_used_namespaces(session, orders)
        self._ledger = Ledger(session, self._orders)
        self._survey, self._converters = survey, Converters(session, self._ledger)
        self._reports = session.account.removals
        self._home = marks.namespace_key(session.store.namespace)
        self._lock = threading.Lock()
        self._emptied = {name for name, report in self._reports.items() if report.verdict in (GONE, KEPT)}
        self._namespaces = [
            entry
            for order in self._orders.values()
            for entry in order.entries
            if entry.key.group_kind == marks.NAMESPACE and entry.key != self._home
        ]
        #: What waits for what, which is the install order reversed.
        self.graph = graph.reverse(graph.among(_with_definitions(session), self._orders))

    def run(self) -> None:
        session = self._session
        for name in graph.ordered(self.graph):
            self._reports.setdefault(name, Report(name))
        run_graph(
            self.graph,
            lambda name: (
                session.attempt(self._reports[name], lambda: self._remove(name))
                and self._reports[name].verdict != PAUSED
            ),
            width=session.width,
            done=set(self._emptied),
            halted=lambda: bool(session.account.pending) or session.invocation.stop.is_set(),
        )

    def tidy_record(self) -> None:
        record = self._session.record
        gone = [name for name in self._emptied if name in self._orders and self._orders[name].whole]
        for name in gone:
            remembered = record.components[name]
            remembered.settings.before_delete, remembered.webhook_owner, remembered.chart = False, None, {}
        used = {entry.component for entry in record.entries.values()}
        record.forget_components([name for name in gone if name not in used])

    def remove_home(self) -> bool:
        """The Namespace of the record goes last, and takes the record along. False if it stays."""
        session, key = self._session, self._home
        recorded = session.record.entries.get(key)
        order = (
            self._orders[recorded.component] if recorded else Order("record", [], True, False, session.brief().seconds)
        )
        order = replace(order, discard=(*order.discard, *parse_names(session.invocation.options["discard"], "discard")))
        entry = recorded or Entry(key, "v1", order.name, role=IMPLICIT)
        report = self._reports.get(order.name) or Report(order.name)
        self._ledger.add(order, entry)
        deleter = Deleter(session, self._ledger, report, order.timeout)
        live, fate = self._examine_namespace(entry, order, deleter)
        if fate.action is Action.DELETE and session.record.entries.keys() - {key}:
            fate = Fate(Action.LEAVE, "it holds the record of what was left. It goes once that has gone")
        if fate.action is not Action.DELETE or live is None:
            if fate.action is Action.LEAVE:
                session.record.components.setdefault(order.name, ComponentRecord(Settings()))
            self._ledger.settle(entry, fate)
            return False
        if session.lock:
            session.lock.stop_renewing()
        deleter.remove([live])
        return True

    def _remove(self, name: str) -> str:
        with with_remedy():
            return self._remove_component(name)

    def _remove_component(self, name: str) -> str:
        session, order = self._session, self._orders[name]
        deleter = Deleter(session, self._ledger, self._reports[name], order.timeout)
        exam = Examination(session, self._ledger, self._survey, order, deleter)
        dismantling = Dismantling(session, self._ledger, exam, order, deleter)
        self._converters.require_working(order, deleter.deadline)
        is_there = dismantling.examine(self._converters)
        objects = [entry for entry in order.entries if entry.key.group_kind != marks.NAMESPACE]
        goes = order.whole and not order.keep and not (order.pruning and order.handover)
        # There is nothing to back up once an earlier run has removed all that it could.
        if goes and (is_there or not objects) and name in self._hook_files and is_due(session, "before_delete", name):
            self._read_outputs(order, deleter)
            file, partial = self._hook_files[name], exam.is_partial
            ask_for(session, "before_delete", name, file, changed=True, timeout=order.timeout, partial=partial)
            return PAUSED
        dismantling.carry_out()
        self._remove_namespaces(self._due_namespaces(name, deleter), deleter)
        if session.dry_run:
            return PLANNED
        report, kept = self._reports[name], sum(it["component"] == name for it in list(session.account.kept.values()))
        verdict = KEPT if kept and not report.changed else GONE
        if order.whole or report.changed or kept:
            counts = f"{report.counts['deleted']} deleted" + (f", {kept} kept" if kept else "")
            session.progress_of(name)(f"{verdict if order.whole else 'pruned'}: {counts}")
        return verdict

    def _read_outputs(self, order: Order, deleter: Deleter) -> None:
        if order.component:
            own = [(entry.key, entry.api_version) for entry in order.entries]
            outputs = Gate(self._session, order.component).read_outputs(own, deleter.deadline, required=False)
            self._session.account.outputs.update(outputs)

    def _due_namespaces(self, emptied: str, deleter: Deleter) -> list[Entry]:
        """A Namespace goes with its last user, whichever component made it."""
        with self._lock:
            self._emptied.add(emptied)
            rest = [it for name, order in self._orders.items() if name not in self._emptied for it in order.entries]
            used = {entry.key.namespace for entry in rest}
            due = [it for it in self._namespaces if it.component in self._emptied and it.key.name not in used]
            # No Namespace can finish while any APIService is down, so ours must go first.
            if due and any(self._is_down(it.key, deleter) for it in rest if it.key.group_kind == marks.API_SERVICE):
                return []
            self._namespaces = [entry for entry in self._namespaces if entry not in due]
            return due

    def _is_down(self, key: Key, deleter: Deleter) -> bool:
        service = self._session.cluster.get(API_SERVICES, None, key.name, deleter.deadline)
        return service is not None and judge(service).state is not State.READY

    def _remove_namespaces(self, entries: list[Entry], deleter: Deleter) -> None:
        examined = [self._examine_namespace(entry, self._orders[entry.component], deleter) for entry in entries]
        deleter.remove([live for live, fate in examined if live and fate.action is Action.DELETE])
        for entry, (live, fate) in zip(entries, examined, strict=True):
            leave_behind(self._session, entry, live, fate, self._orders[entry.component])
            self._ledger.settle(entry, fate)

    def _examine_namespace(self, entry: Entry, order: Order, deleter: Deleter) -> tuple[Object | None, Fate]:
        session, name = self._session, entry.key.name
        try:
            live = (
                None
                if entry.role == IMPLICIT and name in marks.SYSTEM_NAMESPACES
                else session.cluster.get(NAMESPACES, None, name, deleter.deadline)
            )
        except Forbidden:
            if entry.owned:
                raise
            live = None
        if live and self._ledger.fate(entry, live).action is Action.DELETE:
            session.read_claims()  # another platform may have moved in meanwhile
        fate = self._ledger.fate(entry, live)
        if live and fate.reason and session.platform_holding(entry.key) and not order.keep:
            self._leave_to_others(live, deleter)
        if live and fate.action is Action.DELETE and not is_terminating(live):
            finding = Guard(session, self._ledger).check([live], order, deleter.deadline)[uid_of(live)]
            reason, deleter.dependents[uid_of(live)] = finding
            fate = Fate(Action.LEAVE, reason) if reason else fate
        return live, fate

    def _leave_to_others(self, namespace: Object, deleter: Deleter) -> None:
        session = self._session
        is_ours = marks.is_stamped(namespace, session.name) and not marks.keeping_annotation(namespace)
        if is_ours and marks.LEFT_TO_OTHERS not in annotations_of(namespace) and not session.dry_run:
            patch = {"metadata": {"uid": uid_of(namespace), "annotations": {marks.LEFT_TO_OTHERS: "true"}}}
            session.cluster.patch(NAMESPACES, None, namespace["metadata"]["name"], patch, deleter.deadline)


def _with_used_namespaces(session: Session, orders: dict[str, Order]) -> dict[str, Order]:
    """Another platform may have left us a Namespace that we merely use. And one that we go on using is not due."""
    entries, grown = session.record.entries, {}
    doomed = {entry.key for order in orders.values() for entry in order.entries}
    in_use = {
        marks.namespace_key(key.namespace)
        for key, entry in entries.items()
        if key not in doomed and entry.state != LEFT
    }
    for name, order in orders.items():
        used = {
            marks.namespace_key(it.key.namespace)
            for it in order.entries
            if it.key.namespace not in ("", *marks.SYSTEM_NAMESPACES)
        }
        added = [Entry(key, "v1", name, role=IMPLICIT) for key in sorted(used - in_use - entries.keys())]
        entries.update((entry.key, entry) for entry in added)
        grown[name] = replace(order, entries=[it for it in [*order.entries, *added] if it.key not in in_use])
    return grown


def _with_definitions(session: Session) -> dict[str, list[str]]:
    """The record's graph, in which a custom resource also needs the component that has its CRD."""
    entries = list(session.record.entries.values())
    suppliers = {group: entry.component for entry in entries for group in supplied_groups([entry.key])}
    edges = dict.fromkeys((it.component, suppliers[it.key.group]) for it in entries if it.key.group in suppliers)
    return graph.with_edges(session.record.graph, edges)
