# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Brings one object in line with its manifest, and writes nothing if it is in line already."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass

from ...._argocd import managed
from ...._client.deadline import Backoff, Deadline
from ...._client.discovery import NAMESPACES, Resource
from ...._client.errors import Conflict, Invalid, NotFound, NotServed
from ...._client.objects import Object, annotations_of, dig, is_terminating, key_of, uid_of
from ...._errors import SlipwayError
from ...._readiness.application_spec import identical
from ...._readiness.paths import Keys
from ...._readiness.rules import judge
from ...._readiness.verdict import State
from ...._waiting.gone import wait_gone
from ...._waiting.target import Target
from ...desired.objects import Item
from ...desired.state import Plan
from ...model import fields, marks
from ...model.component import Component, expectation_for
from ...model.kinds import propagation_for
from ...plan.autoscaling import is_autoscaled
from ...plan.conflicts import FieldConflict, conflicts_in, describe_conflicts, immutable_fields, true_conflicts
from ...plan.live import Survey
from ...plan.removal.guard import why_not_recreated
from ...record.backend import Session
from ...record.format import Entry
from .replacing import successor_of

# With a resource version that no object has, an apply creates the object or is refused. It can never update.
_CREATE_ONLY = "1"
_LEAST_TRIES = 3


@dataclass(frozen=True)
class Outcome:
    item: Item
    #: create, update, replace, or empty for unchanged.
    action: str
    before: Object | None
    #: None for a Job that completed and was removed by its TTL.
    after: Object | None
    note: str = ""


class _LookAgain(Exception):
    """The object is not as we last saw it."""


