# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders a platform with no cluster, in order to list its images."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ....module_utils._platform.commands.offline import OfflinePlatform, Rendered, bodies_in
from ....module_utils._platform.helm.program import RenderError
from ....module_utils._platform.model.placeholders import placeholder_for
from ....module_utils._platform.render.image_list import ListedImage, list_images, secret_places
from ....module_utils._values import shorten
from ..offline.inputs import offline_platform, target_of
from ..offline.run import OfflineRun
from ..platform import prepare_platform
from .dependencies import Dependencies


def find_images(
    run: OfflineRun, platform: dict[str, Any], dependencies: Dependencies
) -> tuple[list[ListedImage], list[str]]:
    """The images, and a line for each reason why some may be missing. Charts see what they would in `render`."""
    capture, capabilities = target_of(
        run.files.variable("render_capture"), run.files.variable("render_kube_version"), run.files
    )
    offline = offline_platform(run, prepare_platform(platform, run.files, dependencies), capabilities)
    images: list[ListedImage] = []
    notes, guessing = [], []
    for name, rendered in offline.render().items():
        objects = [*rendered.bodies, *_as_upgrade(offline, rendered)]
        listed = _listed(rendered, objects)
        if places := secret_places(objects, run.files.redactor):
            notes.append(
                f"component {name}: the list of images leaves out what looks like an image and is a secret, in "
                f"{shorten(places)}. If it is an image, move it to a file that is not encrypted"
            )
        unknown = _made_of_values(offline, rendered, listed)
        images += [image for image in listed if image not in unknown]
        if rendered.gap or unknown:
            reason = rendered.gap or "an image's name depends on an output or a generated value"
            notes.append(f"component {name}: the list of images may lack some of its own, since {reason}")
        if rendered.chart and rendered.chart.traits.reads_the_cluster and not capture:
            guessing.append(name)
    if guessing:
        notes.append(
            f"The images of {shorten(guessing)} are listed for a plain Kubernetes {capabilities.kube_version()}. Their "
            "charts ask what the cluster has, so set `render_capture` to list them for yours"
        )
    return images, notes


def _listed(rendered: Rendered, objects: list[dict[str, Any]]) -> list[ListedImage]:
    customizer = rendered.builder.customizer(rendered.component.name)
    return list_images(objects, customizer.mirrors, customizer.origins, rendered.builder.tools.redactor)


def _as_upgrade(offline: OfflinePlatform, rendered: Rendered) -> list[dict[str, Any]]:
    """A chart may have a Job that only an upgrade renders."""
    chart = rendered.chart
    if chart and chart.traits.reads_the_release and not rendered.gap:
        with suppress(RenderError):  # some charts refuse an upgrade unless they can look their passwords up
            rendering = chart.template.render(chart.request._replace(as_upgrade=True), chart.coming)
            documents, hooks = chart.documents(rendering)
            return [document.body for document in (*documents, *hooks)]
    return []


def _made_of_values(offline: OfflinePlatform, rendered: Rendered, listed: list[ListedImage]) -> list[ListedImage]:
    """The images whose names have a stand-in for a value that only an install knows."""
    if not rendered.sources.uses_values:
        return []
    if (other := offline.with_other_values(rendered)) is None:
        stand_ins = [
            rendered.placeholder or placeholder_for(name) for name in rendered.sources.given.get("outputs", ())
        ]
        return [image for image in listed if any(text in image.image for text in stand_ins)]
    changed = {image.image for image in _listed(rendered, rendered.bodies)}
    changed -= {image.image for image in _listed(rendered, bodies_in(other))}
    return [image for image in listed if image.image in changed]
