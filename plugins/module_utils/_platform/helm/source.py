# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Helm as a source: each component with `helm` gets its objects from its chart, or in a rollback from a revision."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from ..._client.discovery import SECRETS
from ..._client.objects import key_of, uid_of
from ..._errors import InputError, SlipwayError
from ..model import graph
from ..parallel import Once, in_background
from ..plan.apply.rollout import Rollout
from ..plan.context import Context
from ..plan.protocols import Remembered, Source
from ..plan.steps.flow import Plan
from ..render.builder import DesiredStateBuilder
from ..render.bundle import Bundle
from ..render.sources import SourceFile
from ..render.state import name_of
from ..run import Run
from ..store.format import Entry, Record
from ..store.key import read_key
from . import credentials, random_places, takeover
from .chart import Chart
from .download import Downloads, passwords_of
from .hooks import hooks_in
from .ownership import ReleaseOwnership
from .program import Helm, RenderError
from .release import Release, RenderedRelease
from .release_names import follow_releases, release_id
from .render_cache import RenderCache, RenderStore
from .rollback import ChartRollback, StoredRelease
from .state import ChartState, Phase, chart_of
from .storage import require_secrets_as_driver
from .template import ChartTemplate
from .uninstalled import note_if_uninstalled
from .upgrade import ChartUpgrade


