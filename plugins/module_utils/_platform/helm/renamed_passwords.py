# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the old place of a password whose Secret or key a chart has renamed, so that it keeps its value. It is pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ..._client.objects import Key, Object
from ..model import texts
from ..model.definition import Platform, is_among
from ..render.state import Name, name_of
from ..store.format import LEFT, Record
from . import credentials
from .credentials import DrawnValue
from .state import chart_of


class SecretKey(NamedTuple):
    """One key of one Secret's data."""

    secret: Key
    name: str


class Matches(NamedTuple):
    """How the new passwords of a rendering relate to the old ones that it lacks."""

    #: For each new password that is only an old one under another name, the place of that.
    renamed: dict[DrawnValue, SecretKey]
    #: The new passwords and the component's own old ones that are left over.
    new: list[DrawnValue]
    old: list[SecretKey]


def new_passwords(values: Mapping[DrawnValue, Any], kept: list[Any], bodies: list[Object]) -> dict[str, DrawnValue]:
    """By its value, each drawn password that is not made of a `kept` one, nor of another new one."""
    # One password may stand in several places. The most reliable of them comes last, and so is the one that counts.
    ranked = reversed(credentials.in_order_of_trust(values, bodies))
    new = {values[drawn]: drawn for drawn in ranked if values[drawn]}
    new = {value: drawn for value, drawn in new.items() if not credentials.is_made_of(value, kept)}
    return {value: drawn for value, drawn in new.items() if not credentials.is_made_of(value, new.keys() - {value})}


def dropped_keys(
    record: Record, platform: Platform, component: str, chart_name: str, namespace: str, rendered: Mapping[Name, Object]
) -> dict[Key, list[str]]:
    """By Secret, the keys that hold a recorded password and that the rendering lacks.

    The Secrets are the component's own, or those of a pruned component that may be this one under its former name.
    """
    entries = [entry for entry in record.listed() if entry.key.namespace == namespace]
    holders = {entry.component for entry in entries if name_of(entry.key) in rendered}
    dropped = {}
    for entry in entries:
        if not entry.credentials:
            continue
        is_pruned = not platform.mentioned(entry.component) and entry.state != LEFT
        is_same_chart = chart_of(record, entry.component).name == chart_name
        was_renamed = is_pruned and (is_same_chart or entry.component in holders)
        if not (was_renamed or is_among(entry.component, [component])):
            continue
        body = rendered.get(name_of(entry.key), {})
        applied = [name for name in entry.credentials if not entry.secret_keys or name in entry.secret_keys]
        if names := [name for name in applied if texts.value_at(body, ("data", name)) is None]:
            dropped[entry.key] = names
    return dropped


def match(new: Mapping[str, DrawnValue], old: Mapping[SecretKey, str], own: Collection[SecretKey]) -> Matches:
    """Pairs new passwords with `old` ones, of which `own` are in the component's own Secrets.

    Two match if they alone have their key's name. If one new and one own password of one length are left, so do they.
    """
    unmatched, places, renamed = dict(new), list(old), {}
    for value, drawn in new.items():
        old_namesakes = [place for place in places if place.name == drawn.keys[-1]]
        new_namesakes = [other for other in unmatched.values() if other.keys[-1] == drawn.keys[-1]]
        if len(old_namesakes) == len(new_namesakes) == 1:
            renamed[drawn] = old_namesakes[0]
            places.remove(old_namesakes[0])
            del unmatched[value]
    own_places = [place for place in places if place in own]
    if len(unmatched) == len(own_places) == 1:
        [(value, drawn)], [place] = unmatched.items(), own_places
        if len(value) == len(old[place]):
            return Matches({**renamed, drawn: place}, [], [])
    return Matches(renamed, list(unmatched.values()), own_places)
