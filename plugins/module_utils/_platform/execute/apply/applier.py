# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Carries out the change of one object, by server-side apply."""

from __future__ import annotations

import time
from dataclasses import replace

from ...._client.deadline import Backoff, Deadline
from ...._client.errors import ApiError, Conflict, Invalid, NotFound, NotServed
from ...._client.objects import Key, Object, key_of, uid_of, with_metadata
from ...._errors import SlipwayError
from ...._readiness.paths import Keys
from ...._waiting.gone import wait_gone
from ...._waiting.target import Target
from ...desired.objects import DesiredObject
from ...model import fields, fieldsets, marks
from ...model.component import Component
from ...model.kinds import CRD
from ...plan.autoscaling import is_autoscaled
from ...plan.catalog import Catalog
from ...plan.change import Action, ObjectChange
from ...plan.compare import is_create_only
from ...plan.conflicts import FieldConflict, conflicts_in, describe_conflicts, immutable_fields, true_conflicts
from ...plan.planner import Planner
from ..executor import Executor
from .replacing import delete_for_replacement, prepare_replacement

_LEAST_TRIES = 3
# Nothing tells when the server has taken on a CRD's new schema, so its refusals are retried for this long.
_SCHEMA_LAG_SECONDS = 3.0


class _PlanAgain(Exception):
    """The object is not as it was when its change was planned."""


