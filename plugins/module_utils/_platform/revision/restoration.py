# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns a revision into a desired state, and says what going back to it leaves as it is."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from ..._client.errors import Forbidden, KindMissing, Unavailable
from ..._client.objects import Key, Object, is_terminating, key_of
from ..._errors import InputError
from ..._kinds.rules import judge
from ..._manifests.reader import Document
from ..._readiness.verdict import State
from ..._values import shorten, suggestion
from ..._waiting.kinds import resource_or_none
from ..model import graph, marks
from ..model.component import Component, Output, has_failed, parse_component, parse_ready
from ..model.definition import Platform, is_among, parse_platform
from ..model.fields import input_digest
from ..model.kinds import CRD, NAMESPACE, NOT_TAKEN_BACK, RUN_ONCE, STORAGE, TRIAL
from ..model.stages import supplied_groups
from ..render.sources import ComponentSources, SourceFile
from ..render.state import DesiredState
from ..run import Run
from ..store.format import Entry, Record, SourcesRecord
from ..store.history import index
from ..store.history.index import Revision
from ..store.history.manifest import Content, Listing
from ..store.history.rollback_rules import SAFER, Terms, safer_terms, terms_of
from ..store.history.stored_revision import read_revision
from .rotation import Rotation
from .values import Latest, identity_of


