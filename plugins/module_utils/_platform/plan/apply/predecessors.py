# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An object that needs what another of ours still holds, as a renamed Service needs its node port.

The server refuses such a Service. It accepts a workload whose host port or claim is taken, and the Pods then wait.
"""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Collection, Iterable
from functools import partial

from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.errors import ApiError, Forbidden
from ...._client.objects import Key, Object, key_of
from ...._errors import SlipwayError
from ...._kinds.rules import judge
from ...._readiness.verdict import State
from ...._values import shorten
from ...._waiting.kinds import resource_or_none
from ...model import fields, graph
from ...model.component import Component
from ...model.definition import is_among
from ...model.graph import Graph
from ...model.kinds import JOB
from ...model.node_demands import LONG_RUNNING, Demands, contested, demands_of, is_for_many_nodes
from ...render.builder import DesiredStateBuilder
from ...store.format import LEAVING, Entry
from ..change import Action, ObjectChange
from ..context import Context
from ..live import LiveObjects
from ..removal.component_decisions import ComponentDecisions
from ..removal.requests import removal_request
from ..steps.flow import Plan

_SHORTEST_VALUE = 3
_CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)


def holds(holder: Object, body: Object, error: ApiError) -> bool:
    """Whether the server's refusal names this object, or a value that both it and the manifest have."""
    key, text = key_of(holder), " ".join(cause.get("message", "") for cause in error.causes) or error.server_message
    if "exceeded quota" in text:
        return key.namespace == key_of(body).namespace
    words = set(re.findall(r"[\w./:-]*\w", text.replace(f'"{key_of(body).name}"', "")))
    is_named = "/".join(filter(None, (key.namespace, key.name))) in words
    return is_named or bool({value for _name, value in _values(holder) & _values(body)} & words)


def _values(obj: Object) -> set[tuple[str | int, str]]:
    found = ((keys[-1], str(value)) for keys, value in fields.leaves(obj.get("spec") or {}) if keys)
    return {(name, text) for name, text in found if len(text) >= _SHORTEST_VALUE}


class _Stays(Exception):
    """A predecessor may not be deleted now. The text goes on from "it has left the definition"."""


