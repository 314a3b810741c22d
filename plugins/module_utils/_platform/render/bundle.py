# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the rendering of one component gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._client.objects import Key, Object, key_of
from ..._readiness.paths import Keys
from ..model.tree_diff import by_position_in_same_shape, differences
from .objects import DesiredObject


@dataclass(frozen=True)
class Bundle:
    """One component's finished objects and its hooks."""

    objects: Sequence[DesiredObject]
    hooks: Sequence[Object] = ()

    @property
    def bodies(self) -> dict[Key, Object]:
        """The manifests of its objects and hooks. Where an object is a hook too, this has the ordinary manifest."""
        return {key_of(body): body for body in [*self.hooks, *(obj.body for obj in self.objects)]}


def unknown_places(first: Mapping[Key, Object], others: Sequence[Mapping[Key, Object]]) -> dict[Key, list[Keys]]:
    """The places that depend on a value which is not known, from renderings with different placeholders for it.

    The result is empty if that cannot be told: where the renderings have different objects, or do not differ at all
    because the template has hidden its use of the value in a branch.
    """
    shapes = [{key: set(body) for key, body in rendering.items()} for rendering in (first, *others)]
    if any(shape != shapes[0] for shape in shapes):
        return {}
    unknown = {}
    for key, body in first.items():
        differing = (place for other in others for place in differences(body, other[key], by_position_in_same_shape))
        found = list(dict.fromkeys(place.steps for place in differing))
        if outermost := [place for place in found if not any(place[:end] in found for end in range(len(place)))]:
            unknown[key] = outermost
    return unknown
