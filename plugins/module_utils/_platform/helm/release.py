# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's chart, and its latest rendering."""

from __future__ import annotations

import hmac
import json
import math
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..._client.objects import Object, key_of, labels_of
from ..._manifests.reader import Document
from ..._waiting.kinds import resource_or_none, served_kinds
from ..model import texts
from ..model.component import Component
from ..model.kinds import CRD, SECRET
from ..model.problems import Findings
from ..plan.context import Context
from ..render.catalog import Catalog, kind_of
from ..render.objects import RenderedDocument
from ..render.state import DesiredState, name_of
from ..run import Run
from ..store.key import read_key
from ..store.working_record import WorkingRecord
from . import random_places
from .credentials import DrawnValue
from .hooks import DELETE_EVENTS, events_of
from .manifest import Rendering, bodies_of, is_of_release, parse_release, with_helms_marks, with_hooks
from .other_secrets import OtherSecrets
from .ownership import ReleaseOwnership
from .program import RenderError, RenderRequest
from .random_values import RandomValues
from .render_cache import RenderCache
from .renderer import OnlineRenderer
from .served import all_served
from .state import SECRET_DRAWS, SECRET_LOOKUPS, SECRET_VALUES, Phase, chart_of
from .storage import FAILED, INPUT_LABEL, number_of, status_of
from .template import ChartTemplate
from .traits import unsalted
from .unused_values import unused_values

EVENTS = ("pre-install", "post-install", "pre-upgrade", "post-upgrade", *DELETE_EVENTS)
KEPT_EVENTS = {*EVENTS, "pre-rollback", "post-rollback"}


class Release(ABC):
    """The objects and hooks that a chart gives, from a rendering or from a revision."""

    #: The chart's name and version.
    version: str
    #: A digest of the chart and its values.
    input: str

    def __init__(self, run: Run, record: WorkingRecord, component: Component, ownership: ReleaseOwnership) -> None:
        self._run, self._record, self._component, self.ownership = run, record, component, ownership
        self.name, self.namespace = ownership.name, ownership.namespace
        #: As `ChartState.release` has it.
        self.id = f"{self.namespace}/{self.name}"
        state = chart_of(record, component.name)
        # A second run must render as the first did, or a chart that looks at these would never be unchanged.
        self.as_upgrade = bool(state.as_upgrade or ownership.is_taken_over)
        self.revision: int = state.rendered_as or 1
        #: Its objects have Helm's label and annotations. A chart installed without them gains them at its next change.
        self.is_marked = bool(state.marked or (ownership.marks and not state.installed))
        #: All its objects, and those of them that go into the manifest that Helm stores.
        self.documents: list[Document] = []
        self.manifest: list[Document] = []
        #: Those of them that come from the folder crds/.
        self.from_crds: list[Document] = []
        #: The hooks that this run may need, and those that a revision keeps, which includes those of a rollback.
        self.hooks: list[Document] = []
        self.kept_hooks: list[Document] = []
        #: Rendered without the server, which lacked something. It is good for checks and plans only.
        self.provisional = False
        #: Its credentials and what it has looked up. None if this run has had no reason to find them.
        self.drawn: list[DrawnValue] | None = None
        #: The component's patches, if this run has applied them.
        self.patches: list[Any] = []

    @property
    @abstractmethod
    def random(self) -> random_places.Places:
        """The places that differ from one rendering to the next."""

    @abstractmethod
    def for_helm(self) -> dict[str, Any]:
        """The release to store, apart from its manifest and status."""

    @abstractmethod
    def sources_of_secrets(self) -> list[str] | None:
        """As `ChartState.secrets` has them."""

    def _with_helms_fields_reclaimed(self, document: Document) -> Document:
        """The fields that helm has written to one of the release's objects become ours again."""
        is_helms = self.ownership.has_drifted and name_of(key_of(document.body)) in self._helms_names
        return RenderedDocument(body=document.body, place=document.place, reclaims="helm") if is_helms else document

    @cached_property
    def _helms_names(self) -> set[tuple[str, str, str]]:
        return {name_of(key_of(document.body)) for document in self.ownership.last_documents}

    def read(self, body: Object) -> Object | None:
        run, key = self._run, key_of(body)
        resource = resource_or_none(run.cluster, body["apiVersion"], key.kind, run.brief())
        live = run.cluster.get(resource, key.namespace or self.namespace, key.name, run.brief()) if resource else None
        run.redactor.add_secret(live or {})
        return live

    def read_own(self, body: Object) -> Object | None:
        """The live object, if it has Helm's marks for this release."""
        live = self.read(body)
        return live if live and is_of_release(live, self.name, self.namespace) else None


