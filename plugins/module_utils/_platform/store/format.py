# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the cluster remembers of a platform, and its stored format, which docs/reference/stored-formats.md describes.

A key that this version does not know is kept as it is, so that a later version can add keys within one format.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..._client.objects import Key, group_of
from ..model import graph, setting_ids
from ..model.component import Component, parse_list
from ..model.definition import DEFAULT_TIMEOUT

FORMAT = 1
_PROTECTING = ("keep", "handover", "discard", "cascade", "before_delete", "adopt")

#: Entry.role, for an object that no manifest declares: a Namespace that is merely used, an object that runs at
#: some event, or one in which a chart's source stores something.
IMPLICIT, HOOK, BOOKKEEPING = "implicit", "hook", "aside"
#: Entry.state: it has left the definition; or a removal has left it in place, and we no longer claim it.
LEAVING, LEFT = "leaving", "left"


class Entry(NamedTuple):
    """One object. It is recorded before it is created, so `uid` and the digests may be empty."""

    key: Key
    api_version: str
    component: str
    uid: str = ""
    owned: bool = False
    #: The digests of what we last sent, and of our fields as the server returned them.
    input: str = ""
    fields: str = ""
    #: The digests of our values for the fields that controllers may rewrite.
    controller_managed: dict[str, str] | None = None
    #: A Job of this input has completed, so it is no drift when its TTL removes it.
    done: bool = False
    #: A CRD with a conversion webhook.
    converts: bool = False
    role: str = ""
    state: str = ""
    #: Its manifest asks for it to be kept, which the live object may not show yet.
    keep: bool = False
    #: It has left its component, but this disabled one may hold it now, so it is not pruned.
    held_for: str = ""
    #: The paths of `ignore_fields`, and the keys of a Secret that we fill. With these, `status` can tell drift.
    ignored: list[str] | None = None
    secret_keys: list[str] | None = None
    #: The other components that have this CRD. It goes with the last of them.
    shared_with: list[str] | None = None
    #: It existed before we took it over.
    adopted: bool = False
    #: Another installer has made it for this component, so it is ours without our marks.
    inherited: bool = False
    #: The keys of a Secret that hold what its chart has drawn. The Secret stays for as long as data may need them.
    credentials: list[str] | None = None
    #: The names of the generated values that it holds.
    generated: list[str] | None = None
    unknown: dict[str, Any] | None = None

    @property
    def is_left_over(self) -> bool:
        """Whether it came with an adopted release, and we have never applied it."""
        return self.inherited and self.adopted and not self.input

    @property
    def is_auxiliary(self) -> bool:
        """Whether no manifest declares it, because it is a hook or a source's own storage."""
        return self.role not in ("", IMPLICIT)


@dataclass(frozen=True)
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
    unknown: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ComponentRecord:
    """One component, apart from its objects."""

    settings: Settings = field(default_factory=Settings)
    #: It changed, and its after_ready tasks have not succeeded since.
    tasks_pending: bool = False
    #: It was last installed with `adopt`.
    adopts: bool = False
    #: All other stored keys. A source or a kind keeps its state under a key of its own, such as `chart`.
    extensions: Mapping[str, Any] = field(default_factory=dict)


class SourcesRecord(NamedTuple):
    """A component's sources at its last install."""

    #: The names of those that were not empty. None if the component was never enabled.
    filled: list[str] | None
    #: A digest of their names and sizes, which shows whether a disabled component may have gained objects.
    outline: str


@dataclass
class Record:
    """A platform's record, for reading. Only a WorkingRecord changes one."""

    name: str
    protect: bool = False
    #: False once a teardown has finished, leaving only what it had to.
    installed: bool = True
    #: The connection's namespace at the first install, which is where objects that name none have gone.
    default_namespace: str = ""
    #: The components that were last removed, so that asking for that again is not taken for a misspelling.
    removed: Sequence[str] = ()
    components: Mapping[str, ComponentRecord] = field(default_factory=dict)
    entries: Mapping[Key, Entry] = field(default_factory=dict)
    #: By component, also for one that was never enabled.
    sources: Mapping[str, SourcesRecord] = field(default_factory=dict)
    #: Which of the platform's other bookkeeping may exist, so that only that is looked for.
    stores: Sequence[str] = ()
    #: The list of revisions, and where their objects are.
    history: Mapping[str, Any] = field(default_factory=dict)
    #: Empty unless the platform has generated values. It says whether their Secret was `made`, and where data may lie
    #: that needs them: in its `namespaces`, in what its Applications (`deployers`) made, or in what was `kept`.
    generated: Mapping[str, Any] = field(default_factory=dict)
    #: Renewed whenever a run changes the settings. A plan that was made under another one is outdated.
    settings_id: str = ""
    #: By the id of the approved plan that last rotated passwords, the components that it has finished.
    rotated: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unknown: Mapping[str, Any] = field(default_factory=dict)

    @property
    def graph(self) -> dict[str, list[str]]:
        edges = [(name, need) for name, component in self.components.items() for need in component.settings.needs]
        return graph.with_edges(dict.fromkeys(self.components, ()), edges)

    @property
    def terms(self) -> tuple[bool, dict[str, Settings]]:
        """`protect` and the components' settings without `needs`. A run that alters these reports a change."""
        return self.protect, {
            name: replace(component.settings, needs=[]) for name, component in self.components.items()
        }

    def listed(self) -> list[Entry]:
        """The entries as they are now. Other threads may add more meanwhile, so loop over this and not `entries`."""
        return list(self.entries.values())

    def by_component(self) -> defaultdict[str, list[Entry]]:
        grouped = defaultdict(list)
        for entry in self.listed():
            grouped[entry.component].append(entry)
        return grouped

    def extension(self, component: str, key: str) -> Any:
        """What a source or a kind has stored for a component, or None."""
        return self.components[component].extensions.get(key) if component in self.components else None


