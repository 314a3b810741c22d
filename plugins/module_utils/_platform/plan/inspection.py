# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Judges a platform's recorded objects as they are now, without its definition."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from ..._client.deadline import Deadline
from ..._client.discovery import Resource
from ..._client.errors import ClusterError, Forbidden, KindMissing
from ..._client.objects import Key, Object
from ..._client.reader import ClusterReader
from ..._kinds.waits import Judge
from ..._readiness.verdict import State, Verdict, progressing, ready
from ..._waiting.ready import ReadyWait
from ..._waiting.target import READY_KEYS, Finding, Target
from ..model import graph
from ..model.component import READY_RULE_KEYS, Rule, parse_ready, parse_wait_for
from ..model.kinds import SECRET
from ..model.marks import manager_of, was_applied_by
from ..model.paused_objects import expectation_of
from ..parallel import each
from ..store.format import HOOK, Entry, Record
from . import drift
from .autoscalers import is_autoscaled
from .live import LiveObjects

_MOST_PROBLEMS = 10
_WIDTH = 8
_WORST_FIRST = (State.FAILED, State.TERMINATING, State.PROGRESSING, State.UNKNOWN, State.READY)


class Inspection:
    """Judges each recorded object of one platform."""

    def __init__(
        self,
        cluster: ClusterReader,
        objects: LiveObjects,
        record: Record,
        deadline: Deadline,
        judge: Judge | None = None,
    ) -> None:
        self._cluster, self._record, self._deadline = cluster, record, deadline
        self._objects, self._judge = objects, judge or Judge(self._cluster)
        self._resources: dict[tuple[str, str], Resource | ClusterError] = {}
        self._entries = record.by_component()
        self._since = time.monotonic()
        #: The Secrets that this account may not read.
        self.unseen: list[str] = []
        #: What has been judged so far, for a caller that goes on to watch it: the objects, and the `wait_for` entries.
        self.found: dict[Key, Target] = {}
        self.awaited: list[Target] = []
        self._drift: dict[Key, dict[str, str]] = {}

    def components(self) -> list[dict[str, Any]]:
        return [self.component(name) for name in graph.ordered(self._record.graph)]

    def component(self, name: str) -> dict[str, Any]:
        settings = self._record.components[name].settings
        rules = parse_ready(_known(settings.ready, READY_RULE_KEYS), f"component {name}: ready")
        entries = [entry for entry in self._entries[name] if entry.role != HOOK and not entry.state]
        verdicts = each(lambda entry: self._verdict(entry, rules), entries, _WIDTH)
        problems = [
            f"{entry.key}: {found.message}"
            for entry, found in zip(entries, verdicts, strict=True)
            if found.state is not State.READY
        ]
        drifted = [self._drift[entry.key] for entry in entries if entry.key in self._drift and not settings.handover]
        ready_objects = len(entries) - len(problems)
        namespace = settings.namespace or self._record.default_namespace
        wait_for = _known(settings.wait_for, (*READY_KEYS, "apiVersion"))
        targets = parse_wait_for(wait_for, f"component {name}: wait_for", settings.namespace, rules)
        for finding in self._unmet(targets, namespace):
            verdicts.append(finding.verdict)
            problems.append(str(finding))
        return {
            "name": name,
            "needs": settings.needs,
            "state": min((verdict.state for verdict in verdicts), key=_WORST_FIRST.index, default=State.READY).value,
            "objects": len(entries),
            "ready_objects": ready_objects,
            "problems": problems[:_MOST_PROBLEMS],
            "drifted_objects": len(drifted),
            "drift": drifted[:_MOST_PROBLEMS],
        }

    def _unmet(self, targets: tuple[Target, ...], namespace: str) -> list[Finding]:
        """The findings for the targets that are not ready. `namespace` is for a named target that has none."""
        placed = [
            replace(target, namespace=target.namespace or namespace) if target.name else target for target in targets
        ]
        self.awaited += placed
        try:
            with ReadyWait(self._cluster, lambda line: None, judge=self._judge) as wait:
                wait.add(placed)
                wait.settle(self._deadline.within(0))
                return [finding for finding in wait.findings() if not finding.settled]
        except ClusterError as error:
            return [Finding("wait_for", Verdict(State.UNKNOWN, str(error)))]

    def _verdict(self, entry: Entry, rules: tuple[Rule, ...]) -> Verdict:
        """One broken API group must not hide the state of the rest."""
        kind, deadline = (entry.api_version, entry.key.kind), self._deadline.within(2)
        try:
            resource = self._resources.get(kind) or self._cluster.discovery.in_any_version(*kind, deadline)
            if isinstance(resource, ClusterError):
                raise resource
            live = self._objects.find(resource, entry.key, self._since, deadline)
            if editor := self._editor(entry, live, deadline):
                self._drift[entry.key] = {"object": str(entry.key), "changed_by": editor}
            if live and not (entry.uid or was_applied_by(live, self._record.name)):
                return progressing("it has not been applied yet")
            if live:
                expect = expectation_of(live, rules, manager_of(self._record.name))
                self.found[entry.key] = Target.of(live, expect=expect)
                return self._judge.verdict(live, expect, deadline)
        except KindMissing as error:
            self._resources[kind] = error
        except ClusterError as error:
            # A Secret has no state but its existence, so an account that may not see it can still judge the rest.
            if isinstance(error, Forbidden) and entry.key.group_kind == SECRET and entry.uid:
                self.unseen.append(str(entry.key))
                return ready("not checked")
            if not isinstance(error, Forbidden):
                self._resources[kind] = error
            return Verdict(State.UNKNOWN, str(error))
        return ready("completed") if entry.done else progressing("it is missing")

    def _editor(self, entry: Entry, live: Object | None, deadline: Deadline) -> str:
        """Who has changed our fields of an object, if anybody has."""
        manager = manager_of(self._record.name)
        if live is None:
            return drift.UNKNOWN if entry.uid and not entry.done else ""
        is_rescaled = drift.is_rescaled(entry, live) and not is_autoscaled(self._cluster, manager, live, deadline)
        if not (is_rescaled or drift.has_drifted(entry, live, manager)):
            return ""
        editor = drift.editor_of(live, manager)
        # A record may lack `ignore_fields`, so there a difference counts as drift only if its editor is known.
        return editor if entry.component in self._record.sources or editor != drift.UNKNOWN else ""


def _known(rules: list[Any], keys: tuple[str, ...]) -> list[Any]:
    """A later release may have stored rules with keys that this one lacks."""
    return [{key: value for key, value in rule.items() if key in keys} for rule in rules]
