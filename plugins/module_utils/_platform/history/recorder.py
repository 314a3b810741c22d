# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Adds a revision for each run that changes something."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

from ..._client.objects import key_of
from ..._errors import SlipwayError
from ..desired.state import DesiredState
from ..execute.executor import Executor
from ..execute.extension import Extension, Remembered
from ..execute.result import APPLIED, READY
from ..model import graph
from ..model.definition import is_among
from ..model.kinds import CRD
from ..plan.builder import DesiredStateBuilder
from ..record.format import IMPLICIT, Record
from . import index
from .index import INTERRUPTED, RUNNING, SUCCEEDED, Revision
from .manifest import Content, Listing, Manifest, Reader, Writer, packs_of
from .packs import DamagedPack, Packs
from .snapshot import live_manifests
from .terms import terms_of

_MOST_CHANGES, _MOST_COMPONENTS, _LONGEST_TEXT = 10, 50, 300
_EMPTY: Manifest = {"components": {}, "last_ready": {}}


class History:
    """The revision of one run. It is listed before the first write, and filled when the run ends or pauses."""

    def __init__(self, executor: Executor, extensions: Sequence[Extension]) -> None:
        self._executor, self._extensions, self._run, self._result = executor, extensions, executor.run, executor.result
        self._lock = threading.Lock()
        self._builder: DesiredStateBuilder | None = None
        self._before: Record | None = None
        self._facts: dict[str, Any] = {}
        self._revisions: list[Revision] = []
        self._limit = 0
        self._packs: Packs | None = None

    def watch(
        self, before: Record, builder: DesiredStateBuilder | None, limit: int | None = None, **facts: Any
    ) -> None:
        """Call this under the lock. `before` is the record as the run found it, and `facts` go into the revision."""
        record, result = self._executor.record, self._result
        if not index.is_readable(record.history):
            self._run.warn("the platform's history is from a newer version of slipway.k8s, so this run is not in it")
            return
        self._builder, self._before, self._facts = builder, before, facts
        self._limit = record.history.get("limit", 0) if limit is None else limit
        self._revisions = index.revisions_in(record.history)
        self._packs = Packs(self._run, record.namespace, record.history.get("packs", []))
        self._executor.before_write = self._before_write
        # This saves a write where a change is sure. A run that finishes the work of a failed one is noted too.
        is_unfinished = self._revisions and self._revisions[-1]["result"] != SUCCEEDED
        if record.added or result.changed or is_unfinished:
            self._begin()

    def end(self, outcome: str) -> None:
        """Store the objects, and trim the history. The caller saves the record. A pause has the outcome `running`."""
        if self._packs is None:
            return
        if self._result.changed:
            self._before = None  # it is too late for a snapshot
            self._begin()
        if self._result.revision and (self._result.changed or outcome == RUNNING or self._takes_over(outcome)):
            self._store(outcome)
        elif self._result.revision:
            self._revisions = [it for it in self._revisions if it["by"] != self._result.holder]
        if outcome != RUNNING:
            is_any_stored = any(it.get("manifest") for it in self._revisions)
            self._revisions = index.trimmed(self._revisions, self._limit if is_any_stored else 0)
        self._tidy(
            has_orphans=bool(self._result.revision) and any(it["result"] == INTERRUPTED for it in self._revisions[-2:])
        )
        self._enter()

    def delete(self) -> None:
        """The history goes with the platform."""
        record = self._executor.record
        known = record.history.get("packs", []) if index.is_readable(record.history) else []
        self._packs, self._revisions = Packs(self._run, record.namespace, known), []
        self._tidy(has_orphans=True)
        for pack in self._packs.known.values():
            self._run.warn(f"this account may not delete {pack['namespace']}/{pack['name']}, which holds revisions")
        record.set_platform(history={})
        self._packs = None

    def _before_write(self) -> None:
        with self._lock:
            if self._begin():
                self._executor.record.save()

    def _begin(self) -> bool:
        """List this run's revision, unless it has one."""
        run, result = self._run, self._result
        if result.revision or not self._limit:
            return False
        self._revisions = [{**it, "result": INTERRUPTED} if it["result"] == RUNNING else it for it in self._revisions]
        latest, before = self._revisions[-1] if self._revisions else None, self._before
        lacks_a_base = latest is None or (latest["result"] == SUCCEEDED and not latest.get("manifest"))
        if lacks_a_base and before and before.installed and any(it.uid and not it.state for it in before.listed()):
            with self._tolerating():
                self._snapshot(before)
        components = self._builder.state.platform.enabled if self._builder else []
        facts = {"replace": [it.name for it in components if it.replace], "uses_vault": run.redactor.uses_vault}
        facts |= {"only": bool(run.options.only), **self._facts}
        description = run.options.description or (f"back to revision {facts['to']}" if "to" in facts else "")
        self._revisions.append(self._listed(run.action, description) | facts)
        result.revision = self._revisions[-1]["number"]
        self._enter()
        return True

    def _listed(self, action: str, description: str) -> Revision:
        return {
            "number": self._revisions[-1]["number"] + 1 if self._revisions else 1,
            "at": self._run.timestamp(),
            "by": self._result.holder,
            "action": action,
            "result": RUNNING,
            "description": self._run.redactor.text(description)[:_LONGEST_TEXT],
            "previous": index.previous_for(action, self._revisions),
            "counts": {},
            "components": [],
            "changes": [],
            "charts": {},
        }

    def _takes_over(self, outcome: str) -> bool:
        """A run that changed nothing has no revision. If it finished a failed one, that is good from now on."""
        *earlier, own = self._revisions
        is_same_work = earlier and own["action"] in ("install", earlier[-1]["action"]) and not own["only"]
        if not (outcome == SUCCEEDED and is_same_work and earlier[-1]["result"] != SUCCEEDED):
            return False
        stored: Revision = {key: own[key] for key in ("manifest", "packs") if key in own}
        if own["action"] != earlier[-1]["action"]:  # the work that was begun has been given up
            stored |= {"action": own["action"], "description": own["description"], "to": None}
        self._revisions = [*earlier[:-1], {**earlier[-1], **stored}]
        return True

    def _store(self, outcome: str) -> None:
        revision, redactor = {**self._revisions[-1], "result": outcome}, self._run.redactor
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
                stored = self._write_desired_state(revision)
        self._revisions[-1] = revision | stored

    def _write_desired_state(self, revision: Revision) -> Revision:
        """A component that this run did not apply is carried over, as it was when it was last ready."""
        record, only = self._executor.record, self._run.options.only
        base, source = self._base()
        is_continued = source is not None and source["manifest"].rpartition(".")[2].startswith(
            f"r{self._result.revision}-"
        )
        # A component that was done before a pause is not read again, but another may quote its secrets.
        Reader(self._run, self._known_packs).learn_secrets(base)
        writer = Writer(self._run, self._known_packs, revision["number"], base)
        state = self._builder.state if self._builder else None
        unknown = state.unsettled if state else ()
        applied = [name for name in (state.objects if state else ()) if is_among(name, only) and name not in unknown]

        def describe(name: str) -> Listing:
            desired = cast(DesiredState, state)
            objects = [
                *(it.body for it in desired.objects[name] if not (it.implicit or it.borrowed)),
                *desired.completed.get(name, []),
            ]
            content = Content(objects, private=set(desired.private))
            return self._listing(writer, record, name, desired.platform.components[name].given, content)

        fresh = dict(zip(applied, self._run.each(describe, applied), strict=True))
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
            listing = listing or self._listing(writer, record, name, {}, None)
            sent = {it.key for it in state.objects[name]} if state and name in fresh else set()
            manifest["components"][name] = {**listing, "recorded": [key for key in present if key not in sent]}
        return self._finish(writer, record, manifest)

    def _snapshot(self, before: Record) -> None:
        """Nobody knows any more which of its values were vaulted, so with a vault all of it is secret."""
        revision: Revision = self._listed("snapshot", "the live objects, as they were found") | {"result": SUCCEEDED}
        writer, found = (
            Writer(self._run, self._known_packs, revision["number"], _EMPTY),
            live_manifests(self._run, before),
        )
        entries, components = before.by_component(), {}
        for name, objects in found.items():
            if entries[name] and not any(it.uid for it in entries[name]):
                continue
            keys = set(map(key_of, objects))
            private = {key for key in keys if self._run.redactor.uses_vault and key.group_kind != CRD}
            namespace = before.components[name].settings.namespace
            given = {"create_namespace": any(it.role == IMPLICIT and it.key.name == namespace for it in entries[name])}
            listing = self._listing(writer, before, name, given, Content(objects, private=private))
            components[name] = {
                **listing,
                "recorded": [it.key for it in entries[name] if it.done and it.key not in keys],
            }
        self._revisions.append(revision | self._finish(writer, before, {"components": components, "last_ready": {}}))

    def _listing(
        self, writer: Writer, record: Record, name: str, given: Mapping[str, Any], content: Content | None
    ) -> Listing:
        remembered: list[Remembered] = [it for ext in self._extensions if (it := ext.remember(name, record))]
        terms = terms_of(record, name, given) | {key: value for it in remembered for key, value in it.terms.items()}
        content = content or Content()
        content.hooks.extend(hook for it in remembered for hook in it.hooks)
        return {
            "terms": terms,
            "sources": record.sources.get(name),
            "details": {key: value for it in remembered for key, value in it.details.items()},
            "revision": writer.number,
            **writer.add(name, content),
        }

    def _finish(self, writer: Writer, record: Record, manifest: Manifest) -> Revision:
        components = manifest["components"]
        needs = graph.among(record.graph, components)
        writer.finish({**manifest, "format": index.FORMAT, "needs": list(needs.items()), "protect": record.protect})
        charts = {name: it["details"]["chart"] for name, it in components.items() if it["details"].get("chart")}
        return {"manifest": writer.name, "packs": sorted({writer.name, *packs_of(manifest)}), "charts": charts}

    def _base(self) -> tuple[Manifest, Revision | None]:
        """The newest revision that can be read."""
        for revision in (it for it in reversed(self._revisions) if it.get("manifest")):
            with suppress(DamagedPack):
                return Reader(self._run, self._known_packs).manifest(revision["manifest"]), revision
        return _EMPTY, None

    @property
    def _known_packs(self) -> Packs:
        return cast(Packs, self._packs)

    def _tidy(self, has_orphans: bool) -> None:
        """Delete the packs that no revision uses. One that cannot be deleted stays listed, for a later run."""
        packs = self._known_packs
        used = {name for it in self._revisions for name in it.get("packs", [])} & packs.known.keys()
        if has_orphans:
            with suppress(SlipwayError):
                packs.sweep(used)
        for name in packs.known.keys() - used:
            with suppress(SlipwayError):
                packs.delete(name)

    def _enter(self) -> None:
        packs = list(self._known_packs.known.values())
        history = {"format": index.FORMAT, "limit": self._limit, "revisions": list(self._revisions), "packs": packs}
        record = self._executor.record
        record.set_platform(history={**record.history, **history} if self._revisions or packs else {})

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
