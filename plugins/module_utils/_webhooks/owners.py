# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Giving webhook configurations and their Services an owner, and taking it back.

A pass reads and checks everything before it writes anything. A write that loses a race starts a new pass, so a UID
from before the race is never written.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._client.cluster import Cluster
from .._client.deadline import Backoff, Deadline
from .._client.discovery import NAMESPACES, Resource
from .._client.errors import Conflict, Forbidden, NotFound
from .._client.objects import Key, Object, is_terminating, key_of, labels_of, owner_references_of, uid_of
from .._client.reader import ClusterReader, Selection
from .._errors import SlipwayError
from . import anchor
from .anchor import Manager
from .dependants import Dependant, blank, cautions, dependants_of
from .kinds import CLUSTER_ROLES, CONFIGURATIONS, SERVICES
from .references import (
    Reference,
    Revision,
    describe,
    is_owned_by,
    points_at,
    reference_to,
    resolve_kinds,
    with_owner,
    without_owner,
)
from .request import Owner, Request, refuse_namespaced

#: Not the platform's manager: ownerReferences is a keyed list, so each side's entries survive the other's writes.
FIELD_MANAGER = "slipway-owners"
_NOT_YET_KNOWN = "(known once created)"


@dataclass
class Outcome:
    changed: bool = False
    owners: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    diff: list[dict[str, Any]] = field(default_factory=list)
    anchor: str | None = None
    #: The anchor that was deleted. It lingers until the garbage collector has seen it.
    dropped_anchor: Object | None = None
    operator_running: bool | None = None


class _StillLeaving(SlipwayError):
    """An old anchor is on its way out, and whatever it owned would go with it."""


def ensure_owners(cluster: Cluster, request: Request, deadline: Deadline, *, check_mode: bool = False) -> Outcome:
    return _until_settled(_Work(cluster, None if check_mode else cluster, request, deadline), request, deadline)


def plan_owners(cluster: ClusterReader, request: Request, deadline: Deadline) -> Outcome:
    """What `ensure_owners` would do."""
    return _until_settled(_Work(cluster, None, request, deadline), request, deadline)


def _until_settled(work: _Work, request: Request, deadline: Deadline) -> Outcome:
    backoff = Backoff()
    try:
        while True:
            try:
                return work.give() if request.state == "present" else work.take_back()
            except (Conflict, NotFound, _StillLeaving):
                deadline.pause(backoff.next())
                if deadline.expired:
                    raise
    except SlipwayError as error:
        error.result.setdefault("changed", work.outcome.changed)
        raise


