# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Carries out the steps that create, update and replace a desired object, and notes each in the record."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from ...._client.cluster import Cluster
from ...._client.deadline import Backoff, Deadline
from ...._client.errors import ApiError, Conflict, NotServed
from ...._client.objects import Key, Object, key_of, uid_of, with_metadata
from ...._errors import SlipwayError
from ...._waiting.gone import wait_gone
from ...._waiting.target import Target
from ...model import fields, marks
from ...model.component import Component
from ...model.kinds import CRD
from ...plan import projects
from ...plan.change import Action, ObjectChange, noted
from ...plan.compare import is_create_only
from ...plan.context import Context
from ...plan.drift import filled_keys
from ...plan.removal.search import CLAIMS
from ...plan.steps.writes import Apply, NeedsReplacement, Replace
from ...render.objects import DesiredObject
from ..updates.sender import Sender, with_answer
from ..updates.update import Update

# Nothing tells when the server has taken on a CRD's new schema, so its refusals are retried for this long.
_SCHEMA_LAG_SECONDS = 3.0
_GRANT_SECONDS = 10.0


@dataclass(frozen=True)
class _StoringSender(Sender):
    """Sends the requests for one object for real."""

    cluster: Cluster
    stores: ClassVar[bool] = True

    def set_managers(self, live: Object, managers: list[Object]) -> Object:
        return self.patch(live, with_metadata(live, managedFields=managers))

    def _send_apply(self, body: Object, force: bool) -> Object:
        return self.cluster.apply(self.change.served, body, self.deadline, manager=self.run.manager, force=force)

    def _send_patch(self, patch: list[Object]) -> Object:
        resource, key = self.change.served, self.change.key
        return self.cluster.patch(resource, key.namespace, key.name, patch, self.deadline, manager=self.run.manager)


class ObjectWriter:
    """Safe to share between threads."""

    def __init__(self, context: Context, cluster: Cluster) -> None:
        self._context, self._cluster, self._run, self._record = context, cluster, context.run, context.record
        self._crds_updated_at: dict[Key | None, float] = {}
        self._tried_to_create: set[Key] = set()

    def apply(self, step: Apply) -> ObjectChange:
        change = step.change
        # A create that was sent again, because its answer was lost, has found its own object.
        is_ours = change.key in self._tried_to_create and self._is_brand_new(change)
        if change.action is Action.NONE:
            self._remember_unchanged(step.component, change)
        else:
            change = self._past_schema_lag(step)
            if step.interim is None:
                self._remember(change)
        self._tried_to_create.discard(change.key)
        if change.action is Action.UPDATE and change.key.group_kind == CRD:
            self._crds_updated_at[change.key] = time.monotonic()
        return replace(change, action=Action.CREATE, before=None) if is_ours else change

    def replace(self, step: Replace) -> ObjectChange:
        change, key, deadline = step.change, step.change.key, step.deadline
        for growth in step.growth:
            self._context.result.add(growth)
            claim = key_of(growth.after or {})
            self._cluster.patch(CLAIMS, claim.namespace, claim.name, growth.after, deadline, manager=self._run.manager)
        self._run.progress_of(change.component)(f"replacing {key}: {step.why}")
        self._context.result.changed = True
        uid = uid_of(change.existing)
        self._cluster.delete(change.served, key.namespace, key.name, deadline, uid=uid, propagation=step.propagation)
        created = self._create(change, step.body, deadline)
        done = replace(change, after=created, live=created)
        self._remember(done)
        return done

    def _past_schema_lag(self, step: Apply) -> ObjectChange:
        while True:
            try:
                return self._send(step)
            except NeedsReplacement as refusal:
                self._context.result.changed |= refusal.has_changed
                raise
            except NotServed:
                raise
            except ApiError:
                if time.monotonic() > self._crds_updated_at.get(step.crd, -math.inf) + _SCHEMA_LAG_SECONDS:
                    raise
            step.deadline.pause(0.1)

    def _send(self, step: Apply) -> ObjectChange:
        change, body = step.change, step.interim or step.change.desired.body
        if step.as_project:
            return noted(with_answer(change, self._request_project(change.key.name, step.deadline)), projects.NOTE)
        if change.action is Action.CREATE:
            self._tried_to_create.add(change.key)
            return replace(with_answer(change, self._create(change, body, step.deadline)), owned=True)
        sender = _StoringSender(self._run, change, step.deadline, self._cluster)
        return Update(self._context, sender, step.neighbours()).carry_out(body)

    def _create(self, change: ObjectChange, body: Object, deadline: Deadline) -> Object:
        """It waits first until an object that has the name has gone."""
        if change.live:
            wait_gone(self._run.cluster, [Target.of(change.live)], deadline, self._run.progress_of(change.component))
        return _StoringSender(self._run, change, deadline, self._cluster).create(body)

    def _request_project(self, name: str, deadline: Deadline) -> Object:
        """Returns the Namespace."""
        body = {"apiVersion": projects.REQUESTS.api_version, "kind": projects.REQUESTS.kind, "metadata": {"name": name}}
        with suppress(Conflict):  # perhaps with our own request, whose answer was lost
            self._cluster.create(projects.REQUESTS, body, deadline, manager=self._run.manager)
        patience, backoff = deadline.within(_GRANT_SECONDS), Backoff()
        while (namespace := projects.read_namespace(self._run, name, deadline)) is None:
            if patience.expired:
                raise SlipwayError(f"the project {name} exists, but this account may not read it. Choose another name")
            patience.pause(backoff.next())
        return namespace

    def _is_brand_new(self, change: ObjectChange) -> bool:
        live, opened = change.before, time.gmtime(self._context.stored.read_at - 1)
        if not live or change.desired.implicit or marks.keeping_annotation(live):
            return False
        is_recent = live["metadata"]["creationTimestamp"] >= time.strftime("%Y-%m-%dT%H:%M:%SZ", opened)
        return is_recent and marks.is_stamped(live, self._run.name)

    def _remember_unchanged(self, component: Component, change: ObjectChange) -> None:
        if change.live and is_create_only(component, change.desired):
            self._record.amend(change.key, uid=uid_of(change.live), owned=change.owned)
            self._forgo_drift(change.desired)
        elif change.live:
            self._record.amend(change.key, **_for_status(change.desired))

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
        self._forgo_drift(desired)

    def _forgo_drift(self, desired: DesiredObject) -> None:
        """A chart's CRD that no install would change is for others to upgrade, so `status` must not call that drift."""
        if desired.bundled and desired.create_only:
            self._record.amend(desired.key, fields="")


def _for_status(obj: DesiredObject) -> dict[str, Any]:
    return {"ignored": obj.ignored or None, "secret_keys": filled_keys(obj.body, obj.ignored) or None}
