# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart is known by its release, not by its component's name. Either may change between two runs."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from itertools import count

from ..model.component import Component
from ..model.definition import Platform, former_name
from ..store.working_record import WorkingRecord
from .state import KEY, chart_of


def release_name(component: Component) -> str:
    return str(component.given["helm"].get("release") or component.name)


def release_id(component: Component, default_namespace: str) -> str | None:
    if "helm" not in component.given:
        return None
    return f"{component.namespace or default_namespace}/{release_name(component)}"


def follow_releases(record: WorkingRecord, platform: Platform, scope: Collection[str]) -> None:
    """Give each recorded release, with its objects, to the component that has it now.

    A release that no component has any more gets a component of its own. The definition lacks that, so it is pruned.
    """
    moves = _find_moves(record, platform, scope)
    new = [platform.components[heir] for heir in moves.values() if heir not in record.components]
    record.describe(new, platform.graph)
    charts = {name: record.extension(name, KEY) for name in moves}
    for name in moves:
        record.set_extension(name, KEY, {})
        if name not in platform.components:
            record.set_settings(name, before_delete=False)  # it was only renamed
    for name, heir in moves.items():
        record.set_extension(heir, KEY, charts[name])
    for entry in record.listed():
        if entry.component in moves:
            record.amend(entry.key, component=moves[entry.component])


def _find_moves(record: WorkingRecord, platform: Platform, scope: Collection[str]) -> dict[str, str]:
    """For each recorded component that loses its release, the component that gets it."""
    wanted = {name: release_id(component, record.default_namespace) for name, component in platform.components.items()}
    heirs = {release: name for name, release in wanted.items() if release}
    moves: dict[str, str] = {}
    for name in record.components:
        release = chart_of(record, name).release
        if not release or release == wanted.get(name):
            continue
        if release in heirs:
            moves[name] = heirs[release]
        elif name in scope:
            moves[name] = _set_aside(record, platform.components[name])
    # The component that is next in line may still be busy with another release, outside the scope of this run.
    for heir in set(moves.values()) - moves.keys():
        if chart_of(record, heir).release:
            moves[heir] = _set_aside(record, platform.components[heir])
    return moves


def _set_aside(record: WorkingRecord, component: Component) -> str:
    """A new component in the record, for a release that this one has given up."""
    former = next(name for number in count() if (name := former_name(component.name, number)) not in record.components)
    old = record.components[component.name].settings
    discard = [kind for kind in old.discard if kind in component.discard]
    settings = replace(
        old, keep=old.keep or component.keep, handover=old.handover or component.handover, discard=discard
    )
    record.set_component(former, settings=settings)
    return former
