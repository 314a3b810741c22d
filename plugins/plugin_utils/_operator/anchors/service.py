# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the anchor reconciler on every replica.

It does not wait for the Lease: its one write, a deletion by UID, is safe to make twice, and a dead webhook may be the
very thing that keeps a leader from being elected.
"""

from __future__ import annotations

from ....module_utils._errors import SlipwayError
from ....module_utils._webhooks.anchor import OPERATOR_NAME, Manager
from ..manager.controller import ReplicaController
from ..manager.metrics import Metrics
from ..manager.scope import Scope
from .reconciler import GRACE_SECONDS, AnchorReconciler

_FAREWELL_SECONDS = 3 * GRACE_SECONDS


class Anchors:
    def __init__(self, namespace: str, metrics: Metrics) -> None:
        self._own = Manager("Deployment", namespace, OPERATOR_NAME)
        self._metrics = metrics

    def start(self, scope: Scope) -> None:
        self._controller = ReplicaController(scope, self._metrics)
        self._reconciler = AnchorReconciler(scope, self._controller)
        self._controller.run(self._reconciler.reconcile, workers=4)

    def problem(self) -> str:
        return "" if self._controller.has_synced else "its caches have not synced"

    def stop(self) -> None:
        """If this replica ends because its own Deployment was deleted, nobody else will see the grace out."""
        deadline = self._controller.life.within(_FAREWELL_SECONDS)
        try:
            while (left := self._reconciler.settle(self._own, deadline)) and not deadline.expired:
                deadline.pause(left)
        except SlipwayError as error:
            self._controller.log.warning("cannot look after the operator's own anchor", extra={"error": error})
