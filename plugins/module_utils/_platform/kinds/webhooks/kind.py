# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's `webhook_owner`, and the webhook configurations that its controller makes at run time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ...._client.objects import Object, key_of, uid_of
from ...._errors import SlipwayError
from ...._webhooks.belongings import belongings, live_owner
from ...._webhooks.kinds import SERVICES
from ...._webhooks.owners import Outcome, ensure_owners
from ...._webhooks.request import Request, parse_request
from ...execute.extension import Extension, Remembered
from ...model import marks
from ...model.kinds import SERVICE
from ...plan.apply.rollout import Rollout
from ...plan.change import Action, Change
from ...plan.removal.order import ComponentRemoval, Point
from ...plan.removal.scope import Disposition
from ...plan.result import Result
from ...render.state import DesiredState
from ...run import Run
from ...store.entries import Moves
from ...store.format import Record
from ...store.working_record import WorkingRecord
from .strays import find_strays

_KEY = "webhook_owner"


class Webhooks(Extension):
    """Keeps a webhook configuration from outliving its backend, which would block the cluster."""

    def __init__(self, run: Run, result: Result) -> None:
        super().__init__(run, result)
        self._defined: Collection[str] = ()

    def entered(self, desired: DesiredState, record: WorkingRecord, moves: Moves) -> None:
        self._defined = desired.platform.components

    def install(self, rollout: Rollout, proceed: Callable[[], None]) -> None:
        proceed()
        record, component = rollout.executor.record, rollout.component
        old, given = record.extension(component.name, _KEY), component.given.get(_KEY)
        new = {"options": given, "namespace": component.namespace} if given else None
        if old and old != new:
            self._set_owners(rollout, replace(_request(old), state="absent"))
        if old != new:
            record.set_extension(component.name, _KEY, new)
            record.save()
        if new:
            self._set_owners(rollout, _request(new))
            # A dropped component with the same key is this one under an old name, and its prune must not undo this.
            for name in record.components.keys() - self._defined:
                if record.extension(name, _KEY) == new:
                    record.set_extension(name, _KEY, None)

    def remember(self, component: str, record: Record) -> Remembered | None:
        stored = record.extension(component, _KEY)
        return Remembered({_KEY: stored["options"]}) if stored else None

    def plan_removal(self, removal: ComponentRemoval) -> Mapping[Point, Callable[[], None]]:
        steps = _WebhookRemoval(removal)
        return {
            Point.AFTER_WEBHOOKS: steps.remove_configurations,
            Point.BEFORE_WORKLOADS: steps.remove_services,
            Point.AFTER_WORKLOADS: steps.remove_strays,  # the controller may have put them back before it stopped
        }

    def _set_owners(self, rollout: Rollout, request: Request) -> None:
        ensure = partial(ensure_owners, self.run.cluster, request, rollout.deadline)
        try:
            outcome = ensure(check_mode=True)
        except SlipwayError:
            if not self.result.changed:
                raise
            outcome = Outcome(changed=True)  # in check mode, what is missing may be what the plan creates
        if outcome.changed:
            change = Change(rollout.component.name, Action.UPDATE, None, words="update the owners of its webhooks")
            outcome = rollout.executor.perform(change, ensure, rollout.report) or outcome
        for warning in outcome.warnings:
            self.run.warn(warning)


class _WebhookRemoval:
    """The steps of one component's removal. What `webhook_owner` names need not be in any manifest."""

    def __init__(self, removal: ComponentRemoval) -> None:
        self._executor, self._plan, self._deleter = removal.executor, removal.plan, removal.deleter
        self._scope, self._cluster = removal.plan.scope, removal.executor.run.cluster
        self._request: Request | None = None
        self._services: list[Object] = []

    def remove_configurations(self) -> None:
        scope, request, deadline, owned = self._scope, self._plan.request, self._plan.deadline, []
        if request.whole and (stored := scope.record.extension(request.name, _KEY)):
            owner = live_owner(self._cluster, _request(stored), deadline)
            goes = owner is None or scope.disposition(owner, deadline) is Disposition.GOING
            self._request = _request(stored) if goes or not request.lets_go else None
            found = [] if request.lets_go else belongings(self._cluster, _request(stored), deadline, owner_goes=goes)
            owned = [obj for obj in found if self._is_unclaimed(obj)]
        scope.going.update(map(uid_of, owned))
        self._services = [obj for obj in owned if obj["kind"] == SERVICES.kind]
        self._deleter.remove([obj for obj in owned if obj not in self._services], "by webhook_owner")
        self.remove_strays()

    def remove_services(self) -> None:
        """Remove the Services, then our owner references, so that the manager's deletion takes nothing along."""
        self._deleter.remove(self._services, "by webhook_owner")
        if not self._request:
            return
        ensure = partial(ensure_owners, self._cluster, replace(self._request, state="absent"), self._plan.deadline)
        outcome = ensure(check_mode=True)
        if outcome.changed:
            change = Change(self._plan.request.name, Action.UPDATE, None, words="take our owners off its webhooks")
            outcome = self._executor.perform(change, ensure) or outcome
        self._deleter.remove(filter(None, [outcome.dropped_anchor]), "the anchor of its webhooks")

    def remove_strays(self) -> None:
        services = [*self._plan.deletions(lambda key: key.group_kind == SERVICE), *self._services]
        strays = find_strays(self._scope, services, self._plan.deadline)
        self._scope.going.update(map(uid_of, strays))
        self._deleter.remove(strays, "made at run time, for a Service that is going")

    def _is_unclaimed(self, obj: Object) -> bool:
        scope, key = self._scope, key_of(obj)
        return not (key in scope.record.entries or scope.others.claiming(key) or marks.keeping_annotation(obj))


def _request(stored: dict[str, Any]) -> Request:
    return parse_request(stored["options"], _KEY, stored["namespace"])
