# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds the desired state from the components' documents."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from ..._client.objects import Key, group_of, key_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._readiness.rules import is_built_in
from ..model.component import Component
from ..model.kinds import API_SERVICE, CRD
from .catalog import Catalog
from .customizer import Customizer
from .objects import DesiredObject, Transformation, finish
from .shared_crds import with_shared_crds
from .sources import ComponentSources, SourceFile
from .state import DesiredState, merged
from .tools import Installed, Tools


class DesiredStateBuilder:
    """Holds the latest desired state of a run. Safe to share between threads."""

    def __init__(
        self, tools: Tools, state: DesiredState, installed: Installed, steps: Sequence[Transformation]
    ) -> None:
        """`state` has the definition and its files. Each object passes through `steps` on its way to being finished."""
        self.state = state
        self.tools = tools
        self._installed = installed
        self._steps = steps
        targets = (target for component in state.platform.enabled for target in component.wait_for)
        awaited_crds = {target.name for target in targets if target.kind == CRD[1] and target.name}
        self.catalog = Catalog(tools.capabilities, awaited_crds, names_only=bool(state.unseen))
        self._lock = threading.Lock()
        # This includes the Secrets of components that were done before a pause, since another may quote them.
        for document in chain(*(sources.documents for sources in state.sources.values())):
            tools.redactor.add_secret(document.body)
        for warning in chain(*(sources.given.get("unlocked", ()) for sources in state.sources.values())):
            tools.warn(warning)
        #: Each component's objects, before the CRDs that several have are given one owner.
        self._own: dict[str, list[DesiredObject]] = {}
        self._customizers: dict[str, Customizer] = {}
        #: By component, a last step on its finished objects. Call `revise` when that would give other objects.
        self.revisers: dict[str, Callable[[list[DesiredObject]], list[DesiredObject]]] = {}

    def customizer(self, component: str) -> Customizer:
        """A chart passes what it renders through this."""
        if component not in self._customizers:
            self._customizers[component] = Customizer(
                self.tools, self.state, component, self._installed.default_namespace
            )
        return self._customizers[component]

    def build(self, rendered: Mapping[str, Sequence[Document]]) -> None:
        """Set these components' objects: those of their own sources, and those that a chart has rendered."""
        tools, platform = self.tools, self.state.platform
        documents = {name: [*self._customized(name), *more] for name, more in rendered.items()}
        with self._lock:
            for document in chain(*documents.values()):
                tools.redactor.add_secret(document.body)
            self.catalog.study(chain(*documents.values()))
            objects = {name: self._finish_all(platform.components[name], documents[name]) for name in documents}
            for obj in chain(*objects.values()):
                self._installed.refuse_claimed(obj)
            self._own |= objects
            self.state = replace(self.state, unknown=self.state.unknown - objects.keys())
            self._share()
        for name in rendered.keys() & self.revisers.keys():
            self.revise(name)
        names = (text for obj in chain(*objects.values()) for text in (obj.key.name, obj.key.namespace))
        tools.redactor.add_public([*names, *platform.components, platform.name])

    def _customized(self, component: str) -> list[Document]:
        try:
            return self.customizer(component).apply(self.state.sources[component].documents)
        except InputError as error:
            raise InputError(f"component {component}: {error}") from error

    def revise(self, component: str) -> None:
        objects = self.revisers[component](self._own[component])
        with self._lock:
            self._own[component] = objects
            self._share()

    def set_sources(self, component: str, sources: ComponentSources, provisional: bool = False) -> None:
        """Replace the sources of a component that has been read again. Call `build` for it next."""
        with self._lock:
            state = self.state
            marked = state.provisional | {component} if provisional else state.provisional - {component}
            self.state = replace(
                state,
                sources={**state.sources, component: sources},
                provisional=marked,
                unknown=state.unknown - {component},
            )
            self._customizers.pop(component, None)

    def add_source(self, component: str, source: SourceFile) -> None:
        with self._lock:
            sources = self.state.sources
            grown = replace(sources[component], sources=[*sources[component].sources, source])
            self.state = replace(self.state, sources={**sources, component: grown})

    def exchange(self, component: str, successors: Mapping[DesiredObject, DesiredObject]) -> None:
        with self._lock:
            self._own[component] = [successors.get(obj, obj) for obj in self._own[component]]
            self._share()

    def set_documents(self, component: str, documents: list[Document]) -> None:
        with self._lock:
            sources = self.state.sources
            self.state = replace(
                self.state, sources={**sources, component: replace(sources[component], documents=documents)}
            )

    def hold(self, keys: Iterable[Key]) -> None:
        with self._lock:
            self.state = replace(self.state, held=self.state.held.union(keys))

    def postpone(self, component: str) -> None:
        """Its objects are unknown until `build` is next called for it."""
        with self._lock:
            self.state = replace(self.state, unknown=self.state.unknown | {component})

    def _share(self) -> None:
        components = self.state.platform.components
        lent = self._installed.shared_crds(components.keys() - self._own.keys())
        objects, warnings = with_shared_crds({name: self._own[name] for name in components if name in self._own}, lent)
        self.state = self.state.with_objects(objects)
        for warning in warnings:
            self.tools.warn(warning)

    def finish(self, component: Component, document: Document, may_appear: bool = True) -> DesiredObject:
        """The catalog must have studied the document. `may_appear` means that a controller may yet bring its kind."""
        resource = self.catalog.resource(document, may_appear)
        is_namespaced = (
            resource.namespaced if resource else not self._installed.is_cluster_scoped(key_of(document.body))
        )
        namespace = (component.namespace or self._installed.default_namespace) if is_namespaced else None
        return finish(
            document, component, self.state.platform.name, namespace, resource, () if self.state.unseen else self._steps
        )

    def may_bring_kinds(self, documents: Iterable[Document]) -> bool:
        """Only a controller can bring a kind. It comes from another component, a workload, or a custom resource."""
        return len(self.state.platform.enabled) > 1 or any(map(self._may_run_something, documents))

    def _finish_all(self, component: Component, documents: list[Document]) -> list[DesiredObject]:
        may_appear = self.may_bring_kinds(documents)
        objects = [self.finish(component, document, may_appear) for document in documents]
        fixed, unseen = self.state.create_only, self.state.unseen
        if fixed or unseen:
            objects = [replace(obj, create_only=obj.key in fixed, unseen_change=unseen.get(obj.key)) for obj in objects]
        return merged(component, objects)

    def _may_run_something(self, document: Document) -> bool:
        group = group_of(document.body["apiVersion"])
        if is_built_in(group):
            return group in ("apps", "batch", API_SERVICE[0]) or document.body["kind"] == "Pod"
        return self.catalog.resource(document, may_appear=True) is not None
