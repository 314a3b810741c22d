# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Owner references, as the garbage collector reads them. Pure, but for `resolve_kinds`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._client.deadline import Deadline
from .._client.discovery import Resource
from .._client.errors import Forbidden, KindMissing, Unavailable
from .._client.objects import Key, Object, group_of, owner_references_of, uid_of
from .._client.reader import ClusterReader

Reference = dict[str, Any]
#: From a reference's (apiVersion, kind) to what is served for it, or to None. A kind that is left out is unknown.
Kinds = Mapping[tuple[str, str], "Resource | None"]

_DISCOVERY_SECONDS = 3.0


@dataclass
class Revision:
    """An object's references after a change. `others` are those that stay beside ours."""

    references: list[Reference] = field(default_factory=list)
    others: list[Reference] = field(default_factory=list)
    removed: list[tuple[Reference, str]] = field(default_factory=list)


def reference_to(owner: Object) -> Reference:
    """Not a controller's reference, so that it fits beside one, and never one that holds up the owner's deletion."""
    name = owner["metadata"]["name"]
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid_of(owner)}


def describe(reference: Reference) -> str:
    return f"{reference['kind']} {reference['name']}"


def is_owned_by(obj: Object, owner: Object) -> bool:
    return any(reference["uid"] == owner["metadata"]["uid"] for reference in owner_references_of(obj))


def points_at(reference: Reference, owners: Collection[Key]) -> bool:
    """By name, whatever the UID."""
    named = (group_of(reference["apiVersion"]), reference["kind"], reference["name"])
    return any(named == (owner.group, owner.kind, owner.name) for owner in owners)


def resolve_kinds(cluster: ClusterReader, objects: Iterable[Object], deadline: Deadline) -> Kinds:
    kinds: dict[tuple[str, str], Resource | None] = {}
    for named in {_kind(reference) for obj in objects for reference in owner_references_of(obj)}:
        try:
            kinds[named] = cluster.discovery.in_any_version(*named, deadline.within(_DISCOVERY_SECONDS))
        except KindMissing:
            kinds[named] = None
        except (Unavailable, Forbidden):
            continue  # an aggregated API that is down proves nothing about its objects
    return kinds


def why_unresolvable(reference: Reference, dependant: Object, kinds: Kinds) -> str | None:
    """One such reference makes the garbage collector give up on the dependant, whatever its other owners."""
    if reason := _why_hopeless(reference, dependant, kinds):
        return reason
    return _not_served(reference) if _as_served(reference, kinds) != reference else None


def with_owner(dependant: Object, wanted: Reference, ours: Collection[Key], kinds: Kinds) -> Revision:
    """Add `wanted`, in place of any other reference to one of `ours`, and clear away what would defeat it."""
    revision = Revision()
    for reference in owner_references_of(dependant):
        served = _as_served(reference, kinds)
        if reason := _why_hopeless(reference, dependant, kinds):
            revision.removed.append((reference, reason))
        elif served["uid"] == wanted["uid"]:
            revision.references.append(served)
        elif not (points_at(served, ours) and (_is_plain(served) or _same_name(served, wanted))):
            revision.references.append(served)
            revision.others.append(served)
    if all(reference["uid"] != wanted["uid"] for reference in revision.references):
        revision.references.append(wanted)
    return revision


def without_owner(dependant: Object, ours: Collection[Key]) -> Revision:
    kept = [
        reference
        for reference in owner_references_of(dependant)
        if not (points_at(reference, ours) and _is_plain(reference))
    ]
    return Revision(references=kept, others=kept)


def _is_plain(reference: Reference) -> bool:
    """We set neither flag, so a reference that has one is somebody else's, even if it names our owner."""
    return not (reference.get("controller") or reference.get("blockOwnerDeletion"))


def _same_name(one: Reference, other: Reference) -> bool:
    return (one["kind"], one["name"]) == (other["kind"], other["name"])


def _kind(reference: Reference) -> tuple[str, str]:
    return reference["apiVersion"], reference["kind"]


def _why_hopeless(reference: Reference, dependant: Object, kinds: Kinds) -> str | None:
    if _kind(reference) not in kinds:
        return None
    resource = kinds[_kind(reference)]
    if resource is None:
        return _not_served(reference)
    if resource.namespaced and not dependant["metadata"].get("namespace"):
        return f"a {resource.kind} is namespaced, and cannot own a cluster-scoped object"
    return None


def _not_served(reference: Reference) -> str:
    return f"the cluster does not serve the kind {reference['kind']} in {reference['apiVersion']}"


def _as_served(reference: Reference, kinds: Kinds) -> Reference:
    """An owner whose API version was retired is still an owner: its reference is mended, not dropped."""
    resource = kinds.get(_kind(reference))
    if resource is None:
        return reference
    kind = reference["kind"] if reference["kind"] == resource.kind.lower() else resource.kind
    return {**reference, "apiVersion": resource.api_version, "kind": kind}
