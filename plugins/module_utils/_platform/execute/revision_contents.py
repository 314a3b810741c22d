# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Stores what one revision holds: the desired state of a run, or a snapshot of the live objects."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..._client.objects import key_of
from ..._errors import SlipwayError
from ..model import graph
from ..model.definition import is_among
from ..plan.protocols import Remembered
from ..plan.rendered import RenderedPlatform
from ..plan.result import APPLIED, READY, Result
from ..plan.snapshot import live_manifests
from ..run import Run
from ..store.backend import Backend
from ..store.format import IMPLICIT, Record
from ..store.history import index, inventory
from ..store.history.archive import Archive
from ..store.history.index import SUCCEEDED, Revision
from ..store.history.manifest import Content, Listing, Manifest, RevisionWriter, packs_of
from ..store.history.packs import DamagedPack
from ..store.history.rollback_rules import terms_of

#: Tells from a record alone what a revision needs of a component that the run has not rendered.
Recall = Callable[[Run, Record, str], "Remembered | None"]
_EMPTY: Manifest = {"components": {}, "last_ready": {}}


class RevisionContents:
    """Writes one revision. Each method returns the keys that the revision's entry in the list gains."""

    _writer: RevisionWriter

    def __init__(self, backend: Backend, archive: Archive, result: Result, recall: Recall) -> None:
        self._run, self._record, self._archive, self._result = backend.run, backend.record, archive, result
        self._recall = recall
        #: The inventory's lines for each component.
        self._lines: dict[str, inventory.Lines] = {}

    def write_desired_state(self, number: int, rendered: RenderedPlatform | None) -> Revision:
        """A component that this run did not apply is carried over, as it was when it was last ready."""
        record, (base, pack) = self._record, self._base()
        self._start(number, base)
        is_continued = pack.rpartition(".")[2].startswith(f"r{self._result.revision}-")
        # A component that was done before a pause is not read again, but another may quote its secrets.
        self._archive.reader.learn_secrets(base)
        fresh = self._applied(rendered, base) if rendered else {}

        manifest: Manifest = {"components": {}, "last_ready": {}}
        entries, reports = record.by_component(), self._result.reports
        for name in record.components:
            present = [entry.key for entry in entries[name] if not (entry.state or entry.role)]
            if name not in fresh and not present and any(entry.state for entry in entries[name]):
                continue  # only its leftovers are still recorded
            ready = base["last_ready"].get(name, base["components"].get(name))
            listing = fresh.get(name) or (is_continued and base["components"].get(name)) or ready
            if listing is not ready and not (name in reports and reports[name].verdict in (READY, APPLIED)):
                manifest["last_ready"][name] = ready
            listing = listing or self._listing(record, name, {}, Content(), self._recall(self._run, record, name))
            sent = {obj.key for obj in rendered.state.objects[name]} if rendered and name in fresh else set()
            manifest["components"][name] = {**listing, "recorded": [key for key in present if key not in sent]}
        return self._finish(record, manifest)

    def write_snapshot(self, number: int, before: Record) -> Revision:
        self._start(number, _EMPTY)
        components, by_component = {}, before.by_component()
        for name, objects in live_manifests(self._run, before).items():
            entries = by_component[name]
            if entries and not any(entry.uid for entry in entries):
                continue
            keys, namespace = set(map(key_of, objects)), before.components[name].settings.namespace
            given = {
                "create_namespace": any(entry.role == IMPLICIT and entry.key.name == namespace for entry in entries)
            }
            listing = self._listing(before, name, given, Content(objects), self._recall(self._run, before, name))
            completed = [entry.key for entry in entries if entry.done and entry.key not in keys]
            components[name] = {**listing, "recorded": completed}
        return self._finish(before, {"components": components, "last_ready": {}})

    def _applied(self, rendered: RenderedPlatform, base: Manifest) -> dict[str, Listing]:
        state, listings = rendered.state, {}
        for name, source in rendered.sources.items():
            if name in state.unsettled or not is_among(name, self._run.options.only):
                continue
            bundle = source.bundle()
            objects = [obj.body for obj in bundle.objects if not (obj.implicit or obj.borrowed)]
            content = Content([*objects, *state.completed.get(name, [])], list(bundle.hooks))
            listing = self._listing(
                self._record, name, state.platform.components[name].given, content, source.remember()
            )
            earlier = _earlier_details(base, name, listing["details"])
            listings[name] = {**listing, "details": earlier | listing["details"], "values": state.sources[name].values}
        return listings

    def _start(self, number: int, base: Manifest) -> None:
        if obstacle := self._archive.obstacle:
            raise SlipwayError(obstacle)
        self._writer = RevisionWriter(self._run, self._archive.packs, number, base)

    def _listing(
        self, record: Record, name: str, given: Mapping[str, Any], content: Content, more: Remembered | None
    ) -> Listing:
        more = more or Remembered({})
        content.hooks.extend(more.hooks)
        content.attachments.extend(more.attachments)
        listing = {
            "terms": {**terms_of(record, name, given), **more.terms},
            "sources": record.sources.get(name),
            "details": dict(more.details),
            "revision": self._writer.number,
            **self._writer.add(content),
        }
        self._lines[name] = inventory.lines_of(name, listing, content, self._archive.key)
        return listing

    def _finish(self, record: Record, manifest: Manifest) -> Revision:
        writer, components = self._writer, manifest["components"]
        needs = list(graph.among(record.graph, components).items())
        manifest = {**manifest, "format": index.FORMAT, "needs": needs, "protect": record.protect}
        writer.finish(manifest)
        self._archive.list_objects(writer.number, manifest, self._lines)
        details = {name: listing["details"] for name, listing in components.items()}
        charts = {name: found["chart"] for name, found in details.items() if found.get("chart")}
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


def _earlier_details(base: Manifest, name: str, details: Mapping[str, Any]) -> dict[str, Any]:
    """A source leaves out the details that it has had no reason to work out again. Its `id` outlasts a rename."""
    if not details:
        return {}
    listings = base["components"]
    same_source = (it for it in listings.values() if it.get("details", {}).get("id") == details["id"])
    return dict(next(same_source, listings.get(name, {})).get("details", {}))
