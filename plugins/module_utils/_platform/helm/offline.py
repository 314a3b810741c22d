# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's chart as its first install renders it, with no cluster."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from ..._client.discovery import Resource
from ..._client.objects import key_of
from ..._manifests.reader import Document
from ..model.component import Component
from ..render.builder import DesiredStateBuilder
from ..render.state import name_of
from . import variants
from .chart import Chart
from .hooks import events_of
from .manifest import Rendering, with_helms_marks
from .ownership import stores_release
from .program import RenderError, RenderRequest
from .release import KEPT_EVENTS
from .release_names import release_name
from .template import ChartTemplate

#: The template that helm was running, without the name of the chart.
_TEMPLATE = re.compile(r"[\w.-]+/((?:charts/[\w.-]+/)*templates/)([^\s:\"]+)")
_LINE = re.compile(r"[\w.-]+/(?:charts/[\w.-]+/)*templates/[^\s:\"]+:\d+")
#: helm runs the template with the deepest path first.
_RUNS_FIRST = "first/" * 12
Change = Callable[[bytes], bytes]


class OfflineChart:
    """One component's chart with its values."""

    def __init__(self, builder: DesiredStateBuilder, component: Component, chart: Chart, namespace: str) -> None:
        values = builder.state.sources[component.name].given["chart"]["values"]
        self.template = ChartTemplate(builder, component.name, chart, values)
        self.request = RenderRequest(chart, release_name(component), namespace, values, as_upgrade=False, revision=1)
        self.traits = self.request.traits()
        #: The kinds that the platform has brought by the time that the chart is installed.
        self.coming: Sequence[Resource] = ()
        #: The file and line of a lookup that it makes, once `vary` has found one.
        self.lookup = ""
        self._latest = Rendering([], [], None)
        self._component, self._is_marked = component, stores_release(component, builder.state.platform.protect)
        self.template.read_crds(self.request)  # while helm runs

    def crds(self) -> list[Document]:
        """Those that an install takes from the folder crds/."""
        return [] if self._component.given["helm"].get("crds") == "skip" else self.template.crds(self.request)

    def render(self) -> Rendering:
        self._latest = self.template.render(self.request, self.coming)
        return self._latest

    def render_as_upgrade(self) -> None:
        """A patch may be for an object that only an upgrade has. This lets it match."""
        with suppress(RenderError):
            chart = self.request.chart.changed(variants.as_second_revision)
            self.template.render(self.request._replace(chart=chart, as_upgrade=True), self.coming)

    def documents(self, rendering: Rendering) -> tuple[list[Document], list[Document]]:
        """The objects and the hooks that an install makes of a rendering."""
        request, manifest = self.request, rendering.documents
        templated = {name_of(key_of(document.body)) for document in manifest}
        crds = [crd for crd in self.crds() if name_of(key_of(crd.body)) not in templated]
        if self._is_marked:
            manifest = [
                replace(it, body=with_helms_marks(it.body, request.release, request.namespace)) for it in manifest
            ]
        return [*crds, *manifest], [hook for hook in rendering.hooks if events_of(hook.body) & KEPT_EVENTS]

    def vary(self, has_secrets: Callable[[], bool]) -> Iterator[Rendering]:
        """Renderings in which whatever is random differs, the best first. If it has secrets, checksums differ too.

        A chart may fail with a change, so there may be none. It sets `lookup` on its way to the first.
        """
        hashes: list[list[Change]] = [[]]
        if any(map(variants.may_hash, self.request.templates())) and has_secrets():
            hashes = [[partial(variants.with_other_hashes, choice)] for choice in (0, 1)]
        draws: list[list[Change]] = [[variants.with_other_draws], []] if self.traits.may_draw else [[]]
        may_look_up = self.traits.looks_up
        for changes in (first + second for first, second in product(draws, hashes)):
            if may_look_up:
                # Most charts make no lookup with the values that they are given, and then one rendering tells both.
                try:
                    yield self._render_changed([*changes, variants.failing_at_lookups])
                    continue
                except RenderError as error:
                    if variants.LOOKUP_FAILURE not in str(error):
                        continue
                    self.lookup, may_look_up = ["its values", *_LINE.findall(str(error))][-1], False
            with suppress(RenderError):
                yield self._render_changed(changes) if changes or self.traits.may_draw else self._latest

    def fails_for_a_lookup(self, error: RenderError) -> bool:
        """Whether the template that has failed looks something up first, so that a cluster may mend the failure."""
        if not self.traits.looks_up:
            return False
        chart, found = self.request.chart, _TEMPLATE.search(str(error))
        text = chart.files.get(found[1] + found[2]) if found else None
        if found and text is not None:
            chart = chart.with_files({f"{found[1]}{_RUNS_FIRST}probe.yaml": text})
        try:
            self._render_changed([variants.failing_at_lookups], chart)
        except RenderError as other:
            return variants.LOOKUP_FAILURE in str(other) and (text is None or _RUNS_FIRST in str(other))
        return False

    def _render_changed(self, changes: Sequence[Change], chart: Chart | None = None) -> Rendering:
        def changed(text: bytes) -> bytes:
            for change in changes:
                text = change(text)
            return text

        def in_values(value: Any) -> Any:
            """A chart may pass a value to `tpl`."""
            if isinstance(value, dict):
                return {key: in_values(inner) for key, inner in value.items()}
            if isinstance(value, list):
                return [in_values(inner) for inner in value]
            return changed(value.encode()).decode() if isinstance(value, str) and "{{" in value else value

        request = self.request
        request = request._replace(chart=(chart or request.chart).changed(changed), values=in_values(request.values))
        return self.template.render(request, self.coming)
