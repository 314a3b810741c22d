# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What every planner works with."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from ..._client.deadline import Deadline
from ..._client.objects import Key, Object
from ..render.state import DesiredState
from ..run import Run
from ..store.entries import Moves
from ..store.history.earlier_runs import EarlierRuns
from ..store.other_platforms import OtherPlatforms
from ..store.stored_state import StoredState
from ..store.working_record import WorkingRecord
from .change import Change
from .removal.decisions import RemovalRequest
from .removal.guard import GuardResult, check_recreation
from .removal.scope import RemovalScope
from .removal.search import Search
from .result import Result

if TYPE_CHECKING:
    from .protocols import Kind


class Approval(Protocol):
    """What a planner may ask of the approved plan. Only the Writer and the Forecast enforce it."""

    @property
    def id(self) -> str: ...

    def creates(self, key: Key) -> bool: ...

    def lists(self, change: Change) -> bool: ...


@dataclass(frozen=True)
class Context:
    """One run on one reading of the record. Nothing in here can write to the cluster."""

    run: Run
    stored: StoredState
    #: What the steps so far have come to.
    result: Result
    kinds: Sequence[Kind]
    earlier_runs: EarlierRuns
    approval: Approval | None
    #: The run goes on after a pause.
    is_resumed: bool
    #: The record's Namespace, if this run creates it in order to take the lock.
    new_home: Object | None = None
    #: The components that had a dry run refused because a webhook did not answer.
    unadmitted: Collection[str] = ()

    @property
    def record(self) -> WorkingRecord:
        return self.stored.record

    @property
    def others(self) -> OtherPlatforms:
        return self.stored.others

    def entered(self, desired: DesiredState, moves: Moves) -> None:
        """Tell the kinds that desired objects have been entered in the record."""
        for kind in self.kinds:
            kind.entered(self, desired, moves)

    def removal_scope(self) -> RemovalScope:
        result, trust, kept = self.result, self.stored.trust, self.result.kept_objects()
        return RemovalScope(
            self.run, self.record, self.others, trust, self._dependants, kept, result.deleted, result.cleared
        )

    def guard_recreation(
        self, obj: Object, component: str, discard: tuple[str, ...], deadline: Deadline
    ) -> GuardResult:
        """The guard for an object that is deleted in order to create it again."""
        request = RemovalRequest(component, [], False, True, deadline.seconds, discard)
        return check_recreation(self.removal_scope(), obj, request, deadline)

    def _dependants(self, obj: Object, search: Search, deadline: Deadline) -> list[Object]:
        return [found for kind in self.kinds for found in kind.dependants(self.run, obj, search, deadline)]
