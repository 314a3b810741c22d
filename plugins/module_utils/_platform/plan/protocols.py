# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The two ways to extend a run: a source of objects, and a kind of object that needs more than an apply."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ..._client.deadline import Deadline
from ..._client.objects import Object
from ..render.bundle import Bundle
from ..render.state import DesiredState
from ..run import Run
from ..store.entries import Moves
from .removal.search import Search
from .steps.flow import Plan

if TYPE_CHECKING:
    from .apply.rollout import Rollout
    from .context import Context
    from .removal.component_removal import ComponentRemoval, Point


class Remembered(NamedTuple):
    """What a revision stores of a component besides its objects."""

    #: Keys of the component.
    terms: Mapping[str, Any]
    #: A rollback finds these under `stored` in the component's sources. The record shows only `chart`.
    #: A rendered source gives an `id`, which stays the same when its component is renamed.
    details: Mapping[str, Any] = MappingProxyType({})
    #: Large values, which revisions share while they stay the same.
    attachments: Sequence[Any] = ()
    #: Hooks that no Bundle has, because the run has not rendered the component.
    hooks: Sequence[Object] = ()


class Source(Protocol):
    """Where one component's objects come from."""

    def bundle(self) -> Bundle:
        """The latest rendering."""

    def render_again(self) -> None:
        """The component's files have been read again, with other outputs or generated values."""

    def install(self, rollout: Rollout) -> Plan[None]:
        """The steps that put the Bundle on the cluster: the rollout's own, and any before and after them."""

    def working_state(self) -> Iterable[object]:
        """The objects that rendering and planning change. A forecast's changes to them are undone before the run."""

    def remember(self) -> Remembered | None:
        """What a rollback needs in order to go back to this rendering."""


class Kind(ABC):
    """A kind of object with a controller that must be reckoned with. Only `remove` has no default."""

    def normalize(self, obj: Object, place: str) -> Object:
        """The object in the form that we send. `place` is where it was written."""
        return obj

    def dependants(self, run: Run, obj: Object, search: Search, deadline: Deadline) -> list[Object]:
        """For the guards: what a controller would delete along with this object."""
        return []

    def entered(self, context: Context, desired: DesiredState, moves: Moves) -> None:  # noqa: B027 (it is optional)
        """The desired objects have been entered in the record, and none of them has been written yet."""

    def install(self, rollout: Rollout, steps: Plan[None]) -> Plan[None]:
        """The steps that install a component, with any that this kind adds."""
        return steps

    @abstractmethod
    def remove(self, removal: ComponentRemoval) -> Mapping[Point, Callable[[], Plan[None]]]:
        """The steps that this kind adds at each point of a component's removal. It may raise to refuse that."""
