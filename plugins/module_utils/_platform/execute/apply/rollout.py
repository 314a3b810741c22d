# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Installs one component: its objects stage by stage, then its gate."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...._client.deadline import Backoff, Deadline
from ...._client.discovery import Resource
from ...._client.errors import ApiError, KindMissing, NotFound, Stopped, Unavailable
from ...._client.objects import Key, Object, dig, key_of
from ...._errors import SlipwayError
from ...._readiness.rules import judge
from ...._readiness.verdict import State
from ...._values import counted, shorten
from ...._waiting.kinds import await_kind, served_kinds
from ...._waiting.target import Target
from ...._webhooks.owners import ensure_owners
from ...._webhooks.request import parse_request
from ...desired.objects import Item
from ...desired.state import Plan
from ...model.backends import backend_workloads, services_behind
from ...model.component import Component
from ...model.marks import CRD
from ...model.stages import Stage, by_stage, supplied_groups
from ...plan.live import Survey
from ...record.backend import Session
from ..dry_run import predict
from ..result import APPLIED, PLANNED, READY
from .applier import Applier, Outcome
from .gate import Gate

#: Some controllers stay unready until their webhook configuration exists, so that pause must be short.
BACKEND_GRACE_SECONDS = 20.0
_USUAL_ESTABLISHING_SECONDS = 5.0
_SCHEMA_LAG_SECONDS = 2.0
_MOST_CHANGE_LINES = 10


