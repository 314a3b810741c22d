# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Carries out the change of one object, by server-side apply."""

from __future__ import annotations

import threading
import time
from dataclasses import replace
from typing import Any

from ...._client.deadline import Backoff, Deadline
from ...._client.errors import ApiError, Conflict, NotServed
from ...._client.objects import Key, Object, key_of, uid_of
from ...._errors import SlipwayError
from ...._waiting.gone import wait_gone
from ...._waiting.target import Target
from ...execute.executor import Executor
from ...execute.updating.sender import NeedsReplacement, PlanAgain, Sender, with_answer
from ...execute.updating.update import Update
from ...model import fields, marks
from ...model.component import Component
from ...model.kinds import CRD
from ...render.builder import DesiredStateBuilder
from ...render.objects import DesiredObject
from .. import projects
from ..change import Action, ObjectChange, noted
from ..compare import is_create_only
from ..conflicts import is_taken
from ..drift import filled_keys
from ..observer import Planner
from .migration import drop_versions
from .predecessors import Predecessors
from .replacement import clear_for_replacement
from .scaling import guard_scaling

_LEAST_TRIES = 3
# Nothing tells when the server has taken on a CRD's new schema, so its refusals are retried for this long.
_SCHEMA_LAG_SECONDS = 3.0
_RELEASING_SECONDS = 10.0


class Applier:
    """Creates, updates and replaces the objects of an install. Safe to share between threads."""

    verb = "applying"

    def __init__(self, executor: Executor, planner: Planner, builder: DesiredStateBuilder) -> None:
        self._executor, self._planner, self._builder, self._catalog = executor, planner, builder, builder.catalog
        self._run, self._record = executor.run, executor.record
        #: The action of each change so far.
        self._made: dict[Key, Action] = {}
        self._crd_locks: dict[Key, threading.Lock] = {}
        self._crds_updated_at: dict[Key | None, float] = {}
        #: The record's Namespace, if this run created it. The first component that declares it reports that.
        self._early = {key_of(it) for it in [executor.backend.created_namespace] if it}
        self._made.update(dict.fromkeys(self._early, Action.CREATE))

    def apply(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        """The change as it turned out. The server's answer may show that nothing differed, or that it takes more."""
        if change.key.group_kind != CRD or change.action is Action.NONE:
            return self._apply(component, change, deadline)
        with self._crd_locks.setdefault(change.key, threading.Lock()):  # several components may have it
            is_stale = change.key in self._made
            return self._apply(
                component, self._planner.plan_again(component, change, deadline) if is_stale else change, deadline
            )

    def _apply(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        backoff, tries, tried_to_create = Backoff(0.02), 0, False
        while True:
            try:
                change = self._planner.plan_again(component, change, deadline) if tries else change
                # A create that is sent again, because its answer was lost, finds its own object.
                is_ours = tried_to_create and self._is_brand_new(change)
                tried_to_create = change.live is None
                done = self._try_past_predecessors(component, change, deadline)
                is_new = is_ours or change.key in self._early
                self._early.discard(change.key)
                return self._note(replace(done, action=Action.CREATE, before=None) if is_new else done)
            except (PlanAgain, NotServed) as error:  # one of several API servers may not know a new kind yet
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

    def _try_past_predecessors(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        try:
            return self._executor.with_room(lambda: self._try(component, change, deadline), change.key.namespace)
        except ApiError as error:
            if not is_taken(error):
                raise
            refusal, predecessors = (
                error,
                Predecessors(self._executor, self._planner.live, self._builder.state, deadline),
            )
        note = predecessors.make_way(component, change, refusal)
        patience = deadline.within(_RELEASING_SECONDS if note else 0)

        def retry() -> ObjectChange:
            while True:
                try:
                    return self._try(component, change, deadline)
                except ApiError as error:
                    if not is_taken(error) or patience.expired:
                        raise
                patience.pause(0.1)

        if not ((done := self._executor.unless_check_mode(retry)) or note):
            raise refusal
        return noted(done or change, note)

    def _try(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        if change.action is Action.NONE:
            if change.live and is_create_only(component, change.desired):
                self._record.amend(change.key, uid=uid_of(change.live), owned=change.owned)
            elif change.live:
                self._record.amend(change.key, **_for_status(change.desired))
            return change
        change = guard_scaling(self._executor, component, change, deadline)
        self._executor.approve(change)
        self._executor.note_for_tasks(component)
        if change.action is Action.CREATE and self._is_project(change):
            made = self._executor.unless_check_mode(lambda: projects.request(self._run, change.key.name, deadline))
            done = noted(with_answer(change, made or change.desired.body), projects.NOTE)
        elif change.action is Action.CREATE:
            create = self._create_after if change.live else self._create
            done = replace(with_answer(change, create(change, change.desired.body, deadline)), owned=True)
        elif change.action is Action.REPLACE:
            done = self._replace(component, change, change.note, deadline)
        else:
            done = self._update(component, change, deadline)
        self._executor.unless_check_mode(lambda: self._remember(done))
        return done

    def _is_project(self, change: ObjectChange) -> bool:
        return change.desired.implicit and not change.live and projects.must_request(self._run, change.key.name)

    def _sender(self, change: ObjectChange, deadline: Deadline) -> Sender:
        return Sender(self._run, change, deadline)

    def _create(self, change: ObjectChange, body: Object, deadline: Deadline) -> Object:
        try:
            return self._sender(change, deadline).apply(marks.creating_only(body, self._run.name))
        except Conflict:
            raise PlanAgain from None

    def _create_after(self, change: ObjectChange, body: Object, deadline: Deadline) -> Object:
        """Create the object once the one that has its name has gone."""
        old = [Target.of(change.live)] if change.live else []
        wait_gone(self._run.cluster, old, deadline, self._run.progress_of(change.component))
        return self._create(change, body, deadline)

    def _update(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        def update(change: ObjectChange, body: Object) -> ObjectChange:
            neighbours = (obj.body for objects in self._builder.state.objects.values() for obj in objects)
            return Update(self._executor, self._sender(change, deadline), neighbours).carry_out(body)

        try:
            if change.key.group_kind != CRD:
                return update(change, change.desired.body)
            found = self._planner.crds.check(component, change.desired, change.existing, deadline)
            change = noted(replace(change, irreversible=found.irreversible), found.note)
            if found.dropped_versions:
                return drop_versions(self._executor, change, found.dropped_versions, update, deadline)
            return update(change, change.desired.body)
        except NeedsReplacement as why:
            return self._replace(component, change, str(why), deadline)

    def _replace(self, component: Component, change: ObjectChange, why: str, deadline: Deadline) -> ObjectChange:
        change, body = clear_for_replacement(self._executor, component, self._sender(change, deadline), why)
        after = self._create_after(change, body, deadline)
        return replace(change, after=after, live=after)

    def _remember(self, change: ObjectChange) -> None:
        desired, live = change.desired, change.existing
        self._record.added.discard(change.key)
        if change.action is Action.CREATE or (change.adopts and not desired.reclaims):
            self._record.amend(change.key, adopted=change.adopts)
        self._record.amend(
            change.key,
            uid=uid_of(live),
            owned=change.owned,
            input=desired.digest,
            fields=fields.fields_digest(live, self._run.manager, desired.ignored),
            controller_managed=fields.controller_managed_digests(desired.body),
            done=False,
            **_for_status(desired),
        )


def _for_status(obj: DesiredObject) -> dict[str, Any]:
    return {"ignored": obj.ignored or None, "secret_keys": filled_keys(obj.body, obj.ignored) or None}
