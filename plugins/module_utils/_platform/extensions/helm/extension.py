# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's `helm`."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from ...._client.discovery import SECRETS
from ...._client.objects import Object
from ...._errors import InputError, SlipwayError
from ...desired.sources import Source
from ...desired.state import DesiredState
from ...execute.apply.rollout import Rollout
from ...execute.extension import Extension, Remembered
from ...execute.remove.component import ComponentRemoval, Point
from ...execute.result import Result
from ...plan.builder import DesiredStateBuilder
from ...record.entering import Moves
from ...record.format import Record
from ...record.writer import RecordWriter
from ...run import Run
from .hooks import hooks_in
from .program import Helm
from .release import Release
from .removal import ChartRemoval
from .renaming import follow_releases
from .rollback import ChartRollback, StoredRelease
from .rollout import ChartRollout
from .state import chart_of, update_chart


class Charts(Extension):
    """Renders each chart with the real helm, and runs its hooks."""

    _builder: DesiredStateBuilder

    def __init__(self, run: Run, result: Result) -> None:
        super().__init__(run, result)
        self._helm = Helm(run)
        self._releases: dict[str, Release] = {}

    def render(self, builder: DesiredStateBuilder, record: RecordWriter, scope: Collection[str]) -> None:
        platform, self._builder = builder.state.platform, builder
        follow_releases(record, platform, scope)
        names = [name for name in builder.state.objects if "helm" in platform.components[name].given]
        if self.run.action == "rollback":
            self._releases = {
                it: StoredRelease(record, platform.components[it], builder.state.sources[it]) for it in names
            }
            return

        def render(name: str) -> Release:
            source = builder.state.sources[name].given["chart"]
            with _naming(name):
                chart = self.run.cached(("chart", name), lambda: self._fetch(name, source))
                release = Release(self.run, record, self._helm, platform.components[name], chart, source["values"])
                release.try_render()
            return release

        self._releases = dict(zip(names, self.run.each(render, names), strict=True))
        # One chart may need the kinds that another defines.
        builder.catalog.study(document for release in self._releases.values() for document in release.documents)
        for name, release in self._releases.items():
            if release.provisional:
                with _naming(name):
                    release.render_offline(builder.catalog)
                builder.catalog.study(release.documents)
            builder.add_source(name, Source("helm", "what its chart renders", bool(release.documents)))
        builder.build({name: release.documents for name, release in self._releases.items()})

    def entered(self, desired: DesiredState, record: RecordWriter, moves: Moves) -> None:
        for name in (name for name in moves.shrunk if chart_of(record, name)):
            update_chart(record, name, unfinished=True)
        # An uninstaller would destroy what lives on in another component.
        for name, key in moves.moved_from.items():
            if chart_of(record, name).get("delete_hooks"):
                update_chart(record, name, delete_hooks=None)
                self.run.warn(f"component {name}: its chart's delete hooks will not run, because {key} lives on")

    def install(self, rollout: Rollout, proceed: Callable[[], None]) -> None:
        if release := self._releases.get(rollout.component.name):
            entered = partial(self.entered, self._builder.state, rollout.executor.record)
            kind = ChartRollback if isinstance(release, StoredRelease) else ChartRollout
            kind(rollout, self._builder, release, entered).roll_out(proceed)
        else:
            proceed()

    def remember(self, component: str, record: Record) -> Remembered | None:
        state, release = chart_of(record, component), self._releases.get(component)
        details = {"as_upgrade": bool(state.get("as_upgrade")), "digest": state.get("hooks"), "chart": ""}
        if release and isinstance(record, RecordWriter):
            documents, terms = (
                [*release.hooks, *release.rollback_hooks],
                self._builder.state.platform.components[component],
            )
            self._builder.catalog.study(documents)
            name, hooks = release.name, [self._builder.finish(terms, it).body for it in documents]
            details["chart"] = release.chart_version
        elif state.get("release"):
            name, hooks = state["release"].partition("/")[2], self._stored_delete_hooks(state)
        else:
            return None
        return Remembered({"helm": {"chart": "stored", "release": name}}, details, hooks)

    def _stored_delete_hooks(self, state: Mapping[str, Any]) -> list[Object]:
        if not (where := state.get("delete_hooks")):
            return []
        store = self.run.cluster.get(SECRETS, where["namespace"], where["name"], self.run.brief())
        return hooks_in(store, where["digest"]) or []

    def plan_removal(self, removal: ComponentRemoval) -> Mapping[Point, Callable[[], None]]:
        if not (removal.plan.request.whole and chart_of(removal.executor.record, removal.plan.request.name)):
            return {}
        chart = ChartRemoval(removal)
        return {Point.START: chart.begin, Point.END: chart.finish}

    def _fetch(self, name: str, source: dict[str, Any]) -> bytes:
        """The chart's archive. After a pause it is fetched again, and must be the same."""
        if "archive" in source:
            return base64.b64decode(source["archive"])
        version, _space, before = self.result.pinned.get(f"chart {name}", "").partition(" ")
        archive, version = self._helm.pull({**source, "version": version or source.get("version")})
        found = hashlib.sha256(archive).hexdigest()
        if before not in ("", found):
            raise InputError(f"version {version} of its chart was replaced during this run. Run the install again")
        self.result.pinned[f"chart {name}"] = f"{version} {found}"
        return archive


@contextmanager
def _naming(component: str) -> Iterator[None]:
    try:
        yield
    except SlipwayError as error:
        raise InputError(f"component {component}: {error}") from error
