# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Answers a rendering's questions where there is no cluster: from a capture, or from a version of Kubernetes."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..._client.discovery import Resource
from ..._client.errors import KindMissing, Unavailable
from ..._client.objects import Key, Object, group_of
from ..._readiness.rules import is_built_in
from ..._values import suggestion
from ..model.built_in_apis import NEWEST, built_in_apis, minor_of
from ..model.capture import Capture
from .objects import DesiredObject
from .tools import VersionKind


class StatedCapabilities:
    """The Capabilities of a captured cluster, or of any cluster of one version."""

    def __init__(self, capture: Capture | None = None, version: str = f"v1.{NEWEST}.0") -> None:
        self._is_captured = capture is not None
        self._version = capture.version if capture else version
        self._apis = capture.apis if capture else built_in_apis(version)
        self._down = {gap.group for gap in capture.unlisted if not gap.kind} if capture else set()
        #: The groups of the platform's own CRDs.
        self._own_groups: set[str] = set()

    def kube_version(self) -> str:
        return self._version

    def api_versions(self) -> set[str]:
        kinds = (f"{resource.api_version}/{resource.kind}" for listed in self._apis.values() for resource in listed)
        return {*self._apis, *kinds}

    def resources(self, kinds: Sequence[VersionKind]) -> list[Resource | KindMissing | Unavailable]:
        return [self._resource(*kind) for kind in kinds]

    def learn(self, crd: Object) -> None:
        self._own_groups.add(crd["spec"]["group"])

    def _resource(self, api_version: str, kind: str) -> Resource | KindMissing | Unavailable:
        served, group = self._apis.get(api_version, []), group_of(api_version)
        for resource in served:
            if kind.lower() in (resource.kind.lower(), resource.plural):
                return resource
        same_kind = (it for listed in self._apis.values() for it in listed if it.kind == kind)
        others = sorted(it.api_version for it in same_kind if it.group == group or is_built_in(it.group))
        names = [resource.kind for resource in served]
        if not self._would_know(group, is_familiar=bool(others)):
            return Unavailable(f"it is not known whether the cluster serves {kind} in {api_version}")
        subject = "the captured cluster" if self._is_captured else f"Kubernetes {self._version}"
        hint = f"; it serves that kind in {', '.join(others)}" if others else suggestion(kind, names) if names else ""
        return KindMissing(f"{subject} does not serve the kind {kind} in {api_version}{hint}", names)

    def _would_know(self, group: str, is_familiar: bool) -> bool:
        """Whether a kind that is not listed is surely not served. A familiar one is served in another version."""
        if self._is_captured:
            return group not in self._down
        if is_built_in(group):
            return is_familiar or minor_of(self._version) <= NEWEST
        return group in self._own_groups


class NothingInstalled:
    """What is Installed before a platform's first install."""

    @property
    def default_namespace(self) -> str:
        return "default"

    def is_cluster_scoped(self, key: Key) -> bool:
        """Without its CRD, only the name of a kind such as ClusterIssuer can tell."""
        return not key.namespace and key.kind.startswith("Cluster") and key.kind != "Cluster"

    def shared_crds(self, components: Collection[str]) -> list[Key]:
        return []

    def refuse_claimed(self, obj: DesiredObject) -> None:
        """Only the records on a cluster say which platform has an object."""
