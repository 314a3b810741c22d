# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The client through which the engine reaches a throw-away cluster. It disarms what is written, and tells of it."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

from ...module_utils._client.cluster import Cluster
from ...module_utils._client.deadline import Backoff, Deadline
from ...module_utils._client.discovery import CRDS, LEASES, Discovery
from ...module_utils._client.errors import CannotConnect, Expired, Unavailable
from ...module_utils._client.objects import Object, dig
from ...module_utils._client.transport import Transport, _Setback
from .._control_plane.errors import ControlPlaneError
from .cluster import ThrowAwayCluster
from .disarming import disarmed

#: Gets each object that the server has stored, or has begun to delete.
Listener = Callable[[Object], None]

#: The server refuses a Pod in these words until its account exists, and the engine would retry until its timeout.
_NO_ACCOUNT = "error looking up service account"
_SECONDS_FOR_AN_ACCOUNT = 10.0
# The server needs many times a large CRD's size to apply it, and shares this machine's memory and cores.
_LARGE_BYTES, _LARGE_AT_ONCE = 100_000, 2


class EngineClient(Cluster):
    def __init__(self, cluster: ThrowAwayCluster, listener: Listener) -> None:
        super().__init__(cluster.connection)
        self.transport = _DisarmingTransport(cluster, listener)
        self.discovery = Discovery(self.transport)


class _DisarmingTransport(Transport):
    """All the clients of a run share it, those for dry runs included."""

    def __init__(self, cluster: ThrowAwayCluster, listener: Listener) -> None:
        super().__init__(cluster.connection)
        self._cluster, self._listener = cluster, listener
        self._large_writes = threading.Semaphore(_LARGE_AT_ONCE)
        self._first_refused: dict[str, float] = {}

    def send(self, method: str, path: str, deadline: Deadline, **options: Any) -> Any:
        if method == "GET" and path == CRDS.path() and _is_for_a_first_page(options.get("query") or {}):
            with suppress(Expired):  # the cache has not caught up within three seconds
                query = self._from_the_watch_cache(options["query"])
                return super().send(method, path, deadline, **{**options, "query": query})
        if method == "GET" or path.startswith(LEASES.path().rpartition("/")[0]):
            return super().send(method, path, deadline, **options)
        query, body = options.get("query") or {}, json.loads(options["body"])
        if _is_object(body) and (harmless := disarmed(body)):
            # The server still judges the object as it was written.
            super().send(method, path, deadline, **{**options, "query": {**query, "dryRun": "All"}})
            options["body"] = json.dumps(harmless, ensure_ascii=False).encode()
        with self._large_writes if len(options["body"]) > _LARGE_BYTES else nullcontext():
            response = super().send(method, path, deadline, **options)
        if not (query.get("dryRun") or dig(body, "dryRun")) and _is_object(answer := json.loads(response.data)):
            self._cluster.note_written(answer)
            self._listener(answer)
        return response

    def _from_the_watch_cache(self, query: dict[str, Any]) -> dict[str, Any]:
        """The query for a list of CRDs that has all the engine's writes, and that the server answers from its memory.

        conda-forge's etcd is too old for the server to do so by itself, and it would decode every schema for each list.
        """
        version = {
            "resourceVersion": str(max(self._cluster.crd_versions, default=0)),
            "resourceVersionMatch": "NotOlderThan",
        }
        return {**query, **version, "limit": None}

    def _pause_after(self, setback: _Setback, backoff: Backoff, deadline: Deadline) -> None:
        try:
            self._cluster.plane.supervisor.require_running()
        except ControlPlaneError as error:
            raise CannotConnect(str(error)) from error
        if _NO_ACCOUNT in (setback.server_message or ""):
            since = self._first_refused.setdefault(setback.fault, time.monotonic())
            if time.monotonic() - since > _SECONDS_FOR_AN_ACCOUNT:
                raise Unavailable(setback.fault, server_message=setback.server_message)
        super()._pause_after(setback, backoff, deadline)


def _is_for_a_first_page(query: dict[str, Any]) -> bool:
    return "limit" in query and not query.get("continue")


def _is_object(body: Any) -> bool:
    """A patch, a review of rights and the answer to most deletions are not."""
    return bool(dig(body, "apiVersion") and dig(body, "kind") and dig(body, "metadata", "name"))
