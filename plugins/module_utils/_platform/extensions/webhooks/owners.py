# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's `webhook_owner` when the component is removed. What it names need not be in any manifest."""

from __future__ import annotations

from dataclasses import replace

from ...._client.objects import Object, key_of, uid_of
from ...._webhooks.belongings import belongings, live_owner
from ...._webhooks.kinds import SERVICES
from ...._webhooks.owners import ensure_owners
from ...._webhooks.request import Request, parse_request
from ...execute.remove.deleter import Deleter
from ...model import marks
from ...plan.removal.decisions import Order
from ...plan.removal.scope import Ledger, Standing
from ...record.backend import Session


class OwnedWebhooks:
    """`configurations` and `services` are to be deleted, in that order, before `let_go`."""

    def __init__(self, session: Session, ledger: Ledger, order: Order, deleter: Deleter) -> None:
        self._session, self._deleter = session, deleter
        self._request: Request | None = None
        self.configurations: list[Object] = []
        self.services: list[Object] = []
        remembered = session.record.components[order.name].webhook_owner
        if not (remembered and order.whole):
            return
        request = parse_request(remembered["options"], "webhook_owner", remembered["namespace"])
        owner = live_owner(session.cluster, request, deleter.deadline)
        owner_goes = owner is None or ledger.standing(owner, deleter.deadline) is Standing.GOING
        stays = order.keep or (order.pruning and order.handover)
        self._request = request if owner_goes or not stays else None
        found = [] if stays else belongings(session.cluster, request, deleter.deadline, owner_goes=owner_goes)
        for obj in filter(self._is_unclaimed, found):
            (self.services if obj["kind"] == SERVICES.kind else self.configurations).append(obj)
            ledger.going.add(uid_of(obj))

    def let_go(self) -> None:
        """Before the manager goes: its anchor would take along whatever it owns, also what must stay or go later."""
        if self._request:
            session, request = self._session, replace(self._request, state="absent")
            outcome = ensure_owners(session.cluster, request, self._deleter.deadline, check_mode=session.dry_run)
            session.account.changed |= outcome.changed
            if outcome.dropped_anchor:
                self._deleter.remove([outcome.dropped_anchor], "the anchor of its webhooks")

    def _is_unclaimed(self, obj: Object) -> bool:
        session, key = self._session, key_of(obj)
        return not (key in session.record.entries or session.platform_holding(key) or marks.keeping_annotation(obj))
