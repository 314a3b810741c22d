# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Answers a rendering's questions from the cluster and the record."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

from ..._client.discovery import Resource
from ..._client.errors import ClusterError, KindMissing, Unavailable
from ..._client.objects import Key, Object, group_of
from ..._readiness.rules import is_built_in
from ..render.objects import DesiredObject
from ..render.tools import Tools, VersionKind
from ..run import Run
from ..store.stored_state import StoredState


def tools_of(run: Run) -> Tools:
    return Tools(ClusterCapabilities(run), run.run_program, run.redactor, run.warn, run.cache)


class ClusterCapabilities:
    """The Capabilities of the cluster as it is now."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def kube_version(self) -> str:
        return self._run.server_version().result()

    def api_versions(self) -> set[str]:
        discovery, deadline = self._run.cluster.discovery, self._run.brief()
        found = {version for versions in discovery.group_versions(deadline).values() for version in versions}
        with suppress(ClusterError):
            for resource in discovery.everything(deadline.within(1)):
                found |= {resource.api_version, f"{resource.api_version}/{resource.kind}"}
        return found

    def resources(self, kinds: Sequence[VersionKind]) -> list[Resource | KindMissing | Unavailable]:
        return self._run.each(self._discover, kinds)

    def learn(self, crd: Object) -> None:
        self._run.judge.learn(crd)

    def _discover(self, kind: VersionKind) -> Resource | KindMissing | Unavailable:
        run = self._run
        # A broken aggregated API is for its own component to wait for.
        deadline = run.brief() if is_built_in(group_of(kind[0])) else run.brief().within(1)
        try:
            return run.cluster.resource(*kind, deadline)
        except (KindMissing, Unavailable) as error:
            return error


class Recorded:
    """What is Installed, by the records of this platform and of the others."""

    def __init__(self, stored: StoredState) -> None:
        self._record, self._others = stored.record, stored.others

    @property
    def default_namespace(self) -> str:
        return self._record.default_namespace

    def is_cluster_scoped(self, key: Key) -> bool:
        return key._replace(namespace="") in self._record.entries

    def shared_crds(self, components: Collection[str]) -> list[Key]:
        return [entry.key for entry in self._record.listed() if entry.shared_with and entry.component in components]

    def refuse_claimed(self, obj: DesiredObject) -> None:
        self._others.refuse_claimed(obj)
