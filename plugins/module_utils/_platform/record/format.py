# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the cluster remembers of a platform, and its stored format, which docs/record.md describes."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, NamedTuple

from ..._client.objects import Key, group_of
from ..model import graph
from ..model.component import Component, parse_list
from ..model.definition import DEFAULT_TIMEOUT
from ..model.marks import namespace_key

FORMAT = 1

#: Entry.role, for an object that is not simply in the definition.
IMPLICIT, HOOK, ASIDE = "implicit", "hook", "aside"
#: Entry.state: it has left the definition; or a removal has left it in place, and we no longer claim it.
LEAVING, LEFT = "leaving", "left"
_MOST_REMOVED = 100


class Entry(NamedTuple):
    """One object. It is recorded before it is created, so `uid` and the digests may be empty."""

    key: Key
    api_version: str
    component: str
    uid: str = ""
    owned: bool = False
    input: str = ""
    fields: str = ""
    yieldable: dict[str, str] | None = None
    #: A Job of this input has completed, so its TTL removing it is no drift.
    done: bool = False
    #: A CRD with a conversion webhook.
    converts: bool = False
    role: str = ""
    state: str = ""
    #: Its manifest asks for it to be kept, which the live object may not show yet.
    keep: bool = False
    #: It has left its component, but this disabled one may hold it now, so it is not pruned.
    held_for: str = ""


@dataclass
class Settings:
    """What teardown and status need to know of a component without its definition."""

    needs: list[str] = field(default_factory=list)
    namespace: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    wait: bool = True
    ready: list[Any] = field(default_factory=list)
    wait_for: list[Any] = field(default_factory=list)
    keep: bool = False
    handover: bool = False
    discard: list[str] = field(default_factory=list)
    cascade: str = "none"
    before_delete: bool = False


@dataclass
class ComponentRecord:
    settings: Settings
    #: As last carried out.
    webhook_owner: dict[str, Any] | None = None
    #: It changed, and its after_ready tasks have not succeeded since.
    unannounced: bool = False
    chart: dict[str, Any] = field(default_factory=dict)
    #: It was last installed with `adopt`.
    adopts: bool = False


class SourcesRecord(NamedTuple):
    """A component's sources at its last install."""

    #: The names of those that were not empty. None if the component was never enabled.
    filled: list[str] | None
    #: A digest of their names and sizes, which shows whether a disabled component may have gained objects.
    outline: str


@dataclass
class Record:
    name: str
    protect: bool = False
    #: False once a teardown has finished, leaving only what it had to.
    installed: bool = True
    #: The connection's namespace at the first install, which is where objects that name none have gone.
    default_namespace: str = ""
    #: The components that were last removed, so that asking for that again is no misspelling.
    removed: list[str] = field(default_factory=list)
    components: dict[str, ComponentRecord] = field(default_factory=dict)
    entries: dict[Key, Entry] = field(default_factory=dict)
    #: By component, also for one that was never enabled.
    sources: dict[str, SourcesRecord] = field(default_factory=dict)

    @property
    def graph(self) -> dict[str, list[str]]:
        edges = [(name, need) for name, it in self.components.items() for need in it.settings.needs]
        return graph.with_edges(dict.fromkeys(self.components, ()), edges)

    def entries_of(self, component: str) -> list[Entry]:
        return [entry for entry in list(self.entries.values()) if entry.component == component]

    def by_component(self) -> defaultdict[str, list[Entry]]:
        grouped = defaultdict(list)
        for entry in list(self.entries.values()):
            grouped[entry.component].append(entry)
        return grouped

    def drop_secret_tests(self, holds_secret: Callable[[Any], bool]) -> None:
        """The record is no Secret, so it cannot have a `field` test that names one. The kind's usual rule applies."""

        def shown(rule: dict[str, Any]) -> dict[str, Any]:
            return {key: value for key, value in rule.items() if not (key == "field" and holds_secret(value))}

        for settings in (it.settings for it in self.components.values()):
            settings.ready = [rule for rule in map(shown, settings.ready) if rule.keys() - {"kind", "name"}]
            settings.wait_for = [shown(rule) for rule in settings.wait_for]

    def amend(self, key: Key, **changes: Any) -> None:
        self.entries[key] = self.entries[key]._replace(**changes)

    def claimed(self) -> set[Key]:
        """The objects that no other platform may take, and the Namespaces that they are in."""
        keys = {key for key, entry in self.entries.items() if entry.state != LEFT}
        return keys | {namespace_key(key.namespace) for key in keys if key.namespace}

    def left(self) -> set[Key]:
        return {key for key, entry in self.entries.items() if entry.state == LEFT}

    def describe(self, components: Collection[Component], defined: Mapping[str, Collection[str]]) -> None:
        """Take on these components' settings. `defined` is the whole definition's graph."""
        old = self.graph
        for component in components:
            settings = settings_of(component)
            recorded = self.components.setdefault(component.name, ComponentRecord(settings))
            if component.enabled:
                recorded.settings, recorded.adopts = settings, component.adopt
            else:  # these keys describe what is installed, and may not render while it is disabled
                as_installed = {
                    key: getattr(recorded.settings, key) for key in ("namespace", "wait", "ready", "wait_for")
                }
                recorded.settings = replace(settings, **as_installed)
        known = graph.among(defined, self.components)
        described = {component.name for component in components}
        edges = [(name, need) for name in known if name in described for need in known[name]]
        # What is no longer defined keeps its place until it is pruned.
        for name, needs in old.items():
            edges += [(name, need) for need in needs if name not in described or need not in defined]
        for name, needs in graph.with_edges(dict.fromkeys(self.components, ()), edges).items():
            self.components[name].settings.needs = needs

    def tighten(self, component: Component) -> None:
        """Take on those settings that protect more, for a component that this run does not install."""
        settings = self.components[component.name].settings
        settings.keep, settings.handover = settings.keep or component.keep, settings.handover or component.handover
        if not component.absent:
            settings.before_delete = settings.before_delete or bool(component.given.get("before_delete"))
            settings.discard = [
                kind for kind in settings.discard if kind in component.discard or "*" in component.discard
            ]
            settings.cascade = "none" if component.cascade == "none" else settings.cascade

    def forget_components(self, names: Collection[str]) -> None:
        remaining = graph.among(self.graph, [name for name in self.components if name not in names])
        self.removed = list(dict.fromkeys([*names, *self.removed]))[:_MOST_REMOVED]
        self.components = {name: self.components[name] for name in remaining}
        self.sources = {name: it for name, it in self.sources.items() if name not in names}
        for name, needs in remaining.items():
            self.components[name].settings.needs = needs