class Charts:
    """Renders the charts of one run. They are rendered together, since one may need the kinds that another defines."""

    def __init__(self, context: Context, builder: DesiredStateBuilder, scope: Collection[str]) -> None:
        """The run applies the components in `scope`."""
        self._run, self._record, self._result = context.run, context.record, context.result
        self._context, self._builder, self._scope, self._helm = context, builder, scope, Helm(builder.tools)
        self._downloads = Downloads(self._helm.run, self._run.cached("once", Once))
        #: The latest rendering of each component's chart.
        self.releases: dict[str, Release] = {}
        #: The components that have been rendered again, with the outputs that they will get.
        self._fed: set[str] = set()

    def render(self) -> dict[str, Source]:
        """Adds the charts' objects to the desired state, and returns the source of each component with a chart."""
        builder, platform = self._builder, self._builder.state.platform
        follow_releases(self._record, platform, self._scope)
        names = [name for name in builder.state.objects if "helm" in platform.components[name].given]
        self.releases = dict(zip(names, self._run.each(self._release, names), strict=True))
        builder.catalog.study(document for release in self.releases.values() for document in release.documents)
        for name, release in self.releases.items():
            with _errors_named_after(name):
                if isinstance(release, RenderedRelease):
                    self._finish_rendering(name, release)
                else:
                    builder.set_documents(name, [])
                if release.ownership.has_drifted and name in self._scope:
                    self._enter_helms_additions(name, release)
                if isinstance(release, RenderedRelease) and name in self._scope:
                    self._begin_takeover(name, release)
        builder.build({name: self.releases[name].documents for name in names if name not in builder.state.unknown})
        return {name: ChartSource(self, builder, self._record, name) for name in names}

    def render_again(self, name: str) -> None:
        builder = self._builder
        self._fed.add(name)
        release = self.releases[name] = self._release(name)
        if isinstance(release, RenderedRelease):
            builder.catalog.study(release.documents)
            self._finish_rendering(name, release)
        else:
            builder.set_documents(name, [])
        is_postponed = name in builder.state.unknown
        builder.build({name: [] if is_postponed else release.documents})
        if is_postponed:
            builder.postpone(name)

    def _release(self, name: str) -> Release:
        run, record, builder = self._run, self._record, self._builder
        platform, files = builder.state.platform, builder.state.sources[name]
        component = platform.components[name]
        if "stored" not in files.given:
            self._render_store()  # its key is read meanwhile
        with _errors_named_after(name):
            require_secrets_as_driver()
            ownership = ReleaseOwnership(run, record, component, platform.protect)
            ids = {other.name: release_id(other, record.default_namespace) for other in platform.enabled}
            if (first := next(other for other in ids if ids[other] == ids[name])) != name:
                ownership.go_without(f"component {first} has a release of that name")
            if name in self._scope and ownership.stores:
                note_if_uninstalled(run, record, name, ownership.storage)
            if "stored" in files.given:
                last_manifest = self._context.earlier_runs.last_manifest
                stored = StoredRelease(run, record, component, ownership, files, last_manifest)
                objects = random_places.described(stored.stays)
                note = f"component {name} keeps its present passwords and lookups in {objects}"
                if stored.stays and note not in self._result.notes:
                    self._result.notes.append(note)
                return stored
            given = files.given["chart"]
            chart = run.cached(("chart", name), lambda: self._fetch(name, given))
            cache = run.cached(("render cache", name), lambda: RenderCache(self._render_store().result(), name))
            template = ChartTemplate(builder, name, chart, given["values"], cache)
            release = RenderedRelease(self._context, builder.state, component, ownership, template, cache)
            release.try_render()
            return release

    def _render_store(self) -> Future[RenderStore]:
        def find() -> RenderStore:
            return self._run.cache.get("render_store") or RenderStore(read_key(self._run, self._record))

        return self._run.cached("once", Once)("render store", lambda: in_background(find))

    def _finish_rendering(self, name: str, release: RenderedRelease) -> None:
        builder, record = self._builder, self._record
        if builder.state.platform.components[name].given["helm"].get("crds") == "skip":
            builder.hold(key_of(crd.body) for crd in release.crds if record.entries)  # as Helm never deletes them
        if release.provisional and release.may_change_with(builder.catalog):
            try:
                release.render(builder.catalog)
            except RenderError:
                awaits_outputs = builder.state.sources[name].given.get("outputs") and name not in self._fed
                may_come = (release.traits.looks_up or awaits_outputs) and self._may_render_later(name)
                if not (may_come or name in builder.state.provisional):
                    raise
                builder.postpone(name)
            builder.catalog.study(release.documents)
        if release.traits.reads_the_release and builder.customizer(name).unmatched:
            release.draw_for_the_other_event(builder.catalog)
        is_filled = bool(release.documents) or name in builder.state.unknown
        builder.add_source(name, SourceFile("helm", "what its chart renders", is_filled))

    def _may_render_later(self, name: str) -> bool:
        """Whether this run does not need the chart, or may yet bring what it looks up."""
        state, record = self._builder.state, self._record
        needs = state.platform.graph

        def may_bring_something(need: str) -> bool:
            component, objects = state.platform.components[need], state.objects.get(need, [])
            release, known = self.releases.get(need), record.components.get(need)
            is_new = component.enabled and (known is None or known.tasks_pending)
            is_changing = is_new or (isinstance(release, RenderedRelease) and not release.is_settled)
            entries = ((record.entries.get(obj.key), obj) for obj in objects if not obj.implicit)
            return is_changing or any(not entry or entry.input != obj.digest for entry, obj in entries)

        if name not in graph.reach(needs, self._scope):
            return True
        return any(may_bring_something(need) for need in graph.reach(needs, needs[name]))

    def _begin_takeover(self, name: str, release: Release) -> None:
        component = self._builder.state.platform.components[name]
        if not component.adopt or component.handover or chart_of(self._record, name).phase is not Phase.UNKNOWN:
            return
        if release.ownership.is_taken_over:
            takeover.enter_leftovers(self._run, self._record, name, release)
        else:
            takeover.refuse_release_elsewhere(self._run, release)

    def _enter_helms_additions(self, name: str, release: Release) -> None:
        """What somebody's `helm upgrade` has added is pruned, as the next `helm upgrade` would prune it."""
        record = self._record
        known = {name_of(key) for key in record.entries}
        known.update(name_of(key_of(document.body)) for document in release.documents)
        for document in release.ownership.last_documents:
            if name_of(key_of(document.body)) in known:
                continue
            if live := release.read_own(document.body):
                record.put(Entry(key_of(live), live["apiVersion"], name, uid_of(live), owned=True, inherited=True))

    def _fetch(self, name: str, source: dict[str, Any]) -> Chart:
        """After a pause a chart must be the same, also without a lock file."""
        self._run.redactor.add(*passwords_of(source))
        if "archive" in source or "locked" in source:
            return Chart(self._downloads.archive(source))
        if pinned := self._result.pinned.get(f"chart {name}"):
            version, digest = pinned.split()
            refusal = f"version {version} of its chart was replaced during this run. Run the install again"
            source = {**source, "locked": {"version": version, "sha256": digest, "refusal": refusal}}
        chart = Chart(self._downloads.archive(source))
        version, found = chart.metadata["version"], hashlib.sha256(chart.archive).hexdigest()
        self._result.pinned[f"chart {name}"] = f"{version} {found}"
        return chart


