# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's chart, and its latest rendering."""

from __future__ import annotations

import hashlib
import hmac
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from typing import Any

from ...._client.errors import ClusterError, Forbidden, KindMissing, Unavailable
from ...._client.objects import Key, Object, key_of, labels_of
from ...._manifests.reader import Document, read_objects
from ...._waiting.kinds import resource_or_none, served_kinds
from ...desired.objects import RenderedDocument
from ...desired.state import name_of
from ...model.component import Component
from ...model.kinds import CRD, SECRET
from ...parallel import in_background
from ...plan.catalog import Catalog, kind_of
from ...plan.customizing import Customizer
from ...record.key import read_key
from ...record.writer import RecordWriter
from ...run import Run
from . import randomness
from .chart import Chart
from .hooks import DELETE_EVENTS, events_of
from .manifest import Parsed, Rendering, parse_release, parse_template, with_helms_marks, with_hooks
from .program import Helm, RenderError, Request
from .standing import Standing
from .state import chart_of
from .storage import FAILED, INPUT_LABEL, number_of, status_of
from .traits import Traits

EVENTS = ("pre-install", "post-install", "pre-upgrade", "post-upgrade", *DELETE_EVENTS)
_ROLLBACK_EVENTS = {"pre-rollback", "post-rollback"}
_HOLD_VALUES = (SECRET, ("", "ConfigMap"))


class Release(ABC):
    """The objects and hooks that a chart gives, from a rendering or from a revision."""

    #: The chart's name and version.
    version: str
    #: A digest of the chart and its values.
    input: str

    def __init__(self, run: Run, record: RecordWriter, component: Component, standing: Standing) -> None:
        self._run, self._record, self._component, self.standing = run, record, component, standing
        self.name, self.namespace = standing.name, standing.namespace
        state = chart_of(record, component.name)
        # A second run must render as the first did, or a chart that looks at these would never be unchanged.
        self.as_upgrade = bool(state.get("as_upgrade") or standing.is_taken_over)
        self.revision: int = state.get("rendered_as", 1)
        #: Its objects have Helm's label and annotations. A chart from before those keeps without until it changes.
        self.is_marked = bool(state.get("marked") or (standing.marks and not state.get("installed")))
        self.random = randomness.decode(state.get("random"))
        #: All its objects; those of them that the stored manifest has; and its hooks, apart from the rollback's own.
        self.documents: list[Document] = []
        self.manifest: list[Document] = []
        self.hooks: list[Document] = []
        self.rollback_hooks: list[Document] = []
        #: Rendered without the server, which lacked something. It is good for checks and plans only.
        self.provisional = False

    @abstractmethod
    def for_helm(self) -> dict[str, Any]:
        """The release to store, apart from its manifest and status."""

    def _reclaiming(self, document: Document) -> Document:
        """The fields that helm has written to one of the release's objects become ours again."""
        is_helms = self.standing.has_drifted and name_of(key_of(document.body)) in self._helms_names
        return RenderedDocument(body=document.body, place=document.place, reclaims="helm") if is_helms else document

    @cached_property
    def _helms_names(self) -> set[tuple[str, str, str]]:
        return {name_of(key_of(it.body)) for it in self.standing.last_documents}

    def read(self, body: Object) -> Object | None:
        run, key = self._run, key_of(body)
        resource = resource_or_none(run.cluster, body["apiVersion"], key.kind, run.brief())
        live = run.cluster.get(resource, key.namespace or self.namespace, key.name, run.brief()) if resource else None
        run.redactor.add_secret(live or {})
        return live