class Predecessors:
    """Makes way for the objects of one run. Safe to share between threads."""

    def __init__(self, context: Context, live: LiveObjects, builder: DesiredStateBuilder) -> None:
        self._context, self._live, self._builder = context, live, builder
        self._run, self._record = context.run, context.record
        self._order: Graph = {}
        self._applied: Collection[str] = ()
        #: Two successors may have one predecessor.
        self._lock = threading.Lock()
        #: For each workload, a sentence about each predecessor that is still in its way.
        self._obstacles: dict[Key, list[str]] = {}
        #: For each object, the other components that are to let go of what it needs.
        self._awaited: dict[Key, set[str]] = {}

    def set_order(self, order: Graph, applied: Collection[str]) -> None:
        """`order` gives each component those that must finish before it starts. Only the `applied` ones may change."""
        self._order, self._applied = order, applied

    def obstacles_of(self, keys: Iterable[Key]) -> list[str]:
        return [sentence for key in dict.fromkeys(keys) for sentence in self._obstacles.get(key, [])]

    def is_about_to_be_freed(self, key: Key) -> bool:
        """Whether another component that holds what this object needs is still under way, as with a slow hook."""
        reports = self._context.result.reports
        return any(reports[name].finished is None for name in self._awaited.get(key, ()))

    def make_way(self, component: Component, change: ObjectChange, error: ApiError, deadline: Deadline) -> Plan[str]:
        """For an object that the server has refused because something is taken.

        Returns a note if one of our objects has let go of it, or is about to. Raises if that is not allowed.
        """
        since, body, notes = time.monotonic(), change.desired.body, []
        wanted = {obj.key: obj for _name, obj in self._builder.state.listed()}
        for entry in self._record.listed():
            if entry.key.group_kind != change.key.group_kind or entry.key == change.key or not entry.uid:
                continue
            holder = self._live.find(change.served, entry.key, since, deadline)
            if not (holder and holds(holder, body, error)):
                continue
            if entry.state == LEAVING:
                try:
                    notes.append((yield from self._prune_now(component, change.key, entry)))
                except _Stays as reason:
                    held = f"{entry.key} holds that, and has left the definition"
                    raise SlipwayError(f"{error}. {held}{reason}") from error
            elif entry.key in wanted and not holds(wanted[entry.key].body, body, error):
                if entry.component != component.name and not self._starts_in_time(entry.component, component.name):
                    remedy = self._way_to_go_first(entry.component, component.name)
                    raise SlipwayError(f"{error}. {entry.key} holds that now. {remedy}") from error
                self._awaited.setdefault(change.key, set()).update({entry.component} - {component.name})
                notes.append(f"once {entry.key} has let go of what it needs")
        return "; ".join(notes)

    def make_way_for_pods(self, component: Component, change: ObjectChange, deadline: Deadline) -> Plan[str]:
        """For a workload whose Pods need what those of a pruned one hold. `change` is as it was before the apply.

        Returns a note if a predecessor has gone. One that stays is no error, since the Pods may find another node.
        """
        leaving = self._leaving_workloads() if change.key.group_kind in (*LONG_RUNNING, JOB) else []
        if not leaving or (wanted := _unmet_demands(change)).is_empty:
            return ""
        notes, obstacles = [], []
        is_shareable = partial(self._is_shareable, change.key.namespace, deadline)
        for entry in leaving:
            holder = self._find(entry, deadline)
            if not (holder and (needed := contested(change.desired.body, wanted, holder, is_shareable))):
                continue
            try:
                notes.append((yield from self._prune_now(component, change.key, entry)))
            except _Stays as reason:
                held = f"{change.key} needs {' and '.join(needed)}. {entry.key} holds that"
                obstacles.append(f"{held}, and has left the definition{reason}")
        self._obstacles[change.key] = obstacles
        if component.wait:
            for sentence in obstacles:
                self._run.warn(sentence)
        return "; ".join(notes)

    def _leaving_workloads(self) -> list[Entry]:
        leaving = (entry for entry in self._record.listed() if entry.state == LEAVING and not entry.is_auxiliary)
        return [entry for entry in leaving if entry.key.group_kind in LONG_RUNNING]

    def _find(self, entry: Entry, deadline: Deadline) -> Object | None:
        resource = resource_or_none(self._run.cluster, entry.api_version, entry.key.kind, deadline)
        return self._live.find(resource, entry.key, time.monotonic(), deadline) if resource else None

    def _is_shareable(self, namespace: str, deadline: Deadline, name: str) -> bool:
        """A claim that this account may not read is taken to be for one node, as most are."""
        try:
            claim = self._run.cluster.get(_CLAIMS, namespace, name, deadline)
        except Forbidden:
            return False
        return claim is None or is_for_many_nodes(claim)

    def _starts_in_time(self, holder: str, successor: str) -> bool:
        """Whether the holder's component starts no later than the successor's.

        The order decides, and not the clock, since a plan takes one component at a time and a run does not.
        """
        return holder in self._applied and self._finished_before(holder) <= self._finished_before(successor)

    def _finished_before(self, component: str) -> set[str]:
        return graph.reach(self._order, self._order[component])

    def _way_to_go_first(self, holder: str, successor: str) -> str:
        if self._run.action == "rollback":
            return f"Take {holder} back first, with `rollback_only`"
        if holder in self._order and successor in self._finished_before(holder):
            return (
                f"Install {holder} first, with `install_only`, since it needs {successor} and so would let go too late"
            )
        if holder not in self._applied:
            return f"Add {holder} to `install_only`, so that it lets go"
        return f"Put {holder} in `needs`, so that it lets go first"

    def _prune_now(self, component: Component, successor: Key, entry: Entry) -> Plan[str]:
        """Returns the note for the successor's change."""
        self._require_permission(component, entry)
        with self._lock:
            if entry.key in self._record.entries:
                yield from self._delete(component, successor, entry)
        return f"it takes the place of {entry.key}, with a gap in service"

    def _require_permission(self, component: Component, entry: Entry) -> None:
        options, desired = self._run.options, self._builder.state
        if not (options.prune and is_among(entry.component, options.only)):
            raise _Stays(", but this run does not prune it")
        if entry.is_left_over:
            raise _Stays(", but Helm made it, so no rollback could bring it back. Adopt the installed version first")
        if not component.replace:
            raise _Stays(". To delete that first, set `replace: true` on the component")
        is_dropped = entry.component not in desired.platform.components
        if is_dropped and self._record.components[entry.component].settings.before_delete:
            raise _Stays(", but its before_delete tasks come first. Remove it in a run of its own")
        if unrendered := [name for name in sorted(desired.unsettled) if not desired.has_all_names(name)]:
            raise _Stays(f", but it may have moved to {shorten(unrendered)}, which cannot be rendered yet")

    def _delete(self, component: Component, successor: Key, entry: Entry) -> Plan[None]:
        platform = self._builder.state.platform
        request = removal_request(self._run, self._record, platform, entry.component, [entry], False)
        scope = self._context.removal_scope()
        scope.add(request, [entry])
        decisions = ComponentDecisions(scope, self._live, request)
        decisions.look([entry])
        decisions.guard_data()
        decisions.guard_credentials()
        if decisions.live[entry.key] is None:
            return
        if (decision := decisions.by_key[entry.key]).action is not Action.DELETE:
            raise _Stays(f", but it stays, because {decision.reason}")
        report = self._context.result.reports[component.name]
        yield from decisions.delete(decisions.deletions(), report, f"to make way for {successor}")
        self._record.drop(entry.key)


def _unmet_demands(change: ObjectChange) -> Demands:
    """A workload that is ready has what it has asked for so far, even if another one asks for the same."""
    if change.live is None:
        return Demands() if change.action is Action.NONE else demands_of(change.desired.body)
    wanted = demands_of(change.live if change.action is Action.NONE else change.desired.body)
    return wanted.without(demands_of(change.live)) if judge(change.live).state is State.READY else wanted