class ChartSource:
    """The source of one component with `helm`."""

    def __init__(self, charts: Charts, builder: DesiredStateBuilder, record: Record, component: str) -> None:
        self._charts, self._builder, self._record, self._name = charts, builder, record, component

    @property
    def release(self) -> Release:
        return self._charts.releases[self._name]

    def bundle(self) -> Bundle:
        builder, documents = self._builder, self.release.kept_hooks
        component = builder.state.platform.components[self._name]
        builder.catalog.study(documents)
        hooks = [builder.finish(component, document).body for document in documents]
        return Bundle(builder.state.objects[self._name], hooks)

    def render_again(self) -> None:
        self._charts.render_again(self._name)

    def install(self, rollout: Rollout) -> Plan[None]:
        planner = ChartUpgrade if isinstance(self.release, RenderedRelease) else ChartRollback
        return planner(rollout, self._builder, self.release).steps()

    def working_state(self) -> Iterator[object]:
        yield from (self._charts, self.release)
        if isinstance(self.release, RenderedRelease):
            yield self.release.random_values

    def remember(self) -> Remembered:
        release, ownership = self.release, self.release.ownership
        details: dict[str, Any] = {
            "id": release.id,
            "chart": release.version,
            "state": _going_back(chart_of(self._record, self._name)),
            "input": release.input,
        }
        if release.drawn is not None:
            details["drawn"] = credentials.encode(release.drawn)
        terms = _terms(release.name, ownership.stores, ownership.is_asked_for)
        return Remembered(terms, details, _attachments_of(release))


def remember_recorded(run: Run, record: Record, component: str) -> Remembered | None:
    """For a component that the run has not rendered: what a revision can tell of its chart from the record alone."""
    state, hooks = chart_of(record, component), None
    if not state.release:
        return None
    if where := state.delete_hooks:
        hooks = hooks_in(run.cluster.get(SECRETS, where["namespace"], where["name"], run.brief()), where["digest"])
    terms = _terms(state.release.partition("/")[2], bool(state.revision), record.protect)
    return Remembered(terms, {"chart": "", "state": _going_back(state)}, hooks=hooks or [])


def _terms(release: str, stores: bool, is_stated: bool) -> dict[str, Any]:
    helm: dict[str, Any] = {"chart": "stored", "release": release}
    if is_stated or not stores:
        helm["store_release"] = stores
    return {"helm": helm}


def _going_back(state: ChartState) -> dict[str, Any]:
    """The part of a chart's state that goes back with a rollback."""
    return ChartState(
        as_upgrade=state.as_upgrade,
        rendered_as=state.rendered_as,
        marked=state.marked,
        random=state.random,
        input=state.input,
        hooks=state.hooks,
        secrets=state.secrets,
        uid=None if state.unfinished else state.uid,
    ).stored()


def _attachments_of(release: Release) -> list[dict[str, Any]]:
    """What `helm upgrade --reuse-values` reads of a release, for when Helm no longer has it."""
    if isinstance(release, StoredRelease) and release.attachments:
        return release.attachments
    content = release.for_helm() if isinstance(release, RenderedRelease) or release.ownership.stores else {}
    chart = {key: value for key, value in content.get("chart", {}).items() if key in ("metadata", "values")}
    return [{"chart": chart}, {"config": content.get("config") or {}}] if chart else []


@contextmanager
def _errors_named_after(component: str) -> Iterator[None]:
    try:
        yield
    except SlipwayError as error:
        raise InputError(f"component {component}: {error}") from error