class Applier:
    def __init__(self, session: Session, plan: Plan, survey: Survey, component: Component) -> None:
        self._session, self._plan, self._survey, self._component = session, plan, survey, component
        self._cluster, self._record = session.cluster, session.record
        self._progress = session.progress_of(component.name)
        self._noting = threading.Lock()

    def is_current(self, item: Item, since: float, deadline: Deadline) -> bool:
        if item.resource is None:
            return False
        try:
            live = self._look(item, item.resource, since, deadline)
        except NotServed:
            return False
        entry = self._record.entries[item.key]
        return _is_done(item, entry) if live is None else self._matches(item, entry, live, deadline)

    def apply(self, item: Item, resource: Resource, since: float, deadline: Deadline) -> Outcome:
        backoff, tries, tried_to_create = Backoff(0.02), 0, False
        while True:
            try:
                if tries:
                    live = self._cluster.get(resource, item.key.namespace, item.key.name, deadline)
                else:
                    live = self._look(item, resource, since, deadline)
                if live and item.key in self._plan.new and marks.is_stamped(live, self._session.name):
                    self._plan.recovered |= item.key != marks.namespace_key(self._session.store.namespace)
                if live and tried_to_create and self._made_just_now(item, live):
                    return Outcome(item, "create", None, self._reconcile(item, resource, live, deadline).after)
                tried_to_create = live is None
                return self._reconcile(item, resource, live, deadline)
            except (_LookAgain, NotServed) as error:  # one of several API servers may not know a new kind yet
                tries += 1
                if tries >= _LEAST_TRIES and deadline.expired:
                    raise SlipwayError(str(error) or "something else keeps changing it") from error
                if tries > 1:
                    deadline.pause(backoff.next())

    def _look(self, item: Item, resource: Resource, since: float, deadline: Deadline) -> Object | None:
        # For a new object, the attempt to create it is the cheapest look.
        if item.key in self._plan.new and not (self._creates_only(item) or item.key.group_kind == marks.NAMESPACE):
            return None
        return self._survey.find(resource, item.key, since, deadline)

    def _creates_only(self, item: Item) -> bool:
        return item.implicit or self._component.handover

    def _made_just_now(self, item: Item, live: Object) -> bool:
        """A create that is sent again, because its answer was lost, is refused like any other."""
        is_ours = marks.is_stamped(live, self._session.name) and not marks.keeping_annotation(live)
        born = live["metadata"]["creationTimestamp"]
        recent = born >= time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self._session.opened_at - 1))
        return is_ours and recent and not (item.implicit or self._session.dry_run or is_terminating(live))

    def _reconcile(self, item: Item, resource: Resource, live: Object | None, deadline: Deadline) -> Outcome:
        entry = self._record.entries[item.key]
        if live is None or is_terminating(live):
            if _is_done(item, entry):
                return Outcome(item, "", None, None)
            if live and self._session.dry_run:
                return Outcome(item, "create", None, item.body, "once the one that is being deleted has gone")
            if live:
                wait_gone(self._cluster, [Target.of(live)], deadline, self._progress)
            return self._create(item, resource, deadline)
        self._plan.refuse_marked(item, live)
        owned = self._owns(entry, live, deadline)
        if self._creates_only(item):
            self._record.amend(item.key, uid=uid_of(live), owned=owned)
            return Outcome(item, "", live, live)
        if self._component.replace and item.key.group_kind == marks.JOB and judge(live).state is State.FAILED:
            return self._replace(item, resource, live, owned, "it had failed", deadline)
        if self._matches(item, entry, live, deadline):
            return self._settled(Outcome(item, "", live, live), deadline)
        return self._update(item, resource, live, owned, deadline)

    def _matches(self, item: Item, entry: Entry, live: Object, deadline: Deadline) -> bool:
        if is_terminating(live) or self._creates_only(item):
            return not is_terminating(live) or _is_done(item, entry)
        wanted = dig(fields.without(item.body, fields.expanded(item.body, item.ignored)), *map(str, fields.REPLICAS))
        return (
            (entry.uid, entry.input) == (uid_of(live), item.digest)
            and (entry.owned or not self._adopts(live))
            and entry.fields == fields.fields_digest(live, self._session.manager, item.ignored)
            and fields.same_secret_values(item.body, live, item.ignored)
            and (wanted in (None, dig(live, "spec", "replicas")) or is_autoscaled(self._session, live, deadline))
        )

    def _adopts(self, live: Object) -> bool:
        holder = self._session.platform_holding(key_of(live)) or self._session.platform_marked_on(live)
        is_shared = key_of(live).group_kind == marks.NAMESPACE and holder
        return self._component.adopt and not (is_shared and marks.CREATED_BY in annotations_of(live))

    def _owns(self, entry: Entry, live: Object, deadline: Deadline) -> bool:
        if marks.is_stamped(live, self._session.name) or (entry.owned and entry.uid == uid_of(live)):
            return True
        if marks.is_aggregation_leftover(live):
            return True
        if marks.is_furniture(entry.key) and marks.namespace_key(entry.key.namespace) in self._record.entries:
            home = self._cluster.get(NAMESPACES, None, entry.key.namespace, deadline, metadata_only=True)
            return bool(home and marks.is_stamped(home, self._session.name))
        return False

    def _create(self, item: Item, resource: Resource, deadline: Deadline, body: Object | None = None) -> Outcome:
        body = self._stamped(body or item.body)
        body["metadata"]["resourceVersion"] = _CREATE_ONLY
        try:
            created = self._send(resource, body, deadline)
        except Conflict:
            raise _LookAgain from None
        return self._settled(self._remember(Outcome(item, "create", None, created), owned=True), deadline)

    def _update(self, item: Item, resource: Resource, live: Object, owned: bool, deadline: Deadline) -> Outcome:
        self._session.invocation.redactor.add_secret(live)  # another object may quote the value that is being rotated
        adopting = not owned and self._adopts(live)
        current = self._inherit(resource, live, adopting, deadline)
        body = fields.with_live_values(item.body, live, item.ignored)
        body = self._stamped(body) if owned or adopting else marks.with_marks(body, {}, {})
        body["metadata"]["uid"] = uid_of(live)
        try:
            try:
                updated = self._send(resource, body, deadline)
            except Conflict as error:
                conflicts = conflicts_in(error, current)
                updated = self._resolve(item, resource, body, current, conflicts, owned, adopting, deadline)
        except Invalid as error:
            frozen = immutable_fields(error)
            if "metadata.uid" in frozen:
                raise _LookAgain from None
            if not frozen:
                raise
            return self._replace(
                item, resource, live, owned or adopting, f"{', '.join(frozen)} cannot be changed", deadline
            )
        changed = fields.content(updated) != fields.content(live)
        note = "adopted" if adopting else "" if owned else "it existed before, so teardown will leave it"
        outcome = Outcome(item, "update" if changed else "", live, updated, note)
        return self._settled(self._remember(outcome, owned or adopting), deadline)

    def _resolve(
        self,
        item: Item,
        resource: Resource,
        body: Object,
        live: Object,
        conflicts: list[FieldConflict],
        owned: bool,
        adopting: bool,
        deadline: Deadline,
    ) -> Object:
        if not conflicts:
            raise _LookAgain
        yielded = self._yielded(item, body, live, {conflict.field for conflict in conflicts}, deadline)
        contested = [conflict for conflict in conflicts if conflict.field not in yielded]
        refused = true_conflicts(contested, owned, lambda: self._is_claimed(item))
        if refused and not (adopting or self._session.invocation.options["force_conflicts"]):
            raise SlipwayError(describe_conflicts(refused, owned))
        body = fields.without(body, yielded.values())
        if contested:
            # Force only what we have just weighed.
            body = {**body, "metadata": {**body["metadata"], "resourceVersion": live["metadata"]["resourceVersion"]}}
        try:
            return self._send(resource, body, deadline, force=bool(contested))
        except Conflict:
            raise _LookAgain from None

    def _yielded(
        self, item: Item, body: Object, live: Object, contested: set[str], deadline: Deadline
    ) -> dict[str, Keys]:
        """The contested fields that controllers may have, since our own value for them is as it was."""
        before, now = self._record.entries[item.key].yieldable or {}, fields.yieldable_digests(item.body)
        candidates = {fields.conflict_path(body, keys): keys for keys in fields.yieldable(body)}
        return {
            path: keys
            for path, keys in candidates.items()
            if path in contested
            and before.get(path) in (None, now.get(path))
            and (keys != fields.REPLICAS or is_autoscaled(self._session, live, deadline))
        }

    def _is_claimed(self, item: Item) -> bool:
        """Another platform may have come for the same object since we read the records."""
        self._session.read_claims()
        self._plan.refuse_claimed(item)
        return bool(self._session.platform_holding(item.key))

    def _inherit(self, resource: Resource, live: Object, adopting: bool, deadline: Deadline) -> Object:
        managers = fields.inherited_fields(live, self._session.manager, adopting)
        if managers is None or self._session.dry_run:
            return live
        key, metadata = (
            key_of(live),
            {"managedFields": managers, "resourceVersion": live["metadata"]["resourceVersion"]},
        )
        try:
            return self._cluster.patch(resource, key.namespace, key.name, {"metadata": metadata}, deadline)
        except (Conflict, NotFound):
            raise _LookAgain from None

    def _replace(
        self, item: Item, resource: Resource, live: Object, owned: bool, why: str, deadline: Deadline
    ) -> Outcome:
        if not self._component.replace:
            raise SlipwayError(f"{why}. To delete and re-create the object, set `replace: true` on the component")
        if not owned:
            raise SlipwayError(f"{why}, and the object existed before this platform. To replace it, set `adopt: true`")
        component = self._component
        keeping = marks.keeping_annotation(live) or marks.keeping_annotation(item.body)
        loss = f"it is to be kept ({keeping})" if keeping else ""
        if loss := loss or why_not_recreated(self._session, live, component.name, component.discard, deadline):
            raise SlipwayError(f"{why}, and it is not replaced because {loss}")
        body = successor_of(self._session, item, resource, live, deadline)
        if self._session.dry_run:
            return Outcome(item, "replace", live, body, why)
        key = item.key
        self._progress(f"replacing {key}: {why}")
        self._session.account.changed = True
        policy = propagation_for(key)
        if self._cluster.delete(resource, key.namespace, key.name, deadline, uid=uid_of(live), propagation=policy):
            wait_gone(self._cluster, [Target.of(live)], deadline, self._progress)
        return Outcome(item, "replace", live, self._create(item, resource, deadline, body).after, why)

    def _settled(self, outcome: Outcome, deadline: Deadline) -> Outcome:
        """An Argo CD Application takes more than an apply."""
        item, live = outcome.item, outcome.after
        if live is None or self._component.handover or not managed.is_application(item.key):
            return outcome

        def is_change(after: Object) -> bool:
            return outcome.before is None or not identical(
                *(fields.content(managed.comparable(it)) for it in (outcome.before, after))
            )

        desired = fields.with_live_values(item.body, live, item.ignored)
        if self._session.dry_run:
            settled = managed.as_settled(desired, live)
        else:
            revision = expectation_for(self._component.ready, item.key.kind, item.key.name).revision
            settled = managed.settle(self._cluster, desired, live, deadline, changed=is_change(live), revision=revision)
        action = (outcome.action or "update") if is_change(settled) else ""
        return Outcome(item, action, outcome.before, settled, outcome.note)

    def _remember(self, outcome: Outcome, owned: bool) -> Outcome:
        item, live = outcome.item, outcome.after
        if live and not self._session.dry_run:
            self._plan.new.discard(item.key)
            self._record.amend(
                item.key,
                uid=uid_of(live),
                owned=owned,
                input=item.digest,
                fields=fields.fields_digest(live, self._session.manager, item.ignored),
                yieldable=fields.yieldable_digests(item.body),
                done=False,
            )
        return outcome

    def _stamped(self, body: Object) -> Object:
        return marks.with_marks(body, {}, {marks.CREATED_BY: self._session.name})

    def _note_for_tasks(self) -> None:
        """Before the first write, so that no kill can hide a change from the component's after_ready tasks."""
        if self._component.given.get("after_ready"):
            with self._noting:
                remembered = self._record.components[self._component.name]
                if not remembered.unannounced:
                    remembered.unannounced = True
                    self._session.save()

    def _send(self, resource: Resource, body: Object, deadline: Deadline, force: bool = False) -> Object:
        session = self._session
        self._note_for_tasks()
        return self._cluster.apply(
            resource, body, deadline, manager=session.manager, force=force, dry_run=session.dry_run
        )


def _is_done(item: Item, entry: Entry) -> bool:
    return entry.done and entry.input == item.digest
