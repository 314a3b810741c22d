# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's chart with its values and its patches. It renders without a cluster."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from ..._client.discovery import Resource
from ..._client.objects import Key, key_of
from ..._manifests.reader import Document
from ..parallel import in_background
from ..render.builder import DesiredStateBuilder
from .chart import Chart
from .failures import masking_failures
from .manifest import Parsed, Rendering, parse_file, parse_template, with_hooks
from .program import Helm, RenderRequest


class ChartTemplate:
    """All that a chart gives where it can look nothing up."""

    def __init__(
        self, builder: DesiredStateBuilder, component: str, chart: Chart, values: Any, parsed: Parsed | None = None
    ) -> None:
        self.tools, self.chart, self.values = builder.tools, chart, values
        self.component, self._customizer = component, builder.customizer(component)
        self._helm = Helm(builder.tools)
        #: A digest of the chart and its values.
        self.input = hashlib.sha256(json.dumps([chart.digest, values], sort_keys=True).encode()).hexdigest()[:40]
        self.parsed: Parsed = {} if parsed is None else parsed
        #: When its latest rendering ended, or later. No rendering so far can have printed a later time.
        self.rendered_at = time.time()

    def read_crds(self, request: RenderRequest) -> Future[list[Document]]:
        """Starts to read the folder crds/, where nothing is a template. It may have megabytes.

        Subcharts may each bring a copy of one CRD. The first counts.
        """

        def read() -> list[Document]:
            paths = self._helm.crd_files(request)
            found: dict[Key, Document] = {}
            for crd in (crd for path in paths for crd in parse_file(self.chart.files[path], path, self.parsed)):
                first = found.setdefault(key_of(crd.body), crd)
                if first.body.get("spec") != crd.body.get("spec"):
                    self.tools.warn(
                        f"component {self.component}: {first.place} and {crd.place} have different "
                        f"{key_of(crd.body)}. The first is used"
                    )
            return list(found.values())

        return self.tools.cached(("crds", self.component, self.input), lambda: in_background(read))

    def crds(self, request: RenderRequest) -> list[Document]:
        return self._customizer.apply_to_shared(self.read_crds(request).result())

    def render(self, request: RenderRequest, coming: Iterable[Resource] = ()) -> Rendering:
        """`coming` has the kinds that the platform's own CRDs will add to the capabilities."""
        apis = self.tools.capabilities.api_versions()
        for resource in coming:
            apis |= {resource.api_version, f"{resource.api_version}/{resource.kind}"}
        with masking_failures(request, self.tools.redactor):
            text = self._helm.render_offline(request, apis)
        self.rendered_at = time.time()
        return self.customized(parse_template(text, self.parsed))

    def customized(self, rendering: Rendering) -> Rendering:
        """The release gets the changed hooks too, since `helm rollback` and `helm uninstall` run its own."""
        if self._customizer.is_idle:
            return rendering
        documents, hooks = self._customizer.apply(rendering.documents), self._customizer.apply(rendering.hooks)
        return Rendering(documents, hooks, rendering.release and with_hooks(rendering.release, hooks))