def changed_components(before: Record, after: Record) -> list[str]:
    """The components that have gained or lost objects, or have other settings."""

    def memberships(record: Record) -> set[tuple[str, Key, str]]:
        return {(entry.component, entry.key, entry.state) for entry in record.listed()}

    with_other_objects = {name for name, _key, _state in memberships(before) ^ memberships(after)}
    _protect, old = before.terms
    _protect, new = after.terms
    return [name for name in new if name in with_other_objects or new[name] != old.get(name)]


def changed_settings(before: Record, after: Record) -> list[str]:
    """The ids of all the settings that differ."""
    old, new = _settings_by_id(before), _settings_by_id(after)
    return [name for name, value in new.items() if old.get(name) != value]


def _settings_by_id(record: Record) -> dict[str, Any]:
    settings: dict[str, Any] = {setting_ids.of_platform("protect"): record.protect}
    for name, component in record.components.items():
        keys = _settings_with_adopt(component)
        # The needs follow from the file and from what is still to be pruned, so they may differ after a kill.
        settings |= {setting_ids.of_component(name, key): value for key, value in keys.items() if key != "needs"}
    return settings


def _settings_with_adopt(component: ComponentRecord) -> dict[str, Any]:
    return {**vars(component.settings), "adopt": component.adopts}


def changed_terms(before: Record, after: Record) -> list[str]:
    """A sentence for each change of a setting that decides what a later removal may destroy."""
    lines = []
    if before.components and before.protect != after.protect:
        lines.append(f"`protect` becomes {str(after.protect).lower()}")
    for name in after.components:
        if name not in before.components:
            continue
        old = _settings_with_adopt(before.components[name])
        new = _settings_with_adopt(after.components[name])
        changed = [term for term in _PROTECTING if old[term] != new[term]]
        lines += [f"component {name}: `{term}` becomes {json.dumps(new[term])}" for term in changed]
    return lines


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
    rules = []
    for rule in parse_list(given, "the rules"):
        if str(rule["kind"]).lower() in ("secret", "secrets"):
            without_field = {key: value for key, value in rule.items() if key != "field"}
            rules.append({**without_field, "exists": True})
        else:
            rules.append(rule)
    return rules


#: The fields of an Entry that are stored as they are, each under its stored name.
ENTRY_KEYS = {
    "yieldable" if name == "controller_managed" else name: name
    for name in Entry._fields
    if name not in ("key", "api_version", "component", "unknown")
}
_SETTINGS_KEYS = [name for name in vars(Settings()) if name != "unknown"]
_RECORD_KEYS = ("name", "protect", "installed", "default_namespace", "removed")
_OPTIONAL_KEYS = ("stores", "history", "generated", "settings_id", "rotated")


def encode(record: Record) -> dict[str, Any]:
    entries = record.by_component()
    whole = {key: getattr(record, key) for key in _RECORD_KEYS}
    whole["components"] = [
        _encoded_component(name, component, entries[name]) for name, component in record.components.items()
    ]
    whole.update(record.unknown)
    if record.sources:
        whole["sources"] = {name: sources._asdict() for name, sources in record.sources.items()}
    whole |= {key: getattr(record, key) for key in _OPTIONAL_KEYS if getattr(record, key)}
    return whole


def _encoded_component(name: str, component: ComponentRecord, entries: list[Entry]) -> dict[str, Any]:
    settings = {key: getattr(component.settings, key) for key in _SETTINGS_KEYS}
    stored = {"name": name, "settings": component.settings.unknown | settings, "unannounced": component.tasks_pending}
    if component.adopts:
        stored["adopts"] = True
    return {**stored, **component.extensions, "objects": [_encoded_entry(entry) for entry in entries]}


def _encoded_entry(entry: Entry) -> dict[str, Any]:
    key = entry.key
    stored = {"apiVersion": entry.api_version, "kind": key.kind, "namespace": key.namespace, "name": key.name}
    stored |= {stored_name: getattr(entry, name) for stored_name, name in ENTRY_KEYS.items()}
    return {**{name: value for name, value in stored.items() if value}, **(entry.unknown or {})}


def decode(whole: dict[str, Any]) -> Record:
    """Takes the known keys out of `whole`, and keeps the rest as `unknown`.

    Raises ValueError, KeyError, TypeError or AttributeError if `whole` is not a record.
    """
    components, entries = {}, {}
    for stored in whole.pop("components"):
        name, settings = stored.pop("name"), stored.pop("settings")
        for obj in stored.pop("objects"):
            version = obj.pop("apiVersion")
            key = Key(group_of(version), obj.pop("kind"), obj.pop("namespace", ""), obj.pop("name"))
            details = {ours: obj.pop(theirs) for theirs, ours in ENTRY_KEYS.items() if theirs in obj}
            entries[key] = Entry(key, version, name, **details, unknown=obj or None)
        known = {key: settings.pop(key) for key in _SETTINGS_KEYS if key in settings}
        tasks_pending = stored.pop("unannounced", False)
        adopts = stored.pop("adopts", False)
        components[name] = ComponentRecord(Settings(**known, unknown=settings), tasks_pending, adopts, stored)
    sources = {
        name: SourcesRecord(given["filled"], given["outline"]) for name, given in whole.pop("sources", {}).items()
    }
    known = {key: whole.pop(key) for key in _RECORD_KEYS}
    known |= {key: whole.pop(key) for key in _OPTIONAL_KEYS if key in whole}
    return Record(**known, components=components, entries=entries, sources=sources, unknown=whole)
