# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rules that judge one reference of one object. They are pure."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ..._client.objects import Key, Object, dig
from ..._values import nearest
from ..model.definition import Platform
from ..model.kinds import CLAIM
from .existing import DEFAULT_CLASS, Existing
from .pods import claim_templates
from .references import KIND, STORAGE_CLASS, Reference
from .supply import Supply


class Use(NamedTuple):
    """A reference, with the object that has it."""

    component: str
    user: Key
    reference: Reference


class Fault(NamedTuple):
    """What a rule has found."""

    #: It cannot work.
    is_certain: bool
    message: str


class CannotTell(NamedTuple):
    """A rule needs an answer that the cluster does not give."""

    subject: str


Verdict: TypeAlias = "Fault | CannotTell | None"


@dataclass(frozen=True)
class World:
    """What the rules judge by: the platform, and the cluster as the run will leave it."""

    platform: Platform
    supply: Supply
    existing: Existing
    #: The objects that the run deletes.
    leaving: Collection[Key]
    #: The Jobs and hooks that the run does not start. None if no run is planned.
    dormant: Collection[Key] | None

    def has(self, key: Key) -> bool | None:
        """Whether the cluster has it, apart from what the platform brings."""
        if key in self.leaving:
            return False
        if key.group_kind == KIND:
            kind, _dot, group = key.name.partition(".")
            return self.existing.serves(group, kind)
        if key.group_kind != STORAGE_CLASS:
            return self.existing.has(key)
        if key.name and self.existing.has(key):
            return True
        offered = self.existing.storage_classes()
        return None if offered is None else key.name in offered


def missing_reference(world: World, use: Use) -> Verdict:
    supply, target = world.supply, use.reference.target
    if use.reference.entry or supply.bringers_of(target) or supply.is_awaited(target):
        return None
    found = world.has(target)
    if found or (target.group_kind == STORAGE_CLASS and _has_its_claims(world, use.user)):
        return None
    if found is None:
        return CannotTell(_named(target))
    absence = "this run deletes" if target in world.leaving else "neither the cluster nor the platform has"
    message = f"needs {_named(target)}, which {absence}"
    if target.group_kind == KIND:  # where nothing could bring the kind, the platform has been refused already
        return Fault(False, f"{message}. A controller may bring it")
    return _unless_made(world, use, message, "make")


def missing_key(world: World, use: Use) -> Verdict:
    target, entry = use.reference.target, use.reference.entry
    if not entry:
        return None
    body = world.supply.body_of(target)
    written = entries_in(body or {})
    if dig(body, "type") == "kubernetes.io/service-account-token":
        written += ["token", "ca.crt", "namespace"]
    if entry in written or (world.supply.bringers_of(target) and not body) or not (body or world.has(target)):
        return None
    live = world.existing.entries_of(target) if world.has(target) is not False else ()
    if live is None and not body:
        return CannotTell(f"the keys of {target}")
    if live and entry in live:
        return None
    match = nearest(entry, [*written, *(live or ())])
    hint = f" (did you mean '{match}'?)" if match and match != entry else ""
    fault = _unless_made(world, use, f"reads the key '{entry}', which {target} lacks{hint}", "add")
    # A controller outside the platform may fill in an object that is written empty.
    is_left_open = body is not None and not written
    if fault.is_certain and live is None:  # an apply leaves the keys that others have set
        return Fault(False, f"{fault.message}. Something outside the platform may have added it")
    return fault._replace(is_certain=fault.is_certain and not is_left_open)


def missing_need(world: World, use: Use) -> Verdict:
    supply, component, reference = world.supply, use.component, use.reference
    bringers = supply.bringers_of(reference.target)
    if reference.entry or not (bringers and reference.is_awaited) or supply.up_to(component).intersection(bringers):
        return None
    if _is_met_without_the_platform(world, reference.target):
        return None
    other = next((name for name in bringers if component not in supply.up_to(name)), None)
    brings = f"uses {_named(reference.target)}, which component {other or bringers[0]} brings"
    if other:
        return Fault(False, f"{brings}. Add {other} to the `needs` of {component}")
    is_stuck = reference.is_required and world.has(reference.target) is False
    return Fault(
        is_stuck and (reference.target.kind in ("Namespace", KIND[1]) or _waits_for(world, use)),
        f"{brings} only after {component} is ready. Since {bringers[0]} needs {component}, move one of the objects",
    )


def early_hook(world: World, use: Use) -> Verdict:
    supply, reference, target = world.supply, use.reference, use.reference.target
    events = supply.events_of(use.user)
    # Before an upgrade the object is there, unless it is new in that upgrade. Only a plan can tell.
    is_run = world.dormant is not None and use.user not in world.dormant
    is_early = "pre-install" in events or (is_run and "pre-upgrade" in events and "post-install" not in events)
    if not (is_early and reference.is_required) or reference.entry:
        return None
    if supply.bringers_of(target) != [use.component] or supply.events_of(target) or not supply.body_of(target):
        return None
    if target.kind == "Namespace" or (found := world.has(target)):
        return None
    may_run_after = "post-upgrade" in events and "pre-upgrade" not in events
    return Fault(found is False and not may_run_after, f"runs before {target} is made, and needs it")


#: Each has its words in `RULES` of model/problems.py.
REFERENCE_RULES: dict[str, Callable[[World, Use], Verdict]] = {
    "missing-reference": missing_reference,
    "missing-key": missing_key,
    "early-hook": early_hook,
    "missing-need": missing_need,
}


def entries_in(obj: Object) -> list[str]:
    """The keys of a ConfigMap or a Secret."""
    sections = (obj.get(section) for section in ("data", "binaryData"))
    return [str(name) for section in sections if isinstance(section, dict) for name in section]


def _named(target: Key) -> str:
    return "a default StorageClass" if target == Key(*STORAGE_CLASS, "", DEFAULT_CLASS) else str(target)


def _unless_made(world: World, use: Use, message: str, verb: str) -> Fault:
    if maker := world.supply.maker_of(use.reference.target, use.user, use.component):
        return Fault(False, f"{message}. {maker[0].upper()}{maker[1:]} may {verb} it")
    return Fault(use.reference.is_required, message)


def _has_its_claims(world: World, user: Key) -> bool:
    """A claim that has been bound needs its class no more, and one that exists cannot be given another."""
    names = [f"{name}-{user.name}-0" for name in claim_templates(world.supply.body_of(user) or {})]
    claims = [user] if user.group_kind == CLAIM else [Key(*CLAIM, user.namespace, name) for name in names]
    return bool(claims) and all(world.has(claim) for claim in claims)


def _is_met_without_the_platform(world: World, target: Key) -> bool:
    """A volume of the platform may merely have the same class as many others of the cluster."""
    if target.group_kind != STORAGE_CLASS or world.supply.body_of(target):
        return False
    return not target.name or world.existing.has(target) is not False


def _waits_for(world: World, use: Use) -> bool:
    """Whether the component is ready only once the object that has the reference works."""
    component = world.platform.components[use.component]
    has_own_rule = any(rule.matches(use.user.kind, use.user.name) for rule in component.ready)
    return component.wait and not has_own_rule and use.user.kind in ("Deployment", "StatefulSet", "Job", "Pod")
