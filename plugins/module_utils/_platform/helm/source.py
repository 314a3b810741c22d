# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's `helm`."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

from ..._client.discovery import SECRETS
from ..._client.objects import Object, key_of, uid_of
from ..._errors import InputError, SlipwayError
from ..execute.extension import Extension, Remembered
from ..model import graph
from ..plan.apply.rollout import Rollout
from ..plan.removal.order import ComponentRemoval, Point
from ..plan.result import Result
from ..render.builder import DesiredStateBuilder
from ..render.sources import Source
from ..render.state import DesiredState, name_of
from ..run import Run
from ..store.entries import Moves, enter_sharing
from ..store.format import Entry, Record
from ..store.working_record import WorkingRecord
from . import credentials, randomness
from .chart import Chart
from .fetching import package_copy, pull, without_login
from .hooks import hooks_in
from .manifest import is_of_release
from .ownership import Standing
from .program import Helm, RenderError
from .release import Release, RenderedRelease
from .removal import ChartRemoval
from .renaming import follow_releases, release_id
from .rollback import ChartRollback, StoredRelease
from .state import chart_of, enter_credentials_of_format_1, update_chart
from .upgrade import ChartUpgrade

#: The keys of a chart's state that go back with a rollback.
_REMEMBERED = ("as_upgrade", "rendered_as", "marked", "random", "input", "hooks", "uid")