def settings_of(component: Component) -> Settings:
    return Settings(
        namespace=component.namespace,
        timeout=component.timeout,
        wait=component.wait,
        ready=_without_secret_values(component.given.get("ready")),
        wait_for=_without_secret_values(component.given.get("wait_for")),
        keep=component.keep,
        handover=component.handover,
        discard=list(component.discard),
        cascade=component.cascade,
        before_delete=bool(component.given.get("before_delete")),
    )


def _without_secret_values(given: Any) -> list[Any]:
    """A test of a Secret's field may hold its value. It is stored as a test that the Secret exists."""
    rules = parse_list(given, "the rules")
    return [
        {**{key: value for key, value in rule.items() if key != "field"}, "exists": True}
        if str(rule["kind"]).lower() in ("secret", "secrets")
        else rule
        for rule in rules
    ]


_DETAILS = Entry._fields[3:]


def encode(record: Record) -> str:
    objects: dict[str, list[dict[str, Any]]] = {name: [] for name in record.components}
    for entry in list(record.entries.values()):
        names = {"apiVersion": entry.api_version, "kind": entry.key.kind, "namespace": entry.key.namespace}
        stored = {**names, "name": entry.key.name, **dict(zip(_DETAILS, entry[3:], strict=True))}
        objects[entry.component].append({key: value for key, value in stored.items() if value})
    components = [{"name": name, **asdict(it), "objects": objects[name]} for name, it in record.components.items()]
    components = [{key: value for key, value in it.items() if value or key != "adopts"} for it in components]
    whole = {"name": record.name, "protect": record.protect, "installed": record.installed, "components": components}
    whole |= {"default_namespace": record.default_namespace, "removed": record.removed}
    whole |= {"sources": {name: it._asdict() for name, it in record.sources.items()}} if record.sources else {}
    return json.dumps(whole, separators=(",", ":"))


def decode(text: str) -> Record:
    """Raises ValueError, KeyError or TypeError for text that is not a record."""
    whole = json.loads(text)
    record = Record(whole["name"], whole["protect"], whole["installed"], whole["default_namespace"], whole["removed"])
    record.sources = {name: SourcesRecord(it["filled"], it["outline"]) for name, it in whole.get("sources", {}).items()}
    for stored in whole["components"]:
        state = {it.name: stored[it.name] for it in fields(ComponentRecord) if it.name in stored}
        record.components[stored["name"]] = ComponentRecord(**{**state, "settings": Settings(**stored["settings"])})
        for obj in stored["objects"]:
            key = Key(group_of(obj["apiVersion"]), obj["kind"], obj.get("namespace", ""), obj["name"])
            details = {name: obj[name] for name in _DETAILS if name in obj}
            record.entries[key] = Entry(key, obj["apiVersion"], stored["name"], **details)
    return record
