# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders a chart against the cluster, unless an earlier rendering is sure to be what helm would give."""

from __future__ import annotations

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..._client.errors import ClusterError
from ..._client.objects import Key
from ..parallel import Once
from ..render.catalog import kind_of
from ..run import Run
from .failures import masking_failures
from .manifest import Rendering, parse_release
from .online import OnlineRendering, render_online
from .program import Helm, RenderRequest
from .render_cache import RenderCache
from .served import all_served
from .template import ChartTemplate
from .traits import Traits
from .use_of_helm import UseOfHelm


@dataclass
class Lookups:
    """What one chart has looked up in all its renderings of a run."""

    #: The objects that helm has read.
    read: set[Key] = field(default_factory=set)
    #: False only if helm's log proves that it has asked for no object and no list.
    may_be_any: bool = False


class OnlineRenderer:
    """It gives what helm gives. Patches, and all that compares objects with the cluster, come later in every run.

    A rendering is kept only if the chart's text has nothing that looks up, draws or reads the clock, and if helm has
    asked the cluster for nothing but its version and its kinds.
    """

    def __init__(self, run: Run, template: ChartTemplate, traits: Traits, cache: RenderCache) -> None:
        self._run, self._template, self._traits, self._cache = run, template, traits, cache
        #: A later renderer of this component may reuse the run's first rendering, so it shares these too.
        self.lookups: Lookups = run.cached(("lookups", template.component), Lookups)
        #: The kinds that the chart could see in its latest rendering. None if unknown, or if the chart has a lookup.
        self._kinds: dict[str, Any] | None = None

    @cached_property
    def use_of_helm(self) -> UseOfHelm:
        return UseOfHelm(self._template.chart.files.values(), self._template.values)

    def render(self, request: RenderRequest) -> Rendering:
        self._kinds = None
        kinds = None if self._traits.looks_up else self._kinds_asked_for()
        digest = self._digest_of_inputs(request, kinds)
        rendering = self._earlier(request, digest) if digest else None
        if rendering is None:
            fresh = self.run_helm(request)
            # Another component may have added a kind while helm ran.
            if digest and not fresh.may_have_looked_up and kinds == self._kinds_asked_for():
                self._cache[digest] = fresh.release
            rendering = parse_release(fresh.release, self._cache)
        self._kinds = kinds
        return rendering

    def run_helm(self, request: RenderRequest) -> OnlineRendering:
        with masking_failures(request, self._run.redactor):
            fresh = render_online(self._run, self._template.tools, request)
        self._template.rendered_at = time.time()
        self.lookups.read.update(fresh.read)
        self.lookups.may_be_any |= fresh.may_have_looked_up
        return fresh

    def may_find_other_kinds(self) -> bool:
        """Whether the chart may get other answers about the cluster's kinds than in its latest rendering."""
        return self._kinds is None or self._kinds != self._kinds_asked_for()

    def _earlier(self, request: RenderRequest, digest: str) -> Rendering | None:
        if not (release := self._cache.get(digest)):
            return None
        self._run.redactor.add_credentials(request.values)
        rendering = parse_release(release, self._cache)
        # helm refuses a chart with a kind that is not served.
        return rendering if all_served(self._run, (kind_of(it.body) for it in rendering.documents)) else None

    def _digest_of_inputs(self, request: RenderRequest, kinds: dict[str, Any] | None) -> str | None:
        """None if the rendering may depend on more than these."""
        if kinds is None or self._traits.may_draw or self.use_of_helm.may_vary:
            return None
        tools, once = self._template.tools, self._run.cached("once", Once)
        helm_version = once("helm version", lambda: Helm(tools).version) if self._cache.is_stored else None
        event = [request.as_upgrade, request.revision] if self.use_of_helm.reads_the_event else None
        release = [request.release, request.namespace, event]
        inputs = [request.chart.digest, request.values, release, tools.capabilities.kube_version(), kinds, helm_version]
        return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()

    def _kinds_asked_for(self) -> dict[str, Any] | None:
        """What the cluster serves now in the API groups that the chart may ask about. None if that cannot be told."""
        use = self.use_of_helm
        if not use.asks_for_kinds:
            return {}
        with suppress(ClusterError):
            if (groups := self._run.cluster.discovery.index(self._run.brief())) is not None:
                return {group: versions for group, versions in groups.items() if use.may_ask_about(group)}
        return None
