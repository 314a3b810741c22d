# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Looks up the names of Applications' destinations in Argo CD's cluster Secrets."""

from __future__ import annotations

import base64

from ..._client.deadline import Deadline
from ..._client.discovery import SECRETS
from ..._client.errors import Forbidden
from ..._client.objects import Object, dig
from ..._client.reader import ClusterReader, Selection
from ..rules.application import home_of
from ..rules.destination import Place, cluster_name, place_of

_CLUSTER_LABEL = "argocd.argoproj.io/secret-type=cluster"


class Destinations:
    """Only a Place comes out of here, never a value of a Secret."""

    def __init__(self, cluster: ClusterReader) -> None:
        self._cluster = cluster
        self._servers: dict[str, dict[str, list[str]] | None] = {}
        self._looked_up: set[tuple[str, str, bool]] = set()

    def place(self, app: Object, deadline: Deadline) -> Place:
        name, home = cluster_name(app), home_of(app)
        # A name may be registered while we wait, so look for a missing one again once there are resources.
        question = (home, name, bool(dig(app, "status", "resources")))
        known = self._servers.get(home, {})
        if name and known is not None and name not in known and question not in self._looked_up:
            self._servers[home] = self._read(home, deadline)
            self._looked_up.add(question)
        return place_of(app, self._servers.get(home), self._cluster.connection.server)

    def _read(self, home: str, deadline: Deadline) -> dict[str, list[str]] | None:
        try:
            secrets = self._cluster.list(SECRETS, Selection(home, labels=_CLUSTER_LABEL), deadline).objects
        except Forbidden:
            return None
        servers: dict[str, list[str]] = {}
        for secret in secrets:
            servers.setdefault(_value(secret, "name"), []).append(_value(secret, "server"))
        return servers


def _value(secret: Object, key: str) -> str:
    return base64.b64decode(dig(secret, "data", key) or "").decode(errors="replace")
