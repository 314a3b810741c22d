# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Sharing a cluster with Katib's controller, and taking over from it."""

from __future__ import annotations

import time
from collections.abc import Callable

from ....module_utils._client.discovery import Resource
from ....module_utils._client.objects import Object, labels_of
from ....module_utils._client.reader import Selection
from ..manager.controller import Controller
from ..settings import Settings

FINALIZER = "clean-metrics-in-db"
_EXPERIMENT_LABEL = "katib.kubeflow.org/experiment"
_DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments", True)
_NAME = "katib-controller"


def has_experiment(trial: Object) -> bool:
    return _EXPERIMENT_LABEL in labels_of(trial)


def finalizers_of(trial: Object) -> list[str]:
    return list(trial["metadata"].get("finalizers") or [])


class Katib:
    """Its Deployment may be gone for a moment only, as under `kubectl replace --force`."""

    def __init__(self, controller: Controller, settings: Settings, on_change: Callable[[], None]) -> None:
        self._log = controller.log
        self._settings = settings
        self._on_change = on_change
        self._was_here = False
        self._absent_since: float | None = time.monotonic()
        # In one namespace only: otherwise whoever may create a Deployment could switch Trials off for everybody.
        selection = Selection(settings.katib_namespace, _NAME, metadata_only=True)
        self._cache = controller.watch(_DEPLOYMENTS, selection, listener=self._changed)

    @property
    def present(self) -> bool:
        return bool(self._cache.objects())

    def grace_left(self, trial: Object) -> float:
        """A new leader cannot tell how long Katib has been away, so it waits with the Trials that Katib has seen."""
        if self._absent_since is None:  # the listener is about to hear that it is gone
            return self._settings.katib_grace
        if self._was_here or has_experiment(trial) or FINALIZER in finalizers_of(trial):
            return max(0.0, self._absent_since + self._settings.katib_grace - time.monotonic())
        return 0.0

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if old and new:
            return
        self._was_here, self._absent_since = True, None if new else time.monotonic()
        subject = f"Katib's controller ({self._settings.katib_namespace}/{_NAME})"
        if new:
            self._log.warning(f"{subject} runs Trials here, so they are left alone")
        else:
            self._log.info(f"{subject} is gone, so Trials are taken up in {self._settings.katib_grace:g}s")
        self._on_change()
