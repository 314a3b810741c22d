# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The images that a platform uses, for its plan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..._client.objects import Object, key_of
from ..model.composing import PLACEHOLDER
from ..model.fields import path_text
from ..render.customizer import Customizer
from ..render.images import full_name, images_in, is_mirrored, lookalikes_in


def describe_images(components: Iterable[tuple[Customizer, list[Object]]]) -> Mapping[str, Any]:
    """`images` has each with the name to copy it from. `images_left` has what a component's mirrors do not reach."""
    sources: dict[str, str] = {}
    left: dict[str, str] = {}
    for customizer, objects in components:
        for obj in objects:
            found = [it for it in images_in(obj) if PLACEHOLDER not in it[1]]
            sources |= {image: full_name(customizer.origins.get(image, image)) for _keys, image in found}
            for keys, image in [*found, *lookalikes_in(obj)] if customizer.mirrors else []:
                if not is_mirrored(image, customizer.mirrors):
                    left.setdefault(image, f"{key_of(obj)}: {path_text(keys)}")
    return {
        "images": [{"image": image, "source": sources[image]} for image in sorted(sources)],
        "images_left": [{"image": image, "where": left[image]} for image in sorted(left)],
    }
