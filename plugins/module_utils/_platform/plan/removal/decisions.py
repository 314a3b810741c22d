# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is to be removed, on which terms, and what becomes of each object. Teardown and prune share it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from ...._client.objects import Object, annotations_of, labels_of, uid_of
from ...._values import shorten
from ...model import marks
from ...model.component import Component
from ...model.fields import applied_fields
from ...record.format import IMPLICIT, Entry


@dataclass(frozen=True)
class Order:
    """One component's share of a removal."""

    name: str
    entries: list[Entry]
    #: The component itself goes, not just some of its objects.
    whole: bool
    pruning: bool
    timeout: float
    discard: tuple[str, ...] = ()
    adopted: bool = False
    was_adopting: bool = False
    keep: bool = False
    handover: bool = False
    cascade: str = "none"
    #: Where the definition is at hand.
    component: Component | None = None

    def discard_setting(self, kinds: Iterable[str]) -> str:
        listed = ", ".join(dict.fromkeys([*self.discard, *sorted(kinds)]))
        return self._setting(f"discard: [{listed}]", f"teardown_discard: [{listed}]")

    def adopt_setting(self) -> str:
        """A component's own `adopt` is about the objects that it has, not about those that have left it."""
        if self.pruning and (self.was_adopting or not self.whole):
            return "`install_adopted: true`"
        return self._setting("adopt: true", "teardown_adopted: true")

    def _setting(self, of_component: str, of_teardown: str) -> str:
        if not self.pruning:
            return f"`{of_teardown}`"
        return f"on component {self.name}{', listed with `state: absent`,' if self.whole else ''} `{of_component}`"


class Action(Enum):
    DELETE = "delete"
    #: It leaves the record.
    FORGET = "forget"
    #: It stays in the record, so that a later run with the right setting can still remove it.
    LEAVE = "leave"


class Fate(NamedTuple):
    action: Action
    #: Empty when there is nothing to report.
    reason: str = ""


def fate_of(entry: Entry, live: Object | None, order: Order, platform: str, holder: str | None) -> Fate:
    """`holder` is another platform that claims the object."""
    if live is None:
        return Fate(Action.FORGET)
    is_namespace = entry.key.group_kind == marks.NAMESPACE
    stamped, applied = marks.is_stamped(live, platform), marks.was_applied_by(live, platform)
    same, inherited = entry.uid == uid_of(live), is_namespace and marks.LEFT_TO_OTHERS in annotations_of(live)
    # A copy of our object carries its annotation, but has neither its UID nor our managed fields.
    ours = (stamped and (same or applied)) or (same and entry.owned and applied) or inherited
    touched = stamped or applied or labels_of(live).get(marks.PLATFORM_LABEL) == platform
    if not ours and (entry.role == IMPLICIT or not (entry.uid or touched)):
        return Fate(Action.FORGET)
    if entry.uid and not (same or applied or inherited):
        return Fate(Action.FORGET, "something else re-created it. To remove it too, first install with `adopt: true`")
    if order.pruning and entry.held_for:
        remedy = "enable or remove that one" + (
            "" if order.component else f", or list {order.name} with `state: absent`"
        )
        return Fate(Action.LEAVE, f"the disabled component {entry.held_for} may hold it. To prune it, {remedy}")
    if reason := _why_let_go(entry, live, order, holder):
        return Fate(Action.FORGET, reason)
    if not (ours or order.adopted):
        names = applied_fields(live, marks.manager_of(platform))
        stay = f", and keeps the fields that we set: {shorten(names, 8)}" if names else ""
        return Fate(Action.LEAVE, f"it existed before this platform{stay}. To remove it, set {order.adopt_setting()}")
    # These go with their Namespace, and come back until it does.
    return Fate(Action.FORGET if marks.is_furniture(entry.key) else Action.DELETE)


def _why_let_go(entry: Entry, live: Object, order: Order, holder: str | None) -> str:
    if entry.key.group_kind == marks.NAMESPACE and entry.key.name in marks.SYSTEM_NAMESPACES:
        return "it is one of Kubernetes' own Namespaces"
    if order.keep:
        return "its component has `keep: true`. To remove it, first install with `keep: false`"
    if annotation := marks.keeping_annotation(live):
        return f"it is annotated to be kept. To remove it, first take the annotation `{annotation}` off it"
    if entry.keep:
        return "its manifest asks for it to be kept. To remove it, first install without that"
    if holder and entry.key.group_kind == marks.NAMESPACE:
        return f"platform {holder} uses it too, and it goes with its last user"
    if holder:
        return f"it belongs to platform {holder}, and goes with that one"
    if order.pruning and order.handover:
        return "it was handed over, and is never pruned. To prune it, first install with `handover: false`"
    if order.pruning and (tool := marks.gitops_tool_of(live)):
        return f"{tool} tracks it now. To remove it, take it out of what {tool} deploys"
    return ""
