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
from ..model.definition import Platform, is_among, is_selected, matching, parse_platform
from ..model.fields import input_digest
from ..model.kinds import CRD, NAMESPACE, NOT_TAKEN_BACK, RUN_ONCE, STORAGE, TRIAL
from ..model.stages import supplied_groups
from ..render.sources import ComponentSources, SourceFile
from ..render.state import DesiredState
from ..run import Run
from ..store.format import Entry, Record
from ..store.history import index
from ..store.history.index import Revision
from ..store.history.manifest import Content, Listing
from ..store.history.packs import DamagedPack
from ..store.history.rollback_rules import SAFER, Terms, safer_terms, terms_of
from ..store.history.stored_revision import read_revision
from .rotation import Rotation
from .values import Latest, identity_of


class Restoration:
    """One revision, read whole and checked against the cluster. It writes nothing."""

    def __init__(self, run: Run, record: Record, home: str, revision: Revision) -> None:
        self._run = run
        self._record = record
        self._home = home
        self._number = revision["number"]
        self._later = [other for other in index.revisions_in(record.history) if other["number"] > self._number]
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
        self._refuse_unknown_components()
        self._drop_moved_objects()
        self._drop_moved_outputs()
        self._owners = {key_of(obj): name for name, content in self._contents.items() for obj in content.objects}
        self._refuse_half_of_a_move()
        platform = self._platform()
        fixed = {key for component in platform.enabled for key in self._examine(component)}
        held = self._held_objects(platform)
        sources = {name: self._sources(name) for name in platform.components}
        if reader := self._stored.reader:
            rotation = Rotation(self._run, self._record, self._home, reader, self._stored.latest, self.notes)
            for component in platform.enabled:
                sources[component.name] = rotation.applied_to(component.name, sources[component.name])
        return DesiredState(
            platform,
            sources,
            create_only=frozenset(fixed),
            held=frozenset(held),
            unseen=self._stored.unseen,
            completed=self._completed,
        )

    def outputs(self) -> dict[str, Output]:
        """The outputs of all the revision's components, each with the API version and namespace of its object."""
        found = {}
        for name, listing in self._listings.items():
            if not listing["terms"].get("outputs"):
                continue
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
            contents = {identity_of(obj): obj for obj in [*content.attachments, *content.hooks, *content.objects]}
            self._latest[component] = Latest(listing.get("values", {}), contents)
        return self._latest[component]

    def _refuse_unknown_components(self) -> None:
        record = self._record
        for name in self._run.options.only:
            if not matching(name, [*self._listings, *record.components, *record.removed]):
                hint = suggestion(name, {**self._listings, **record.components})
                raise InputError(f"only: neither it nor revision {self._number} has a component '{name}'{hint}")

    def _refuse_half_of_a_move(self) -> None:
        """`only` must not remove a later component without the one that had its objects in the revision."""
        only = self._run.options.only
        for name in self._record.components:
            if name in self._listings or not (only and is_selected(name, only)):
                continue
            owners = {self._owners[entry.key] for entry in self._own_entries(name) if entry.key in self._owners}
            if left_out := {owner for owner in owners if not is_selected(owner, only)}:
                raise InputError(
                    f"only: in revision {self._number}, objects of {name} belong to {shorten(sorted(left_out))}"
                )

    def _held_objects(self, platform: Platform) -> set[Key]:
        """The objects that the revision has no manifest for, but that must not be pruned. Call `_examine` first."""
        held = {key for content in self._contents.values() for key in content.lost} | self._absent_jobs
        recorded = {Key(*key) for listing in self._listings.values() for key in listing["recorded"]}
        held |= recorded - self._owners.keys()
        for component in platform.enabled:
            for key in self._adopted_since(component.name):
                held.add(key)
                self.notes.append(f"{key} stays, because it was there before it was adopted")
        return held

    def _platform(self) -> Platform:
        """The components that do not go back are in it too, disabled, so that nothing prunes them."""
        record, only = self._record, self._run.options.only
        terms = {name: self._terms(name) for name in self._listings}
        idle = [*self._staying_components(), *(name for name in self._listings if not is_among(name, only))]
        for name in idle:
            present = self._present_terms(name) if name in record.components else {"name": name}
            terms[name] = {**present, "enabled": False}
        needs = {**graph.among(record.graph, terms), **self._needs}
        components = [{**keys, "needs": needs[name]} for name, keys in terms.items()]
        protect = SAFER["protect"](self._stored.manifest["protect"], record.protect)
        return parse_platform({"name": record.name, "protect": protect, "components": components})

    def _drop_moved_objects(self) -> None:
        """An object that two components list stays with the one that was written by the later revision."""
        seen: set[Key] = set()
        for name in self._newest_first():
            objects = self._contents[name].objects
            objects[:] = [obj for obj in objects if key_of(obj) not in seen]
            seen.update(map(key_of, objects))

    def _drop_moved_outputs(self) -> None:
        """Likewise for an output, as when a run with `only` has installed a component under its new name."""
        seen: set[str] = set()
        for name in self._newest_first():
            listing = self._listings[name]
            outputs = listing["terms"].get("outputs") or {}
            if not seen.isdisjoint(outputs):
                own = {output: source for output, source in outputs.items() if output not in seen}
                self._listings[name] = {**listing, "terms": {**listing["terms"], "outputs": own}}
            seen.update(outputs)

    def _newest_first(self) -> list[str]:
        return sorted(self._listings, key=lambda component: -self._listings[component]["revision"])

    def _terms(self, name: str) -> Terms:
        """The stored keys, with the safer value for each that permits or forbids destruction."""
        record, stored = self._record, self._listings[name]["terms"]
        entries = [record.entries[key] for key in map(key_of, self._contents[name].objects) if key in record.entries]
        # The component may have been renamed or split since.
        holders = {
            name,
            *(entry.component for entry in entries if entry.key.group_kind != NAMESPACE and not entry.state),
        }
        replacing = {other for revision in self._later for other in revision.get("replace", [])}
        # A component that has gone since may have made way for one that came later.
        has_successor = name not in record.components and bool(replacing - self._listings.keys())
        was_replacing = has_successor or bool(holders & replacing)
        own_rules = parse_component(stored, name, 0, None)
        ignored = []
        for entry in entries:
            if paths := [path for path in entry.ignored or [] if path not in own_rules.ignored(entry.key)]:
                ignored.append({"kind": entry.key.kind, "name": entry.key.name, "paths": paths})
        # A component that has been removed since keeps what it allowed then. It may not adopt, though,
        # because somebody else may have taken over its objects.
        terms = safer_terms(stored, {**stored, "adopt": False, "replace": was_replacing, "ignore_fields": ignored})
        terms["adopt"] = stored.get("adopt", False) and bool(holders & record.components.keys())
        for holder in sorted(holders & record.components.keys()):
            terms = safer_terms(terms, {**self._present_terms(holder), "replace": was_replacing})
        if terms.get("handover") and name in self.differing and is_among(name, self._run.options.only):
            self.notes.append(f"component {name} stays as it is, because it was handed over")
        return terms

    def _present_terms(self, name: str) -> Terms:
        latest = self._stored.latest.get(name, {}).get("terms", {})
        given = {key: latest.get(key) for key in ("before_delete", "ignore_problems")}
        terms = terms_of(self._record, name, {**given, "adopt": self._record.components[name].adopts})
        if "helm" in latest:
            terms["helm"] = latest["helm"]
        return terms

    def _staying_components(self) -> list[str]:
        """The components that were added after the revision and must not be removed, with those that they need."""
        record = self._record
        reasons = {}
        added = [name for name in record.components if name not in self._listings]
        for name in added:
            own = self._own_entries(name)
            if self._adopted_since(name):
                reasons[name] = "it has objects that were there before it adopted them"
            is_renamed = own and all(entry.key in self._owners for entry in own)
            if record.components[name].settings.before_delete and not is_renamed:
                reasons[name] = "it has before_delete tasks, which are not stored"
        staying = [name for name in added if name in graph.reach(record.graph, reasons)]
        for name in staying:
            if not is_among(name, self._run.options.only):
                continue
            reason = reasons.get(name) or f"it is needed by {shorten(reasons, 3)}"
            self.notes.append(f"component {name} stays, because {reason}")
        return staying

    def _own_entries(self, name: str) -> list[Entry]:
        return [
            entry
            for entry in self._entries[name]
            if not (entry.role or entry.state or entry.key.group_kind == NAMESPACE)
        ]

    def _adopted_since(self, name: str) -> list[Key]:
        """The objects that a component has adopted since the revision.

        A killed run may not have noted which ones it adopted, so then each entry without a UID counts.
        """
        adopts = name in self._record.components and self._record.components[name].adopts
        # What an adopted release has left over is due to be pruned, but only by an install that succeeds.
        staying = (entry for entry in self._entries[name] if not entry.state or entry.is_left_over)
        entries = (entry for entry in staying if entry.key not in self._owners)
        was_killed = any(revision["result"] in (index.RUNNING, index.INTERRUPTED) for revision in self._later)
        return [entry.key for entry in entries if entry.adopted or (adopts and was_killed and not entry.uid)]

    def _examine(self, component: Component) -> list[Key]:
        """Checks that a component can go back. Returns its objects that are created if absent, but never changed."""
        content = self._contents[component.name]
        self._require_present(content.lost)
        self._require_served(content.objects)
        content.objects[:] = map(self._still_kept, content.objects)
        create_only = []
        for obj in list(content.objects):
            if key_of(obj).group_kind in NOT_TAKEN_BACK and self._examine_unchangeable(obj, component):
                create_only.append(key_of(obj))
        if component.name in self.differing:
            for key in map(key_of, content.objects):
                if ignored := component.ignored(key):
                    self.notes.append(f"{key} keeps its {shorten(ignored, 3)}, because of `ignore_fields`")
        return create_only

    def _examine_unchangeable(self, obj: Object, component: Component) -> bool:
        """For an object of a kind that a rollback does not change. Returns whether it stays in the desired state."""
        key = key_of(obj)
        entry = self._record.entries.get(key)
        has_other_input = not entry or entry.input != input_digest(obj, component.ignored(key))
        if has_other_input and entry and key.group_kind == CRD and not entry.fields:
            # The installs have left this CRD alone, as `crds: create` has them do, so the record lacks their input.
            has_other_input = not self._is_as_latest(obj, component.name)
        differs = self._stored.unseen.get(key, has_other_input)
        live = self._live(obj) if key.group_kind != CRD or (differs and entry) else None
        if key.group_kind in STORAGE and live is None:
            self.notes.append(f"{key} was deleted, so it comes back without the data that it had")
        runs_once = key.group_kind in RUN_ONCE
        is_left_out = runs_once and (live is None or (differs and self._must_go(live, component)))
        if is_left_out:
            self._contents[component.name].objects.remove(obj)  # so that a Job which has failed in its place is pruned
            self._completed.setdefault(component.name, []).append(obj)
            if not live:
                self._absent_jobs.add(key)
        if differs and (live or runs_once):
            self.notes.append(f"{key} is not taken back, because {NOT_TAKEN_BACK[key.group_kind]}")
        return not is_left_out

    def _is_as_latest(self, obj: Object, component: str) -> bool:
        """Whether the newest revision has the same manifest."""
        with suppress(DamagedPack):
            return self.latest_of(component).contents.get(identity_of(obj)) == obj
        return False

    def _require_present(self, lost: Collection[Key]) -> None:
        """An object whose stored copy is lost can stay as it is, if it exists.

        If it does not, the rollback is refused, because its prune might delete the last copy of that object.
        """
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
        # A Trial that kept running would measure the restored version, and later pass for a test of the undone one.
        if key_of(live).group_kind == TRIAL and judge(live).state is not State.READY:
            return True
        recorded = self._record.components.get(component.name)
        rules = parse_ready(recorded.settings.ready if recorded else None, f"component {component.name}: ready")
        return has_failed(live, rules) or has_failed(live, component.ready)

    def _require_served(self, objects: Collection[Object]) -> None:
        """A CRD stays as it is, so a version that it has dropped does not come back."""
        run = self._run
        restored = [key_of(obj) for content in self._contents.values() for obj in content.objects]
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
        if not resource:
            return None
        only_metadata = key.group_kind not in RUN_ONCE
        try:
            live = run.cluster.get(resource, key.namespace, key.name, run.brief(), metadata_only=only_metadata)
        except Forbidden:
            if self.is_unseen:
                return None
            raise
        return live if live and not is_terminating(live) else None

    def _sources(self, name: str) -> ComponentSources:
        listing = self._listings.get(name, {})
        content = self._contents.get(name, Content())
        is_restored = listing and is_among(name, self._run.options.only)
        known = listing["sources"] if is_restored else self._record.sources.get(name)
        filled, outline = known or ([], "")
        stored = {"hooks": content.hooks, "attachments": content.attachments, **listing.get("details", {})}
        return ComponentSources(
            documents=[Document(obj, f"revision {self._number}") for obj in content.objects],
            sources=[SourceFile(name=source, place=source, filled=True) for source in filled or []],
            outline=outline,
            complete=True,
            task_files={},
            given={"stored": stored},
            values=listing.get("values", {}),
        )
