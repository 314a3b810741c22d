# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns a revision into a desired state, and says what going back to it leaves as it is."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from ..._client.errors import KindMissing, Unavailable
from ..._client.objects import Key, Object, is_terminating, key_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._readiness.rules import judge
from ..._readiness.verdict import State
from ..._values import shorten, suggestion
from ..._waiting.kinds import resource_or_none
from ..desired.sources import ComponentSources, Source
from ..desired.state import DesiredState
from ..model import graph
from ..model.component import Component, has_failed, parse_list, parse_ready
from ..model.definition import is_among, parse_platform
from ..model.fields import input_digest
from ..model.kinds import NAMESPACE, NOT_TAKEN_BACK, RUN_ONCE, TRIAL
from ..model.stages import supplied_groups
from ..record.format import Entry, Record, SourcesRecord
from ..run import Run
from . import index
from .index import Revision
from .manifest import Content, Listing, Reader
from .packs import DamagedPack, Packs
from .terms import terms_of


class Restoration:
    """One revision, read whole and checked against the cluster. It writes nothing."""

    def __init__(self, run: Run, record: Record, home: str, revision: Revision) -> None:
        self._run, self._record, self._number = run, record, revision["number"]
        self._later = [it for it in index.revisions_in(record.history) if it["number"] > self._number]
        self._reader = Reader(run, Packs(run, home, record.history["packs"]))
        manifest = self._reader.manifest(revision["manifest"])
        self._needs: dict[str, list[str]] = dict(manifest["needs"])
        self._listings: dict[str, Listing] = {name: manifest["components"][name] for name in self._needs}
        self._protect = manifest["protect"] or record.protect
        self._contents = {name: self._reader.content(listing) for name, listing in self._listings.items()}
        #: What is not taken back, and why.
        self.notes: list[str] = []
        self._completed: dict[str, list[Object]] = {}
        self._absent_jobs: set[Key] = set()
        #: The component that the revision has each object in.
        self._owners: dict[Key, str] = {}
        self._entries = record.by_component()
        #: The components whose objects differ from those of the latest install.
        self.differing: set[str] = set()
        self._study_later_revisions(revision)

    def desired_state(self) -> DesiredState:
        record, only = self._record, self._run.options.only
        for name in (it for it in only if it not in (*self._listings, *record.components, *record.removed)):
            hint = suggestion(name, {**self._listings, **record.components})
            raise InputError(f"only: neither it nor revision {self._number} has a component '{name}'{hint}")
        self._drop_moved_objects()
        self._owners = {key_of(obj): name for name, content in self._contents.items() for obj in content.objects}
        for name in (it for it in only if it not in self._listings):
            if former := {self._owners[it.key] for it in self._own_entries(name) if it.key in self._owners} - set(only):
                raise InputError(
                    f"only: in revision {self._number}, objects of {name} belong to {shorten(sorted(former))}"
                )
        terms = {name: self._terms(name) for name in self._listings}
        terms |= {name: {**terms_of(record, name, {}), "enabled": False} for name in self._staying_components()}
        for name in (it for it in self._listings if not is_among(it, only)):
            terms[name] = {
                **(terms_of(record, name, {}) if name in record.components else {"name": name}),
                "enabled": False,
            }
        needs = {**graph.among(record.graph, terms), **self._needs}
        components = [{**it, "needs": needs[name]} for name, it in terms.items()]
        platform = parse_platform({"name": record.name, "protect": self._protect, "components": components})
        fixed = {key for it in platform.enabled for key in self._examine(it)}
        held = {key for it in self._contents.values() for key in it.lost} | self._absent_jobs
        held |= {Key(*key) for it in self._listings.values() for key in it["recorded"]} - self._owners.keys()
        for key in (key for it in platform.enabled for key in self._adopted_since(it.name)):
            held.add(key)
            self.notes.append(f"{key} stays, because it was there before it was adopted")
        private = frozenset(key for it in self._contents.values() for key in it.private)
        sources = {name: self._sources(name) for name in terms}
        return DesiredState(
            platform,
            sources,
            create_only=frozenset(fixed),
            held=frozenset(held),
            private=private,
            completed=self._completed,
        )

    def _study_later_revisions(self, target: Revision) -> None:
        """The live objects have the secrets of the later revisions, which diffs and errors may quote."""
        self._run.redactor.uses_vault |= any(it.get("uses_vault") for it in (target, *self._later))
        for revision in (it for it in self._later if it.get("manifest")):
            with suppress(DamagedPack):
                self._reader.learn_secrets(manifest := self._reader.manifest(revision["manifest"]))
                listings = manifest["components"]
                if revision["action"] == "install":
                    self.differing = {
                        name for name, it in self._listings.items() if _ids(it) != _ids(listings.get(name))
                    }

    def _drop_moved_objects(self) -> None:
        """A component that was carried over may list an object that another has had since."""
        seen: set[Key] = set()
        for name in sorted(self._listings, key=lambda it: -self._listings[it]["revision"]):
            objects = self._contents[name].objects
            objects[:] = [obj for obj in objects if key_of(obj) not in seen]
            seen.update(map(key_of, objects))

    def _terms(self, name: str) -> dict[str, Any]:
        """The stored ones, and whatever was added since to protect something, or to make the change that is undone."""
        terms, record = dict(self._listings[name]["terms"]), self._record
        terms["replace"] = terms.get("replace") or any(name in it.get("replace", []) for it in self._later)
        if recorded := record.components.get(name):
            now = recorded.settings
            terms["discard"] = [kind for kind in terms["discard"] if {kind, "*"} & set(now.discard)]
            terms["cascade"] = "none" if now.cascade == "none" else terms["cascade"]
            if now.handover and is_among(name, self._run.options.only):
                terms["handover"] = True
                self.notes += [f"component {name} stays as it is, because it was handed over"] * (
                    name in self.differing
                )
        rules = parse_list(terms.get("ignore_fields"), "ignore_fields")
        [component] = parse_platform({"name": record.name, "components": [terms]}).components.values()
        for key in (key_of(obj) for obj in self._contents[name].objects):
            ignored = (record.entries[key].ignored or []) if key in record.entries else []
            if paths := [path for path in ignored if path not in component.ignored(key)]:
                rules = [*rules, {"kind": key.kind, "name": key.name, "paths": paths}]
        return {**terms, "ignore_fields": rules}

    def _staying_components(self) -> list[str]:
        """Those that came later and that a rollback must not remove, with all that they need."""
        record, reasons = self._record, {}
        added = [name for name in record.components if name not in self._listings]
        for name in added:
            own = self._own_entries(name)
            if self._adopted_since(name):
                reasons[name] = "it has objects that were there before it adopted them"
            is_renamed = own and all(it.key in self._owners for it in own)
            if record.components[name].settings.before_delete and not is_renamed:
                reasons[name] = "it has before_delete tasks, which are not stored"
        staying = [name for name in added if name in graph.reach(record.graph, reasons)]
        for name in (name for name in staying if is_among(name, self._run.options.only)):
            reason = reasons.get(name) or f"it is needed by {shorten(reasons, 3)}"
            self.notes.append(f"component {name} stays, because {reason}")
        return staying

    def _own_entries(self, name: str) -> list[Entry]:
        return [it for it in self._entries[name] if not (it.role or it.state or it.key.group_kind == NAMESPACE)]

    def _adopted_since(self, name: str) -> list[Key]:
        """A run that was killed may not have noted which ones it adopted."""
        adopts = name in self._record.components and self._record.components[name].adopts
        entries = (it for it in self._entries[name] if not (it.state or it.key in self._owners))
        was_killed = any(it["result"] in (index.RUNNING, index.INTERRUPTED) for it in self._later)
        return [it.key for it in entries if it.adopted or (adopts and was_killed and not it.uid)]

    def _examine(self, component: Component) -> list[Key]:
        """The objects of a component that are created if they are absent, but never changed."""
        name, ignored_of = component.name, component.ignored
        content, entries = self._contents[name], self._record.entries
        for key, reason in content.lost.items():
            self.notes.append(f"{key} cannot be restored, because {reason}")
            self._run.warn(self.notes[-1])
        self._require_served(content.objects)
        fixed = []
        for obj in [it for it in content.objects if key_of(it).group_kind in NOT_TAKEN_BACK]:
            key, entry = key_of(obj), entries.get(key_of(obj))
            differs = not entry or entry.input != input_digest(obj, ignored_of(key))
            live = self._live(obj) if key.group_kind in RUN_ONCE or (differs and entry) else None
            if key.group_kind in RUN_ONCE and (live is None or (differs and self._must_go(live, component))):
                content.objects.remove(obj)  # so that a Job which has failed in its place is pruned
                self._completed.setdefault(name, []).append(obj)
                self._absent_jobs.update([] if live else [key])
            else:
                fixed.append(key)
            if differs and (live or key.group_kind in RUN_ONCE):
                self.notes.append(f"{key} is not taken back, because {NOT_TAKEN_BACK[key.group_kind]}")
        for key in (key for key in map(key_of, content.objects) if name in self.differing and ignored_of(key)):
            self.notes.append(f"{key} keeps its {shorten(ignored_of(key), 3)}, because of `ignore_fields`")
        return fixed

    def _must_go(self, live: Object, component: Component) -> bool:
        """A later Job or Trial goes if it has failed, by the rules that it ran under or by those that come back."""
        # A Trial that ran on would measure what comes back, and later pass for a test of what was undone.
        if key_of(live).group_kind == TRIAL and judge(live).state is not State.READY:
            return True
        recorded = self._record.components.get(component.name)
        rules = parse_ready(recorded.settings.ready if recorded else None, f"component {component.name}: ready")
        return has_failed(live, rules) or has_failed(live, component.ready)

    def _require_served(self, objects: Collection[Object]) -> None:
        """A CRD stays as it is, so a version that it has dropped does not come back."""
        run = self._run
        restored = [key_of(obj) for it in self._contents.values() for obj in it.objects]
        returning = supplied_groups(key for key in restored if key not in self._record.entries)
        for api_version, kind in sorted({(obj["apiVersion"], obj["kind"]) for obj in objects}):
            if api_version.partition("/")[0] not in returning:
                try:
                    run.cluster.resource(api_version, kind, run.brief().within(1))
                except KindMissing as error:
                    if resource_or_none(run.cluster, api_version, kind, run.brief()):
                        raise InputError(
                            f"revision {self._number} needs an API version that is gone: {error}"
                        ) from error
                except Unavailable:
                    continue  # that may be the very thing to repair

    def _live(self, obj: Object) -> Object | None:
        run, key = self._run, key_of(obj)
        resource = resource_or_none(run.cluster, obj["apiVersion"], key.kind, run.brief())
        only_metadata = key.group_kind not in RUN_ONCE
        live = resource and run.cluster.get(resource, key.namespace, key.name, run.brief(), metadata_only=only_metadata)
        return live if live and not is_terminating(live) else None

    def _sources(self, name: str) -> ComponentSources:
        listing, content = self._listings.get(name), self._contents.get(name, Content())
        is_restored = listing and is_among(name, self._run.options.only)
        known = SourcesRecord(
            *((listing["sources"] if listing and is_restored else self._record.sources.get(name)) or ([], ""))
        )
        documents = [Document(obj, f"revision {self._number}") for obj in content.objects]
        given = {"stored": {"hooks": content.hooks, **listing["details"]}} if listing else {}
        return ComponentSources(
            documents, [Source(it, it, True) for it in known.filled or []], known.outline, True, {}, given
        )


def _ids(listing: Mapping[str, Any] | None) -> set[str]:
    if listing is None:
        return set()
    return {*(it for ids in listing["objects"].values() for it in ids), *(it["pack"] for it in listing["secret"])}
