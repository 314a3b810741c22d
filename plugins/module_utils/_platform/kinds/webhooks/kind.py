# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's `webhook_owner`, and the webhook configurations that its controller makes at run time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ...._client.objects import Object, key_of, uid_of
from ...._errors import SlipwayError
from ...._webhooks.belongings import belongings, live_owner
from ...._webhooks.kinds import SERVICES
from ...._webhooks.owners import Outcome, plan_owners
from ...._webhooks.request import Request, parse_request
from ...model import marks
from ...model.kinds import SERVICE
from ...plan.apply.rollout import Rollout
from ...plan.change import Action, Change, Operation
from ...plan.protocols import Kind
from ...plan.removal.component_removal import ComponentRemoval, Point
from ...plan.removal.scope import Disposition
from ...plan.steps.bookkeeping import SaveRecord
from ...plan.steps.flow import Plan
from ...plan.steps.writes import SetWebhookOwners
from .strays import find_strays

_KEY = "webhook_owner"


class Webhooks(Kind):
    """Keeps a webhook configuration from outliving its backend, which would block the cluster."""

    def install(self, rollout: Rollout, steps: Plan[None]) -> Plan[None]:
        yield from steps
        record, component = rollout.context.record, rollout.component
        old, given = record.extension(component.name, _KEY), component.given.get(_KEY)
        new = {"options": given, "namespace": component.namespace} if given else None
        if old and old != new:
            yield from _set_owners(rollout, replace(_request(old), state="absent"))
        if old != new:
            record.set_extension(component.name, _KEY, new)
            yield SaveRecord()
        if new:
            yield from _set_owners(rollout, _request(new))
            # A dropped component with the same key is this one under an old name, and its prune must not undo this.
            for name in record.components.keys() - rollout.platform.components.keys():
                if record.extension(name, _KEY) == new:
                    record.set_extension(name, _KEY, None)

    def remove(self, removal: ComponentRemoval) -> Mapping[Point, Callable[[], Plan[None]]]:
        steps = _WebhookRemoval(removal)
        return {
            Point.AFTER_WEBHOOKS: steps.remove_configurations,
            Point.BEFORE_WORKLOADS: steps.remove_services,
            Point.AFTER_WORKLOADS: steps.remove_strays,  # the controller may have put them back before it stopped
        }


def _set_owners(rollout: Rollout, request: Request) -> Plan[None]:
    run = rollout.context.run
    try:
        outcome = plan_owners(run.cluster, request, rollout.deadline)
    except SlipwayError:
        if not rollout.context.result.changed:
            raise
        outcome = Outcome(changed=True)  # what is missing may be what an earlier step creates
    if outcome.changed:
        operation = Operation("webhooks/owners", "update the owners of its webhooks")
        manager = request.manager if request.needs_anchor else None
        note = f"their anchor is ClusterRole {manager.anchor_name}, which is made if it is absent" if manager else ""
        change = Change(rollout.component.name, Action.UPDATE, None, note=note, operation=operation)
        outcome = yield SetWebhookOwners(change, request, outcome, rollout.deadline, rollout.report)
    for warning in outcome.warnings:
        run.warn(warning)


class _WebhookRemoval:
    """The steps of one component's removal. What `webhook_owner` names need not be in any manifest."""

    def __init__(self, removal: ComponentRemoval) -> None:
        self._removal, self._decisions = removal, removal.decisions
        self._scope, self._cluster = removal.decisions.scope, removal.context.run.cluster
        self._request: Request | None = None
        self._services: list[Object] = []

    def remove_configurations(self) -> Plan[None]:
        scope, request, deadline, owned = self._scope, self._decisions.request, self._decisions.deadline, []
        if request.whole and (stored := scope.record.extension(request.name, _KEY)):
            owner = live_owner(self._cluster, _request(stored), deadline)
            goes = owner is None or scope.disposition(owner, deadline) is Disposition.GOING
            self._request = _request(stored) if goes or not request.lets_go else None
            found = [] if request.lets_go else belongings(self._cluster, _request(stored), deadline, owner_goes=goes)
            owned = [obj for obj in found if self._is_unclaimed(obj)]
        scope.going.update(map(uid_of, owned))
        self._services = [obj for obj in owned if obj["kind"] == SERVICES.kind]
        yield from self._removal.delete([obj for obj in owned if obj not in self._services], "by webhook_owner")
        yield from self.remove_strays()

    def remove_services(self) -> Plan[None]:
        """Remove the Services, then our owner references, so that the manager's deletion takes nothing along."""
        yield from self._removal.delete(self._services, "by webhook_owner")
        if not self._request:
            return
        request, deadline = replace(self._request, state="absent"), self._decisions.deadline
        outcome = plan_owners(self._cluster, request, deadline)
        if outcome.changed:
            operation = Operation("webhooks/no-owners", "take our owners off its webhooks")
            change = Change(self._decisions.request.name, Action.UPDATE, None, operation=operation)
            outcome = yield SetWebhookOwners(change, request, outcome, deadline)
        if outcome.dropped_anchor:
            yield from self._removal.delete([outcome.dropped_anchor], "the anchor of its webhooks")

    def remove_strays(self) -> Plan[None]:
        services = [*self._decisions.deletions(lambda key: key.group_kind == SERVICE), *self._services]
        strays = find_strays(self._scope, services, self._decisions.deadline)
        self._scope.going.update(map(uid_of, strays))
        yield from self._removal.delete(strays, "made at run time, for a Service that is going")

    def _is_unclaimed(self, obj: Object) -> bool:
        scope, key = self._scope, key_of(obj)
        return not (key in scope.record.entries or scope.others.claiming(key) or marks.keeping_annotation(obj))


def _request(stored: dict[str, Any]) -> Request:
    return parse_request(stored["options"], _KEY, stored["namespace"])
