# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A platform as it has been rendered for one run, and the source that most components have."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..render.builder import DesiredStateBuilder
from ..render.bundle import Bundle
from ..render.state import DesiredState
from .protocols import Remembered, Source
from .steps.flow import Plan

if TYPE_CHECKING:
    from .apply.restarts import Restarts
    from .apply.rollout import Rollout


@dataclass(frozen=True)
class RenderedPlatform:
    """The desired state, and all that it takes to render a component again."""

    builder: DesiredStateBuilder
    #: By component. One that is disabled, or was done before a pause, has none.
    sources: Mapping[str, Source]
    restarts: Restarts

    @property
    def state(self) -> DesiredState:
        return self.builder.state

    def working_state(self) -> list[object]:
        of_sources = {id(holder): holder for source in self.sources.values() for holder in source.working_state()}
        return [self.builder, self.restarts, *of_sources.values()]


class Manifests:
    """The source of a component that has only plain objects: from files, from Kustomize or from a revision."""

    def __init__(self, builder: DesiredStateBuilder, component: str) -> None:
        self._builder, self._component = builder, component

    def bundle(self) -> Bundle:
        return Bundle(self._builder.state.objects[self._component])

    def render_again(self) -> None:
        self._builder.build({self._component: []})

    def install(self, rollout: Rollout) -> Plan[None]:
        return rollout.roll_out()

    def working_state(self) -> Iterable[object]:
        return ()

    def remember(self) -> Remembered | None:
        return None
