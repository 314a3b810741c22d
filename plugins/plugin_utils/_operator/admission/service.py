# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The admission server as a part of the operator: handlers register by path, and every replica serves them."""

from __future__ import annotations

from ..manager.controller import ReplicaController
from ..manager.http import listen
from ..manager.metrics import Metrics
from ..manager.scope import Scope
from ..settings import Settings
from .keeper import Keeper
from .keyring import Schedule
from .review import Handler
from .server import Server


class Admission:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings = settings
        self._metrics = metrics
        self._handlers: dict[str, Handler] = {}

    def register(self, path: str, handler: Handler) -> None:
        if path in self._handlers:
            raise ValueError(f"two handlers for {path}")
        self._handlers[path] = handler

    def start(self, scope: Scope) -> None:
        settings, self._scope = self._settings, scope
        # The operator must be able to start its own Pods, and the cluster its own, when every webhook is down.
        self._server = Server(self._handlers, (settings.namespace, "kube-system"), scope, self._metrics)
        self._server.start(listen(settings.address, settings.admission_port))
        controller = ReplicaController(scope, self._metrics)
        schedule = Schedule(trust_seconds=settings.admission_trust_delay)
        self._keeper = Keeper(scope, controller, settings.namespace, schedule, self._server.present)
        controller.run(self._keeper.reconcile)

    def problem(self) -> str:
        if self._keeper.serving:
            return ""
        return f"no certificate yet: {self._keeper.fault}" if self._keeper.fault else "no certificate yet"

    def stop(self) -> None:
        """A Service goes on sending requests to a Pod for a moment after its deletion has begun."""
        self._server.draining = True
        self._scope.life.pause(self._settings.admission_drain)
        self._server.stop()
