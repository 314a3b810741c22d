# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Every object of a platform, checked as a whole before anything is written, and entered in the record."""

from __future__ import annotations

import threading
from collections.abc import Collection

from ..._client.discovery import NAMESPACES, Resource
from ..._client.objects import Key, Object, group_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._readiness.rules import is_built_in
from ..model.component import Component
from ..model.definition import Platform
from ..model.marks import API_SERVICE, CRD, NAMESPACE, PLATFORM_LABEL, keeping_annotation, namespace_key
from ..plan.catalog import Catalog
from ..record.backend import Session
from ..record.format import ASIDE, HOOK, IMPLICIT, LEAVING, Entry
from .objects import Item, make_item


class Plan:
    def __init__(self, session: Session, platform: Platform) -> None:
        self.platform = platform
        self.catalog = Catalog(session)
        self.items: dict[str, list[Item]] = {}
        #: What the record had never heard of, and so need not be looked for before it is created.
        self.new: set[Key] = set()
        #: Some of those turned out to be ours, so the record had lost them.
        self.recovered = False
        #: In check mode, what would have been written by now.
        self.predicted: set[Key] = set()
        #: Those of them that would have been created.
        self.unborn: set[Key] = set()
        #: The components that have left the definition, and from which an object has moved to another.
        self.donors: set[str] = set()
        self._session = session
        self._lock = threading.RLock()
        self._disabled: dict[tuple[str, str, str], str] = {}
        self._kept_by_disabled: set[tuple[str, str, str]] = set()
        #: The disabled components whose sources cannot be read, and are new or have changed.
        self.unclear: list[Component] = []

    def add(self, documents: dict[str, list[Document]]) -> None:
        """Set these components' objects."""
        with self._lock:
            for listed in documents.values():
                for document in listed:
                    self._session.invocation.redactor.add_secret(document.body)
            self.catalog.study(document for listed in documents.values() for document in listed)
            for name, listed in documents.items():
                self.items[name] = self._items_of(self.platform.components[name], listed)
            self._check_together()

    def spare(self, component: str, documents: list[Document]) -> None:
        """A disabled component's objects. One that moved there from another component must not be pruned."""
        for document in documents:
            body = document.body
            name = group_of(body["apiVersion"]), body["kind"], body["metadata"]["name"]
            self._disabled[name] = component
            self._kept_by_disabled.update([name] if keeping_annotation(body) else [])

    def item(self, component: Component, document: Document, may_appear: bool = True) -> Item:
        resource = self.catalog.resource(document, may_appear)
        default = component.namespace or self._session.cluster.connection.namespace
        namespaced = resource.namespaced if resource else not self._recorded_without_namespace(document)
        return make_item(document, component, self.platform.name, default if namespaced else None, resource)

    def enter(self, scope: Collection[str]) -> set[str]:
        """Bring the record's entries for these components in line. Returns the components that objects newly left."""
        record = self._session.record
        with self._lock:
            owners = self._owners()
            for name in scope:
                for item in self.items.get(name, []):
                    owner = owners[item.key]
                    if owner == name or (owner not in scope and item.key not in record.entries):
                        self.note(name, item, IMPLICIT if item.implicit else "")
            shrunk = set()
            for key, entry in list(record.entries.items()):
                if entry.component not in scope or entry.role in (HOOK, ASIDE) or owners.get(key) in scope:
                    continue
                if heir := owners.get(key) or self._disabled.get((key.group, key.kind, key.name)):
                    if heir not in record.components:
                        record.describe([self.platform.components[heir]], self.platform.graph)
                    self._inherit(entry)
                    record.amend(key, component=heir, state="", held_for="")
                    continue
                if not entry.state:
                    record.amend(key, state=LEAVING)
                    shrunk.add(entry.component)
                if entry.held_for or not entry.state:
                    self._hold(entry)
            self._learn_what_is_kept()
            return shrunk

    def _hold(self, entry: Entry) -> None:
        """An object that leaves its component may have moved to a disabled one that cannot be read."""
        holder = self.platform.components.get(entry.held_for)
        holder = holder if holder and not holder.enabled else next(iter(self.unclear), None)
        if holder is None or entry.component in self.platform.absent:
            self._session.record.amend(entry.key, held_for="")
        else:
            self._session.record.amend(entry.key, held_for=holder.name, keep=entry.keep or holder.keep)

    def _learn_what_is_kept(self) -> None:
        """Also for what this run does not apply, because its component is disabled or outside `only`."""
        record = self._session.record
        wanted = {it.key for items in self.items.values() for it in items if keeping_annotation(it.body)}
        for key, entry in list(record.entries.items()):
            if not entry.keep and (key in wanted or (key.group, key.kind, key.name) in self._kept_by_disabled):
                record.amend(key, keep=True)

    def note(self, component: str, item: Item, role: str) -> None:
        entries = self._session.record.entries
        if item.key not in entries:
            self.new.add(item.key)
        known = entries.get(item.key) or Entry(item.key, item.api_version, component)
        if known.component != component:
            self._inherit(known)
        changes = {"api_version": item.api_version, "converts": item.converts, "role": role, "state": ""}
        changes |= {"keep": role != HOOK and bool(keeping_annotation(item.body)), "held_for": ""}
        entries[item.key] = known._replace(component=component, **changes)  # type: ignore[arg-type]

    def refuse_claimed(self, item: Item) -> None:
        platform = self._session.platform_holding(item.key)
        if platform and item.key.group_kind != NAMESPACE:
            raise InputError(
                f"{item} belongs to platform {platform}. To move it, first take it out of that one with `keep: true`"
            )

    def refuse_marked(self, item: Item, live: Object) -> None:
        """No record claims the object, but its own marks may."""
        session = self._session
        platform = session.platform_marked_on(live)
        if not platform or item.key.group_kind == NAMESPACE:
            return
        if item.key in self.new:
            session.record.entries.pop(item.key, None)  # or our record would claim it against its owner
        if platform in session.unreadable:
            raise InputError(f"it belongs to platform {platform}, whose record cannot be read. Repair that first")
        raise InputError(
            f"it belongs to platform {platform}, by its label, although no record that this account can read lists it. "
            f"If that platform is gone for good, take the label `{PLATFORM_LABEL}` off the object"
        )

    def place(self, item: Item, resource: Resource, component: Component) -> None:
        """Its kind is served at last, and may turn out to have no namespace."""
        item.resource = resource
        if item.key.namespace and not resource.namespaced:
            guessed = item.key
            item.drop_namespace()
            self.refuse_claimed(item)
            self._session.record.entries.pop(guessed, None)
            self.note(component.name, item, "")

    def _inherit(self, entry: Entry) -> None:
        """An uninstaller would destroy what lives on in another component."""
        if entry.role or entry.key.group_kind == NAMESPACE or entry.component in self.platform.components:
            return
        self.donors.add(entry.component)
        if self._session.record.components[entry.component].chart.pop("delete_hooks", None):
            self._session.invocation.warn(
                f"component {entry.component}: its chart's delete hooks will not run, because {entry.key} lives on"
            )

    def _owners(self) -> dict[Key, str]:
        """A Namespace belongs to the component that declares it, or else to the first that asks for it."""
        listed = [(name, item) for name in self.platform.components for item in self.items.get(name, [])]
        asked = {item.key: name for name, item in reversed(listed) if item.implicit}
        # A component that is disabled, or was finished before a pause, is not in this plan. It keeps what it has.
        absent = self.platform.components.keys() - self.items.keys()
        entries = self._session.record.entries
        asked |= {key: entries[key].component for key in asked if key in entries and entries[key].component in absent}
        return {**asked, **{item.key: name for name, item in listed if not item.implicit}}

    def _items_of(self, component: Component, documents: list[Document]) -> list[Item]:
        # A kind can only come from a controller, and so from a workload or a custom resource that asks for one.
        may_appear = len(self.platform.enabled) > 1 or any(self._may_run_something(it) for it in documents)
        items: dict[Key, Item] = {}
        for document in documents:
            item = self.item(component, document, may_appear)
            first = items.setdefault(item.key, item)
            if first.body != item.body:
                raise InputError(f"{item.key} is defined twice, differently: at {first.place} and at {item.place}")
        if component.create_namespace and component.namespace and namespace_key(component.namespace) not in items:
            body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": component.namespace}}
            items[namespace_key(component.namespace)] = Item(body, "create_namespace", [], NAMESPACES, implicit=True)
        return list(items.values())

    def _may_run_something(self, document: Document) -> bool:
        group = group_of(document.body["apiVersion"])
        if is_built_in(group):
            return group in ("apps", "batch", API_SERVICE[0]) or document.body["kind"] == "Pod"
        return self.catalog.resource(document, may_appear=True) is not None

    def _recorded_without_namespace(self, document: Document) -> bool:
        body = document.body
        return (
            Key(group_of(body["apiVersion"]), body["kind"], "", body["metadata"]["name"])
            in self._session.record.entries
        )

    def _check_together(self) -> None:
        seen: dict[Key, tuple[str, Item]] = {}
        for name, items in self.items.items():
            for item in items:
                self.refuse_claimed(item)
                other, first = (name, item) if item.implicit else seen.setdefault(item.key, (name, item))
                if other != name:
                    raise InputError(
                        f"{item.key} is in two components: {other} ({first.place}) and {name} ({item.place})"
                    )
        names = (text for key in seen for text in (key.name, key.namespace))
        self._session.invocation.redactor.add_public([*names, *self.platform.components, self.platform.name])

    def defines_kind_of(self, item: Item) -> Key | None:
        """The platform's own CRD for an object."""
        resource = self.catalog.defined.get((item.api_version, item.key.kind))
        return Key(*CRD, "", f"{resource.plural}.{resource.group}") if resource else None
