# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The manager: services run on every replica, and reconcilers on the one that holds the Lease.

A leader that loses the Lease stops its reconcilers and stands again. It does not exit, because its services may be
all that answers a fail-closed webhook.
"""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Callable
from typing import Protocol

from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.errors import Stopped
from ..settings import Settings
from .controller import Controller, Reconcile
from .election import Election
from .http import PageServer
from .metrics import Metrics
from .scope import Scope

_LOG = logging.getLogger("manager")


class Service(Protocol):
    def start(self, scope: Scope) -> None:
        """Return soon, leaving the work to threads. A SlipwayError ends the operator."""

    def problem(self) -> str:
        """Why this replica should get no requests; empty once it may."""

    def stop(self) -> None:
        """Called after the Lease is released, while the scope still lives. It may take some seconds to drain."""


class Manager:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self.metrics = Metrics()
        self._cluster = cluster
        self._settings = settings
        self._election = Election(cluster, settings.namespace, settings.lease_duration)
        self._life = Deadline()
        self._reconcilers: dict[str, tuple[Callable[[Controller], Reconcile], int]] = {}
        self._services: list[tuple[Service, Scope]] = []
        self._controllers: dict[str, Controller] = {}
        self._started = False

    def add_reconciler(self, name: str, setup: Callable[[Controller], Reconcile], workers: int = 1) -> None:
        """`setup` is called on a thread of its own each time this replica becomes the leader.

        It opens its watches and returns the function that reconciles, which first runs when they have all synced.
        """
        self._reconcilers[name] = (setup, workers)
        self.metrics.reconcile_errors.labels(name)
        self.metrics.queue_depth.labels(name).set_function(
            lambda: len(controller.queue) if (controller := self._controllers.get(name)) else 0
        )

    def add_service(self, name: str, service: Service) -> None:
        self._services.append((service, Scope(name, self._cluster)))

    def stop(self) -> None:
        """Make `run` return. Safe in a signal handler, which may have interrupted a holder of these locks."""

        def end() -> None:
            self._life.stop.set()
            self._election.wake()

        threading.Thread(target=end, name="stop").start()

    def run(self) -> None:
        pages = {
            "/metrics": lambda: (200, self.metrics.page()),
            "/healthz": lambda: _probe(self._dead(self._settings.watch_tolerance)),
            "/readyz": lambda: _probe(self._unready()),
        }
        _LOG.info("starting", extra={"server": self._cluster.connection.server, "identity": self._election.identity})
        with contextlib.ExitStack() as stack:
            stack.enter_context(PageServer(self._settings.address, self._settings.http_port, pages))
            stack.enter_context(contextlib.suppress(Stopped))
            for service, scope in self._services:
                stack.callback(scope.close)
                service.start(scope)
                stack.callback(service.stop)
            self._started = True
            while True:
                self._election.win(self._life)
                self._lead()
        _LOG.info("stopped")

    def _lead(self) -> None:
        _LOG.info("became the leader")
        self.metrics.leader.set(1)
        guarded = self._cluster.unguarded()
        guarded.before_write = self._election.check_leading
        self._controllers = {name: Controller(name, guarded, self.metrics) for name in self._reconcilers}
        try:
            for name, controller in self._controllers.items():
                controller.start(*self._reconcilers[name])
            self._election.hold(self._life)
            _LOG.warning("lost the Lease; reconciling stops")
        finally:
            self.metrics.leader.set(0)
            if self._end_term() and self._life.stop.is_set():
                self._election.release()

    def _end_term(self) -> bool:
        """Whether all work has ended."""
        controllers, self._controllers = list(self._controllers.values()), {}
        for controller in controllers:
            controller.interrupt()
        drained = [controller.drain() for controller in controllers]
        for controller in controllers:
            controller.close()
        return all(drained)

    def _dead(self, tolerance: float) -> list[str]:
        scopes = [*(scope for service, scope in self._services), *self._controllers.values()]
        return [problem for scope in scopes for problem in scope.problems(tolerance)]

    def _unready(self) -> list[str]:
        if self._life.stop.is_set() or not self._started:
            return ["shutting down" if self._started else "starting"]
        found = self._dead(self._settings.watch_tolerance / 4)
        found += [f"{scope.name}: {problem}" for service, scope in self._services if (problem := service.problem())]
        # Only at the start: it shows that the account works. A later outage must not take the services out too.
        if not self._election.has_worked:
            found.append(f"election: {self._election.fault}")
        return found


def _probe(problems: list[str]) -> tuple[int, bytes]:
    if problems:
        return 503, ("\n".join(problems) + "\n").encode()
    return 200, b"ok\n"
