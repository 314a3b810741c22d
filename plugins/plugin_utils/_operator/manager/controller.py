# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs one reconciler for one term of leadership: its watches, its queue and its workers.

Each term starts from fresh lists, so a new leader never acts on what it saw before its predecessor's last write.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

from ....module_utils._client.cache import Listener
from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.errors import Conflict, Stopped
from ....module_utils._client.objects import Object
from ....module_utils._errors import SlipwayError
from .metrics import Metrics
from .queue import WorkQueue
from .scope import Scope

#: (namespace, name); the namespace is empty for a cluster-scoped object.
Name = tuple[str, str]
#: Brings one object to its wanted state. Returns the seconds after which to look again, or None to wait for a change.
#: An exception means a retry with backoff.
Reconcile = Callable[[Name, Deadline], float | None]

RECONCILE_SECONDS = 30.0
_STUCK_SECONDS = 10 * RECONCILE_SECONDS
_DRAIN_SECONDS = 5.0


def name_of(obj: Object) -> Name:
    return obj["metadata"].get("namespace") or "", obj["metadata"]["name"]


class Controller(Scope):
    """`cluster` refuses every write once the Lease is lost."""

    def __init__(self, name: str, cluster: Cluster, metrics: Metrics) -> None:
        super().__init__(name, cluster)
        self.queue: WorkQueue[Name] = WorkQueue()
        self._metrics = metrics
        metrics.introduce(name)
        self._workers: list[threading.Thread] = []
        self._crash = ""

    def enqueue(self, name: Name, after: float = 0.0) -> None:
        self.queue.add(name, after)

    def enqueuer(self, name: Callable[[Object], Name | None] = name_of) -> Listener:
        """A listener for `watch` that enqueues the name that a changed object leads to."""

        def listener(old: Object | None, new: Object | None) -> None:
            for found in {name(obj) for obj in (old, new) if obj}:
                if found:
                    self.enqueue(found)

        return listener

    def start(self, setup: Callable[[Controller], Reconcile], workers: int) -> None:
        self._spawn(self._prepare, setup, workers)

    def problems(self, tolerance: float) -> list[str]:
        found = super().problems(tolerance)
        if self._crash:
            found.append(f"{self.name}: the reconciler could not start: {self._crash}")
        if self.queue.longest_running() > _STUCK_SECONDS:
            found.append(f"{self.name}: a worker has been stuck for over {_STUCK_SECONDS:g}s")
        return found

    def interrupt(self) -> None:
        super().interrupt()
        self.queue.close()

    def drain(self) -> bool:
        """After `interrupt`: whether every worker has ended, so that no write of ours can still be on its way."""
        deadline = Deadline(_DRAIN_SECONDS)
        for worker in self._workers:
            worker.join(deadline.remaining)
        return not any(worker.is_alive() for worker in self._workers)

    def _spawn(self, target: Callable[..., None], *arguments: Any) -> None:
        thread = threading.Thread(target=target, args=arguments, name=self.name, daemon=True)
        thread.start()
        self._workers.append(thread)

    def _prepare(self, setup: Callable[[Controller], Reconcile], workers: int) -> None:
        try:
            reconcile = setup(self)
            self.wait_synced()
        except Stopped:
            return
        except Exception as error:  # the probes report it, and a restart tries again
            self._crash = str(error) or repr(error)
            self.log.exception("the reconciler could not start")
            return
        self.log.info("caches are synced; reconciling", extra={"workers": workers})
        while len(self._workers) < workers:
            self._spawn(self._work, reconcile)
        self._work(reconcile)

    def _work(self, reconcile: Reconcile) -> None:
        while name := self.queue.take():
            started, result = time.monotonic(), "requeue"
            try:
                again = reconcile(name, self.life.within(RECONCILE_SECONDS))
            except (Stopped, Conflict):
                self.queue.retry(name)  # a lost race is routine, and a Lease that was in doubt may yet be renewed
            except Exception as error:  # one object's fault must not end the worker
                result = "error"
                self._report(name, error, self.queue.retry(name))
            else:
                result = "success" if again is None else "requeue_after"
                self.queue.forget(name)
                if again is not None:
                    self.queue.add(name, again)
            finally:
                self.queue.done(name)
                self._metrics.reconciles.labels(self.name, result).inc()
                self._metrics.reconcile_time.labels(self.name).observe(time.monotonic() - started)

    def _report(self, name: Name, error: Exception, delay: float) -> None:
        self._metrics.reconcile_errors.labels(self.name).inc()
        fields = {"object": "/".join(filter(None, name)), "error": error, "retry_in": round(delay, 2)}
        self.log.error("reconcile failed", extra=fields, exc_info=None if isinstance(error, SlipwayError) else error)


class ReplicaController(Controller):
    """A reconciler that a service runs on every replica, without the Lease.

    It has only the queue and the workers. Open its watches on the service's scope, where the probes see them.
    """

    def __init__(self, scope: Scope, metrics: Metrics) -> None:
        super().__init__(scope.name, scope.cluster, metrics)
        self.has_synced = False
        self._scope = scope
        scope.on_close(self.close)

    def run(self, reconcile: Reconcile, workers: int = 1) -> None:
        def setup(controller: Controller) -> Reconcile:
            self._scope.wait_synced()
            self.has_synced = True
            return reconcile

        self.start(setup, workers)