class Charts(Extension):
    """Renders each chart with the real helm, runs its hooks, and stores its release."""

    _builder: DesiredStateBuilder
    _scope: Collection[str]

    def __init__(self, run: Run, result: Result) -> None:
        super().__init__(run, result)
        self._helm = Helm(run)
        self._releases: dict[str, Release] = {}
        #: The components that have been rendered again, with the outputs that they will get.
        self._fed: set[str] = set()

    def render(self, builder: DesiredStateBuilder, record: WorkingRecord, scope: Collection[str]) -> None:
        platform, self._builder = builder.state.platform, builder
        enter_credentials_of_format_1(record)
        follow_releases(record, platform, scope)
        names = [name for name in builder.state.objects if "helm" in platform.components[name].given]
        self._scope = scope
        self._releases = dict(zip(names, self.run.each(partial(self._release, record), names), strict=True))
        rendered = {name: it for name, it in self._releases.items() if isinstance(it, RenderedRelease)}
        # One chart may need the kinds that another defines.
        builder.catalog.study(document for release in self._releases.values() for document in release.documents)
        for name, release in self._releases.items():
            with _naming(name):
                if name in rendered:
                    self._finish_rendering(name, rendered[name], record, scope)
                else:
                    builder.set_documents(name, [])
                if release.standing.has_drifted and name in scope:
                    self._enter_helms_additions(name, release, record)
        builder.build({name: it.documents for name, it in self._releases.items() if name not in builder.state.unknown})

    def render_again(self, component: str, record: WorkingRecord) -> bool:
        if component not in self._releases:
            return False
        self._fed.add(component)
        former, release = self._releases[component], self._release(record, component)
        self._releases[component] = release
        if not isinstance(release, RenderedRelease):
            cast(StoredRelease, release).events_done = cast(StoredRelease, former).events_done
            self._builder.set_documents(component, [])
            self._builder.build({component: release.documents})
            return True
        self._builder.catalog.study(release.documents)
        self._finish_rendering(component, release, record, self._scope)
        is_postponed = component in self._builder.state.unknown
        self._builder.build({component: [] if is_postponed else release.documents})
        if is_postponed:
            self._builder.postpone(component)
        return True

    def hooks_of(self, component: str) -> list[Object]:
        if not (release := self._releases.get(component)):
            return []
        documents, terms = [*release.hooks, *release.rollback_hooks], self._builder.state.platform.components[component]
        self._builder.catalog.study(documents)
        return [self._builder.finish(terms, it).body for it in documents]

    def _release(self, record: WorkingRecord, name: str) -> Release:
        platform, sources = self._builder.state.platform, self._builder.state.sources[name]
        component = platform.components[name]
        with _naming(name):
            standing = Standing(self.run, record, component, platform.protect)
            ids = {it.name: release_id(it, record.default_namespace) for it in platform.enabled}
            if (first := next(it for it in ids if ids[it] == ids[name])) != name:
                standing.go_without(f"component {first} has a release of that name")
            if "stored" in sources.given:
                stored = StoredRelease(self.run, record, component, standing, sources, self._builder.last_manifest)
                if stored.stays:
                    objects = randomness.described(stored.stays)
                    note = f"component {name} keeps its present passwords and lookups in {objects}"
                    self.result.notes += [] if note in self.result.notes else [note]
                return stored
            source = sources.given["chart"]
            chart = self.run.cached(("chart", name), lambda: self._fetch(name, source))
            values, customizer = source["values"], self._builder.customizer(name)
            release = RenderedRelease(
                self.run, record, component, standing, self._helm, chart, values, customizer, self._builder
            )
            release.try_render()
            return release

    def _finish_rendering(self, name: str, release: RenderedRelease, record: Record, scope: Collection[str]) -> None:
        builder = self._builder
        if builder.state.platform.components[name].given["helm"].get("crds") == "skip":
            builder.hold(key_of(it.body) for it in release.crds if record.entries)  # as Helm never deletes them
        if release.provisional:
            try:
                release.render(builder.catalog)
            except RenderError:
                awaits_outputs = builder.state.sources[name].given.get("outputs") and name not in self._fed
                may_come = (release.traits.looks_up or awaits_outputs) and self._may_render_later(name, record, scope)
                if not (may_come or name in builder.state.provisional):
                    raise
                builder.postpone(name)
            builder.catalog.study(release.documents)
        if release.traits.reads_the_release and builder.customizer(name).unmatched:
            release.draw_for_the_other_event(builder.catalog)
        is_filled = bool(release.documents) or name in builder.state.unknown
        builder.add_source(name, Source("helm", "what its chart renders", is_filled))

    def _may_render_later(self, name: str, record: Record, scope: Collection[str]) -> bool:
        """Whether this run does not need the chart, or may yet bring what it looks up."""
        state = self._builder.state
        needs = state.platform.graph

        def may_bring_something(need: str) -> bool:
            component, objects = state.platform.components[need], state.objects.get(need, [])
            release, known = self._releases.get(need), record.components.get(need)
            is_new = component.enabled and (known is None or known.tasks_pending)
            is_changing = is_new or (isinstance(release, RenderedRelease) and not release.is_settled)
            entries = ((record.entries.get(it.key), it) for it in objects if not it.implicit)
            return is_changing or any(not entry or entry.input != it.digest for entry, it in entries)

        return name not in graph.reach(needs, scope) or any(map(may_bring_something, graph.reach(needs, needs[name])))

    def _enter_helms_additions(self, name: str, release: Release, record: WorkingRecord) -> None:
        """What somebody's `helm upgrade` has added is pruned, as the next `helm upgrade` would prune it."""
        known = {name_of(key) for key in record.entries} | {name_of(key_of(it.body)) for it in release.documents}
        for body in (it.body for it in release.standing.last_documents if name_of(key_of(it.body)) not in known):
            if (live := release.read(body)) and is_of_release(live, release.name, release.namespace):
                record.put(Entry(key_of(live), live["apiVersion"], name, uid_of(live), owned=True, inherited=True))

    def entered(self, desired: DesiredState, record: WorkingRecord, moves: Moves) -> None:
        if self.run.action == "install":
            enter_sharing(record, desired)
        for name in (name for name in moves.shrunk if chart_of(record, name)):
            update_chart(record, name, unfinished=True)
        # An uninstaller would destroy what lives on in another component.
        for name, key in moves.moved_from.items():
            if chart_of(record, name).get("delete_hooks"):
                update_chart(record, name, delete_hooks=None)
                self.run.warn(f"component {name}: its chart's delete hooks will not run, because {key} lives on")

    def install(self, rollout: Rollout, proceed: Callable[[], None]) -> None:
        release, builder = self._releases.get(rollout.component.name), self._builder
        if isinstance(release, RenderedRelease):
            record = rollout.executor.record
            ChartUpgrade(rollout, builder, release, lambda it: self.entered(builder.state, record, it)).roll_out(
                proceed
            )
        elif isinstance(release, StoredRelease):
            ChartRollback(rollout, builder, release).roll_out(proceed)
        else:
            proceed()

    def remember(self, component: str, record: Record) -> Remembered | None:
        state, release = chart_of(record, component), self._releases.get(component)
        kept = {
            key: state[key] for key in _REMEMBERED if key in state and not (key == "uid" and state.get("unfinished"))
        }
        if release and isinstance(record, WorkingRecord):
            name, hooks = release.name, self.hooks_of(component)
            version, stores, is_stated = release.version, release.standing.stores, release.standing.is_asked_for
        elif state.get("release"):
            name, hooks = state["release"].partition("/")[2], self._stored_delete_hooks(state)
            version, stores, is_stated = "", bool(state.get("revision")), record.protect
        else:
            return None
        helm = {"chart": "stored", "release": name, **({"store_release": stores} if is_stated or not stores else {})}
        details: dict[str, Any] = {"chart": version, "state": kept}
        if not (release and isinstance(record, WorkingRecord)):
            return Remembered({"helm": helm}, details, hooks)
        details |= {"input": release.input} | (
            {} if release.drawn is None else {"drawn": credentials.encode(release.drawn)}
        )
        return Remembered({"helm": helm}, details, hooks, _attachments_of(release))

    def _stored_delete_hooks(self, state: Mapping[str, Any]) -> list[Object]:
        if not (where := state.get("delete_hooks")):
            return []
        store = self.run.cluster.get(SECRETS, where["namespace"], where["name"], self.run.brief())
        return hooks_in(store, where["digest"]) or []

    def plan_removal(self, removal: ComponentRemoval) -> Mapping[Point, Callable[[], None]]:
        if self.run.action == "teardown" and chart_of(removal.executor.record, removal.plan.request.name).get("random"):
            enter_credentials_of_format_1(removal.executor.record)
        if not (removal.plan.request.whole and chart_of(removal.executor.record, removal.plan.request.name)):
            return {}
        chart = ChartRemoval(removal)
        return {Point.START: chart.begin, Point.END: chart.finish}

    def _fetch(self, name: str, source: dict[str, Any]) -> Chart:
        """After a pause a chart is fetched again, and must be the same."""
        if "archive" in source:
            archive = base64.b64decode(source["archive"])
            return Chart(package_copy(self._helm.run, archive) if source.get("is_folder") else archive)
        logins = (without_login(source.get(key, ""))[1] for key in ("repo", "chart"))
        self.run.redactor.add(*(it.get("password") for it in (source, *logins)))
        version, _space, before = self.result.pinned.get(f"chart {name}", "").partition(" ")
        chart = Chart(pull(self._helm.run, {**source, "version": version or source.get("version")}))
        version, found = chart.metadata["version"], hashlib.sha256(chart.archive).hexdigest()
        if before not in ("", found):
            raise InputError(f"version {version} of its chart was replaced during this run. Run the install again")
        self.result.pinned[f"chart {name}"] = f"{version} {found}"
        return chart


def _attachments_of(release: Release) -> list[dict[str, Any]]:
    """What `helm upgrade --reuse-values` reads of a release, for when Helm no longer has it."""
    if isinstance(release, StoredRelease) and release.attachments:
        return release.attachments
    content = release.for_helm() if isinstance(release, RenderedRelease) or release.standing.stores else {}
    chart = {key: value for key, value in content.get("chart", {}).items() if key in ("metadata", "values")}
    return [{"chart": chart}, {"config": content.get("config") or {}}] if chart else []


@contextmanager
def _naming(component: str) -> Iterator[None]:
    try:
        yield
    except SlipwayError as error:
        raise InputError(f"component {component}: {error}") from error
