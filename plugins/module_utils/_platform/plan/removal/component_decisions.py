# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the objects of one component that is removed, and decides about each under the guards."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial

from ...._client.discovery import CRDS
from ...._client.errors import NotServed, Unreadable
from ...._client.objects import Key, Object, is_terminating, key_of, uid_of
from ...._errors import SlipwayError
from ...._readiness.rules import is_built_in
from ...._waiting.kinds import resource_or_none
from ...model import controllers, marks
from ...model.kinds import CRD, NAMESPACE, SECRET, WORKLOADS, covers, holds_data
from ...model.stages import deploys_others
from ...store.format import Entry
from ..change import Action, Change, deletion
from ..live import LiveObjects
from ..result import Report
from ..steps.flow import Plan
from ..steps.writes import Delete, Deletion, Implied
from .conversion_webhooks import ConversionWebhooks
from .decisions import Decision, RemovalRequest
from .guard import Guard
from .instances import Instances
from .scope import RemovalScope


class ComponentDecisions:
    """The decision about each of a component's objects, apart from its Namespaces."""

    def __init__(self, scope: RemovalScope, live: LiveObjects, request: RemovalRequest) -> None:
        self.scope, self.request = scope, request
        self._run, self._objects, self._instances = scope.run, live, Instances(scope)
        #: It starts anew after finalizers were removed, since that happens only when it has run out.
        self.deadline = scope.run.deadline(request.timeout)
        #: By an object's UID, what the guard has found to go with it.
        self._dependents: dict[str, list[Object]] = {}
        #: Entries that were recorded with a namespace before their kind was known to have none.
        self.misplaced: list[Key] = []
        self.entries = {entry.key: entry for entry in request.entries if entry.key.group_kind != NAMESPACE}
        #: The decision about each entry, and its object as it was last read.
        self.by_key: dict[Key, Decision] = {}
        self.live: dict[Key, Object | None] = {}
        #: What must go before the CRDs that the component has or controls.
        self.instances: list[Object] = []

    @property
    def is_partial(self) -> bool:
        """Some of its objects have gone or are going, as after a removal that was cut short."""
        expected = (
            key for key, entry in self.entries.items() if entry.uid and not (entry.role or entry.done or entry.state)
        )
        return any(live is None or is_terminating(live) for live in map(self.live.get, expected))

    def add(self, entry: Entry) -> None:
        self.entries[entry.key] = entry
        self.scope.add(self.request, [entry])

    def deletions_of(self, objects: Iterable[Object], note: str = "", unlisted: Collection[str] = ()) -> list[Deletion]:
        """Each object with what goes along. Those whose UIDs are in `unlisted` get no line in the plan."""
        found = []
        for obj in objects:
            change = Implied.BY_ITS_OWNER if uid_of(obj) in unlisted else self.change_for(obj, note)
            # The guard has weighed the data of an object that goes along with another.
            is_weighed = uid_of(obj) in self.scope.taken_along
            discard = ("*",) if is_weighed else (*self.request.discard, *self.scope.discard_for(key_of(obj)))
            found.append(Deletion(obj, change, discard))
        return found

    def change_for(self, obj: Object, note: str) -> Change:
        along = [other for other in self._dependents.pop(uid_of(obj), []) if not self.scope.goes_unlisted(other)]
        self.scope.taken_along.update(map(uid_of, along))
        return deletion(self.request.name, obj, note, along)

    def delete(
        self, objects: Iterable[Object], report: Report, note: str = "", unlisted: Collection[str] = ()
    ) -> Plan[None]:
        """The step that deletes these objects together."""
        by_key = {key_of(obj): obj for obj in objects}
        if by_key:
            deletions = self.deletions_of(by_key.values(), note, set(unlisted))
            self.deadline = yield Delete(self.request.name, deletions, self.deadline, report)
            self.scope.deleted.update((uid_of(obj), key) for key, obj in by_key.items())

    def make(self, webhooks: ConversionWebhooks) -> None:
        """Read each object and decide about it. Call `finish` once the kinds have planned their part."""
        webhooks.require_working(self.request, self.deadline)
        self.look(list(self.entries.values()))
        self.guard_data()

    def finish(self, webhooks: ConversionWebhooks) -> None:
        """The guards that depend on what the kinds have found to go too."""
        self.guard_credentials()
        self.guard_definitions()
        if self._run.action == "rollback":
            self._leave_definitions()
        for key, reason in webhooks.needed_among(self.deletions(), self.deadline).items():
            self.decide(key, Decision(Action.LEAVE, reason))

    def _leave_definitions(self) -> None:
        self.instances = []
        for crd in self.deletions(lambda key: key.group_kind == CRD):
            reason = "a rollback leaves CRDs. The next install removes it, unless the definition has it"
            self.decide(key_of(crd), Decision(Action.LEAVE, reason))

    def guard_credentials(self) -> None:
        """Leave the Secrets with a password that a chart has drawn, while data is there that it may open."""
        scope, request = self.scope, self.request
        for secret in self.deletions(lambda key: key.group_kind == SECRET):
            key = key_of(secret)
            entry = scope.record.entries.get(key, self.entries[key])
            if not entry.credentials or covers(request.discard, key) or is_terminating(secret):
                continue
            if data := scope.data_in(key.namespace):
                remedy = f"It goes once that has gone. To destroy it now, set {request.discard_setting([key.kind])}"
                scope.passwords[key] = secret
                self.decide(key, Decision(Action.LEAVE, f"its chart drew a password into it, and {data}. {remedy}"))

    def definitions_to_delete(self, converting: bool) -> list[Object]:
        """The CRDs with or without a conversion webhook, checked again for instances that are new since the plan."""

        def is_due(key: Key) -> bool:
            return key.group_kind == CRD and self.entries[key].converts == converting

        _going, staying = self._instances.check(self.deletions(is_due), self.request, self.deadline)
        for name, reason in staying.items():
            self.decide(Key(*CRD, "", name), Decision(Action.LEAVE, reason))
        return self.deletions(is_due)

    def look(self, entries: list[Entry]) -> None:
        """Reads the objects of these entries, and makes the first decision about each."""
        found = self._run.each(partial(self._find, time.monotonic()), entries)
        for recorded, live in zip(entries, found, strict=True):
            entry: Entry | None = recorded
            if live and key_of(live) != recorded.key:
                entry = self._without_namespace(recorded, key_of(live))
            if entry:
                self.live[entry.key] = live
                self.decide(entry.key, self.scope.decision(entry, live))

    def _find(self, since: float, entry: Entry) -> Object | None:
        cluster, deadline = self._run.cluster, self.deadline
        while resource := resource_or_none(cluster, entry.api_version, entry.key.kind, deadline):
            if resource.namespaced and not entry.key.namespace:
                break  # its CRD was re-created with another scope, so it went with the old one
            try:
                live = self._objects.find(resource, entry.key, since, deadline)
                return None if live and uid_of(live) in self.scope.deleted else live
            except Unreadable:
                if entry.key.group_kind != SECRET:
                    raise
                self._run.warn("this account may not read Secrets, so the plan takes them to be as they were recorded")
                return _as_recorded(entry, self._run.name)
            except NotServed:  # its CRD has gone since we asked
                if deadline.expired:
                    raise
                cluster.discovery.forget(resource.api_version)
                deadline.pause(0.05)
        return None

    def look_again(self, entries: list[Entry]) -> None:
        self._objects = LiveObjects(self._run.cluster, self._run.name, metadata_only=True)
        self.scope.search.forget()
        self.look(entries)

    def decide(self, key: Key, decision: Decision) -> None:
        self.by_key[key], live = decision, self.live[key]
        if decision.reason:
            self.scope.spare(key, live, decision)
        elif live and decision.action is Action.DELETE:
            self.scope.going.add(uid_of(live))

    def deletions(self, wanted: Callable[[Key], bool] = lambda key: True) -> list[Object]:
        """The live objects that are to be deleted, of those whose key is `wanted`."""
        keys = (key for key, decision in self.by_key.items() if decision.action is Action.DELETE and wanted(key))
        return [live for key in keys if (live := self.live[key])]

    def whole(self, objects: list[Object]) -> list[Object]:
        """These objects read in full, without those that have gone."""
        cluster, deadline = self._run.cluster, self.deadline

        def read(obj: Object) -> Object | None:
            key = key_of(obj)
            resource = resource_or_none(cluster, obj["apiVersion"], key.kind, deadline)
            found = resource and cluster.get(resource, key.namespace, key.name, deadline)
            return found if found and uid_of(obj) in ("", uid_of(found)) else None

        return [obj for obj in self._run.each(read, objects) if obj]

    def roles(self) -> list[Object]:
        return self.whole(self.deletions(lambda key: key.kind in ("Role", "ClusterRole") and is_built_in(key.group)))

    def guard_namespaces(self, namespaces: list[Object], request: RemovalRequest) -> dict[Key, str]:
        """The reason for each Namespace that must stay. `request` is that of the component which has the Namespaces."""
        results = Guard(self.scope).check(namespaces, request, self.deadline)
        self._dependents.update((uid, result.dependents) for uid, result in results.items())
        return {key_of(obj): reason for obj in namespaces if (reason := results[uid_of(obj)].reason)}

    def guard_data(self) -> None:
        """Leave what holds data, and whatever would take along something that must stay."""
        request = self.request
        for obj in self.deletions(lambda key: holds_data(key, request.discard)):
            if not is_terminating(obj):
                setting = request.discard_setting([obj["kind"]])
                self.decide(key_of(obj), Decision(Action.LEAVE, f"it holds data. To destroy that, set {setting}"))
        deletions = [obj for obj in self.deletions() if not is_terminating(obj)]
        while reasons := self._check(deletions):
            for key, reason in reasons.items():
                self.decide(key, Decision(Action.LEAVE, reason))
            # What stays now may be owned by one of the others.
            deletions = [obj for obj in deletions if key_of(obj) not in reasons]

    def _check(self, objects: list[Object]) -> dict[Key, str]:
        """The reason for each object that must stay. For the others, it notes what goes with them."""
        # What our own objects deploy, and the instances of our CRDs, have guards of their own.
        own = (obj for obj in objects if key_of(obj) in self.entries)
        managed = {uid_of(obj) for obj in own if deploys_others(key_of(obj)) or key_of(obj).group_kind == CRD}
        results = Guard(self.scope).check(objects, self.request, self.deadline, managed=managed)
        self._dependents.update((uid, result.dependents) for uid, result in results.items())
        return {key_of(obj): reason for obj in objects if (reason := results[uid_of(obj)].reason)}

    def guard_definitions(self) -> None:
        """Find the instances that go with the CRDs, leave a CRD whose instances stay, or refuse."""
        crds = self.deletions(lambda key: key.group_kind == CRD)
        self.instances, staying = self._instances.check(crds, self.request, self.deadline)
        for name, reason in staying.items():
            self.decide(Key(*CRD, "", name), Decision(Action.LEAVE, reason))
        for crd, request in self._controlled:
            going, kept = self._instances.check([crd], request, self.deadline, only_strangers=True)
            self.instances, staying, crds = self.instances + going, staying | kept, [*crds, crd]
        if self.deletions(lambda key: key.group_kind in WORKLOADS):
            self._instances.refuse_stranding([crd for crd in crds if key_of(crd).name in staying], self.deadline)
        unexamined = [obj for obj in self.instances if uid_of(obj) not in self.scope.going and not is_terminating(obj)]
        if reasons := self._check(unexamined):
            key, reason = next(iter(reasons.items()))
            raise SlipwayError(f"it was left in place, because {key} would go with its CRD and {reason}")

    def _without_namespace(self, guessed: Entry, key: Key) -> Entry | None:
        """The entry under its true key. None if the record has it under that key too."""
        self.misplaced.append(self.entries.pop(guessed.key).key)
        if key in self.scope.record.entries:
            return None
        self.add(guessed._replace(key=key))
        return self.entries[key]

    @cached_property
    def _controlled(self) -> list[tuple[Object, RemovalRequest]]:
        """The CRDs that will go with a later component, although their controller goes with this one."""
        later = self.scope.definitions_apart_from(self.request.name)
        roles = self.roles() if later and self.deletions(lambda key: key.group_kind in WORKLOADS) else []
        found = []
        for entry, request in later:
            if not controllers.controls(roles, entry.key.name):
                continue
            crd = self._run.cluster.get(CRDS, None, entry.key.name, self.deadline, metadata_only=True)
            if crd and self.scope.decision(entry, crd).action is Action.DELETE:
                found.append((crd, request))
        return found


def _as_recorded(entry: Entry, platform: str) -> Object | None:
    names = {"name": entry.key.name, "namespace": entry.key.namespace, "uid": entry.uid}
    metadata = {**names, "managedFields": [{"manager": marks.manager_of(platform)}]}
    return {"apiVersion": entry.api_version, "kind": entry.key.kind, "metadata": metadata} if entry.uid else None
