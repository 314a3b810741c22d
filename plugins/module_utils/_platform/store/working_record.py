# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A run's own copy of the record, in memory. Only the backend can store it."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..._client.objects import Key
from ..model import graph
from ..model.component import Component
from ..model.graph import Graph
from .format import ComponentRecord, Entry, Record, encode, settings_of

_MOST_REMOVED = 100


class WorkingRecord(Record):
    """A run's own record. Any thread may change it, and `encoded` gives a state that no change has left half done.

    Entries and components are replaced whole and never edited, so whatever a reader holds stays as it was.
    """

    def __init__(self, record: Record, namespace: str) -> None:
        self._entries = dict(record.entries)
        super().__init__(**{**vars(record), "entries": self._entries})
        #: Where the record and the lock live.
        self.namespace = namespace
        #: The objects that this run has entered and not yet seen on the cluster.
        self.added: set[Key] = set()
        #: Hold this around changes that belong together.
        self.transaction = threading.RLock()

    def copy(self) -> Record:
        with self.transaction:
            state = {name: getattr(self, name) for name in vars(Record(self.name))}
            return Record(**{**state, "entries": dict(self._entries)})

    def set_platform(self, **changes: Any) -> None:
        with self.transaction:
            vars(self).update(changes)

    def put(self, entry: Entry) -> None:
        with self.transaction:
            self._entries[entry.key] = entry

    def amend(self, key: Key, **changes: Any) -> None:
        with self.transaction:
            self._entries[key] = self._entries[key]._replace(**changes)

    def drop(self, key: Key) -> None:
        with self.transaction:
            self._entries.pop(key, None)

    def set_component(self, name: str, **changes: Any) -> None:
        """A component that is not recorded yet is added."""
        with self.transaction:
            changed = replace(self.components.get(name, ComponentRecord()), **changes)
            self.components = {**self.components, name: changed}

    def set_settings(self, name: str, **changes: Any) -> None:
        with self.transaction:
            self.set_component(name, settings=replace(self.components[name].settings, **changes))

    def set_extension(self, name: str, key: str, value: Any) -> None:
        with self.transaction:
            self.set_component(name, extensions={**self.components[name].extensions, key: value})

    def describe(self, components: Collection[Component], defined: Graph) -> None:
        """Record these components' settings and needs. `defined` is the graph of the whole definition."""
        with self.transaction:
            old = self.graph
            described = {component.name for component in components}
            for component in components:
                settings = settings_of(component)
                known = self.components.get(component.name, ComponentRecord(settings))
                if component.enabled:
                    self.set_component(component.name, adopts=component.adopt)
                else:  # these keys describe what is installed, and may not render while it is disabled
                    installed = ("namespace", "wait", "ready", "wait_for")
                    settings = replace(settings, **{key: getattr(known.settings, key) for key in installed})
                self.set_component(component.name, settings=replace(settings, unknown=known.settings.unknown))
            wanted = graph.among(defined, self.components)
            edges = [(name, need) for name in wanted if name in described for need in wanted[name]]
            # What is no longer defined keeps its place until it is pruned.
            for name, needs in old.items():
                edges += [(name, need) for need in needs if name not in described or need not in defined]
            self._set_graph(graph.with_edges(dict.fromkeys(self.components, ()), edges))

    def forget_components(self, names: Collection[str]) -> None:
        """Whatever needed one of these inherits its needs."""
        with self.transaction:
            self.removed = list(dict.fromkeys([*names, *self.removed]))[:_MOST_REMOVED]
            self.sources = {name: sources for name, sources in self.sources.items() if name not in names}
            self._set_graph(graph.among(self.graph, self.components.keys() - set(names)))

    def _set_graph(self, needs: Mapping[str, list[str]]) -> None:
        components = {}
        for name in needs:
            component = self.components[name]
            components[name] = replace(component, settings=replace(component.settings, needs=needs[name]))
        self.components = components

    def encoded(self) -> dict[str, Any]:
        with self.transaction:
            return encode(self)
