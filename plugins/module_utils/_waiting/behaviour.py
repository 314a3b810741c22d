# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How a kind adds to a wait, where judging the object as it is watched is not enough.

Most kinds need only a rule. A kind that needs more implements `WaitBehaviour`, and is listed in `_kinds/waits.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from .._client.deadline import Deadline
from .._client.objects import Object
from .._client.reader import ClusterReader
from .._readiness.verdict import Verdict
from .observer import Observer
from .owned import OwnedKind, OwnedObjects
from .target import Expectation, Finding
from .wait import View

#: Asks an object's controller to look at it again. Returns the object as written, or None if that is not allowed.
Refresh = Callable[[Object], "Object | None"]


@dataclass
class WaitAccess:
    """What a behaviour may use of the wait that it serves."""

    cluster: ClusterReader
    observer: Observer
    owned: OwnedObjects
    #: Judges an object by the rule for its kind.
    verdict: Callable[[Object, Expectation, Deadline], Verdict]
    #: None in a wait that only reads.
    refresh: Refresh | None
    #: The end of the whole wait, if its caller settles it in slices.
    until: Deadline | None
    #: Whether the present deadline is for only some of the targets, and so is not the end of the wait.
    is_interim: bool = False


class WaitBehaviour(Protocol):
    """A wait makes one instance, which serves all the kinds that are listed with its class."""

    def __init__(self, wait: WaitAccess) -> None: ...

    @staticmethod
    def trimmed(obj: Object) -> Object:
        """What a watch keeps of an object. For other kinds, it keeps all but the managedFields."""

    @staticmethod
    def owned_kind(obj: Object) -> OwnedKind | None:
        """The kind that the rule needs in `Context.owned` to judge the object as it is now, if any."""

    def review(self, view: View, obj: Object, verdict: Verdict, deadline: Deadline) -> Verdict:
        """Corrects the rule's verdict by what only a wait can find out."""

    def children(self, view: View, parent: Finding, deadline: Deadline) -> list[Finding]:
        """How the parent's descendants stand, for a target with `children: true`."""


#: The behaviour of each kind that has one, by API group and kind.
Behaviours = Mapping[tuple[str, str], type[WaitBehaviour]]
