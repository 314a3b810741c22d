# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart is known by its release, not by its component's name. Either may change between two runs."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import count

from ...model.component import Component
from ...model.definition import Platform
from ...record.format import ComponentRecord, Record


def release_name(component: Component) -> str:
    return str(component.given["helm"].get("release") or component.name)


def release_id(component: Component, default_namespace: str) -> str | None:
    return (
        f"{component.namespace or default_namespace}/{release_name(component)}" if "helm" in component.given else None
    )


def follow_releases(record: Record, platform: Platform, scope: Collection[str], default_namespace: str) -> None:
    """Give each recorded release, with its objects, to the component that has it now.

    One that its component has given up gets a component of its own, which is not in the definition and so is pruned.
    """
    wanted = {name: release_id(it, default_namespace) for name, it in platform.components.items()}
    heirs = {release: name for name, release in wanted.items() if release}
    moves: dict[str, str] = {}
    for name, remembered in list(record.components.items()):
        release = remembered.chart.get("release")
        if not release or release == wanted.get(name):
            continue
        if release in heirs:
            moves[name] = heirs[release]
        elif name in scope:
            moves[name] = _set_aside(record, platform.components[name])
    # The component that is next in line may still be busy with another release, outside the scope of this run.
    for heir in set(moves.values()) - moves.keys():
        if heir in record.components and record.components[heir].chart.get("release"):
            moves[heir] = _set_aside(record, platform.components[heir])
    record.describe([platform.components[it] for it in moves.values() if it not in record.components], platform.graph)
    charts = {name: record.components[name].chart for name in moves}
    for name in moves:
        record.components[name].chart = {}
        if name not in platform.components:
            record.components[name].settings.before_delete = False  # it was only renamed
    for name, heir in moves.items():
        record.components[heir].chart = charts[name]
    for key, entry in list(record.entries.items()):
        if entry.component in moves:
            record.amend(key, component=moves[entry.component])


def is_among(name: str, only: Collection[str]) -> bool:
    """Whether `only` covers a component. A former release goes with the component that had it."""
    return not only or name in only or any(re.fullmatch(rf"{re.escape(it[:50])}\.former\d*", name) for it in only)


def _set_aside(record: Record, component: Component) -> str:
    names = (f"{component.name[:50]}.former{number or ''}" for number in count())
    former = next(it for it in names if it not in record.components)
    old = record.components[component.name].settings
    settings = replace(old, keep=old.keep or component.keep, handover=old.handover or component.handover)
    settings.discard = [kind for kind in old.discard if kind in component.discard]
    record.components[former] = ComponentRecord(settings)
    return former
