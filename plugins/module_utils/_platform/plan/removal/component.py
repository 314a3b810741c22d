# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Looks at one component's objects and decides the fate of each, under the guards. It writes nothing."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cached_property

from ...._argocd.managed import is_application
from ...._client.discovery import CRDS
from ...._client.errors import NotServed
from ...._client.objects import Key, Object, is_terminating, key_of, uid_of
from ...._errors import SlipwayError
from ...._readiness.rules import is_built_in
from ...._waiting.kinds import resource_or_none
from ...execute.remove.deleter import Deleter
from ...model import controllers, marks
from ...model.kinds import holds_data
from ...model.stages import WORKLOADS
from ...record.backend import Session
from ...record.format import Entry
from ..live import Survey
from .decisions import Action, Fate, Order
from .guard import Guard
from .instances import Contents
from .scope import Ledger


class Examination:
    def __init__(self, session: Session, ledger: Ledger, survey: Survey, order: Order, deleter: Deleter) -> None:
        self._session, self._ledger, self._survey, self._order, self._deleter = session, ledger, survey, order, deleter
        self._contents = Contents(session, ledger)
        self.entries = {entry.key: entry for entry in order.entries if entry.key.group_kind != marks.NAMESPACE}
        self.fates: dict[Key, Fate] = {}
        self.live: dict[Key, Object | None] = {}
        #: What must go before the CRDs that the component has or controls.
        self.instances: list[Object] = []

    @property
    def is_partial(self) -> bool:
        """Some of its objects have gone or are going, as after a removal that was cut short."""
        expected = (key for key, it in self.entries.items() if it.uid and not (it.role or it.done or it.state))
        return any(live is None or is_terminating(live) for live in map(self.live.get, expected))

    def look(self, entries: list[Entry]) -> None:
        cluster, deadline, since = self._session.cluster, self._deleter.deadline, time.monotonic()

        def find(entry: Entry) -> Object | None:
            while resource := resource_or_none(cluster, entry.api_version, entry.key.kind, deadline):
                if resource.namespaced and not entry.key.namespace:
                    break  # its CRD was re-created with another scope, so it went with the old one
                try:
                    return self._survey.find(resource, entry.key, since, deadline)
                except NotServed:  # its CRD has gone since we asked
                    if deadline.expired:
                        raise
                    cluster.discovery.forget(resource.api_version)
                    deadline.pause(0.05)
            return None

        for recorded, live in zip(entries, self._session.each(find, entries), strict=True):
            if entry := self._rescoped(recorded, key_of(live)) if live and key_of(live) != recorded.key else recorded:
                self.live[entry.key] = live
                self.decide(entry.key, self._ledger.fate(entry, live))

    def look_again(self, entries: list[Entry]) -> None:
        self._survey = Survey(self._session.cluster, self._session.name, metadata_only=True)
        self._ledger.search.forget()
        self.look(entries)

    def decide(self, key: Key, fate: Fate) -> None:
        self.fates[key], live = fate, self.live[key]
        if fate.reason:
            self._ledger.spare(key, live, fate)
        elif live and fate.action is Action.DELETE:
            self._ledger.going.add(uid_of(live))

    def victims(self, wanted: Callable[[Key], bool] = lambda key: True) -> list[Object]:
        doomed = (key for key, fate in self.fates.items() if fate.action is Action.DELETE and wanted(key))
        return [live for key in doomed if (live := self.live[key])]

    def whole(self, objects: list[Object]) -> list[Object]:
        cluster, deadline = self._session.cluster, self._deleter.deadline

        def read(obj: Object) -> Object | None:
            key = key_of(obj)
            resource = resource_or_none(cluster, obj["apiVersion"], key.kind, deadline)
            found = resource and cluster.get(resource, key.namespace, key.name, deadline)
            return found if found and uid_of(obj) in ("", uid_of(found)) else None

        return [obj for obj in self._session.each(read, objects) if obj]

    def roles(self) -> list[Object]:
        return self.whole(self.victims(lambda key: key.kind in ("Role", "ClusterRole") and is_built_in(key.group)))

    def guard_data(self) -> None:
        """Leave what holds data, and whatever would take along something that must stay."""
        order = self._order
        for obj in self.victims(lambda key: holds_data(key, order.discard)):
            if not is_terminating(obj):
                setting = order.discard_setting([obj["kind"]])
                self.decide(key_of(obj), Fate(Action.LEAVE, f"it holds data. To destroy that, set {setting}"))
        victims = [obj for obj in self.victims() if not is_terminating(obj)]
        while reasons := self._check(victims):
            for key, reason in reasons.items():
                self.decide(key, Fate(Action.LEAVE, reason))
            # What stays now may be owned by one of the others.
            victims = [obj for obj in victims if key_of(obj) not in reasons]

    def _check(self, objects: list[Object]) -> dict[Key, str]:
        """The reason for each object that must stay. For the others, it notes what goes with them."""
        # The cascade of our own Applications, and the instances of our CRDs, have guards of their own.
        own = (obj for obj in objects if key_of(obj) in self.entries)
        managed = {uid_of(it) for it in own if is_application(key_of(it)) or key_of(it).group_kind == marks.CRD}
        findings = Guard(self._session, self._ledger).check(
            objects, self._order, self._deleter.deadline, managed=managed
        )
        self._deleter.dependents.update((uid, it.dependents) for uid, it in findings.items())
        return {key_of(obj): reason for obj in objects if (reason := findings[uid_of(obj)].reason)}

    def guard_definitions(self) -> None:
        crds = self.victims(lambda key: key.group_kind == marks.CRD)
        self.instances, staying = self._contents.instances(crds, self._order, self._deleter.deadline)
        for name, reason in staying.items():
            self.decide(Key(*marks.CRD, "", name), Fate(Action.LEAVE, reason))
        for crd, order in self._controlled:
            going, kept = self._contents.instances([crd], order, self._deleter.deadline, only_strangers=True)
            self.instances, staying, crds = self.instances + going, staying | kept, [*crds, crd]
        if self.victims(lambda key: key.group_kind in WORKLOADS):
            self._contents.refuse_stranding([it for it in crds if key_of(it).name in staying], self._deleter.deadline)
        unexamined = [
            obj for obj in self.instances if uid_of(obj) not in self._ledger.going and not is_terminating(obj)
        ]
        for key, reason in self._check(unexamined).items():
            raise SlipwayError(f"it was left in place, because {key} would go with its CRD and {reason}")

    def _rescoped(self, guessed: Entry, key: Key) -> Entry | None:
        """It was recorded before its kind was known to have no namespace. None if it is recorded rightly too."""
        entries = self._session.record.entries
        del self.entries[guessed.key]
        entries.pop(guessed.key, None)
        if key in entries:
            return None
        entries[key] = self.entries[key] = guessed._replace(key=key)
        self._ledger.add(self._order, entries[key])
        return entries[key]

    @cached_property
    def _controlled(self) -> list[tuple[Object, Order]]:
        """The CRDs that will go with a later component, although their controller goes with this one."""
        later = self._ledger.definitions_apart_from(self._order.name)
        roles = self.roles() if later and self.victims(lambda key: key.group_kind in WORKLOADS) else []
        found = []
        for entry, order in (it for it in later if controllers.controls(roles, it[0].key.name)):
            crd = self._session.cluster.get(CRDS, None, entry.key.name, self._deleter.deadline, metadata_only=True)
            if crd and self._ledger.fate(entry, crd).action is Action.DELETE:
                found.append((crd, order))
        return found
