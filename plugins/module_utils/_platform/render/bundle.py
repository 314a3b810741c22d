# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the rendering of one component gives."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._client.objects import Key, Object, key_of
from ..._readiness.paths import Keys
from .objects import DesiredObject


@dataclass(frozen=True)
class Bundle:
    """One component's finished objects and its hooks."""

    objects: Sequence[DesiredObject]
    hooks: Sequence[Object] = ()

    @property
    def bodies(self) -> dict[Key, Object]:
        """Of an object that is a hook too, this has the ordinary one."""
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
        found = list(dict.fromkeys(place for other in others for place in _differences(body, other[key], ())))
        if outermost := [place for place in found if not any(place[:end] in found for end in range(len(place)))]:
            unknown[key] = outermost
    return unknown


def _differences(one: Any, other: Any, at: Keys) -> Iterable[Keys]:
    """The places that differ. A map or a list of another shape is one place."""
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return [it for key in one for it in _differences(one[key], other[key], (*at, key))]
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return [it for index, item in enumerate(one) for it in _differences(item, other[index], (*at, index))]
    return [] if one == other else [at]
