# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Adds a revision for each run that changes something."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

from ..._client.errors import Forbidden
from ..._client.objects import Key, Object, key_of
from ..._errors import SlipwayError
from ..model import graph
from ..model.definition import is_among
from ..model.fields import input_digest
from ..plan.result import APPLIED, READY
from ..plan.snapshot import live_manifests
from ..render.builder import DesiredStateBuilder
from ..render.state import DesiredState
from ..store.format import IMPLICIT, Record
from ..store.history import index, inventory
from ..store.history.archive import Archive
from ..store.history.index import INTERRUPTED, RUNNING, SUCCEEDED, Revision
from ..store.history.manifest import Content, Listing, Manifest, RevisionWriter, packs_of
from ..store.history.packs import DamagedPack
from ..store.history.terms import terms_of
from .executor import Executor
from .extension import Extension, Remembered

_MOST_CHANGES, _MOST_COMPONENTS, _LONGEST_TEXT = 10, 50, 300
_EMPTY: Manifest = {"components": {}, "last_ready": {}}


class History:
    """The revision of one run. It is listed before the first write, and filled when the run ends or pauses."""

    _archive: Archive

    def __init__(self, executor: Executor, extensions: Sequence[Extension]) -> None:
        self._executor, self._extensions, self._run, self._result = executor, extensions, executor.run, executor.result
        self._lock = threading.RLock()
        self._builder: DesiredStateBuilder | None = None
        self._before: Record | None = None
        self._facts: dict[str, Any] = {}
        self._is_watching = False
        #: The history as it was when the run first read a manifest from it, with the record that listed it.
        self._reading: tuple[Record, Archive] | None = None
        #: The inventory's lines for each component of the revision that is being written.
        self._lines: dict[str, inventory.Lines] = {}
        executor.give_way, executor.last_manifest = self._give_way, self._last_manifest

    def watch(
        self, before: Record, builder: DesiredStateBuilder | None, limit: int | None = None, **facts: Any
    ) -> None:
        """Call this under the lock. `before` is the record as the run found it, and `facts` go into the revision."""
        record, result = self._executor.record, self._result
        if not index.is_readable(record.history):
            self._run.warn("the platform's history is from a newer version of slipway.k8s, so this run is not in it")
            return
        self._builder, self._before, self._facts = builder, before, facts
        self._archive, self._is_watching = Archive(self._run, record, limit), True
        if self._archive.limit:
            self._archive.migrate()
        self._executor.before_write = self._before_write
        # This saves a write where a change is sure. A run that finishes the work of a failed one is noted too.
        revisions = self._archive.revisions
        if record.added or result.changed or (revisions and revisions[-1]["result"] != SUCCEEDED):
            self._begin()

    def end(self, outcome: str) -> None:
        """Store the objects, and trim the history. The caller saves the record. A pause has the outcome `running`."""
        if not self._is_watching:
            return
        archive, result = self._archive, self._result
        if result.changed:
            self._before = None  # it is too late for a snapshot
            self._begin()
        if result.revision and (result.changed or outcome == RUNNING or self._takes_over(outcome)):
            self._store(outcome)
        else:
            archive.revisions = [
                it for it in archive.revisions if it["by"] != result.holder or it["action"] == "snapshot"
            ]
            if outcome == index.FAILED and self._run.action == "install":
                archive.revisions = index.after_idle_failure(archive.revisions)
        if outcome != RUNNING:
            is_any_stored = any(revision.get("manifest") for revision in archive.revisions)
            archive.revisions = index.trimmed(archive.revisions, archive.limit if is_any_stored else 0)
        was_killed = any(revision["result"] == INTERRUPTED for revision in archive.revisions[-2:])
        archive.tidy(has_orphans=bool(result.revision) and was_killed)
        archive.enter()

    def delete(self) -> None:
        """The history goes with the platform."""
        record = self._executor.record
        archive = Archive(self._run, record)
        archive.revisions, self._is_watching = [], False
        archive.tidy(has_orphans=True)
        for pack in archive.packs.known.values():
            self._run.warn(f"this account may not delete {pack['namespace']}/{pack['name']}, which holds revisions")
        record.set_platform(history={})

    def _give_way(self) -> bool:
        """Whether there are revisions that can go, to make room under a quota. A real run deletes them."""
        with self._lock:
            archive = self._archive if self._is_watching else Archive(self._run, self._executor.record)
            if not archive.can_give_way():
                return False
            self._executor.unless_check_mode(archive.give_way)
            return True

    def _last_manifest(self, key: Key) -> Object | None:
        """The record has the digest of what was last applied, which picks the right revision."""
        record = self._executor.record
        if not ((entry := record.entries.get(key)) and entry.input):
            return None
        with self._lock:
            if self._reading is None or self._reading[0] is not record:  # a run that waited for the lock reads anew
                self._reading = record, Archive(self._run, record)
        archive = self._reading[1]
        for revision in (it for it in reversed(archive.revisions) if it.get("manifest")):
            with self._lock, suppress(DamagedPack, Forbidden):
                found = archive.objects_of(revision["manifest"]).get(key)
                if found and input_digest(found, entry.ignored or []) == entry.input:
                    return found
        return None

    def _before_write(self) -> None:
        with self._lock:
            if self._begin():
                self._executor.record.save()

    def _begin(self) -> bool:
        """List this run's revision, unless it has one."""
        run, result, archive = self._run, self._result, self._archive
        if result.revision or not archive.limit:
            return False
        archive.revisions = [
            {**it, "result": INTERRUPTED} if it["result"] == RUNNING else it for it in archive.revisions
        ]
        latest, before = archive.revisions[-1] if archive.revisions else None, self._before
        lacks_a_base = latest is None or (latest["result"] == SUCCEEDED and not latest.get("manifest"))
        if lacks_a_base and before and before.installed and any(it.uid and not it.state for it in before.listed()):
            with self._tolerating():
                self._snapshot(before)
        components = self._builder.state.platform.enabled if self._builder else []
        facts = {"replace": [it.name for it in components if it.replace], "uses_vault": run.redactor.uses_vault}
        facts |= {"only": bool(run.options.only), **self._facts}
        description = run.options.description or (f"back to revision {facts['to']}" if "to" in facts else "")
        archive.revisions.append(self._listed(run.action, description) | facts)
        result.revision = archive.revisions[-1]["number"]
        archive.enter()
        return True

    def _listed(self, action: str, description: str) -> Revision:
        revisions = self._archive.revisions
        return {
            "number": revisions[-1]["number"] + 1 if revisions else 1,
            "at": self._run.timestamp(),
            "by": self._result.holder,
            "action": action,
            "result": RUNNING,
            "description": self._run.redactor.text(description)[:_LONGEST_TEXT],
            "previous": index.previous_for(action, revisions),
            "counts": {},
            "components": [],
            "changes": [],
            "charts": {},
        }

    def _takes_over(self, outcome: str) -> bool:
        """A run that changed nothing has no revision. If it finished a failed one, that is good from now on."""
        *earlier, own = self._archive.revisions
        is_same_work = earlier and own["action"] in ("install", earlier[-1]["action"]) and not own["only"]
        if not (outcome == SUCCEEDED and is_same_work and earlier[-1]["result"] != SUCCEEDED):
            return False
        stored: Revision = {key: own[key] for key in ("manifest", "packs") if key in own}
        if own["action"] != earlier[-1]["action"]:  # the work that was begun has been given up
            stored |= {"action": own["action"], "description": own["description"], "to": None}
        self._archive.revisions = [*earlier[:-1], {**earlier[-1], **stored}]
        return True

    def _store(self, outcome: str) -> None:
        revision, redactor = {**self._archive.revisions[-1], "result": outcome}, self._run.redactor
        if self._result.changed:
            reports = [it for it in self._result.all_reports() if it.changed]
            revision["counts"] = {name: count for name, count in self._result.total().counts.items() if count}
            revision["components"] = list(dict.fromkeys(it.name for it in reports))[:_MOST_COMPONENTS]
            lines = self._result.lines()[:_MOST_CHANGES]
            revision["changes"] = [redactor.text(line).partition(" (")[0][:_LONGEST_TEXT] for line in lines]
        stored: Revision = {"manifest": None, "packs": []}
        # What was applied before a pause cannot be stored later.
        if not (self._result.lacks_history and self._result.tasks_run):
            with self._tolerating():
                stored = self._executor.with_room(lambda: self._write_desired_state(revision["number"]))
        self._archive.revisions[-1] = revision | stored

    def _write_desired_state(self, number: int) -> Revision:
        """A component that this run did not apply is carried over, as it was when it was last ready."""
        record, only = self._executor.record, self._run.options.only
        base, source = self._base()
        writer = self._new_writer(number, base)
        is_continued = source.rpartition(".")[2].startswith(f"r{self._result.revision}-")
        # A component that was done before a pause is not read again, but another may quote its secrets.
        self._archive.reader.learn_secrets(base)
        state = self._builder.state if self._builder else None
        unknown = state.unsettled if state else ()
        applied = [name for name in (state.objects if state else ()) if is_among(name, only) and name not in unknown]

        def describe(name: str) -> Listing:
            desired = cast(DesiredState, state)
            objects = [obj.body for obj in desired.objects[name] if not (obj.implicit or obj.borrowed)]
            content = Content([*objects, *desired.completed.get(name, [])])
            listing = self._listing(writer, record, name, desired.platform.components[name].given, content)
            # An extension leaves out the details that it has had no reason to work out again.
            earlier = base["components"].get(name, {}).get("details", {}) if listing["details"] else {}
            return {**listing, "details": earlier | listing["details"], "values": desired.sources[name].values}

        fresh = {name: describe(name) for name in applied}
        manifest: Manifest = {"components": {}, "last_ready": {}}
        entries, reports = record.by_component(), self._result.reports
        for name in record.components:
            present = [it.key for it in entries[name] if not (it.state or it.role)]
            if name not in fresh and not present and any(it.state for it in entries[name]):
                continue  # only its leftovers are still recorded
            ready = base["last_ready"].get(name, base["components"].get(name))
            listing = fresh.get(name) or (is_continued and base["components"].get(name)) or ready
            if listing is not ready and not (name in reports and reports[name].verdict in (READY, APPLIED)):
                manifest["last_ready"][name] = ready
            listing = listing or self._listing(writer, record, name, {}, Content())
            sent = {it.key for it in state.objects[name]} if state and name in fresh else set()
            manifest["components"][name] = {**listing, "recorded": [key for key in present if key not in sent]}
        return self._finish(writer, record, manifest)

    def _snapshot(self, before: Record) -> None:
        revision: Revision = self._listed("snapshot", "the live objects, as they were found") | {"result": SUCCEEDED}
        writer, entries, components = self._new_writer(revision["number"], _EMPTY), before.by_component(), {}
        for name, objects in live_manifests(self._run, before).items():
            if entries[name] and not any(it.uid for it in entries[name]):
                continue
            keys = set(map(key_of, objects))
            namespace = before.components[name].settings.namespace
            given = {"create_namespace": any(it.role == IMPLICIT and it.key.name == namespace for it in entries[name])}
            listing = self._listing(writer, before, name, given, Content(objects))
            components[name] = {
                **listing,
                "recorded": [it.key for it in entries[name] if it.done and it.key not in keys],
            }
        stored = self._finish(writer, before, {"components": components, "last_ready": {}})
        self._archive.revisions.append(revision | stored)

    def _new_writer(self, number: int, base: Manifest) -> RevisionWriter:
        if obstacle := self._archive.obstacle:
            raise SlipwayError(obstacle)
        self._lines = {}
        return RevisionWriter(self._run, self._archive.packs, number, base)

    def _listing(
        self, writer: RevisionWriter, record: Record, name: str, given: Mapping[str, Any], content: Content
    ) -> Listing:
        remembered: list[Remembered] = [it for ext in self._extensions if (it := ext.remember(name, record))]
        terms = terms_of(record, name, given) | {key: value for it in remembered for key, value in it.terms.items()}
        content.hooks.extend(hook for it in remembered for hook in it.hooks)
        content.attachments.extend(attachment for it in remembered for attachment in it.attachments)
        listing = {
            "terms": terms,
            "sources": record.sources.get(name),
            "details": {key: value for it in remembered for key, value in it.details.items()},
            "revision": writer.number,
            **writer.add(content),
        }
        self._lines[name] = inventory.lines_of(name, listing, content, self._archive.key)
        return listing

    def _finish(self, writer: RevisionWriter, record: Record, manifest: Manifest) -> Revision:
        components = manifest["components"]
        needs = list(graph.among(record.graph, components).items())
        manifest = {**manifest, "format": index.FORMAT, "needs": needs, "protect": record.protect}
        writer.finish(manifest)
        self._archive.list_objects(writer.number, manifest, self._lines)
        charts = {name: it["details"]["chart"] for name, it in components.items() if it["details"].get("chart")}
        return {"manifest": writer.name, "packs": sorted({writer.name, *packs_of(manifest)}), "charts": charts}

    def _base(self) -> tuple[Manifest, str]:
        """The newest revision that can be read, and its pack. One from before a gap no longer shows what is there."""
        for revision in reversed(self._archive.revisions if not self._archive.obstacle else []):
            if revision.get("manifest"):
                with suppress(DamagedPack):
                    return self._archive.reader.manifest(revision["manifest"]), revision["manifest"]
            if revision["result"] == SUCCEEDED:
                break
        return _EMPTY, ""

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        """No run fails for the sake of its history."""
        try:
            yield
        except SlipwayError as error:
            if not self._result.lacks_history:
                self._run.warn(
                    f"this run's revision was not stored, so no rollback can return to it: {error}. "
                    "To keep no revisions, set `history: 0`"
                )
            self._result.lacks_history = True
