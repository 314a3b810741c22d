# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders a platform as its first install would, with no cluster and no record. It notes each mistake and goes on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from random import Random

from ..._client.discovery import Resource
from ..._client.objects import Key, Object, key_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._values import shorten
from ..._waiting.kinds import served_kinds
from ..helm.chart import Chart
from ..helm.manifest import Rendering
from ..helm.offline import OfflineChart
from ..helm.program import RenderError
from ..model import graph
from ..model.component import Component
from ..model.generated import Generated
from ..model.kinds import CRD
from ..model.mistakes import Mistakes
from ..model.placeholders import OTHER_PLACEHOLDERS, placeholder_for
from ..parallel import each
from ..plan.inputs import Render
from ..render.builder import DesiredStateBuilder
from ..render.bundle import Bundle
from ..render.capabilities import NothingInstalled
from ..render.catalog import kind_of
from ..render.objects import DesiredObject
from ..render.shared_crds import with_shared_crds
from ..render.sources import ComponentSources
from ..render.state import DesiredState, merged
from ..render.tools import Tools
from .pipeline import KINDS

#: How many components are rendered at a time.
AT_ONCE = 8
#: What a template gets for an output, in the order in which they are tried. The empty one stands for the usual one.
_PLACEHOLDERS = ("", *OTHER_PLACEHOLDERS)
#: Gives a chart's archive, from what the control node has read of `helm`.
Fetch = Callable[[Object], bytes]


@dataclass
class Rendered:
    """One rendering of one component."""

    component: Component
    builder: DesiredStateBuilder
    #: What its templates have got for each output.
    placeholder: str = ""
    chart: OfflineChart | None = None
    rendering: Rendering = field(default_factory=lambda: Rendering([], [], None))
    bundle: Bundle = field(default_factory=lambda: Bundle([]))
    #: Why it lacks objects that an install would have. Empty if it lacks none.
    gap: str = ""

    @property
    def sources(self) -> ComponentSources:
        return self.builder.state.sources[self.component.name]

    @property
    def bodies(self) -> list[Object]:
        return bodies_in(self.bundle)


def bodies_in(bundle: Bundle) -> list[Object]:
    """Its objects, with the Namespace of `create_namespace` first, and then its hooks."""
    objects = sorted((obj for obj in bundle.objects if not obj.borrowed), key=lambda obj: not obj.implicit)
    return [*(obj.body for obj in objects), *bundle.hooks]


