# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is to be removed, on which terms, and what becomes of each object. Teardown and prune share it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ...._client.objects import Object, annotations_of, labels_of, uid_of
from ...._values import shorten
from ...model import flux, marks
from ...model.component import Component
from ...model.fieldsets import applied_fields
from ...model.kinds import NAMESPACE, SYSTEM_NAMESPACES, is_default_object
from ...store.format import IMPLICIT, Entry
from ..change import Action


@dataclass(frozen=True)
class RemovalRequest:
    """What is to be removed of one component, and on which terms."""

    name: str
    entries: list[Entry]
    #: The component itself goes, not just some of its objects.
    whole: bool
    pruning: bool
    timeout: float
    discard: tuple[str, ...] = ()
    #: Objects that existed before the platform may go too.
    adopted: bool = False
    #: The component was installed with `adopt`.
    was_adopting: bool = False
    keep: bool = False
    handover: bool = False
    cascade: str = "none"
    #: The component's definition, if the run has one.
    component: Component | None = None

    @property
    def lets_go(self) -> bool:
        """Whether the component's objects all stay, because it is kept or was handed over."""
        return self.keep or (self.pruning and self.handover)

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
        if self.whole:
            return f"on component {self.name}, listed with `state: absent`, `{of_component}`"
        return f"on component {self.name} `{of_component}`"


class Decision(NamedTuple):
    """What a removal does with one recorded object: delete it, forget it or leave it."""

    action: Action
    #: Empty when there is nothing to report.
    reason: str = ""


def decide(entry: Entry, live: Object | None, request: RemovalRequest, platform: str, holder: str | None) -> Decision:
    """Decides about one object by itself, without what would go with it. `holder` is another platform that has it."""
    if live is None:
        return Decision(Action.FORGET)
    is_ours = _is_ours(entry, live, platform)
    if not is_ours and (entry.role == IMPLICIT or not (entry.uid or _has_our_marks(live, platform))):
        return Decision(Action.FORGET)
    if spared := _spare(entry, live, request, platform, holder):
        return spared
    if not (is_ours or request.adopted):
        names = applied_fields(live, marks.manager_of(platform))
        stay = f", and keeps the fields that we set: {shorten(names, 8)}" if names else ""
        return Decision(
            Action.LEAVE, f"it existed before this platform{stay}. To remove it, set {request.adopt_setting()}"
        )
    # A Namespace's default objects go with it, and Kubernetes makes them again until then.
    return Decision(Action.FORGET if is_default_object(entry.key) else Action.DELETE)


def _is_ours(entry: Entry, live: Object, platform: str) -> bool:
    """Whether the platform has created, adopted or inherited this very object."""
    is_same, is_applied = entry.uid == uid_of(live), marks.was_applied_by(live, platform)
    # A copy of our object carries its annotation, but has neither its UID nor our managed fields.
    if marks.is_stamped(live, platform) and (is_same or is_applied):
        return True
    if is_same and entry.owned and (is_applied or entry.inherited):
        return True
    return _is_inherited_namespace(entry, live)


def _is_inherited_namespace(entry: Entry, live: Object) -> bool:
    """Whether the platform that made this Namespace has left it to its other users."""
    return entry.key.group_kind == NAMESPACE and marks.LEFT_TO_OTHERS in annotations_of(live)


def _has_our_marks(live: Object, platform: str) -> bool:
    has_label = labels_of(live).get(marks.PLATFORM_LABEL) == platform
    return has_label or marks.is_stamped(live, platform) or marks.was_applied_by(live, platform)


def _spare(entry: Entry, live: Object, request: RemovalRequest, platform: str, holder: str | None) -> Decision | None:
    """The decision for an object that stays whether or not it is ours. None if nothing protects it."""
    has_other_uid = entry.uid and entry.uid != uid_of(live)
    if has_other_uid and not (marks.was_applied_by(live, platform) or _is_inherited_namespace(entry, live)):
        reason = "something else re-created it. To remove it too, first install with `adopt: true`"
        return Decision(Action.FORGET, reason)
    if request.pruning and entry.held_for:
        remedy = "enable or remove that one"
        if not request.component:
            remedy += f", or list {request.name} with `state: absent`"
        return Decision(Action.LEAVE, f"the disabled component {entry.held_for} may hold it. To prune it, {remedy}")
    if reason := _why_kept(entry, live, request) or _why_somebody_elses(entry, live, request, holder):
        return Decision(Action.FORGET, reason)
    return None


def _why_kept(entry: Entry, live: Object, request: RemovalRequest) -> str:
    if entry.key.group_kind == NAMESPACE and entry.key.name in SYSTEM_NAMESPACES:
        return "it is one of Kubernetes' own Namespaces"
    if request.keep:
        return "its component has `keep: true`. To remove it, first install with `keep: false`"
    if annotation := marks.keeping_annotation(live):
        return f"it is annotated to be kept. To remove it, first take the annotation `{annotation}` off it"
    if entry.keep:
        return "its manifest asks for it to be kept. To remove it, first install without that"
    return ""


def _why_somebody_elses(entry: Entry, live: Object, request: RemovalRequest, holder: str | None) -> str:
    if holder and entry.key.group_kind == NAMESPACE:
        return f"platform {holder} uses it too, and it goes with its last user"
    if holder:
        return f"it belongs to platform {holder}, and goes with that one"
    if request.pruning and request.handover:
        return "it was handed over, and is never pruned. To prune it, first install with `handover: false`"
    if entry.is_left_over and flux.is_tracked_only_as_a_release(live):
        return ""  # it was left over when we took its release from Flux
    if request.pruning and (tool := marks.gitops_tool_of(live)):
        return f"{tool} tracks it now. To remove it, take it out of what {tool} deploys"
    return ""
