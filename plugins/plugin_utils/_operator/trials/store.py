# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes to a Trial, and what is told about them afterwards."""

from __future__ import annotations

import time

from ....module_utils._client.deadline import Deadline
from ....module_utils._client.errors import NotFound
from ....module_utils._client.objects import Object, annotations_of, uid_of
from ....module_utils._trials.conditions import CREATED
from ....module_utils._trials.kinds import TRIALS
from ..manager.controller import Controller, name_of
from ..manager.events import Recorder, timestamp
from . import status
from .metrics import TrialMetrics
from .progress import PROGRESS
from .status import Event, Transition

COMPONENT = "trial-controller"


class Store:
    def __init__(self, controller: Controller, metrics: TrialMetrics) -> None:
        self._controller = controller
        self._metrics = metrics
        self._events = Recorder(controller, COMPONENT)

    def advance(self, trial: Object, transition: Transition, deadline: Deadline) -> bool:
        """Whether it wrote. Raises Conflict if the Trial has changed since it was read."""
        if not status.is_due(trial, transition):
            return False
        if not self.write_status(trial, status.advanced(trial, transition, timestamp(time.time())), deadline):
            return False
        if transition.type != CREATED and status.is_due(trial, status.created()):
            self._metrics.count(CREATED, trial)
        self._metrics.count(transition.type, trial)
        for event in transition.events:
            self.tell(trial, event)
        fields = {"object": "/".join(name_of(trial)), "condition": transition.type, "reason": transition.reason}
        self._controller.log.info(transition.message, extra=fields)
        return True

    def write_status(self, trial: Object, fields: Object, deadline: Deadline) -> bool:
        patch = {"metadata": {"resourceVersion": trial["metadata"]["resourceVersion"]}, "status": fields}
        return self._patch(trial, patch, "status", deadline)

    def save_progress(self, trial: Object, progress: str, deadline: Deadline) -> None:
        """Empty `progress` removes the annotation."""
        if progress != annotations_of(trial).get(PROGRESS, ""):
            patch = {"metadata": {"uid": uid_of(trial), "annotations": {PROGRESS: progress or None}}}
            self._patch(trial, patch, None, deadline)

    def remove_finalizer(self, trial: Object, finalizer: str, deadline: Deadline) -> None:
        rest = [name for name in trial["metadata"]["finalizers"] if name != finalizer]
        patch = {"metadata": {"resourceVersion": trial["metadata"]["resourceVersion"], "finalizers": rest}}
        if self._patch(trial, patch, None, deadline):
            self._controller.log.info(f"removed the finalizer {finalizer}", extra={"object": "/".join(name_of(trial))})

    def warn(self, trial: Object, reason: str, message: str) -> None:
        """For what no condition will show: an Event, and a line in the log."""
        self.tell(trial, Event(reason, message, warning=True))
        self._controller.log.warning(message, extra={"object": "/".join(name_of(trial)), "reason": reason})

    def tell(self, trial: Object, event: Event) -> None:
        if event.warning:
            self._events.warning(trial, event.reason, event.message)
        else:
            self._events.normal(trial, event.reason, event.message)

    def _patch(self, trial: Object, patch: Object, subresource: str | None, deadline: Deadline) -> bool:
        try:
            cluster = self._controller.cluster
            cluster.patch(TRIALS, *name_of(trial), patch, deadline, subresource=subresource, manager=COMPONENT)
        except NotFound:
            return False
        return True