class RenderedRelease(Release):
    """A chart that helm renders."""

    def __init__(
        self,
        run: Run,
        record: RecordWriter,
        component: Component,
        standing: Standing,
        helm: Helm,
        chart: Chart,
        values: Any,
        customizer: Customizer,
    ) -> None:
        super().__init__(run, record, component, standing)
        self._customizer = customizer
        self._helm, self._chart, self._values, self.version = helm, chart, values, chart.version
        self.traits = Traits([*chart.templates, json.dumps(values).encode()])
        self._parsed: Parsed = {}
        self.input = hashlib.sha256(json.dumps([chart.digest, values], sort_keys=True).encode()).hexdigest()[:40]
        self.rendering = Rendering([], [], None)
        #: Why it could not be rendered against the server.
        self.error: RenderError | None = None
        #: The chart and its values are those of the last run, so what it drew at random then is kept.
        self.is_repeated = False
        #: A change of its input was cut short, so the live objects may have the random values of either input.
        self._is_mixed = bool(chart_of(record, component.name).get("mixed"))
        self._earlier: dict[Key, Object] | None = None
        if standing.is_taken_over and standing.latest:
            self.revision = number_of(standing.latest)

    @cached_property
    def crds(self) -> list[Document]:
        """From crds/, where nothing is a template."""
        return self._customizer.apply_to_shared(self._read_crds().result())

    def _read_crds(self) -> Future[list[Document]]:
        def read() -> list[Document]:
            files = ((self._chart.files[path], path) for path in self._helm.crd_files(self._request))
            return [it for file in files for it in read_objects(*file, lenient=True)]

        return self._run.cached(("crds", self._component.name, self.input), lambda: in_background(read))

    def for_helm(self) -> dict[str, Any]:
        return self.rendering.release or {}

    @property
    def is_settled(self) -> bool:
        """It is installed from this very input, as far as its release tells."""
        state, latest = chart_of(self._record, self._component.name), self.standing.latest
        is_same = latest is None or labels_of(latest).get(INPUT_LABEL) == self.input
        return bool(state.get("installed")) and not state.get("unfinished") and is_same

    def keyed_input(self, key: bytes) -> str | None:
        """For the record, where a plain digest would let its readers guess a value."""
        return hmac.new(key, self.input.encode(), "sha256").hexdigest()[:20] if key else None

    def try_render(self) -> None:
        """The server may still lack what an earlier component brings. A real error comes again without the server."""
        self._read_crds()  # they may be megabytes, which are read while helm runs
        try:
            self._take(self._customized(self._run.cached(("render", self._component.name, self.input), self._run_helm)))
        except RenderError as error:
            self.error, self.provisional = error, True
            return
        own = (kind for it in self._own_crds if key_of(it.body).group_kind == CRD for kind in served_kinds(it.body))
        self.provisional = not all(map(self._is_served, {*own, *(kind_of(it.body) for it in self.documents)}))

    def render(self, catalog: Catalog) -> None:
        self._take(self.draw(catalog))

    def draw(self, catalog: Catalog) -> Rendering:
        """Render it. While it is provisional, that is done as if the platform's own CRDs were there already."""
        if not self.provisional:
            return self._render()
        cluster, deadline = self._run.cluster, self._run.brief()
        apis = {version for versions in cluster.discovery.group_versions(deadline).values() for version in versions}
        try:
            served = cluster.discovery.everything(deadline.within(1))
        except ClusterError:
            served = []
        for resource in [*served, *catalog.defined.values()]:
            apis |= {resource.api_version, f"{resource.api_version}/{resource.kind}"}
        try:
            return self._customized(parse_template(self._helm.render_offline(self._request, apis), self._parsed))
        except RenderError as error:
            if self.rendering.release:  # it needs what it looks up
                return self._render()
            raise self.error or error from None

    def draw_for_the_other_event(self, catalog: Catalog) -> None:
        """A patch may be for an object that only an install has, or only an upgrade. This lets it match."""
        before = self.as_upgrade, self.revision
        self.as_upgrade, self.revision = (False, 1) if self.as_upgrade else (True, 2)
        with suppress(RenderError):
            self.draw(catalog)
        self.as_upgrade, self.revision = before

    def find_random_values(self, catalog: Catalog) -> Rendering:
        """Render it a second time, and note what differs. Returns that rendering."""
        self._run.brief().pause(1 if self.traits.reads_the_clock else 0)
        second = self.draw(catalog)
        found = randomness.differing(_bodies(self.rendering), _bodies(second))
        self.random = found
        return second

    def mark(self) -> None:
        self.is_marked = True
        self._take(self.rendering)

    @property
    def _request(self) -> Request:
        return Request(self._chart, self.name, self.namespace, self._values, self.as_upgrade, self.revision)

    @property
    def _own_crds(self) -> list[Document]:
        return [] if self._component.given["helm"].get("crds") == "skip" else self.crds

    def _render(self) -> Rendering:
        return self._customized(self._run_helm())

    def _run_helm(self) -> Rendering:
        return parse_release(self._helm.render(self._request), self._parsed)

    def _customized(self, rendering: Rendering) -> Rendering:
        """The release gets the changed hooks too, since `helm rollback` and `helm uninstall` run its own."""
        if self._customizer.is_idle:
            return rendering
        documents, hooks = map(self._customizer.apply, rendering[:2])
        return Rendering(documents, hooks, rendering.release and with_hooks(rendering.release, hooks))

    def _is_served(self, kind: tuple[str, str]) -> bool:
        with suppress(KindMissing, Unavailable):
            return bool(self._run.cluster.resource(*kind, self._run.brief().within(0)))
        return False

    def _take(self, rendering: Rendering) -> None:
        self.rendering = rendering
        for body in _bodies(rendering):
            self._run.redactor.add_secret(body)
        if self._earlier is None and rendering.release:
            self._earlier = self._find_earlier_values()
        self.manifest, hooks = (list(map(self._with_earlier_values, it)) for it in rendering[:2])
        marked = (Document(with_helms_marks(it.body, self.name, self.namespace), it.place) for it in self.manifest)
        self.documents = [*self._own_crds, *map(self._reclaiming, marked if self.is_marked else self.manifest)]
        self.hooks = [it for it in hooks if events_of(it.body) & set(EVENTS)]
        self.rollback_hooks = [it for it in hooks if it not in self.hooks and events_of(it.body) & _ROLLBACK_EVENTS]

    def _with_earlier_values(self, document: Document) -> Document:
        key = key_of(document.body)
        if not (old := (self._earlier or {}).get(key)):
            return document
        return Document(
            randomness.with_values_of(old, document.body, self.random.get(name_of(key), [])), document.place
        )

    def _find_earlier_values(self) -> dict[Key, Object]:
        """The objects that have what the chart drew before, if its input is the same."""
        standing, self.is_repeated = self.standing, self._has_the_last_input()
        if not self.is_repeated:
            return {}
        if (standing.helms or standing.is_taken_over) and (self.traits.may_draw or self.traits.reads_the_release):
            # A checksum may cover a value that was random once, and that the chart now looks up.
            last = (it.body for it in standing.last_documents)
            checksums = randomness.filtered(randomness.differing(_bodies(self.rendering), last), checksums=True)
            self.random = randomness.joined(
                checksums, randomness.differing(_bodies(self.rendering), _bodies(self._render()))
            )
        earlier: dict[Key, Object] = {}
        hooks = [it for it in self.rendering.hooks if key_of(it.body).group_kind in _HOLD_VALUES]
        for body in (it.body for it in [*self.rendering.documents, *hooks] if name_of(key_of(it.body)) in self.random):
            with suppress(*[Forbidden] * self._run.is_plan):
                if old := (None if self._is_mixed else self.read(body)) or self._as_stored(key_of(body)):
                    earlier[key_of(body)] = old
                elif key_of(body).group_kind in _HOLD_VALUES and not events_of(body):
                    self.is_repeated = False  # a new key would not fit the old certificates and checksums
                    return {}
        return earlier

    def _as_stored(self, key: Key) -> Object | None:
        return next((it.body for it in self.standing.last_documents if key_of(it.body) == key), None)

    def _has_the_last_input(self) -> bool:
        standing, state = self.standing, chart_of(self._record, self._component.name)
        if self._is_mixed and not (standing.latest and status_of(standing.latest) == FAILED):
            return False
        if standing.latest and standing.is_own(standing.latest):
            return labels_of(standing.latest).get(INPUT_LABEL) == self.input
        if standing.latest:
            return bool(_input_of(standing.last_release) == _input_of(self.for_helm()))
        return bool(state.get("input")) and state["input"] == self.keyed_input(read_key(self._run, self._record))


def _bodies(rendering: Rendering) -> Iterable[Object]:
    return [it.body for it in [*rendering.documents, *rendering.hooks]]


def _input_of(release: dict[str, Any]) -> Any:
    """As far as a release shows it. It does not have the files of subcharts."""
    chart = release.get("chart") or {}
    files = {it["name"]: it["data"] for it in [*(chart.get("templates") or []), *(chart.get("files") or [])]}
    return release.get("config") or {}, (chart.get("metadata") or {}).get("version"), chart.get("values") or {}, files