class OfflinePlatform:
    """A platform's definition and files, from which it renders each component."""

    def __init__(
        self, tools: Tools, wanted: DesiredState, fetch: Fetch, read: Render | None, mistakes: Mistakes
    ) -> None:
        """`read` reads a component's sources again with other values. It is None if no template uses any."""
        self.tools, self.platform, self.mistakes = tools, wanted.platform, mistakes
        self._wanted, self._fetch, self._read = wanted, fetch, read
        self._installed, self._steps = NothingInstalled(), [kind.normalize for kind in KINDS]
        self._catalog = DesiredStateBuilder(tools, replace(wanted, sources={}), self._installed, ()).catalog
        #: The kinds that each component's CRDs define, once it has been rendered.
        self._kinds: dict[str, Future[list[Resource]]] = {it.name: Future() for it in self.platform.enabled}
        self.components: dict[str, Rendered] = {}

    def render(self) -> dict[str, Rendered]:
        """Every enabled component, in install order."""
        self.components = {it.component.name: it for it in each(self._first, self.platform.enabled, AT_ONCE)}
        for rendered in self.components.values():
            self._finish(rendered)
        self._join()
        return self.components

    def disabled(self) -> list[ComponentSources]:
        """The sources of the disabled components, which have at most the names of their objects."""
        return [self._wanted.sources[name] for name, it in self.platform.components.items() if not it.enabled]

    def is_whole(self, component: str) -> bool:
        return not (self.components[component].gap or self.mistakes.of(component))

    def has_all_names(self, rendered: Rendered) -> bool:
        """Whether its objects are known at least by name, so that a rule which matches none of them is wrong."""
        name = rendered.component.name
        state = replace(rendered.builder.state, provisional=frozenset([name]))
        return self.is_whole(name) and not rendered.placeholder and state.has_all_names(name)

    def with_other_values(self, rendered: Rendered) -> Bundle | None:
        """Its objects with other outputs and generated values. None if it cannot be rendered with any."""
        for placeholder in _PLACEHOLDERS[_PLACEHOLDERS.index(rendered.placeholder) + 1 :]:
            with suppress(InputError):
                return self.with_sources(rendered, self._sources_with(rendered.component, placeholder, turn=1))
        return None

    def with_sources(self, rendered: Rendered, sources: ComponentSources) -> Bundle:
        """Its objects from another reading of its files."""
        if sources.failure:
            raise InputError(sources.failure)
        other = Rendered(rendered.component, self._builder(rendered.component, sources))
        if chart := rendered.chart:
            other.chart = OfflineChart(other.builder, other.component, chart.request.chart, chart.request.namespace)
            other.chart.coming, other.rendering = chart.coming, rendered.rendering
            if other.chart.request != chart.request or not other.builder.customizer(other.component.name).is_idle:
                other.rendering = other.chart.render()
        return self.bundle_of(other, other.rendering)

    def bundle_of(self, rendered: Rendered, rendering: Rendering) -> Bundle:
        """The component's finished objects, if its chart gives this rendering."""
        builder, name = rendered.builder, rendered.component.name
        documents, hooks = rendered.chart.documents(rendering) if rendered.chart else ([], [])
        builder.build({name: documents})
        builder.catalog.study(hooks)
        for hook in hooks:
            self.tools.redactor.add_secret(hook.body)
        return Bundle(builder.state.objects[name], [builder.finish(rendered.component, hook).body for hook in hooks])

    def bundle_apart(self, rendered: Rendered, rendering: Rendering) -> Bundle:
        """As `bundle_of`, but with a builder of its own, so that another thread may use the component's."""
        return self.bundle_of(replace(rendered, builder=self._builder(rendered.component, rendered.sources)), rendering)

    def _builder(self, component: Component, sources: ComponentSources) -> DesiredStateBuilder:
        """Each rendering has a builder of its own, so that a mistake in one leaves the others whole."""
        state = replace(self._wanted, sources={component.name: sources})
        builder = DesiredStateBuilder(self.tools, state, self._installed, self._steps)
        builder.catalog = self._catalog
        return builder

    def _sources_with(self, component: Component, placeholder: str, turn: int) -> ComponentSources:
        name, platform = component.name, self.platform
        if not (self._read and self._wanted.sources[name].uses_values) or self.mistakes.of(name):
            return self._wanted.sources[name]
        values = {
            "outputs": {output: placeholder or placeholder_for(output) for output in platform.outputs_for(name)},
            "generated": {key: _stand_in(recipe, f"{key} {turn}") for key, recipe in platform.generated.items()},
        }
        answer = self._read({name: values})[name]
        if "refusal" in answer:
            raise InputError(answer["refusal"])
        return ComponentSources.unpack(answer)

    def _first(self, component: Component) -> Rendered:
        """Renders its chart, and tells the catalog of its CRDs."""
        rendered, kinds = Rendered(component, self._builder(component, self._wanted.sources[component.name])), []
        try:
            with self.mistakes.noting(component.name, "helm" if "helm" in component.given else ""):
                rendered = self._with_fitting_placeholder(component)
            with suppress(InputError):  # it is noted when the objects are finished
                kinds = self._learn_kinds(self._documents(rendered))
        finally:
            self._kinds[component.name].set_result(kinds)
        return rendered

    def _with_fitting_placeholder(self, component: Component) -> Rendered:
        """A template may need an output to be a number or an address."""
        outputs, tries = self._wanted.sources[component.name].given.get("outputs"), []
        for placeholder in _PLACEHOLDERS if outputs else _PLACEHOLDERS[:1]:
            sources = self._sources_with(component, placeholder, turn=0)
            rendered, failure = Rendered(component, self._builder(component, sources), placeholder), sources.failure
            try:
                if not failure:
                    self._render_chart(rendered)
                    return rendered
            except RenderError as error:
                failure = str(error)
                if rendered.chart and rendered.chart.fails_for_a_lookup(error):
                    return replace(rendered, gap=f"its chart needs what it looks up in the cluster: {failure}")
                if not outputs:
                    raise
            tries.append(replace(rendered, gap=f"it needs the real value of {shorten(outputs or ())}: {failure}"))
        requests = [it.chart and it.chart.request for it in tries]
        if requests[0] and requests.count(requests[0]) == len(requests):
            raise RenderError(failure)  # no output reaches the chart, so none can mend it
        return tries[0]

    def _render_chart(self, rendered: Rendered) -> None:
        component, source = rendered.component, rendered.sources.given.get("chart")
        # With only a part of its values, a chart would fail for reasons that are not the user's mistakes.
        if not source or any(mistake.key.startswith(("helm", "vars")) for mistake in self.mistakes.of(component.name)):
            return
        archive = self.tools.cached(("chart", component.name), lambda: Chart(self._fetch(source)))
        namespace = component.namespace or self._installed.default_namespace
        chart = rendered.chart = OfflineChart(rendered.builder, component, archive, namespace)
        if chart.traits.reads_the_cluster:
            # The components before it have been started, since they are taken in install order.
            earlier = graph.reach(self.platform.graph, component.needs) & self._kinds.keys()
            chart.coming = [
                *self._learn_kinds(self._documents(rendered)),
                *(kind for name in earlier for kind in self._kinds[name].result()),
            ]
        rendered.rendering = chart.render()
        if chart.traits.reads_the_cluster:
            # An install applies a templated CRD early, and renders again, if the chart uses a kind of it.
            documents = [*rendered.rendering.documents, *rendered.rendering.hooks]
            used = {kind_of(document.body) for document in documents}
            if early := [kind for kind in self._learn_kinds(documents) if (kind.api_version, kind.kind) in used]:
                chart.coming = [*chart.coming, *early]
                rendered.rendering = chart.render()

    def _documents(self, rendered: Rendered) -> list[Document]:
        own = rendered.builder.customizer(rendered.component.name).apply(rendered.sources.documents)
        documents, hooks = rendered.chart.documents(rendered.rendering) if rendered.chart else ([], [])
        return [*own, *documents, *hooks]

    def _learn_kinds(self, documents: Sequence[Document]) -> list[Resource]:
        kinds: list[Resource] = []
        for crd in (document for document in documents if key_of(document.body).group_kind == CRD):
            with suppress(InputError):  # it is noted when the objects are finished
                self._catalog.study([crd])
                kinds += [self._catalog.defined[kind] for kind in served_kinds(crd.body)]
        return kinds

    def _finish(self, rendered: Rendered) -> None:
        name, customizer = rendered.component.name, rendered.builder.customizer(rendered.component.name)
        try:
            rendered.bundle = self.bundle_of(rendered, rendered.rendering)
        except InputError:
            with self.mistakes.noting(name):
                rendered.bundle = Bundle(list(self._sound_objects(rendered)))
                if not self.mistakes.of(name):
                    raise
        if self.has_all_names(rendered):
            if rendered.chart and rendered.chart.traits.reads_the_release and customizer.unmatched:
                rendered.chart.render_as_upgrade()
            with self.mistakes.noting(name, "patches"):
                customizer.require_matches()

    def _sound_objects(self, rendered: Rendered) -> Iterator[DesiredObject]:
        """Finishes one document after the other, in order to note the mistake of each."""
        builder, component, documents = rendered.builder, rendered.component, self._documents(rendered)
        hooks = {id(hook) for hook in rendered.rendering.hooks}
        # A component with a mistake may be the one that brings a kind.
        may_appear = True
        with suppress(InputError):
            self._catalog.study(documents)
            may_appear = bool(self.mistakes.found) or builder.may_bring_kinds(documents)
        alike: defaultdict[Key, list[DesiredObject]] = defaultdict(list)
        for document in documents:
            self.tools.redactor.add_secret(document.body)
            with self.mistakes.noting(component.name, subject=key_of(document.body)):
                self._catalog.study([document])
                obj = builder.finish(component, document, may_appear)
                alike[obj.key] += [] if id(document) in hooks else [obj]
        for key, objects in alike.items():
            with self.mistakes.noting(component.name, subject=key):
                yield from merged(component, objects)[: len(objects[:1])]

    def _join(self) -> None:
        """Gives each shared CRD one owner, and notes any other object that two components have."""
        objects, warnings = with_shared_crds(
            {name: list(it.bundle.objects) for name, it in self.components.items()}, ()
        )
        holders: defaultdict[Key, dict[str, list[DesiredObject]]] = defaultdict(dict)
        for name, listed in objects.items():
            self.components[name].bundle = replace(self.components[name].bundle, objects=listed)
            for obj in listed:
                holders[obj.key][name] = [obj]
        for key, held in holders.items():
            if len(held) > 1:
                with self.mistakes.noting(list(held)[-1], subject=key):
                    self._wanted.with_objects(held)
        for warning in warnings:
            self.tools.warn(warning)


def _stand_in(recipe: Generated, seed: str) -> str:
    """What a template gets for a generated value. It is the same in each run, and so is whatever is made of it."""
    return "".join(Random(seed).choices(recipe.characters, k=recipe.length))
