# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What rendering needs from outside. None of it is a cluster, so a platform can be rendered without one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast

from ..._client.discovery import Resource
from ..._client.errors import KindMissing, Unavailable
from ..._client.objects import Key, Object
from ..._invocation import RunProgram
from ..._secrets.redactor import Redactor
from .objects import DesiredObject

_T = TypeVar("_T")
#: A kind as manifests name it: its API version and its name.
VersionKind = tuple[str, str]


class Capabilities(Protocol):
    """What the cluster that a rendering is for serves."""

    def kube_version(self) -> str: ...

    def api_versions(self) -> set[str]:
        """As a chart sees them: each group's versions, and each of those with its kinds."""

    def resources(self, kinds: Sequence[VersionKind]) -> list[Resource | KindMissing | Unavailable]:
        """Each kind, or why it is not served."""

    def learn(self, crd: Object) -> None:
        """The platform brings this CRD."""


class Installed(Protocol):
    """What earlier installs have settled, which a rendering must keep to."""

    @property
    def default_namespace(self) -> str:
        """Where an object goes that names no namespace, and whose component names none."""

    def is_cluster_scoped(self, key: Key) -> bool:
        """For an object whose kind is not served now: whether it was found to have no namespace before."""

    def shared_crds(self, components: Collection[str]) -> list[Key]:
        """The CRDs of these components that other components have too."""

    def refuse_claimed(self, obj: DesiredObject) -> None:
        """Raises if the object belongs to another platform."""


@dataclass(frozen=True)
class Tools:
    """The programs, the capabilities and the ways to talk to the user."""

    capabilities: Capabilities
    run_program: RunProgram
    redactor: Redactor
    warn: Callable[[str], None]
    #: What has been rendered, and is needed more than once.
    cache: dict[Any, Any] = field(default_factory=dict)

    def cached(self, key: Any, make: Callable[[], _T]) -> _T:
        if key not in self.cache:
            self.cache[key] = make()
        return cast(_T, self.cache[key])
