# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The Trial reconciler's place in the manager."""

from __future__ import annotations

import contextlib

from ....module_utils._client.deadline import Deadline
from ....module_utils._client.errors import ClusterError, Conflict, Stopped
from ....module_utils._client.objects import Object, is_terminating, uid_of, without_managed_fields
from ....module_utils._client.reader import Selection
from ....module_utils._trials.kinds import TRIALS
from ..manager.controller import Controller, Name, name_of
from ..manager.manager import Manager
from ..settings import Settings
from .job import owning_trial
from .katib import FINALIZER, Katib, finalizers_of
from .metrics import DELETED, TrialMetrics
from .run import Run, Tools
from .status import Event
from .store import Store
from .watches import Watches

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_FINAL_SAVE_SECONDS = 3.0


def add_trials(manager: Manager, settings: Settings) -> None:
    metrics = TrialMetrics(manager.metrics.registry)
    manager.add_reconciler(
        "trials", lambda controller: TrialReconciler(controller, settings, metrics).reconcile, settings.trial_workers
    )


class TrialReconciler:
    def __init__(self, controller: Controller, settings: Settings, metrics: TrialMetrics) -> None:
        self._controller = controller
        self._metrics = metrics
        self._runs: dict[Name, Run] = {}
        self._tools = Tools(controller, settings, Watches(controller, self._job_seen), Store(controller, metrics))
        self._trials = controller.watch(TRIALS, Selection(), listener=self._trial_changed, transform=_trim)
        self._katib = Katib(controller, settings, self._enqueue_all)
        metrics.current = lambda: [] if self._katib.present else self._trials.objects()
        controller.on_close(self._close)

    def reconcile(self, name: Name, deadline: Deadline) -> float | None:
        trial = None if self._katib.present else self._trials.get(*name)
        wait = self._katib.grace_left(trial) if trial else 0
        if (run := self._runs.get(name)) and (trial is None or is_terminating(trial) or run.uid != uid_of(trial)):
            self._runs.pop(name).stop()
        if trial is None or wait:
            return wait or None
        if is_terminating(trial):
            self._release(trial, deadline)
            return None
        if name not in self._runs:
            self._runs[name] = Run(self._tools, trial)
        try:
            return self._runs[name].step(trial, deadline)
        except (Stopped, Conflict):
            raise
        except Exception as error:
            self._tools.store.tell(trial, Event("ReconcileFailed", f"Failed to reconcile: {error}", warning=True))
            raise

    def _release(self, trial: Object, deadline: Deadline) -> None:
        """Katib's finalizer outlives Katib. Like any other, it is removed only when the user names it."""
        named, store = self._tools.settings.trial_remove_finalizer, self._tools.store
        if named in finalizers_of(trial):
            store.remove_finalizer(trial, named, deadline)
        elif FINALIZER in finalizers_of(trial):
            message = (
                f"The deletion waits for Katib's finalizer {FINALIZER}, but Katib's controller is gone. Remove the "
                f"finalizer, or let the operator do so: operator_settings: {{trial_remove_finalizer: {FINALIZER}}}"
            )
            store.warn(trial, "DeletionHeld", message)

    def _trial_changed(self, old: Object | None, new: Object | None) -> None:
        if old and not new:
            self._metrics.count(DELETED, old)
        if trial := new or old:
            self._controller.enqueue(name_of(trial))

    def _job_seen(self, job: Object) -> None:
        if (run := self._runs.get(name_of(job))) and owning_trial(job) == run.uid:
            run.last_job = job

    def _enqueue_all(self) -> None:
        for trial in self._trials.objects():
            self._controller.enqueue(name_of(trial))

    def _close(self) -> None:
        """Hand what has been read to the next leader: the log may be rotated before it looks."""
        self._metrics.current = list
        deadline = Deadline(_FINAL_SAVE_SECONDS)
        for name, run in list(self._runs.items()):
            run.stop()
            if not deadline.expired and (trial := self._trials.get(*name)):
                with contextlib.suppress(ClusterError):  # the Lease may be lost already
                    run.save(trial, deadline)


def _trim(trial: Object) -> Object:
    trial["metadata"].get("annotations", {}).pop(_LAST_APPLIED, None)
    return without_managed_fields(trial)
