# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the sync windows of Applications' projects, and says which of them are closed."""

from __future__ import annotations

import contextlib
import threading
import time
from datetime import datetime, timedelta, timezone

from ..._client.deadline import Deadline
from ..._client.discovery import CONFIG_MAPS, Resource
from ..._client.errors import ApiError, Unavailable
from ..._client.objects import Object, dig
from ..._client.reader import ClusterReader
from ..._readiness.status import mapping, mappings
from ..._values import shorten
from ..kinds import PROJECTS
from ..rules.application import UNFINISHED_PHASES, home_of, project_of
from ..rules.sync_windows import closing_windows, describe, is_reported_blocked

_FRESH_SECONDS = 5.0
_READ_SECONDS = 5.0
_MOST_MINUTES_AHEAD = 24 * 60


class SyncWindows:
    """Where the project cannot be read, only what Argo CD reports counts."""

    def __init__(self, cluster: ClusterReader, stop: threading.Event | None = None) -> None:
        self._cluster, self._stop = cluster, stop
        self._lock = threading.Lock()
        self._read: dict[tuple[str, str, str], tuple[float, Object | None]] = {}

    def is_known(self, app: Object) -> bool:
        return self._closing(app, _now(), manual=True) is not None

    def why_closed(self, app: Object, *, manual: bool) -> str:
        """What forbids a new sync now, if anything is known to."""
        closing = self._closing(app, _now(), manual=manual)
        return _named(app, closing) if closing else ""

    def why_held(self, app: Object) -> str:
        """What keeps the present operation from going on, or from ending."""
        if app.get("operation") is None:
            return ""
        closing = self._closing(app, _now(), manual=_is_manual(app), started=_started(app))
        return _named(app, closing or []) if closing or is_reported_blocked(app) else ""

    def opens_within(self, app: Object, seconds: float) -> bool:
        """Whether the present operation, or else auto-sync, is known to be let through in that time."""
        ahead = [*range(0, int(min(seconds, _MOST_MINUTES_AHEAD * 60)), 60), min(seconds, _MOST_MINUTES_AHEAD * 60)]
        now, manual = _now(), _is_manual(app)
        return any(self._closing(app, now + timedelta(seconds=later), manual=manual) == [] for later in ahead)

    def _closing(
        self, app: Object, now: datetime, *, manual: bool, started: datetime | None = None
    ) -> list[Object] | None:
        project = self._get(PROJECTS, home_of(app), project_of(app))
        if project is None:
            return None
        closing = closing_windows(mappings(project, "spec", "syncWindows"), app, now, manual=manual, started=started)
        # A global project may add an allow window that is open.
        if closing and closing[0].get("kind") == "allow":
            return None if dig(self._get(CONFIG_MAPS, home_of(app), "argocd-cm"), "data", "globalProjects") else closing
        return closing

    def _get(self, resource: Resource, namespace: str, name: str) -> Object | None:
        key = (resource.kind, namespace, name)
        with self._lock:
            if key not in self._read or self._read[key][0] <= time.monotonic():
                found = None
                with contextlib.suppress(ApiError, Unavailable):
                    found = self._cluster.get(resource, namespace, name, Deadline(_READ_SECONDS, self._stop))
                self._read[key] = (time.monotonic() + _FRESH_SECONDS, found)
            return self._read[key][1]


def _named(app: Object, closing: list[Object]) -> str:
    project = f"AppProject {home_of(app)}/{project_of(app)}"
    if not closing:
        return f"a sync window of {project}"
    return f"the sync window {shorten(map(describe, closing), 3)} of {project}"


def _is_manual(app: Object) -> bool:
    return app.get("operation") is not None and not dig(app, "operation", "initiatedBy", "automated")


def _started(app: Object) -> datetime | None:
    state = mapping(app, "status", "operationState")
    with contextlib.suppress(ValueError):
        if state.get("phase") in UNFINISHED_PHASES:
            return datetime.strptime(str(state.get("startedAt")), "%Y-%m-%dT%H:%M:%S%z")
    return None


def _now() -> datetime:
    return datetime.now(timezone.utc)