class Applier:
    """Creates, updates and replaces the objects of an install. Safe to share between threads."""

    verb = "applying"

    def __init__(self, executor: Executor, planner: Planner, catalog: Catalog) -> None:
        self._executor, self._planner, self._catalog = executor, planner, catalog
        self._run, self._record, self._others = executor.run, executor.record, executor.backend.others
        #: The action of each change so far.
        self._made: dict[Key, Action] = {}
        self._crds_updated_at: dict[Key | None, float] = {}
        #: The record's Namespace is created before any component starts, but counts as the first one's that has it.
        self._early = {key_of(it) for it in [executor.backend.created_namespace] if it}
        self._made.update(dict.fromkeys(self._early, Action.CREATE))

    def apply(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        """The change as it turned out. The server's answer may show that nothing differed, or that it takes more."""
        backoff, tries, tried_to_create = Backoff(0.02), 0, False
        while True:
            try:
                change = self._planner.plan_again(component, change, deadline) if tries else change
                # A create that is sent again, because its answer was lost, finds its own object.
                is_ours = tried_to_create and self._is_brand_new(change)
                tried_to_create = change.live is None
                done = self._try(component, change, deadline)
                is_new = is_ours or change.key in self._early
                self._early.discard(change.key)
                return self._note(replace(done, action=Action.CREATE, before=None) if is_new else done)
            except (_PlanAgain, NotServed) as error:  # one of several API servers may not know a new kind yet
                tries += 1
                if tries >= _LEAST_TRIES and deadline.expired:
                    raise SlipwayError(str(error) or "something else keeps changing it") from error
                deadline.pause(backoff.next() if tries > 1 else 0)
            except ApiError:
                if not self._is_schema_lagging(change.desired):
                    raise
                deadline.pause(0.1)

    def _note(self, change: ObjectChange) -> ObjectChange:
        if change.action is not Action.NONE:
            self._made.setdefault(change.key, change.action)
        if change.action is Action.UPDATE and change.key.group_kind == CRD:
            self._crds_updated_at[change.key] = time.monotonic()
        return change

    def _is_schema_lagging(self, obj: DesiredObject) -> bool:
        updated_at = self._crds_updated_at.get(self._catalog.crd_of(obj))
        return updated_at is not None and time.monotonic() < updated_at + _SCHEMA_LAG_SECONDS

    def _is_brand_new(self, change: ObjectChange) -> bool:
        live, opened = change.before, time.gmtime(self._executor.backend.opened_at - 1)
        if not live or change.desired.implicit or marks.keeping_annotation(live):
            return False
        is_recent = live["metadata"]["creationTimestamp"] >= time.strftime("%Y-%m-%dT%H:%M:%SZ", opened)
        return is_recent and marks.is_stamped(live, self._run.name)

    def _try(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        if change.action is Action.NONE:
            if change.live and is_create_only(component, change.desired):
                self._record.amend(change.key, uid=uid_of(change.live), owned=change.owned)
            return change
        self._executor.note_for_tasks(component)
        if change.action is Action.CREATE:
            create = self._create_after if change.live else self._create
            done = replace(with_answer(change, create(change, change.desired.body, deadline)), owned=True)
        elif change.action is Action.REPLACE:
            done = self._replace(component, change, change.note, deadline)
        else:
            done = self._update(component, change, deadline)
        self._executor.unless_check_mode(lambda: self._remember(done))
        return done

    def _create(self, change: ObjectChange, body: Object, deadline: Deadline) -> Object:
        try:
            return self._send(change, marks.creating_only(body, self._run.name), deadline)
        except Conflict:
            raise _PlanAgain from None

    def _create_after(self, change: ObjectChange, body: Object, deadline: Deadline) -> Object:
        """Create the object once the one that has its name has gone."""
        old = [Target.of(change.live)] if change.live else []
        wait_gone(self._run.cluster, old, deadline, self._run.progress_of(change.component))
        return self._create(change, body, deadline)

    def _update(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        run, desired, live = self._run, change.desired, change.existing
        run.redactor.add_secret(live)  # another object may quote the value that is being rotated
        current = self._executor.unless_check_mode(lambda: self._inherit(change, deadline)) or live
        body = fields.with_live_values(desired.body, live, desired.ignored)
        body = with_metadata(marks.stamped(body, run.name) if change.owned else body, uid=uid_of(live))
        try:
            try:
                return with_answer(change, self._send(change, body, deadline))
            except Conflict as error:
                return with_answer(change, self._resolve(change, body, current, conflicts_in(error, current), deadline))
        except Invalid as error:
            if not (frozen := immutable_fields(error)):
                raise
            if "metadata.uid" in frozen:
                raise _PlanAgain from None
            return self._replace(component, change, f"{', '.join(frozen)} cannot be changed", deadline)

    def _inherit(self, change: ObjectChange, deadline: Deadline) -> Object:
        """Take over the fields of an earlier installer, so that the apply removes those that the manifest lacks."""
        live, key = change.existing, change.key
        if (managers := fieldsets.inherited_fields(live, self._run.manager, change.adopts)) is None:
            return live
        patch = {"metadata": {"managedFields": managers, "resourceVersion": live["metadata"]["resourceVersion"]}}
        try:
            return self._run.cluster.patch(change.served, key.namespace, key.name, patch, deadline)
        except (Conflict, NotFound):
            raise _PlanAgain from None

    def _resolve(
        self, change: ObjectChange, body: Object, live: Object, conflicts: list[FieldConflict], deadline: Deadline
    ) -> Object:
        """Leave a conflicting field to its controller, take it back as drift, or refuse."""
        if not conflicts:
            raise _PlanAgain
        left = self._left_to_controllers(change, body, live, {it.field for it in conflicts}, deadline)
        contested, was_owned = [it for it in conflicts if it.field not in left], change.owned and not change.adopts
        refused = true_conflicts(contested, was_owned, lambda: self._is_claimed(change.desired))
        if refused and not (change.adopts or self._run.options.force_conflicts):
            raise SlipwayError(describe_conflicts(refused, was_owned))
        body = fields.without(body, left.values())
        if contested:  # the version keeps the force from overriding a conflict that arises meanwhile
            body = with_metadata(body, resourceVersion=live["metadata"]["resourceVersion"])
        try:
            return self._send(change, body, deadline, force=bool(contested))
        except Conflict:
            raise _PlanAgain from None

    def _left_to_controllers(
        self, change: ObjectChange, body: Object, live: Object, contested: set[str], deadline: Deadline
    ) -> dict[str, Keys]:
        """The contested fields that controllers may rewrite, and for which our own value is as it was."""
        before = self._record.entries[change.key].controller_managed or {}
        now = fields.controller_managed_digests(change.desired.body)
        return {
            path: keys
            for keys in fields.controller_managed(body)
            if (path := fields.conflict_path(body, keys)) in contested
            and before.get(path) in (None, now.get(path))
            and (keys != fields.REPLICAS or is_autoscaled(self._run, live, deadline))
        }

    def _is_claimed(self, obj: DesiredObject) -> bool:
        """Another platform may have come for the same object since we read the records."""
        self._others.read()
        self._others.refuse_claimed(obj)
        return bool(self._others.claiming(obj.key))

    def _replace(self, component: Component, change: ObjectChange, why: str, deadline: Deadline) -> ObjectChange:
        body, along = prepare_replacement(self._executor, component, change, why, deadline)
        self._executor.unless_check_mode(lambda: delete_for_replacement(self._executor, change, why, deadline))
        after = self._create_after(change, body, deadline)
        return replace(change, action=Action.REPLACE, after=after, live=after, note=why, along=along)

    def _remember(self, change: ObjectChange) -> None:
        desired, live = change.desired, change.existing
        self._record.added.discard(change.key)
        self._record.amend(
            change.key,
            uid=uid_of(live),
            owned=change.owned,
            input=desired.digest,
            fields=fields.fields_digest(live, self._run.manager, desired.ignored),
            controller_managed=fields.controller_managed_digests(desired.body),
            done=False,
        )

    def _send(self, change: ObjectChange, body: Object, deadline: Deadline, force: bool = False) -> Object:
        return self._run.cluster.apply(change.served, body, deadline, manager=self._run.manager, force=force)


def with_answer(change: ObjectChange, answer: Object) -> ObjectChange:
    """An update that the server found to change nothing is no change."""
    is_same = change.before is not None and fields.content(answer) == fields.content(change.before)
    return replace(change, action=Action.NONE if is_same else change.action, after=answer, live=answer)