class Restoration:
    """One revision, read whole and checked against the cluster. It writes nothing."""

    def __init__(self, run: Run, record: Record, home: str, revision: Revision) -> None:
        self._run, self._record, self._home, self._number = run, record, home, revision["number"]
        self._later = [it for it in index.revisions_in(record.history) if it["number"] > self._number]
        self._stored = stored = read_revision(run, record, home, revision)
        self._needs: dict[str, list[str]] = dict(stored.manifest["needs"])
        self._listings: dict[str, Listing] = {name: stored.manifest["components"][name] for name in self._needs}
        self._contents = stored.contents
        #: What is not taken back, and why.
        self.notes: list[str] = []
        self._completed: dict[str, list[Object]] = {}
        self._absent_jobs: set[Key] = set()
        self._latest: dict[str, Latest] = {}
        #: The component that the revision has each object in.
        self._owners: dict[Key, str] = {}
        self._entries = record.by_component()
        #: The components whose objects differ from those of the latest install.
        self.differing = stored.differing
        #: The objects are known by name only, because this account may not read the revision.
        self.is_unseen = stored.reader is None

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
        platform = self._platform()
        fixed = {key for it in platform.enabled for key in self._examine(it)}
        held = {key for it in self._contents.values() for key in it.lost} | self._absent_jobs
        held |= {Key(*key) for it in self._listings.values() for key in it["recorded"]} - self._owners.keys()
        for key in (key for it in platform.enabled for key in self._adopted_since(it.name)):
            held.add(key)
            self.notes.append(f"{key} stays, because it was there before it was adopted")
        sources = {name: self._sources(name) for name in platform.components}
        if self._stored.reader:
            rotation = Rotation(self._run, record, self._home, self._stored.reader, self._stored.latest, self.notes)
            sources |= {it.name: rotation.applied_to(it.name, sources[it.name]) for it in platform.enabled}
        return DesiredState(
            platform,
            sources,
            create_only=frozenset(fixed),
            held=frozenset(held),
            unseen=self._stored.unseen,
            completed=self._completed,
        )

    def outputs(self) -> dict[str, Output]:
        """Those of all the revision's components, each with the API version and the namespace of its object."""
        found = {}
        for name, listing in ((name, it) for name, it in self._listings.items() if it["terms"].get("outputs")):
            own = [(key_of(obj), obj["apiVersion"]) for obj in self._contents[name].objects]
            for output_name, output in parse_component(listing["terms"], name, 0, None).outputs.items():
                target = output.located(own)
                target = replace(target, namespace=target.namespace or self._record.default_namespace)
                found[output_name] = replace(output, target=target, versioned=True)
        return found

    def latest_of(self, component: str) -> Latest:
        if component not in self._latest:
            listing = self._stored.latest.get(component, {})
            content = self._stored.reader.content(listing) if self._stored.reader else Content()
            contents = {identity_of(it): it for it in [*content.attachments, *content.hooks, *content.objects]}
            self._latest[component] = Latest(listing.get("values", {}), contents)
        return self._latest[component]

    def _platform(self) -> Platform:
        """The components that do not go back are in it too, disabled, so that nothing prunes them."""
        record, only = self._record, self._run.options.only
        terms = {name: self._terms(name) for name in self._listings}
        idle = [*self._staying_components(), *(name for name in self._listings if not is_among(name, only))]
        for name in idle:
            present = self._present_terms(name) if name in record.components else {"name": name}
            terms[name] = {**present, "enabled": False}
        needs = {**graph.among(record.graph, terms), **self._needs}
        components = [{**it, "needs": needs[name]} for name, it in terms.items()]
        protect = SAFER["protect"](self._stored.manifest["protect"], record.protect)
        return parse_platform({"name": record.name, "protect": protect, "components": components})

    def _drop_moved_objects(self) -> None:
        """A component that was carried over may list an object that another has had since."""
        seen: set[Key] = set()
        for name in sorted(self._listings, key=lambda it: -self._listings[it]["revision"]):
            objects = self._contents[name].objects
            objects[:] = [obj for obj in objects if key_of(obj) not in seen]
            seen.update(map(key_of, objects))

    def _terms(self, name: str) -> Terms:
        """The stored keys, with the safer value for each that permits or forbids destruction."""
        record, stored = self._record, self._listings[name]["terms"]
        entries = [record.entries[key] for key in map(key_of, self._contents[name].objects) if key in record.entries]
        # The component may have been renamed or split since.
        holders = {name, *(it.component for it in entries if it.key.group_kind != NAMESPACE and not it.state)}
        was_replacing = any(holders & set(revision.get("replace", [])) for revision in self._later)
        own_rules, ignored = parse_component(stored, name, 0, None), []
        for entry in entries:
            if paths := [path for path in entry.ignored or [] if path not in own_rules.ignored(entry.key)]:
                ignored.append({"kind": entry.key.kind, "name": entry.key.name, "paths": paths})
        # Nothing has withdrawn what a removed component allowed, but others may have taken its objects since.
        terms = safer_terms(stored, {**stored, "adopt": False, "replace": was_replacing, "ignore_fields": ignored})
        terms["adopt"] = stored.get("adopt", False) and bool(holders & record.components.keys())
        for holder in sorted(holders & record.components.keys()):
            terms = safer_terms(terms, {**self._present_terms(holder), "replace": was_replacing})
        if terms.get("handover") and name in self.differing and is_among(name, self._run.options.only):
            self.notes.append(f"component {name} stays as it is, because it was handed over")
        return terms

    def _present_terms(self, name: str) -> Terms:
        latest = self._stored.latest.get(name, {}).get("terms", {})
        given = {"adopt": self._record.components[name].adopts, "before_delete": latest.get("before_delete")}
        return terms_of(self._record, name, given) | ({"helm": latest["helm"]} if "helm" in latest else {})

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
        self._require_present(content.lost)
        self._require_served(content.objects)
        content.objects[:] = map(self._still_kept, content.objects)
        fixed = []
        for obj in [it for it in content.objects if key_of(it).group_kind in NOT_TAKEN_BACK]:
            key, entry = key_of(obj), entries.get(key_of(obj))
            differs = self._stored.unseen.get(key, not entry or entry.input != input_digest(obj, ignored_of(key)))
            live = self._live(obj) if key.group_kind != CRD or (differs and entry) else None
            if key.group_kind in STORAGE and live is None:
                self.notes.append(f"{key} was deleted, so it comes back without the data that it had")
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

    def _require_present(self, lost: Collection[Key]) -> None:
        """An object whose stored copy has gone can stay as it is. If it is absent, the last copy might be pruned."""
        for key in lost:
            versions = self._run.cluster.discovery.group_versions(self._run.brief()).get(key.group) or ["v1"]
            metadata = {"name": key.name, "namespace": key.namespace}
            if not self._live({"apiVersion": versions[0], "kind": key.kind, "metadata": metadata}):
                raise InputError(
                    f"revision {self._number} had {key}, whose stored copy has gone with its Namespace. "
                    "Create that object first, or leave its component out with `rollback_only`"
                )
            self.notes.append(f"{key} stays as it is, because its stored copy has gone")

    def _still_kept(self, obj: Object) -> Object:
        """The object with the keep annotation that its manifest has gained since."""
        entry = self._record.entries.get(key_of(obj))
        if not (entry and entry.keep) or marks.keeping_annotation(obj):
            return obj
        is_by_policy = marks.keeping_annotation(self._live(obj) or obj) == marks.HELM_POLICY
        return marks.with_marks(obj, {}, {marks.HELM_POLICY: "keep"} if is_by_policy else {marks.KEEP: "true"})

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
        live = None
        with suppress(*([Forbidden] if self.is_unseen else [])):
            live = resource and run.cluster.get(
                resource, key.namespace, key.name, run.brief(), metadata_only=only_metadata
            )
        return live if live and not is_terminating(live) else None

    def _sources(self, name: str) -> ComponentSources:
        listing, content = self._listings.get(name), self._contents.get(name, Content())
        is_restored = listing and is_among(name, self._run.options.only)
        known = SourcesRecord(
            *((listing["sources"] if listing and is_restored else self._record.sources.get(name)) or ([], ""))
        )
        documents = [Document(obj, f"revision {self._number}") for obj in content.objects]
        stored = {"hooks": content.hooks, "attachments": content.attachments, **(listing or {}).get("details", {})}
        sources = [SourceFile(it, it, True) for it in known.filled or []]
        values = (listing or {}).get("values", {})
        return ComponentSources(documents, sources, known.outline, True, {}, {"stored": stored}, values)