class _Work:
    def __init__(self, cluster: ClusterReader, writer: Cluster | None, request: Request, deadline: Deadline) -> None:
        """Without a `writer`, it only reports what it would change."""
        self._cluster = cluster
        self._request = request
        self._deadline = deadline
        self._writer = writer
        self._touched: set[Key] = set()
        self._ours = request.our_owners
        self.outcome = Outcome()

    def give(self) -> Outcome:
        request, outcome = self._request, self._begin()
        manager = self._required(request.manager.resource, *request.manager[1:]) if request.manager else None
        owner = self._explicit_owner(request.owner) if request.owner else None
        found = {dependant: self._find(dependant, manager) for dependant in dependants_of(request)}
        kinds = resolve_kinds(self._cluster, found.values(), self._deadline)
        if request.manager and request.needs_anchor:
            owner = self._anchor(request.manager)
        for dependant, obj in found.items():
            direct = dependant.resource == SERVICES and request.service_owner == "manager"
            wanted = reference_to((manager if direct else owner) or {})
            revision = with_owner(obj, wanted, self._ours, kinds)
            outcome.warnings += cautions(obj, revision, anchored=request.needs_anchor)
            self._store(dependant.resource, obj, revision.references)
            self._report(dependant, wanted, revision)
        if request.manager and request.needs_anchor:
            self._look_for_operator(request.manager)
        return outcome

    def take_back(self) -> Outcome:
        outcome = self._begin()
        # Services first: should the run die half way, none is collected from under a webhook that stays.
        for dependant in reversed(dependants_of(self._request)):
            obj = self._cluster.get(*dependant, self._deadline)
            if obj is None:
                continue
            revision = without_owner(obj, self._ours)
            self._store(dependant.resource, obj, revision.references)
            self._report(dependant, None, revision)
            outcome.warnings += [
                f"{dependant} keeps its owner {describe(reference)}, because a controller set that reference."
                for reference in revision.others
                if points_at(reference, self._ours)
            ]
        outcome.owners.reverse()
        live = _live_anchor(self._cluster, self._request, self._deadline)
        if live and is_terminating(live):
            outcome.dropped_anchor = live
        elif live and not _owns_more(self._cluster, live, self._request, self._deadline):
            if self._writer:
                # Orphan, in case it has gained a dependant since we looked.
                name = live["metadata"]["name"]
                self._writer.delete(CLUSTER_ROLES, None, name, self._deadline, uid=uid_of(live), propagation="Orphan")
            self._note(live, owner_references_of(live), None)
            outcome.dropped_anchor = live
        return outcome

    def _begin(self) -> Outcome:
        """What an earlier pass wrote, and warned of, still counts."""
        self.outcome.owners = []
        return self.outcome

    def _required(self, resource: Resource, namespace: str | None, name: str) -> Object:
        obj = self._cluster.get(resource, namespace, name, self._deadline)
        key = Key(resource.group, resource.kind, namespace or "", name)
        if obj is None:
            raise SlipwayError(f"{key} does not exist, so it cannot own anything")
        if is_terminating(obj):
            raise SlipwayError(f"{key} is being deleted, and would take whatever it owns with it")
        return obj

    def _explicit_owner(self, owner: Owner) -> Object:
        resource = self._cluster.resource(owner.api_version, owner.kind, self._deadline)
        if resource.namespaced:
            raise refuse_namespaced(resource.kind, "owner")
        obj = self._required(resource, None, owner.name)
        if any(dependant.key == key_of(obj) for dependant in dependants_of(self._request)):
            raise SlipwayError(f"{key_of(obj)} cannot own itself")
        self._ours = [key_of(obj)]
        return obj

    def _find(self, dependant: Dependant, manager: Object | None) -> Object:
        """The live object, or else one that is yet to be created."""
        if obj := self._cluster.get(*dependant, self._deadline):
            return obj
        if not self._request.create:
            raise SlipwayError(f"{dependant} does not exist; `create: true` would make it")
        return blank(dependant, self._request, manager)

    def _anchor(self, manager: Manager) -> Object:
        wanted = anchor.anchor_for(manager, self._required(NAMESPACES, None, manager.namespace))
        live = self._cluster.get(CLUSTER_ROLES, None, manager.anchor_name, self._deadline)
        self.outcome.anchor = manager.anchor_name
        if live is None:
            made = self._store(CLUSTER_ROLES, wanted, owner_references_of(wanted))
            return {**made, "metadata": {"uid": _NOT_YET_KNOWN, **made["metadata"]}}
        if labels_of(live).get(anchor.LABEL) != anchor.FORMAT:
            label = f"{anchor.LABEL}={anchor.FORMAT}"
            raise SlipwayError(f"{key_of(live)} exists, but is not an anchor of this release: it lacks {label}")
        if is_terminating(live):
            raise _StillLeaving(f"the old anchor, {key_of(live)}, is still being deleted")
        rules = {} if live.get("rules") == wanted["rules"] else {"rules": wanted["rules"]}
        return self._store(CLUSTER_ROLES, live, owner_references_of(wanted), rules)

    def _store(
        self, resource: Resource, obj: Object, references: list[Reference], more: Object | None = None
    ) -> Object:
        metadata, exists = obj["metadata"], bool(uid_of(obj))
        if exists and references == owner_references_of(obj) and not more:
            return obj
        stored = {**obj, "metadata": {**metadata, "ownerReferences": references}}
        if exists and self._writer:
            change = {"resourceVersion": metadata["resourceVersion"], "ownerReferences": references or None}
            where = (metadata.get("namespace"), metadata["name"])
            patch = {"metadata": change, **(more or {})}
            stored = self._writer.patch(resource, *where, patch, self._deadline, manager=FIELD_MANAGER)
        elif self._writer:
            stored = self._writer.create(resource, stored, self._deadline, manager=FIELD_MANAGER)
        self._note(obj, owner_references_of(obj) if exists else None, references)
        return stored

    def _note(self, obj: Object, before: list[Reference] | None, after: list[Reference] | None) -> None:
        self.outcome.changed = True
        self._touched.add(key_of(obj))
        entry: dict[str, Any] = {}
        for side, references in (("before", before), ("after", after)):
            entry[side] = {} if references is None else {"ownerReferences": references}
            entry[f"{side}_header"] = f"{key_of(obj)}{' (absent)' if references is None else ''}"
        self.outcome.diff.append(entry)

    def _report(self, dependant: Dependant, owner: Reference | None, revision: Revision) -> None:
        self.outcome.warnings[:] = dict.fromkeys(self.outcome.warnings)
        self.outcome.owners.append(
            {
                "kind": dependant.resource.kind,
                "name": dependant.name,
                "namespace": dependant.namespace,
                "changed": dependant.key in self._touched,
                "owner": owner,
                "other_owners": revision.others,
                "removed_owners": [reference for reference, _reason in revision.removed],
            }
        )

    def _look_for_operator(self, manager: Manager) -> None:
        running = self.outcome.operator_running = anchor.operator_is_running(self._cluster, self._deadline)
        if running or manager.name == anchor.OPERATOR_NAME:  # a new operator may be a moment from its election
            return
        cause = "The Slipway operator is not running, so"
        if running is None:
            cause = "This account may not list Leases to see if the Slipway operator is running. Unless it is,"
        self.outcome.warnings.append(
            f"{cause} only deleting the Namespace {manager.namespace} removes what the anchor owns; deleting "
            f"{manager} alone does not. The role slipway.k8s.operator installs the operator."
        )


def _live_anchor(cluster: ClusterReader, request: Request, deadline: Deadline) -> Object | None:
    role = cluster.get(CLUSTER_ROLES, None, request.manager.anchor_name, deadline) if request.manager else None
    return role if role and anchor.manager_of(role) else None


def _owns_more(cluster: ClusterReader, owner: Object, request: Request, deadline: Deadline) -> bool:
    """Whether it owns something that the request does not name. If we may not look, it does."""
    named = {dependant.key for dependant in dependants_of(request)}
    try:
        return any(
            key_of(obj) not in named and is_owned_by(obj, owner)
            for resource in (*CONFIGURATIONS, SERVICES)
            for obj in cluster.list(resource, Selection(metadata_only=True), deadline).objects
        )
    except Forbidden:
        return True