class Rollout:
    def __init__(self, session: Session, plan: Plan, survey: Survey, component: Component) -> None:
        self.session, self.plan, self.component = session, plan, component
        self.report = session.account.reports[component.name]
        self.progress = session.progress_of(component.name)
        self.applier = Applier(session, plan, survey, component)
        self.gate = Gate(session, component)
        self.survey = survey
        self._applied: set[Key] = set()
        self._unserved: list[Outcome] = []
        self._schemas_settle_at = 0.0

    @property
    def items(self) -> list[Item]:
        return self.plan.items[self.component.name]

    def start_namespaces(self) -> None:
        """Before a sibling's Namespace webhook can get in the way. `run` meets any failure again, and reports it."""
        with suppress(SlipwayError):
            self.apply_through(Stage.NAMESPACES, self.session.brief().within(0))

    def run(self) -> str:
        deadline = self.session.invocation.deadline(self.component.timeout)
        with self.gate.wait:
            self.roll_out(deadline)
        self._give_webhooks_an_owner(deadline)
        self._read_outputs(deadline)
        return PLANNED if self.session.dry_run else READY if self.component.wait else APPLIED

    def verify(self) -> str:
        """For a component that `only` needs: it must be there and ready, and is not applied."""
        deadline, since = self.session.invocation.deadline(self.component.timeout), time.monotonic()

        def find(item: Item) -> Object | None:
            try:
                resource = self.session.cluster.resource(item.api_version, item.key.kind, deadline)
            except KindMissing:
                return None
            return self.survey.find(resource, item.key, since, deadline)

        found = dict(zip((item.key for item in self.items), self.session.each(find, self.items), strict=True))
        done = {key for key, entry in self.session.record.entries.items() if entry.done}
        if missing := [str(key) for key, obj in found.items() if obj is None and key not in done]:
            raise SlipwayError(f"it is needed, but {shorten(missing, 3)} is not installed. Add it to `only`")
        with self.gate.wait:
            self.gate.admit([obj for key, obj in found.items() if obj and key not in done], deadline)
            self.pass_gate(deadline)
        self._read_outputs(deadline)
        return PLANNED if self.session.dry_run else READY

    def roll_out(self, deadline: Deadline) -> None:
        self.apply_through(max(Stage), deadline)
        self.pass_gate(deadline)

    def pass_gate(self, deadline: Deadline) -> None:
        if not self.session.dry_run:
            self.gate.pass_through(deadline)

    def apply_through(self, last: Stage, deadline: Deadline) -> None:
        """The stages up to this one, without what has been applied already."""
        groups = supplied_groups(item.key for item in self.items)
        waiting = [item for item in self.items if item.key not in self._applied]
        if last == max(Stage):
            self.progress(f"{'planning' if self.session.dry_run else 'applying'} {counted(len(self.items), 'object')}")
        for stage, batch in by_stage(waiting, lambda item: item.key, groups).items():
            if stage > last:
                break
            # Accounts and configuration need no CRD, so they go in while the server takes its time over those.
            if stage >= Stage.FOREIGN_RESOURCES:
                self._await_served(deadline)
            if stage == Stage.WEBHOOKS:
                self._await_backends(batch, deadline)
            self._apply_and_admit(batch, deadline)
        self._await_served(deadline)

    def apply_now(self, items: list[Item], deadline: Deadline) -> None:
        self._apply_and_admit(items, deadline)
        self._await_served(deadline)

    def _apply_and_admit(self, items: list[Item], deadline: Deadline) -> None:
        outcomes = self._apply_batch([item for item in items if item.key not in self._applied], deadline)
        if not self.session.dry_run:
            self._unserved += [outcome for outcome in outcomes if outcome.item.key.group_kind == CRD]
            self.gate.admit([outcome.after for outcome in outcomes if outcome.after], deadline)

    def _apply_batch(self, batch: list[Item], deadline: Deadline) -> list[Outcome]:
        session, outcomes = self.session, {}
        resources = {} if session.dry_run else self._resources_of(batch, deadline)
        since = time.monotonic()

        def apply(item: Item) -> None:
            try:
                if session.dry_run:
                    outcomes[item] = predict(session, self.plan, self.applier, item, since, deadline)
                else:
                    outcomes[item] = self._apply(item, resources[item.api_version, item.key.kind], since, deadline)
            except Stopped:
                raise
            except NotFound as error:
                remedy = "Set `create_namespace: true`, or put the component that creates it in `needs`"
                is_namespace = error.details.get("kind") == "namespaces"
                raise SlipwayError(f"{item}: {error}" + (f". {remedy}" if is_namespace else "")) from error
            except SlipwayError as error:
                raise SlipwayError(f"{item}: {error}") from error
            self._applied.add(item.key)
            if session.dry_run and outcomes[item].action:
                self.plan.predicted.add(item.key)
                self.plan.unborn.update([item.key] if outcomes[item].action == "create" else [])
            session.account.count(self.report, outcomes[item].action)

        try:
            session.each(apply, batch)
        finally:
            changed = [outcomes[item] for item in batch if item in outcomes and outcomes[item].action]
            for it in changed:
                session.account.list_change(self.component.name, it.action, it.item.key, it.before, it.after, it.note)
        for it in [it for it in changed if it.action != "create" and not session.dry_run][:_MOST_CHANGE_LINES]:
            self.progress(f"{it.item.key}: {it.action}d" + (f" ({it.note})" if it.note else ""))
        return [outcomes[item] for item in batch]

    def _apply(self, item: Item, resource: Resource, since: float, deadline: Deadline) -> Outcome:
        while True:
            try:
                return self.applier.apply(item, resource, since, deadline)
            except ApiError:
                # Nothing tells when the server has taken on a CRD's new schema.
                if time.monotonic() > self._schemas_settle_at or not self.plan.defines_kind_of(item):
                    raise
                deadline.pause(0.1)

    def _resources_of(self, batch: list[Item], deadline: Deadline) -> dict[tuple[str, str], Resource]:
        resources: dict[tuple[str, str], Resource] = {}
        for item in batch:
            kind = (item.api_version, item.key.kind)
            try:
                resources[kind] = resources.get(kind) or await_kind(
                    self.session.cluster, *kind, deadline, self.progress
                )
            except (KindMissing, Unavailable) as error:
                raise SlipwayError(f"{item}: {error}") from error
            if item.resource is None:
                self.plan.place(item, resources[kind], self.component)
        return resources

    def _await_served(self, deadline: Deadline) -> None:
        outcomes, self._unserved = self._unserved, []
        if any(outcome.action == "update" for outcome in outcomes):
            self._schemas_settle_at = time.monotonic() + _SCHEMA_LAG_SECONDS
        pending = [it.after for it in outcomes if it.after and (it.action or judge(it.after).state is not State.READY)]
        # A watch would bring each CRD whole, three times over. Discovery is small, and soon right.
        usual, backoff = deadline.within(_USUAL_ESTABLISHING_SECONDS), Backoff(0.01, 0.15)
        while pending and not usual.expired:
            if self._is_served(pending[-1], deadline):
                pending.pop()
            else:
                usual.pause(backoff.next())
        if pending:
            with self.gate.new_wait() as wait:
                wait.add(map(Target.of, pending))
                wait.finish(deadline)

    def _is_served(self, crd: Object, deadline: Deadline) -> bool:
        try:
            resources = [self.session.cluster.resource(*kind, deadline.within(0)) for kind in served_kinds(crd)]
        except (KindMissing, Unavailable):
            return False
        return all(resource.plural == dig(crd, "spec", "names", "plural") for resource in resources)

    def _await_backends(self, configurations: list[Item], deadline: Deadline) -> None:
        """A fail-closed webhook with no backend yet would refuse everybody's objects, its own Pods included."""
        new = [item for item in configurations if not self.session.record.entries[item.key].uid]
        services = {key for item in new for key in services_behind(item.body)}
        workloads = backend_workloads(services, [item.body for item in self.items])
        if workloads and not self.session.dry_run:
            grace = min(BACKEND_GRACE_SECONDS, self.component.timeout / 4)
            self.gate.linger([key_of(workload) for workload in workloads], deadline.within(grace))

    def _give_webhooks_an_owner(self, deadline: Deadline) -> None:
        session, component = self.session, self.component
        remembered = session.record.components[component.name]
        old, new = remembered.webhook_owner, component.given.get("webhook_owner")
        new = new and _with_namespace(new, component.namespace)
        if old and old != new:
            self._ensure_owners(old, "absent", deadline)
        if old != new:
            remembered.webhook_owner = new
            session.save()
        if new:
            self._ensure_owners(new, "", deadline)
            for name, other in list(session.record.components.items()):
                if name not in self.plan.platform.components and other.webhook_owner == new:
                    other.webhook_owner = None  # it is this component under an old name, and its prune must not undo it

    def _ensure_owners(self, remembered: dict[str, Any], state: str, deadline: Deadline) -> None:
        session = self.session
        request = parse_request(remembered["options"], "webhook_owner", remembered["namespace"])
        try:
            request = replace(request, state=state or request.state)
            outcome = ensure_owners(session.cluster, request, deadline, check_mode=session.dry_run)
        except SlipwayError:
            if session.dry_run and session.account.changed:
                return  # the plan itself creates what is missing
            raise
        for warning in outcome.warnings:
            session.invocation.warn(warning)
        if outcome.changed:
            session.account.count(self.report, "update")
            session.account.changes.append(f"{self.component.name}: update the owners of its webhooks")

    def _read_outputs(self, deadline: Deadline) -> None:
        own = [(item.key, item.api_version) for item in self.items]
        self.session.account.outputs.update(self.gate.read_outputs(own, deadline, required=not self.session.dry_run))


def _with_namespace(options: dict[str, Any], namespace: str | None) -> dict[str, Any]:
    return {"options": options, "namespace": namespace}