class RenderedRelease(Release):
    """A chart that helm renders against the cluster."""

    def __init__(
        self,
        context: Context,
        desired: DesiredState,
        component: Component,
        ownership: ReleaseOwnership,
        template: ChartTemplate,
        cache: RenderCache,
    ) -> None:
        super().__init__(context.run, context.record, component, ownership)
        self._template, self.version, self.input = template, template.chart.version, template.input
        self.traits = self.request.traits()
        self._cache, self._renderer = cache, OnlineRenderer(context.run, template, self.traits, cache)
        self.patches = desired.sources[component.name].given.get("patches", [])
        self.chart_name = str(template.chart.metadata.get("name"))
        self.rendering = Rendering([], [], None)
        #: Why it could not be rendered against the server.
        self.error: RenderError | None = None
        self.random_values = RandomValues(context, desired, component.name, self)
        self._catalog: Catalog | None = None
        if ownership.is_taken_over and ownership.latest:
            self.revision = number_of(ownership.latest)

    @cached_property
    def crds(self) -> list[Document]:
        return self._template.crds(self.request)

    @property
    def random(self) -> random_places.Places:
        return self.random_values.random

    def for_helm(self) -> dict[str, Any]:
        release = self.rendering.release or {}
        if not (release and self.random_values.replaced):
            return release
        notes = texts.replacer(self.random_values.replaced)(release["info"].get("notes", ""))
        return {**with_hooks(release, self._all_hooks), "info": {**release["info"], "notes": notes}}

    @property
    def is_settled(self) -> bool:
        """It is installed from this very input. Only a stored release can tell that."""
        state, latest = chart_of(self._record, self._component.name), self.ownership.latest
        is_same = latest is not None and labels_of(latest).get(INPUT_LABEL) == self.input
        return state.phase is Phase.INSTALLED and is_same

    def keyed_input(self, key: bytes) -> str | None:
        """For the record, where a plain digest would let its readers guess a value."""
        return hmac.new(key, self.input.encode(), "sha256").hexdigest()[:20] if key else None

    def try_render(self) -> None:
        """The server may still lack what an earlier component brings. A real error comes again without the server."""
        self._template.read_crds(self.request)  # while helm runs
        try:
            rendering = self._template.customized(
                self._run.cached(("render", self._component.name, self.input), self._run_helm)
            )
        except RenderError as error:
            self.error, self.provisional = error, True
            return
        self._take(rendering)
        own = (
            kind
            for document in self._own_crds
            if key_of(document.body).group_kind == CRD
            for kind in served_kinds(document.body)
        )
        self.provisional = not all_served(self._run, {*own, *(kind_of(document.body) for document in self.documents)})

    def may_change_with(self, catalog: Catalog) -> bool:
        """Whether the chart may give something else once the platform's own CRDs are there."""
        if not self.rendering.release or self.traits.looks_up:
            return True
        return any(self._renderer.use_of_helm.may_ask_about(resource.group) for resource in catalog.defined.values())

    def render(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._take(self.draw(catalog))

    def draw(self, catalog: Catalog) -> Rendering:
        """Render it. While it is provisional, that is done as if the platform's own CRDs were there already."""
        if not self.provisional:
            return self._render()
        self._catalog = catalog
        try:
            return self.without_lookups()
        except RenderError as error:
            if self.rendering.release:  # it needs what it looks up
                return self._render()
            raise self.error or error from None

    def may_see_more(self) -> bool:
        """Whether a new rendering may find something in the cluster that the last one did not."""
        return self.traits.reads_the_cluster and (self.traits.looks_up or self._renderer.may_find_other_kinds())

    def has_looked_up(self) -> bool:
        """Whether a rendering of this run may have made a lookup. Many charts make one only with certain values."""
        return self.traits.looks_up and self._renderer.lookups.may_be_any

    def sources_of_secrets(self) -> list[str]:
        bodies, redactor, read = bodies_of(self.rendering), self._run.redactor, self._renderer.lookups.read
        # A chart may look up, in its own objects, what it has once drawn.
        drawn_once = random_places.decode(chart_of(self._record, self._component.name).drawn)
        sources = {
            SECRET_VALUES: OtherSecrets(self.request, bodies, redactor).exist,
            SECRET_LOOKUPS: self.has_looked_up() and any(key.group_kind == SECRET for key in read),
            SECRET_DRAWS: random_places.hold_a_secret(random_places.joined(self.random, drawn_once), bodies, redactor),
        }
        return [source for source, applies in sources.items() if applies]

    def await_the_next_second(self) -> None:
        """After this, a rendering that prints the time differs from all earlier ones."""
        self._run.brief().pause(max(0, math.floor(self._template.rendered_at) + 1 - time.time()))

    def again(self) -> Rendering:
        return self.draw(self._catalog) if self._catalog else self._render()

    def without_salt(self) -> Rendering:
        template = self._template
        values = json.loads(unsalted(json.dumps(template.values).encode()))
        request = self.request._replace(chart=template.chart.without_salt(), values=values)
        return self.render_other(request, online=True)

    def without_lookups(self, as_install: bool = False) -> Rendering:
        request = self.request._replace(as_upgrade=False) if as_install else self.request
        return self.render_other(request, online=False)

    def render_other(self, request: RenderRequest, online: bool) -> Rendering:
        """A rendering that is only for a comparison. It can look something up only if it is `online`."""
        if online:
            return self._template.customized(parse_release(self._renderer.run_helm(request).release, {}))
        return self._template.render(request, self._catalog.defined.values() if self._catalog else ())

    def looked_up(self) -> list[Object]:
        """The other objects that it has read, as they are now."""
        own = {name_of(key_of(body)) for body in bodies_of(self.rendering)}
        keys = (key for key in sorted(self._renderer.lookups.read) if key.name and name_of(key) not in own)
        outlines = ({"apiVersion": "v1", "kind": key.kind, "metadata": key._asdict()} for key in keys)
        return list(filter(None, map(self.read, outlines)))

    def draw_for_the_other_event(self, catalog: Catalog) -> None:
        """A patch may be for an object that only an install has, or only an upgrade. This lets it match."""
        before = self.as_upgrade, self.revision
        self.as_upgrade, self.revision = (False, 1) if self.as_upgrade else (True, 2)
        with suppress(RenderError):
            self.draw(catalog)
        self.as_upgrade, self.revision = before

    def unused_values(self) -> Findings:
        if self.rendering.release is None and not self.documents:
            return Findings()  # it is rendered later, and the plan says so
        coming = self._catalog.defined.values() if self._catalog else ()
        return unused_values(self._component.name, self._template, self.request, self.rendering, coming)

    def mark(self) -> None:
        self.is_marked = True
        self._take(self.rendering)

    @property
    def request(self) -> RenderRequest:
        template = self._template
        return RenderRequest(template.chart, self.name, self.namespace, template.values, self.as_upgrade, self.revision)

    def _render(self) -> Rendering:
        return self._template.customized(self._run_helm())

    def _run_helm(self) -> Rendering:
        return self._renderer.render(self.request)

    @property
    def _own_crds(self) -> list[Document]:
        return [] if self._component.given["helm"].get("crds") == "skip" else self.crds

    def _take(self, rendering: Rendering) -> None:
        self.rendering = rendering
        for body in bodies_of(rendering):
            self._run.redactor.add_secret(body)
        self.manifest, hooks, _release = self.random_values.settled(
            rendering, (self.as_upgrade, bool(rendering.release))
        )
        self._all_hooks = hooks
        marked = (
            Document(with_helms_marks(document.body, self.name, self.namespace), document.place)
            for document in self.manifest
        )
        templated = {name_of(key_of(document.body)) for document in self.manifest}
        self.from_crds = [crd for crd in self._own_crds if name_of(key_of(crd.body)) not in templated]
        self.documents = [
            *self.from_crds,
            *map(self._with_helms_fields_reclaimed, marked if self.is_marked else self.manifest),
        ]
        self.hooks = [hook for hook in hooks if events_of(hook.body) & set(EVENTS)]
        self.kept_hooks = [hook for hook in hooks if events_of(hook.body) & KEPT_EVENTS]
        self._cache.save()

    def has_the_last_input(self, rendering: Rendering) -> bool:
        ownership, state = self.ownership, chart_of(self._record, self._component.name)
        if state.mixed and not (ownership.latest and status_of(ownership.latest) == FAILED):
            return False
        if ownership.latest and ownership.is_own(ownership.latest):
            return labels_of(ownership.latest).get(INPUT_LABEL) == self.input
        if ownership.latest:
            return bool(_input_of(ownership.last_release) == _input_of(rendering.release or {}))
        return bool(state.input) and state.input == self.keyed_input(read_key(self._run, self._record))


def _input_of(release: dict[str, Any]) -> Any:
    """The values, the version and the files of a release's chart. A release lacks the files of subcharts."""
    chart = release.get("chart") or {}
    files = {file["name"]: file["data"] for file in [*(chart.get("templates") or []), *(chart.get("files") or [])]}
    return release.get("config") or {}, (chart.get("metadata") or {}).get("version"), chart.get("values") or {}, files
