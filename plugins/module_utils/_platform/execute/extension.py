# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The protocol through which an integration, such as a chart renderer, takes part in a run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from ..._client.deadline import Deadline
from ..._client.objects import Object
from ..plan.apply.rollout import Rollout
from ..plan.removal.order import ComponentRemoval, Point
from ..plan.removal.search import Search
from ..plan.result import Result
from ..render.builder import DesiredStateBuilder
from ..render.state import DesiredState
from ..run import Run
from ..store.entries import Moves
from ..store.format import Record
from ..store.working_record import WorkingRecord


class Remembered(NamedTuple):
    """What an extension adds to a component in a revision. The record shows `terms`, and of `details` the `chart`."""

    #: Keys of the component.
    terms: Mapping[str, Any]
    #: A rollback finds the rest under `stored` in the component's sources.
    details: Mapping[str, Any] = MappingProxyType({})
    hooks: Sequence[Object] = ()
    #: Large values, which revisions share while they stay the same.
    attachments: Sequence[Any] = ()


class Extension:
    """Each method does nothing by default. One instance serves one run, on many threads."""

    def __init__(self, run: Run, result: Result) -> None:
        self.run, self.result = run, result

    def transform(self, obj: Object, place: str) -> Object:
        """A step on each object's way to the desired state. `place` is where it was written."""
        return obj

    def render(self, builder: DesiredStateBuilder, record: WorkingRecord, scope: Collection[str]) -> None:
        """Add objects to the desired state, before the first write. The run applies the components in `scope`."""

    def render_again(self, component: str, record: WorkingRecord) -> bool:
        """The component's sources have been read again, with other values. True if this has built its objects."""
        return False

    def hooks_of(self, component: str) -> list[Object]:
        """What it may run for the component, besides the objects of the desired state."""
        return []

    def entered(self, desired: DesiredState, record: WorkingRecord, moves: Moves) -> None:
        """The desired state has been entered in the record."""

    def install(self, rollout: Rollout, proceed: Callable[[], None]) -> None:
        """Install one component. `proceed` does it the usual way."""
        proceed()

    def remember(self, component: str, record: Record) -> Remembered | None:
        """For a revision. If `record` is not the run's own, it is for a snapshot of what was there before the run."""
        return None

    def cascade(self, obj: Object, search: Search, deadline: Deadline) -> list[Object]:
        """For the guards: what a controller would delete along with this object."""
        return []

    def plan_removal(self, removal: ComponentRemoval) -> Mapping[Point, Callable[[], None]]:
        """What to do at each point of a component's removal. This must not write, and may raise to refuse."""
        return {}
