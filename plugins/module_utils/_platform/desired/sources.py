# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Absence is not intent: a source that turns empty is refused, since pruning what it held is rarely what was meant."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..._errors import InputError

#: The name of the platform's own list of components, which is a source of each component in it.
COMPONENTS = "components"


class Source(NamedTuple):
    """One place that a component's objects or a chart's values come from."""

    #: What the record calls it, which is the same on every machine.
    name: str
    #: What an error calls it.
    place: str
    filled: bool
    #: A chart's values. Without them it falls back to its defaults, which does harm even if nothing is pruned.
    values: bool = False


def refuse_emptied(component: str, sources: Iterable[Source], filled: Collection[str] | None, prunes: bool) -> None:
    """`filled` names the sources that were not empty at the last install. None means that the record does not say."""
    for source in (source for source in sources if not source.filled):
        was_filled = filled is not None and source.name in filled
        if (was_filled and (prunes or source.values)) or (filled is None and prunes):
            harm = "the chart would fall back to its defaults" if source.values else "what it held would be pruned"
            raise InputError(
                f"component {component}: {source.place} has turned empty, and {harm}. Nothing was changed. "
                "If that is meant, remove it from the component, or set `state: absent` on the whole component"
            )
