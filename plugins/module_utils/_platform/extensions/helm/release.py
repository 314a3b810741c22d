# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's chart, and its latest rendering."""

from __future__ import annotations

from typing import Any

from ...._client.cluster import Selection
from ...._client.discovery import SECRETS
from ...._client.errors import ClusterError, Forbidden
from ...._client.objects import Object, annotations_of
from ...._errors import InputError
from ...._manifests.reader import Document
from ...model.component import Component
from ...plan.catalog import Catalog
from ...record.format import Record
from ...run import Run
from .hooks import DELETE_EVENTS, HOOK_ANNOTATION, events_of
from .program import Helm, RenderError, metadata_of
from .renaming import release_name
from .state import chart_of

EVENTS = ("pre-install", "post-install", "pre-upgrade", "post-upgrade", *DELETE_EVENTS)
_ROLLBACK_EVENTS = {"pre-rollback", "post-rollback"}


class Release:
    """No Helm release is stored: the record knows whether this is an install or an upgrade."""

    def __init__(self, run: Run, record: Record, helm: Helm, component: Component, chart: bytes, values: Any) -> None:
        self._run, self._helm, self._component, self._chart, self._values = run, helm, component, chart, values
        self.name, self.namespace = release_name(component), component.namespace or record.default_namespace
        state = chart_of(record, component.name)
        #: The Secrets of a release that Helm itself installed, and that we take over.
        self.helm_records = [] if state.get("installed") or component.handover else self._find_helm_records()
        # A second run must render as the first did, or a chart that looks at IsInstall would never be unchanged.
        self.as_upgrade = bool(state.get("as_upgrade") or self.helm_records)
        self.documents: list[Document] = []
        self.hooks: list[Document] = []
        #: The hooks that only a rollback runs.
        self.rollback_hooks: list[Document] = []
        #: Rendered without the server, which lacked something. It is good for checks and plans only.
        self.provisional = False

    @property
    def chart_version(self) -> str:
        """As `helm list` shows it."""
        metadata = metadata_of(self._chart)
        return f"{metadata['name']}-{metadata['version']}"

    def render(self, offline_apis: set[str] | None = None) -> None:
        self._take(self._render(offline_apis), provisional=offline_apis is not None)

    def _render(self, offline_apis: set[str] | None = None) -> list[Document]:
        return self._helm.render(self._chart, self.name, self.namespace, self._values, self.as_upgrade, offline_apis)

    def _take(self, rendered: list[Document], provisional: bool) -> None:
        self.documents = [it for it in rendered if HOOK_ANNOTATION not in annotations_of(it.body)]
        self.hooks = [it for it in rendered if events_of(it.body) & set(EVENTS)]
        others = (it for it in rendered if not events_of(it.body) & set(EVENTS))
        self.rollback_hooks = [it for it in others if events_of(it.body) & _ROLLBACK_EVENTS]
        self.provisional = provisional
        for hook in [*self.hooks, *self.rollback_hooks]:
            self._run.redactor.add_secret(hook.body)

    def try_render(self) -> None:
        """The server may still lack what an earlier component brings. A real error comes again without the server."""
        try:
            self._take(self._run.cached(("render", self._component.name), self._render), provisional=False)
        except RenderError:
            self.provisional = True

    def render_offline(self, catalog: Catalog) -> None:
        """As if the platform's own CRDs were there already."""
        cluster, deadline = self._run.cluster, self._run.brief()
        apis = {version for versions in cluster.discovery.group_versions(deadline).values() for version in versions}
        try:
            served = cluster.discovery.everything(deadline.within(1))
        except ClusterError:
            served = []
        for resource in [*served, *catalog.defined.values()]:
            apis |= {resource.api_version, f"{resource.api_version}/{resource.kind}"}
        self.render(apis)

    def _find_helm_records(self) -> list[Object]:
        selection = Selection(self.namespace, labels=f"owner=helm,name={self.name}", metadata_only=True)
        try:
            found = self._run.cluster.list(SECRETS, selection, self._run.brief()).objects
        except Forbidden:
            if self._component.adopt:
                raise
            return []
        if found and not self._component.adopt:
            raise InputError(f"Helm has a release {self.name} in {self.namespace}. To take it over, set `adopt: true`")
        return found
